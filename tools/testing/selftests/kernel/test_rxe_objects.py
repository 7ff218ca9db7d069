#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Each object is described as it was set up, to our netlink client and to stock rdma."""

import contextlib
import errno
import json
import mmap
import os

from pyverbs import enums as e
from pyverbs.mr import MR

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import BUFFER, HERE, PSN, QKEY, REMOTE, THERE, Case, mapped_rings

RING = "ring_state capacity depth producer_index consumer_index max_sge ring_bytes".split()
NAMES = {
    "qp": "send_cqn recv_cqn access path_mtu unacked_psn sq_next_index waits timeout retry_cnt"
    " retries_left rnr_retry rnr_retries_left timeouts rnr_naks_received seq_naks_received msn"
    " rnr_naks_sent seq_naks_sent rnr_drops sgid dgid sgid_index port_mtu netdev_mtu"
    " max_rd_atomic packets_out sent_psn_nak state_since_ns".split()
    + [f"{side}_{n}" for side in ("req", "resp") for n in ("start_psn", "packets_queued", "task")]
    + [f"{queue}_{name}" for queue in ("sq", "rq") for name in RING],
    "cq": "cqn index arm_state num_wq overruns overtaken receives".split()
    + [n for n in RING if n != "max_sge"],
    "mr": "mr_type state access pinned_bytes page_shift pages num_mw".split(),
    "srq": "limit error num_qp".split() + RING,
}
# The founding series has no CONFIG_RDMA_RXE_HISTORY.
if not os.path.exists("/sys/kernel/debug/rdma_rxe_info/failed"):
    NAMES["qp"].remove("state_since_ns")
    NAMES["cq"] = [name for name in NAMES["cq"] if name not in ("overtaken", "receives")]


class Objects(Case):
    def test_a_qp_shows_what_it_was_given(self):
        rcq, rcqn = self.new_cq(3)
        peer = self.new_qp()
        before = mapped_rings()
        qp = self.new_qp(size=100, rcq=rcq)
        ring_bytes = sum(size for _, size in mapped_rings() - before)
        access = e.IBV_ACCESS_REMOTE_READ
        limits = {"timeout": 19, "retry_cnt": 5, "rnr_retry": 3}
        given = {"path_mtu": e.IBV_MTU_512, "rq_psn": 77, "min_rnr_timer": 12} | limits
        self.start(qp, peer.qp_num, qp_access_flags=access, **given)

        record = self.qp_record(qp)
        self.assert_has(record, kind=rxe.QP, id=qp.qp_num, first_error="missing")
        cqs = {"send_cqn": self.cqn, "recv_cqn": rcqn, "access": access}
        self.assert_has(record["qp"], qpn=qp.qp_num, qp_type=e.IBV_QPT_RC, kernel=0, **cqs)
        self.assert_has(record["qp"], pdn=self.newest(nldev.PD), srqn=None, qkey=None)
        self.assert_has(record["qp"], signal_all=0, max_inline=64)
        path = record["path"]
        self.assert_has(path, port=1, sgid=HERE, dgid=THERE, dest_qpn=peer.qp_num)
        # The core replaces the hop limit with the route's.
        hop_limit = qp.query(e.IBV_QP_AV)[0].ah_attr.hop_limit
        self.assert_has(path, hop_limit=hop_limit, traffic_class=0x28, flow_label=0x12345)
        self.assert_has(path, sgid_index=self.gid_index(HERE))
        self.assert_has(path, path_mtu=512, port_mtu=1024, netdev_mtu=1500)
        self.assert_has(record["requester"], start_psn=PSN, max_rd_atomic=4, **limits)
        self.assert_has(record["responder"], start_psn=77, expected_psn=77)
        self.assert_has(record["responder"], min_rnr_timer=12, max_dest_rd_atomic=2)
        named = self.named(nldev.QP, qp.qp_num)
        self.assert_has(named, path_mtu=512, retries_left=5, rnr_retries_left=3, **limits, **cqs)
        self.assertEqual(named["sq_ring_bytes"] + named["rq_ring_bytes"], ring_bytes)

    def test_ipv6_addresses_are_shown(self):
        qp = self.unanswered(ends=("2001:db8::2", "2001:db8::1"))
        for fields in self.qp_record(qp)["path"], self.named(nldev.QP, qp.qp_num):
            self.assert_has(fields, sgid="2001:db8::2", dgid="2001:db8::1")

    def test_a_dump_has_qps_of_every_type_in_every_state(self):
        wanted = {}
        for kind in e.IBV_QPT_RC, e.IBV_QPT_UC, e.IBV_QPT_UD:
            # rxe never enters SQE.
            for state in *range(e.IBV_QPS_RESET, e.IBV_QPS_SQD + 1), e.IBV_QPS_ERR:
                qp = self.new_qp(kind)
                self.start(qp, 2, until=state)
                if state > e.IBV_QPS_RTS:
                    self.move(qp, state)
                datagram = kind == e.IBV_QPT_UD
                dgid = None if datagram or state < e.IBV_QPS_RTR else THERE
                qkey = (QKEY if state else 0) if datagram else None
                wanted[qp.qp_num] = kind, state, dgid, qkey
        records = [rxe.decode(rxe.raw(entry)) for entry in self.nl.dump(nldev.QP_RAW)]
        found = {
            r["id"]: (r["qp"]["qp_type"], r["qp"]["state"], r["path"]["dgid"], r["qp"]["qkey"])
            for r in records
            if not r["qp"]["kernel"]
        }
        self.assertEqual(found, wanted)
        depths = [
            rxe.named(entry)["sq_depth"] for entry in self.nl.dump(nldev.QP, driver_details=1)
        ]
        self.assertEqual(len(depths), len(records))

    def test_an_mr_shows_the_pages_that_it_pins(self):
        memory = (self.mr.buf + mmap.PAGESIZE) & -mmap.PAGESIZE
        for access, pages in (e.IBV_ACCESS_LOCAL_WRITE, 3), (e.IBV_ACCESS_ON_DEMAND, 0):
            with MR(self.pd, 2 * mmap.PAGESIZE, access, address=memory + 1) as mr:
                mrn = self.newest(nldev.MR)
                held = {"access": access, "pages": pages, "pinned_bytes": pages * mmap.PAGESIZE}
                named = self.named(nldev.MR, mrn)
                self.assert_has(named, mr_type="user", state="valid", page_shift=12, **held)
                record = self.record(nldev.MR_RAW, mrn)
                self.assert_has(record, kind=rxe.MR, id=mrn)
                self.assert_has(record["mr"], lkey=mr.lkey, rkey=mr.rkey, num_mw=0, **held)
                self.assert_has(record["mr"], iova=memory + 1, length=2 * mmap.PAGESIZE)

    def test_stock_rdma_shows_the_attributes_with_or_without_rdma_nldev_rs(self):
        qp = self.unanswered()
        self.receive(qp, 1, self.sge(0, 8))
        _srq, srqn = self.new_srq()
        mrn = self.newest(nldev.MR)
        objects = [
            (nldev.QP, nldev.QP_RAW, qp.qp_num, {"rq_depth": 1, "sq_ring_state": "ok"}),
            (nldev.CQ, nldev.CQ_RAW, self.cqn, {"capacity": 255, "arm_state": "unarmed"}),
            (nldev.MR, nldev.MR_RAW, mrn, {"access": e.IBV_ACCESS_LOCAL_WRITE | REMOTE}),
            (nldev.SRQ, nldev.SRQ_RAW, srqn, {"capacity": 7}),
        ]
        self.assertEqual(self.record(nldev.MR_RAW, mrn)["mr"]["length"], BUFFER)
        for server in contextlib.nullcontext(), guest.unloaded("rdma_nldev_rs"):
            with server:
                for kind, raw_kind, number, wanted in objects:
                    show = "res", "show", kind.name
                    rows = json.loads(guest.run("rdma", "-j", "-dd", *show))
                    (row,) = (row for row in rows if row[kind.id.name.lower()] == number)
                    shown = {k[4:]: v for k, v in row.items() if k.startswith("drv_")}
                    self.assertCountEqual(shown, NAMES[kind.name])
                    self.assert_has(shown, **wanted)

                    rows = json.loads(guest.run("rdma", "-j", "-r", *show))
                    records = [rxe.decode(bytes(row["data"])) for row in rows]
                    self.assertIn(self.record(raw_kind, number), records)

    def test_without_the_module_rxe_has_nothing_to_say(self):
        qp = self.unanswered()
        _srq, srqn = self.new_srq()
        numbers = qp.qp_num, self.cqn, self.newest(nldev.MR), srqn
        with guest.unloaded("rdma_rxe_info", "rdma_nldev_rs"):
            self.assertFalse(os.path.exists(os.path.dirname(rxe.RING_FILE)))
            for kind, raw_kind, number in zip(nldev.PLAIN[2:], nldev.RAW, numbers, strict=True):
                self.assertNotIn(nldev.Attr.DRIVER, self.nl.get(kind, number))
                with guest.fails_with(errno.EINVAL):
                    self.nl.get(raw_kind, number)
        self.assertEqual(self.qp_record(qp)["path"]["dgid"], THERE)


if __name__ == "__main__":
    ktap.main()
