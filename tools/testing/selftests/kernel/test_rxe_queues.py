#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Known work is found, value for value, in the attributes, the raw records and the rings."""

from pyverbs import enums as e
from pyverbs.mr import MR, MW, MWBindInfo
from pyverbs.srq import SrqAttr
from pyverbs.wr import SendWR

from lib import ktap, nldev, rxe
from lib.rxe_case import HERE, PSN, QKEY, THERE, Case, mapped_rings

SIGNALED, INLINE = e.IBV_SEND_SIGNALED, e.IBV_SEND_INLINE
BLANK = {
    **dict.fromkeys(("opcode", "state", "status", "first_psn", "last_psn", "remote_addr")),
    **dict.fromkeys(("rkey", "imm", "remote_qpn", "remote_qkey")),
    "slot": rxe.OUTSTANDING,
    "cut": 0,
    "flags": 0,
}


def wqe(wr_id, sges, **fields):
    length = fields.pop("length", sum(sge[1] for sge in sges))
    sizes = {"length": length, "resid": length, "num_sge": len(sges)}
    return BLANK | sizes | {"wr_id": wr_id, "sges": sges} | fields


class Queues(Case):
    def assert_queue(self, queue, number, first, wanted, capacity=7):
        """The three views of a queue agree that it holds `wanted`, from slot `first` on."""
        slots = capacity + 1
        wanted = [entry | {"index": (first + n) % slots} for n, entry in enumerate(wanted)]
        indexes = {
            "capacity": capacity,
            "depth": len(wanted),
            "consumer_index": first % slots,
            "producer_index": (first + len(wanted)) % slots,
        }
        if queue == "srq":
            ring, prefix = self.record(nldev.SRQ_RAW, number)["ring"], ""
            named = self.named(nldev.SRQ, number)
        else:
            ring, prefix = self.record(nldev.QP_RAW, number)[queue], f"{queue}_"
            named = self.named(nldev.QP, number)
        self.assert_has(ring, ring_state=0, wqes=wanted, **indexes)
        self.assert_has(named, **{prefix + name: value for name, value in indexes.items()})
        self.assertEqual(named[prefix + "ring_state"], "ok")
        self.assertEqual(rxe.slots(self.query(queue, number, first, len(wanted))), wanted)
        whole = rxe.slots(self.query(queue, number))
        self.assertEqual([entry["index"] for entry in whole], list(range(slots)))
        self.assertCountEqual([x for x in whole if x["slot"] == rxe.OUTSTANDING], wanted)

    def post_receives(self, queue):
        lists = [self.sge(8, 100)], [self.sge(200, 300), self.sge(900, 50)], [self.sge(0, 200)]
        wanted = [wqe(0xAB00_0000_0000_0000 + n, sges) for n, sges in enumerate(lists)]
        for entry in wanted:
            self.receive(queue, entry["wr_id"], *entry["sges"])
        return wanted

    def post_sends(self, qp, peer):
        """Posts every operation that the QP's type has, and gives what each should look like."""
        one, two, word = [self.sge(16, 40)], [self.sge(64, 7), self.sge(512, 9)], [self.sge(8, 8)]
        remote = {"remote_addr": self.mr.buf + 4096, "rkey": self.mr.rkey}
        work = [
            (e.IBV_WR_SEND, SIGNALED, two, {}),
            (e.IBV_WR_SEND_WITH_IMM, e.IBV_SEND_SOLICITED, one, {"imm": 0x0102_0304}),
            (e.IBV_WR_SEND, INLINE, two, {"length": 16}),
        ]
        if qp.qp_type != e.IBV_QPT_UD:
            work.append((e.IBV_WR_RDMA_WRITE_WITH_IMM, 0, two, remote | {"imm": 9}))
        if qp.qp_type == e.IBV_QPT_RC:
            work.append((e.IBV_WR_RDMA_READ, e.IBV_SEND_FENCE, one, remote))
            work.append((e.IBV_WR_ATOMIC_CMP_AND_SWP, SIGNALED, word, remote))
        wanted = []
        for wr_id, (opcode, flags, sges, fields) in enumerate(work, 0xCD00_0000_0000_0000):
            to = 4096
            if qp.qp_type == e.IBV_QPT_UD:
                to = peer.qp_num
                fields = fields | {"remote_qpn": to, "remote_qkey": QKEY}
                fields["destination"] = {"dgid": THERE, "sgid_index": self.gid_index(HERE)}
            self.send(qp, wr_id, *sges, opcode=opcode, flags=flags, imm=fields.get("imm", 0), to=to)
            shown = [] if flags & INLINE else sges
            wanted.append(wqe(wr_id, shown, opcode=opcode, flags=flags, state=rxe.POSTED, **fields))
        return wanted

    def check_transport(self, kind):
        for sent in 0, 6, 15:
            a, b = self.pair(kind)
            self.exchange(a, b, sent)
            self.hold_sends(a)
            self.assert_queue("sq", a.qp_num, sent, self.post_sends(a, b))
            self.assert_queue("rq", b.qp_num, sent, self.post_receives(b))
            self.assert_has(self.qp_record(a)["requester"], start_psn=PSN, next_psn=PSN + sent)
            self.assertEqual(self.named(nldev.QP, b.qp_num)["msn"], sent)

    def test_rc_work_is_found_before_and_after_the_ring_wraps(self):
        self.check_transport(e.IBV_QPT_RC)

    def test_uc_work_is_found_before_and_after_the_ring_wraps(self):
        self.check_transport(e.IBV_QPT_UC)

    def test_ud_work_is_found_before_and_after_the_ring_wraps(self):
        self.check_transport(e.IBV_QPT_UD)

    def test_sends_in_flight_show_their_psns_and_what_waits_behind_them(self):
        qp = self.unanswered()
        self.send(qp, 1, self.sge(0, 2500), opcode=e.IBV_WR_RDMA_WRITE)
        self.send(qp, 2, self.sge(0, 2048), opcode=e.IBV_WR_RDMA_READ)
        self.send(qp, 3, self.sge(0, 5), flags=e.IBV_SEND_FENCE)
        record = self.qp_record(qp, lambda r: r["requester"]["waits"])
        write, read, fenced = record["sq"]["wqes"]
        self.assert_has(write, state=rxe.PENDING, first_psn=PSN, last_psn=PSN + 2, resid=0)
        self.assert_has(read, state=rxe.PENDING, first_psn=PSN + 3, last_psn=PSN + 4, resid=2048)
        self.assert_has(fenced, state=rxe.POSTED, first_psn=None, resid=5)
        self.assert_has(record["requester"], next_psn=PSN + 5, rd_atomic_left=3)
        self.assert_has(self.named(nldev.QP, qp.qp_num), unacked_psn=PSN, sq_next_index=2, waits=1)

    def test_a_read_limit_of_zero_shows_as_a_wait(self):
        qp = self.unanswered(max_rd_atomic=0)
        self.send(qp, 1, self.sge(0, 8), opcode=e.IBV_WR_RDMA_READ)
        record = self.qp_record(qp, lambda r: r["requester"]["waits"])
        self.assert_has(record["requester"], waits=2, max_rd_atomic=0, rd_atomic_left=0)

    def test_a_bind_shows_its_new_key_and_the_mr_counts_the_window(self):
        qp, _ = self.pair()
        mr = MR(self.pd, 64, e.IBV_ACCESS_MW_BIND)
        mrn = self.newest(nldev.MR)
        with MW(self.pd, e.IBV_MW_TYPE_2) as window:
            bind = SendWR(5, e.IBV_WR_BIND_MW)
            bind.set_bind_wr(window, MWBindInfo(mr, mr.buf, 64, e.IBV_ACCESS_REMOTE_READ))
            qp.post_send(bind)
            self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])
            (slot, *_) = rxe.slots(self.query("sq", qp.qp_num))
            self.assert_has(slot, opcode=e.IBV_WR_BIND_MW, rkey=bind.rkey, first_psn=None)
            self.assertEqual(self.named(nldev.MR, mrn)["num_mw"], 1)
        self.assertEqual(self.named(nldev.MR, mrn)["num_mw"], 0)

    def test_srq_work_is_found_across_a_wrap_and_a_resize(self):
        srq, srqn = self.new_srq()
        self.assert_queue("srq", srqn, 0, self.post_receives(srq))
        a, b = self.connect(self.new_qp(), self.new_qp(srq=srq))
        for _ in range(3):
            self.send(a, 0, self.sge(0, 8))
        self.completions(6)
        self.exchange(a, b, 3, srq)
        wanted = self.post_receives(srq)
        self.assert_queue("srq", srqn, 6, wanted)

        before = mapped_rings()
        srq.modify(SrqAttr(max_wr=100, srq_limit=2), e.IBV_SRQ_MAX_WR | e.IBV_SRQ_LIMIT)
        ((_, size),) = mapped_rings() - before
        self.assert_queue("srq", srqn, 0, wanted, capacity=127)
        named = self.named(nldev.SRQ, srqn)
        self.assert_has(named, limit=2, error=0, num_qp=1, max_sge=2, ring_bytes=size)
        record = self.qp_record(b)
        self.assertEqual(record["qp"]["srqn"], srqn)
        self.assertNotIn("rq", record)

    def test_a_cq_shows_its_indexes_across_a_wrap_and_a_resize(self):
        cq, cqn = self.new_cq(7)
        a, _ = self.connect(self.new_qp(scq=cq), self.new_qp())

        def complete(count):
            for _ in range(count):
                self.send(a, 0, self.sge(0, 8), opcode=e.IBV_WR_RDMA_WRITE)
            self.qp_record(a, lambda r: not r["sq"]["depth"])

        def check(**wanted):
            self.assert_has(self.named(nldev.CQ, cqn), cqn=cqn, num_wq=1, overruns=0, **wanted)
            self.assert_has(self.record(nldev.CQ_RAW, cqn)["ring"], wqes=[], **wanted)

        complete(6)
        check(capacity=7, depth=6, producer_index=6, consumer_index=0)
        self.completions(5, cq)
        complete(4)
        check(capacity=7, depth=5, producer_index=2, consumer_index=5)
        before = mapped_rings()
        cq.resize(200)
        ((_, size),) = mapped_rings() - before
        check(capacity=255, depth=5, producer_index=5, consumer_index=0, ring_bytes=size)

    def test_a_cq_shows_how_it_is_armed(self):
        def state():
            return self.named(nldev.CQ, self.cqn)["arm_state"]

        self.assertEqual(state(), "unarmed")
        self.cq.req_notify(solicited_only=True)
        self.assertEqual(state(), "solicited")
        self.cq.req_notify()
        self.assertEqual(state(), "next")
        self.exchange(*self.pair(), 1)
        self.assertEqual(state(), "unarmed")

    def test_a_full_record_has_the_oldest_of_both_queues_and_the_totals(self):
        for max_sge in 1, 32:
            qp = self.unanswered(size=63, max_sge=max_sge)
            sges = [self.sge(n, 1) for n in range(max_sge)]
            for n in range(60):
                self.send(qp, n, *sges)
                self.receive(qp, n, *sges)
            self.assertGreater(len(rxe.raw(self.nl.get(nldev.QP_RAW, qp.qp_num))), 2300)
            record = self.qp_record(qp)
            for queue in "sq", "rq":
                listed = [(x["wr_id"], x["sges"]) for x in record[queue]["wqes"]]
                self.assertEqual(listed, [(n, sges) for n in range(max(len(listed), 1))])
                self.assertEqual(record[queue]["depth"], 60)
                every = rxe.slots(self.query(queue, qp.qp_num, 0, 60))
                self.assertEqual([x["wr_id"] for x in every], list(range(60)))
            dumped = [rxe.decode(rxe.raw(entry)) for entry in self.nl.dump(nldev.QP_RAW)]
            self.assertIn(record["sq"], [other["sq"] for other in dumped])

    def test_a_record_is_the_same_wherever_it_falls_in_a_message(self):
        wanted = {}
        for depth in 3, 9, 0, 14, 30, 1, 12, 12, 20:
            qp = self.unanswered(size=31)
            for n in range(depth):
                self.receive(qp, n, self.sge(n, 1), self.sge(n, 2))
            wanted[qp.qp_num] = rxe.raw(self.nl.get(nldev.QP_RAW, qp.qp_num))
        for buffer in 4096, 5001, 9000:
            with nldev.Nldev(buffer=buffer) as link:
                dumped = {qp[nldev.Attr.LQPN]: rxe.raw(qp) for qp in link.dump(nldev.QP_RAW)}
            self.assertEqual({qpn: dumped[qpn] for qpn in wanted}, wanted)


if __name__ == "__main__":
    ktap.main()
