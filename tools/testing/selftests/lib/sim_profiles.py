# SPDX-License-Identifier: GPL-2.0
"""Simulated devices that act as the source of real drivers says those do.

Each is a context manager that takes a name and gives a Card that is on, with a few objects.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

from lib import guest, sim_raw
from lib.sim import Card
from lib.sim_raw import ERR, RTS, Connection

# Two QPs that are connected to each other, and one that has failed.
CONNECTIONS = (
    Connection(0x101, RTS, 0x102, sq_psn=1000, rq_psn=2000),
    Connection(0x102, RTS, 0x101, sq_psn=2000, rq_psn=1000),
    Connection(0x103, ERR, 0x999, sq_psn=7, rq_psn=9),
)
# The first of IB_QPT_RESERVED*, which is what mlx5 calls REG_UMR.
RESERVED = 0x1000
KEY, LENGTH = 0x1234AB, 1 << 20

MLX5_COUNTERS = """
    rx_write_requests rx_read_requests rx_atomic_requests out_of_buffer out_of_sequence
    duplicate_request rnr_nak_retry_err packet_seq_err implied_nak_seq_err local_ack_timeout_err
    resp_local_length_error resp_cqe_error req_cqe_error req_remote_invalid_request
    req_remote_access_errors resp_remote_access_errors resp_cqe_flush_error req_cqe_flush_error
    req_transport_retries_exceeded req_rnr_retries_exceeded rp_cnp_ignored rp_cnp_handled
    np_ecn_marked_roce_packets np_cnp_sent
"""
HNS_COUNTERS = "rx_rc_pkt rx_pkt rx_err_pkt rx_cnp_pkt tx_rc_pkt tx_pkt tx_err_pkt tx_cnp_pkt"
EFA_COUNTERS = """
    tx_bytes tx_pkts rx_bytes rx_pkts rx_drops retrans_timeout_events unresponsive_remote_events
"""
EFA_DEVICE_COUNTERS = "submitted_cmds completed_cmds cmds_err create_qp_err reg_mr_err"
MANA_COUNTERS = """
    requester_timeout requester_oos_nak requester_rnr_nak responder_rnr_nak responder_oos
    nak_access_error requester_retries_exceeded received_cnps current_rate
"""
MANA_DEVICE_COUNTERS = "sent_cnps received_ecns received_cnp_count"


def _listed(names: str) -> str:
    return ",".join(names.split())


@contextlib.contextmanager
def on_ethernet(name: str, link: str = "roce", **settings: object) -> Iterator[Card]:
    """A device that is on, whose one port is on the dummy netdev NAME-net."""
    netdev = f"{name}-net"
    guest.run("ip", "link", "add", netdev, "up", "type", "dummy")
    try:
        with Card(name) as card:
            card.write("device", link=link, **settings)
            card.write("port", 1, netdev=netdev, mtu=1024)
            card.power()
            card.set("pd", 1)
            yield card
    finally:
        guest.run("ip", "link", "delete", netdev)


def _connect(card: Card, *named: str, raw: Callable[[Connection], bytes] | None = None) -> None:
    for connection in CONNECTIONS:
        settings = dataclasses.asdict(connection)
        qpn = settings.pop("qpn")
        card.set("qp", qpn, *named, raw=raw(connection) if raw else "none", **settings)


def _mlx5_device(ports: int) -> dict[str, object]:
    return {
        "driver": "mlx5",
        "firmware": "28.39.1002",
        "ports": ports,
        "named": "qp,mr",
        "raw": "qp,cq,mr",
        "port_counters": _listed(MLX5_COUNTERS),
    }


def _mlx5_objects(card: Card) -> None:
    card.set("cq", 1, entries=255, raw=sim_raw.mlx5_cq(0x401, 8))
    for label, named in (1, ()), (2, ("text.odp=explicit",)):
        key = KEY + (label - 1 << 8)
        card.set("mr", label, *named, key=key, length=LENGTH, raw=sim_raw.mlx5_mr(key, LENGTH))
    card.set("srq", 1)
    for qpn, kind, subtype in (0x80, RESERVED, "REG_UMR"), (0x81, "driver", "DCI"):
        raw = sim_raw.mlx5_qp(Connection(qpn, RTS, 0, 0, 0))
        card.set("qp", qpn, type=kind, subtype=subtype, state="rts", raw=raw)


@contextlib.contextmanager
def mlx5(name: str) -> Iterator[Card]:
    """RoCE, with private QPs, raw dumps but for SRQs, and an idle context."""
    with on_ethernet(name, "roce", **_mlx5_device(1)) as card, card.context():
        _mlx5_objects(card)
        card.set("qp", 1, type="gsi", state="rts", raw=sim_raw.mlx5_qp(Connection(1, RTS, 0, 0, 0)))
        _connect(card, raw=sim_raw.mlx5_qp)
        yield card


@contextlib.contextmanager
def hns(name: str) -> Iterator[Card]:
    """RoCE, with named attributes and a raw context for each kind of object."""
    kinds, counters = "qp,cq,mr,srq", _listed(HNS_COUNTERS)
    with on_ethernet(name, driver="hns", named=kinds, raw=kinds, port_counters=counters) as card:
        named = "u32.cq_depth=256 u32.cons_index=0 u32.cqe_size=64 u32.arm_sn=1"
        card.set("cq", 1, named, entries=255, raw=sim_raw.hns_cq(1, 8))
        named = "x32.pbl_hop_num=2 x32.ba_pg_shift=14 x32.buf_pg_shift=12"
        card.set("mr", 1, named, key=KEY, length=LENGTH, raw=sim_raw.hns_mr(KEY, LENGTH))
        card.set("srq", 1, "x32.srqn=0 x32.wqe_cnt=64 x32.max_gs=1 x32.xrcdn=0", raw=bytes(64))
        named = "x32.sq_wqe_cnt=128 x32.sq_max_gs=2 x32.rq_wqe_cnt=64 x32.rq_max_gs=1"
        _connect(card, named, "x32.ext_sge_sge_cnt=0", raw=sim_raw.hns_qp)
        yield card


@contextlib.contextmanager
def efa(name: str) -> Iterator[Card]:
    """No standard protocol and no hooks. Its SRD QPs are private."""
    with Card(name) as card:
        card.write("device", driver="efa", link="other", gid_table=1)
        card.write("device", port_counters=_listed(EFA_COUNTERS))
        card.write("device", device_counters=_listed(EFA_DEVICE_COUNTERS))
        card.write("port", 1, lmc=1, gids="fe80::efa")
        card.power()
        card.set("pd", 1)
        card.set("cq", 1, entries=1024)
        card.set("mr", 1, key=KEY, length=LENGTH)
        card.set("qp", 0, type="ud", state="rts", sq_psn=5)
        for qpn in 1, 2:
            card.set("qp", qpn, type="driver", state="rts")
        yield card


@contextlib.contextmanager
def mana(name: str) -> Iterator[Card]:
    """RoCE, with no query_qp: one QP is enough to end a plain dump."""
    ports, device = _listed(MANA_COUNTERS), _listed(MANA_DEVICE_COUNTERS)
    with on_ethernet(
        name, driver="mana", query_qp=0, port_counters=ports, device_counters=device
    ) as card:
        card.set("cq", 1, entries=256)
        card.set("mr", 1, key=KEY, length=LENGTH)
        card.set("qp", 1, type="gsi")
        _connect(card)
        yield card


@contextlib.contextmanager
def no_subnet_manager(name: str) -> Iterator[Card]:
    """mlx5 on InfiniBand. Port 1 has a link but no subnet manager, and port 2 has no cable."""
    with Card(name) as card:
        card.write("device", link="ib", guid=0x0002C90300A1B2C0, **_mlx5_device(2))
        for port, phys_state in (1, "link_up"), (2, "polling"):
            state, gid = "init" if port == 1 else "down", f"fe80::2:c903:a1:b2c{port}"
            card.write("port", port, state=state, phys_state=phys_state, lid=0xFFFF, gids=gid)
        card.power()
        card.set("pd", 1)
        _mlx5_objects(card)
        for port in 1, 2:
            for qpn, kind in enumerate(("smi", "gsi")):
                raw = sim_raw.mlx5_qp(Connection(qpn, RTS, 0, 0, 0))
                card.set("qp", 10 * port + qpn, type=kind, number=qpn, port=port, raw=raw)
                card.set("qp", 10 * port + qpn, state="rts")
        yield card


PROFILES = {
    "mlx5": mlx5,
    "hns": hns,
    "efa": efa,
    "mana": mana,
    "no_sm": no_subnet_manager,
}
