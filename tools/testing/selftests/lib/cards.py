# SPDX-License-Identifier: GPL-2.0
"""Connections on simulated mlx5 and hns cards, whose records `card_context` makes."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lib import guest, sim_profiles, why_case
from lib.sim import Card
from lib.sim_raw import RTS

ADDRESS = "::ffff:203.0.113.1"
ELSEWHERE = "::ffff:203.0.113.9"
CQ_SHIFT = 8
# The card's own number for a CQ is not the kernel's.
CQN_BASE = 0x400


def context(driver: str, kind: str, **fields: object) -> bytes:
    settings = (f"{name}={value}" for name, value in fields.items())
    return bytes.fromhex(guest.run("card_context", driver, kind, *settings))


@dataclass(frozen=True)
class End:
    """An RC QP at rest, with a receive posted. It completes into the CQ with its number."""

    qpn: int
    peer: int
    state: int = RTS
    dgid: str = ADDRESS
    dlid: int = 0
    mtu: int = 3
    timeout: int = 14
    next_psn: int = 500
    unacked_psn: int = 500
    expected_psn: int = 500
    sends: int = 0
    receives: int = 1
    retries_left: int = 7
    overrun: bool = False

    def sending(self, **more: object) -> "End":
        """With one message that has had no ACK."""
        return replace(self, next_psn=self.next_psn + 1, sends=1, **more)  # type: ignore[arg-type]


def _mlx5(end: End, index: int) -> tuple[bytes, bytes]:
    cqn = CQN_BASE + end.qpn
    qp = {
        **{"index": end.qpn, "state": end.state, "remote_qpn": end.peer, "vhca_port_num": 1},
        **{"mtu": end.mtu, "rgid_rip": end.dgid, "rlid": end.dlid, "src_addr_index": index},
        **{"ack_timeout": end.timeout, "retry_count": 7, "cur_retry_count": end.retries_left},
        **{"rnr_retry": 7, "cur_rnr_retry": 7, "cqn_snd": cqn, "cqn_rcv": cqn},
        **{"next_send_psn": end.next_psn, "last_acked_psn": end.unacked_psn - 1},
        **{"next_rcv_psn": end.expected_psn, "log_sq_size": 7, "log_rq_size": 6},
        **{"hw_sq_wqebb_counter": 0xFFFF, "sw_sq_wqebb_counter": (0xFFFF + end.sends) & 0xFFFF},
        **{"hw_rq_counter": 9, "sw_rq_counter": 9 + end.receives},
    }
    cq = context("mlx5", "cq", index=cqn, log_cq_size=CQ_SHIFT, status=9 * end.overrun)
    return context("mlx5", "qp", **qp), cq


def _hns(end: End, index: int) -> tuple[bytes, bytes]:
    cqn = CQN_BASE + end.qpn
    qp = {
        **{"qp_st": end.state, "dqpn": end.peer, "mtu": end.mtu, "dgid": end.dgid},
        **{"gmv_idx": index, "at": end.timeout, "retry_num_init": 7, "retry_cnt": end.retries_left},
        **{"rnr_num_init": 7, "rnr_cnt": 7, "tx_cqn": cqn, "rx_cqn": cqn},
        **{"sq_cur_psn": end.next_psn, "rx_ack_epsn": end.unacked_psn},
        **{"rx_req_epsn": end.expected_psn, "sq_shift": 7, "rq_shift": 6},
        **{"sq_consumer_idx": 0xFFFF, "sq_producer_idx": (0xFFFF + end.sends) & 0xFFFF},
        **{"rq_consumer_idx": 9, "rq_producer_idx": 9 + end.receives},
    }
    held = (2**CQ_SHIFT + 1) * end.overrun
    cq = context("hns", "cq", cq_st=1, cqn=cqn, shift=CQ_SHIFT, cq_producer_idx=held)
    return context("hns", "qp", **qp), cq


def gid_index(card: Card, version: str) -> int | None:
    """Where the port's table has ADDRESS for that version of RoCE."""
    for gid in (card.sysfs / "ports/1/gids").iterdir():
        kind = card.sysfs / "ports/1/gid_attrs/types" / gid.name
        if "ffff:cb00:7101" in gid.read_text() and version in kind.read_text():
            return int(gid.name)
    return None


def add(card: Card, driver: str, *ends: End, version: str = "v2") -> None:
    """Makes those QPs, and a CQ for each."""
    index = gid_index(card, version) or 0
    for end in ends:
        qp, cq = (_mlx5 if driver == "mlx5" else _hns)(end, index)
        card.set("cq", end.qpn, f"u32.cq_depth={2**CQ_SHIFT}", entries=2**CQ_SHIFT - 1, raw=cq)
        psns = {"sq_psn": end.next_psn, "rq_psn": end.expected_psn}
        card.set("qp", end.qpn, cq=end.qpn, state=end.state, dest_qp_num=end.peer, raw=qp, **psns)


def settings(driver: str) -> dict[str, object]:
    """What the driver of that name has, of hooks and counters."""
    names = sim_profiles.MLX5_COUNTERS if driver == "mlx5" else sim_profiles.HNS_COUNTERS
    hooks = {"mlx5": ("qp,mr", "qp,cq,mr"), "hns": ("qp,cq,mr,srq",) * 2}[driver]
    counters = ",".join(names.split())
    return {"driver": driver, "named": hooks[0], "raw": hooks[1], "port_counters": counters}


@contextlib.contextmanager
def on_roce(name: str, driver: str, *ends: End) -> Iterator[Card]:
    """A card whose port has ADDRESS, with those QPs."""
    with sim_profiles.on_ethernet(name, "roce", **settings(driver)) as card:
        guest.run("ip", "address", "add", "203.0.113.1/24", "dev", f"{name}-net")
        guest.wait_until(lambda: gid_index(card, "v2") is not None, "the GID")
        add(card, driver, *ends)
        yield card


@contextlib.contextmanager
def counting(card: Card, **steps: int) -> Iterator[None]:
    """Makes those counters of port 1 grow by their step, twenty times a second."""
    ticks = itertools.count(1)

    def count() -> None:
        tick = next(ticks)
        card.write("counters", port=1, **{name: tick * step for name, step in steps.items()})

    count()
    with why_case.repeating(count, 0.05):
        yield
