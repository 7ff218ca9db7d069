# SPDX-License-Identifier: GPL-2.0
"""What rdma_rxe_info reports, decoded from the manual and without the project's own decoder."""

import contextlib
import ipaddress
import os
import re
import struct
from collections.abc import Iterator
from typing import Any

from lib import nldev
from lib.nldev import Attr

RING_FILE = "/sys/kernel/debug/rdma_rxe_info/ring"
FAILED_FILE = "/sys/kernel/debug/rdma_rxe_info/failed"
MAX_RECORD = 3072
GSI_ID = 1 << 24 | 1
HEADER = struct.Struct("<4sHHII")
SUMMARY = struct.Struct("<4sHHIQ")
DESTRUCTION = struct.Struct("<HQI64sIQI16s")
QP, CQ, MR, SRQ, RING = range(1, 6)
OUTSTANDING, RETIRED, UNUSED, MALFORMED = range(4)
POSTED, PROCESSING, PENDING, DONE, ERROR = range(5)
# The top three bytes of an x86-64 kernel address, in memory order, after its five others.
KERNEL_ADDRESS = re.compile(rb"(?s).{5}[\x80-\xff]\xff\xff")
# The name of an attribute that would hold a key, a memory address or a cookie.
SECRET_NAME = re.compile(r"^(?!drops_).*(key|addr|wr_id|iova)")

type Fields = dict[str, Any]

# A field is name:bytes, with "?" if a presence byte comes first.
_SECTIONS = {
    1: "qp qpn:4 qp_type:1 state:1 kernel:1 pdn:4 send_cqn:4 recv_cqn:4 srqn:?4 access:4 qkey:?4"
    " signal_all:1 sq_draining:1 max_inline:4",
    2: "path port:1 sgid:?16 dgid:?16 dest_qpn:?4 sgid_index:1 hop_limit:1 traffic_class:1"
    " flow_label:4 udp_sport:2 path_mtu:?4 port_mtu:4 netdev_mtu:?4",
    3: "requester start_psn:4 next_psn:4 unacked_psn:4 sq_next_index:4 waits:4 timeout:1"
    " retry_cnt:1 retries_left:1 rnr_retry:1 rnr_retries_left:1 max_rd_atomic:4 rd_atomic_left:4"
    " retrying:1 ack_timer_pending:1 rnr_timer_pending:1 packets_out:4 packets_queued:4 task:1"
    " timeouts:8 rnr_naks_received:8 seq_naks_received:8",
    4: "responder start_psn:4 expected_psn:4 msn:4 status:4 aeth_syndrome:1 sent_psn_nak:1"
    " dropping:1 resid:4 min_rnr_timer:1 max_dest_rd_atomic:4 packets_queued:4 task:1"
    " rnr_naks_sent:8 seq_naks_sent:8 rnr_drops:8",
    5: "first_error side:1 status:4 opcode:?4 request:?1 cause:?1 wr_id:?8 length:?4 time_ns:8",
    6: "cq cqn:4 index:4 kernel:1 arm_state:1 num_wq:4 overruns:8",
    7: "mr mr_type:1 state:1 access:4 lkey:4 rkey:4 iova:?8 length:8 pinned_bytes:8 page_shift:1"
    " pages:4 num_mw:4",
    8: "srq kernel:1 pdn:4 limit:4 error:1 num_qp:4",
    9: "ring queue:1 ring_state:1 capacity:4 depth:4 producer_index:4 consumer_index:4 max_sge:?4"
    " slot_bytes:4 ring_bytes:8",
    10: "wqe index:4 slot:1 cut:1 wr_id:?8 opcode:?4 flags:4 state:?1 status:?4 first_psn:?4"
    " last_psn:?4 length:4 resid:4 num_sge:4 remote_addr:?8 rkey:?4 imm:?4 remote_qpn:?4"
    " remote_qkey:?4",
    11: "sge addr:?8 length:4 lkey:4",
    12: "times state_since_ns:8",
    13: "traffic bytes_sent:8 bytes_received:8 packets_sent:8 packets_resent:8 duplicates:8"
    " rnr_wait_ns:8",
    14: "refusal check:1 remote:1 dropped:1 key:4 addr:?8 length:4 needs:4 pdn:4 key_matches:1"
    " window:1 mrn:?4 mr_pdn:?4 mr_iova:?8 mr_length:?8 mr_access:?4",
    15: "drops qkey:?8 pkey:?8 no_receive:?8 too_long:?8 state:?8 stranger:?8 icrc:?8 sequence:?8"
    " access:?8 length:?8 oversize:?8",
    16: "last_drop reason:1 delivered_since:1 sender_qpn:?4 qkey:?4 length:4 room:?4",
    17: "unmapped uses:8 mrn:4 addr:8",
    18: "oldest opcode:?4 length:?4 bad_slot:?4",
    19: "completions overtaken:1 receives:?4 receiving_qpn:?4",
    20: "channel has_events:1 has_sleeper:1 is_watched:1",
    21: "destination dgid:16 sgid_index:1",
}


def _fields(layout: list[str], data: bytes) -> Fields:
    fields: Fields = {}
    for field in layout:
        name, kind = field.split(":")
        optional, size = kind[0] == "?", int(kind.lstrip("?"))
        present = data[0] if optional else 1
        value, data = data[optional : optional + size], data[optional + size :]
        if len(value) != size or present > 1 or (not present and any(value)):
            raise AssertionError(f"{name} is not well formed")
        if not present:
            fields[name] = None
        elif size == 16:
            fields[name] = str(ipaddress.IPv6Address(value))
        else:
            fields[name] = int.from_bytes(value, "little")
    if data:
        raise AssertionError(f"bytes that no field explains: {data.hex()}")
    return fields


def decode(data: bytes) -> Fields:
    """A record's sections by name. Rings go under "sq", "rq" or "ring", and hold "wqes"."""
    magic, version, kind, length, number = HEADER.unpack_from(data)
    if (magic, version, length) != (b"RXEI", 1, len(data)) or length > MAX_RECORD:
        raise AssertionError(f"bad header in {data.hex()}")
    record: Fields = {"kind": kind, "id": number}
    wqes: list[Fields] = []
    offset = HEADER.size
    while offset < length:
        section, size = struct.unpack_from("<HH", data, offset)
        name, *layout = _SECTIONS[section].split()
        fields = _fields(layout, data[offset + 4 : offset + 4 + size])
        offset += 4 + size
        if name == "ring":
            wqes = []
            name = {1: "sq", 2: "rq"}[fields["queue"]] if kind == QP else name
            record[name] = fields | {"wqes": wqes}
        elif name == "wqe":
            wqes.append(fields | {"sges": []})
        elif name == "sge":
            wqes[-1]["sges"].append(tuple(fields.values()))
        elif name == "destination":
            wqes[-1][name] = fields
        else:
            record[name] = fields
    return record


def failures(data: bytes) -> tuple[list[tuple[Fields, bytes]], int]:
    """Each destruction in the file "failed" with its record, and the count of those dropped."""
    *header, count, dropped = SUMMARY.unpack_from(data)
    if header != [b"RXEF", 1, 12]:
        raise AssertionError(f"bad summary: {header}")
    names = "time_ns device_index device pid start_ns uid comm".split()
    entries, offset = [], SUMMARY.size
    while offset < len(data):
        size, *values = DESTRUCTION.unpack_from(data, offset)
        offset += 2 + size
        length = HEADER.unpack_from(data, offset)[3]
        values = [it.rstrip(b"\0").decode() if isinstance(it, bytes) else it for it in values]
        entries.append((dict(zip(names, values, strict=True)), data[offset : offset + length]))
        offset += length
    if (len(entries), offset) != (count, len(data)):
        raise AssertionError(f"{len(entries)} of {count} entries in {offset} of {len(data)} bytes")
    return entries, dropped


def raw(entry: nldev.Attrs) -> bytes:
    """The record in a raw entry."""
    return entry.payload(Attr.RAW) or b""


def named(entry: nldev.Attrs) -> Fields:
    """The named driver attributes of an entry."""
    table = nldev.Attrs(entry.payload(Attr.DRIVER) or b"")
    items = [
        data[:-1].decode() if kind == Attr.DRIVER_STRING else int.from_bytes(data, "little")
        for kind, data in table.items()
        if kind not in (0, Attr.DRIVER_PRINT_TYPE)
    ]
    attributes = {str(name): value for name, value in zip(items[::2], items[1::2], strict=True)}
    if 2 * len(attributes) != len(items):
        raise AssertionError(f"a name comes twice in {items}")
    return attributes


@contextlib.contextmanager
def ring_file(query: str | None = None) -> Iterator[int]:
    """The open ring file, with a query written to it."""
    fd = os.open(RING_FILE, os.O_RDWR)
    try:
        if query is not None:
            os.write(fd, query.encode())
        yield fd
    finally:
        os.close(fd)


def pages(query: str, size: int = MAX_RECORD) -> list[bytes]:
    """What each read gives for a query."""
    with ring_file(query) as fd:
        return list(iter(lambda: os.read(fd, size), b""))


def slots(query: str, size: int = MAX_RECORD) -> list[Fields]:
    """Every slot that a query gives."""
    return [wqe for page in pages(query, size) for wqe in decode(page)["ring"]["wqes"]]
