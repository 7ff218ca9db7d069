# SPDX-License-Identifier: GPL-2.0
"""Raw dumps in the layouts of mlx5 and hns, with the fields that a reader can check.

They follow the drivers' headers, and were not compared with a card's. For mlx5, no kernel source
says that a segment holds what the matching query command returns.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

RESET, INIT, RTR, RTS, SQD, SQE, ERR = range(7)

type Field = tuple[int, int, int]
"""A bit offset, a width and a value."""


@dataclass(frozen=True)
class Connection:
    """An RC QP on port 1, in the terms of the verbs."""

    qpn: int
    state: int
    dest_qp_num: int
    sq_psn: int
    rq_psn: int
    retry_cnt: int = 7
    rnr_retry: int = 7


def _big_endian(size: int, fields: Iterable[Field]) -> bytes:
    return sum(value << 8 * size - at - width for at, width, value in fields).to_bytes(size, "big")


def _little_endian(size: int, fields: Iterable[Field]) -> bytes:
    return sum(value << at for at, _, value in fields).to_bytes(size, "little")


def _mlx5_dump(resource: int, index: int, payload: bytes) -> bytes:
    def segment(kind: int, body: bytes) -> bytes:
        return struct.pack(">HH", 1 + len(body) // 4, kind) + body

    info, command, end = 0xFFFE, 0xFFFA, 0xFFFB
    return (
        segment(info, bytes(12))
        + segment(command, struct.pack(">HxxI8x", resource, index))
        + segment(resource, struct.pack(">4xI4x", index) + payload)
        + segment(end, b"")
    )


def mlx5_qp(qp: Connection) -> bytes:
    context = [
        (0, 4, {SQD: 5, SQE: 4}.get(qp.state, qp.state)),
        (0xA8, 24, qp.dest_qp_num),
        (0x1E8, 8, 1),
        (0x38D, 3, qp.retry_cnt),
        (0x390, 3, qp.rnr_retry),
        (0x3C8, 24, qp.sq_psn),
        (0x4A8, 24, qp.rq_psn),
    ]
    return _mlx5_dump(0x4000, qp.qpn, bytes(24) + _big_endian(248, context))


def mlx5_cq(cqn: int, log_size: int) -> bytes:
    return _mlx5_dump(0x4020, cqn, bytes(16) + _big_endian(256, [(0x63, 5, log_size)]))


def mlx5_mr(key: int, length: int) -> bytes:
    context = [(0x38, 8, key & 0xFF), (0xC0, 64, length)]
    return _mlx5_dump(0x4030, key >> 8, bytes(16) + _big_endian(288, context))


def hns_qp(qp: Connection) -> bytes:
    context = [
        (416, 24, qp.dest_qp_num),
        (477, 3, {SQD: 7}.get(qp.state, qp.state)),
        (840, 24, qp.rq_psn),
        (1352, 24, qp.sq_psn),
        (1688, 3, qp.retry_cnt),
        (1944, 3, qp.rnr_retry),
    ]
    return _little_endian(576, context)


def hns_cq(cqn: int, log_size: int) -> bytes:
    return _little_endian(64, [(0, 2, 1), (8, 5, log_size), (32, 24, cqn)])


def hns_mr(key: int, length: int) -> bytes:
    return _little_endian(64, [(128, 64, length), (192, 32, key)])
