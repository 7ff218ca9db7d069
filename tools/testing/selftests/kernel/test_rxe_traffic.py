#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rxe counts what each QP carries, repeats and drops, and notes when its state changed."""

import time

from pyverbs import enums as e

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import HERE, QKEY, THERE, Case

COUNTERS = "bytes_sent bytes_received packets_sent packets_resent duplicates rnr_wait_ns".split()
GRH = 40


class Traffic(Case):
    def assert_traffic(self, qp, **nonzero):
        wanted = dict.fromkeys(COUNTERS, 0) | nonzero
        self.assertEqual(self.section(qp, "traffic"), wanted)
        self.assert_has(self.named(nldev.QP, qp.qp_num), **wanted)

    def assert_dropped(self, qp, reason, count=1, **last):
        """Both views show that many drops for one reason, and none for another."""
        record = self.qp_record(qp, lambda r: r.get("drops", {}).get(reason) == count)
        self.assertEqual({k: v for k, v in record["drops"].items() if v}, {reason: count})
        self.assert_has(record["last_drop"], reason=list(record["drops"]).index(reason), **last)
        public = {f"last_drop_{k}": v for k, v in last.items() if k != "qkey" and v is not None}
        named = self.named(nldev.QP, qp.qp_num)
        self.assert_has(named, last_drop_reason=reason, **{f"drops_{reason}": count}, **public)
        self.assertNotIn("last_drop_qkey", named)

    def test_healthy_traffic_is_counted_at_both_ends_until_a_reset(self):
        a, b = self.pair(sq_psn=0xFF_FFFE, peer={"rq_psn": 0xFF_FFFE})
        self.assertNotIn("traffic", self.qp_record(a))
        self.exchange(a, b, 1)
        self.send(a, 0, self.sge(0, 2500), opcode=e.IBV_WR_RDMA_WRITE)
        self.send(a, 0, self.sge(0, 5000), opcode=e.IBV_WR_RDMA_READ)
        self.completions(2)
        self.assert_traffic(a, bytes_sent=2508, bytes_received=5000, packets_sent=5)
        self.assert_traffic(b, bytes_sent=5000, bytes_received=2508)
        self.assertNotIn("drops", self.qp_record(a) | self.qp_record(b))
        self.move(a, e.IBV_QPS_RESET)
        self.assertNotIn("traffic", self.qp_record(a))

    def test_requests_whose_answers_are_lost_are_resent_and_come_as_duplicates(self):
        a, b = self.new_qp(), self.new_qp()
        self.start(a, b.qp_num, timeout=13, retry_cnt=2)
        self.start(deaf := self.new_qp(), 2, until=e.IBV_QPS_INIT)
        self.start(b, deaf.qp_num, ends=(THERE, HERE))
        self.send(a, 0, self.sge(0, 100), opcode=e.IBV_WR_RDMA_WRITE)
        self.section(a, "first_error")
        self.assert_traffic(a, bytes_sent=100, packets_sent=3, packets_resent=2)
        self.assert_traffic(b, bytes_received=100, duplicates=2)
        self.assert_dropped(deaf, "state", 3)

    def test_an_rnr_wait_is_timed_while_it_lasts(self):
        def waited():
            return self.named(nldev.QP, a.qp_num).get("rnr_wait_ns", 0)

        a, b = self.pair(peer={"min_rnr_timer": 0})  # 655 ms
        start = time.monotonic_ns()
        self.send(a, 0, self.sge(0, 8))
        first = guest.wait_until(waited)
        self.assertLess(first, waited())
        self.receive(b, 0, self.sge(0, 8))
        self.completions(2)
        total = waited()
        self.assertTrue(600e6 < total < time.monotonic_ns() - start, total)
        self.assertEqual(waited(), total)
        self.assertNotIn("drops", self.qp_record(b))

    def test_a_datagram_with_another_qkey_is_remembered_after_others_arrive(self):
        a, b = self.pair(e.IBV_QPT_UD)
        for _ in range(2):
            self.send(a, 0, self.sge(0, 24), to=b.qp_num, qkey=QKEY + 1)
        self.completions(2)
        last = {"sender_qpn": a.qp_num, "qkey": QKEY + 1, "length": 24, "room": None}
        self.assert_dropped(b, "qkey", 2, delivered_since=0, **last)
        self.exchange(a, b, 1)
        self.assert_dropped(b, "qkey", 2, delivered_since=1, **last)
        self.move(b, e.IBV_QPS_RESET)
        self.assertNotIn("drops", self.qp_record(b))

    def test_a_datagram_needs_room_for_the_grh(self):
        a, b = self.pair(e.IBV_QPT_UD)
        for room in 256 + GRH, 255 + GRH:
            self.assertNotIn("drops", self.qp_record(b))
            self.receive(b, 0, self.sge(0, room))
            self.send(a, 0, self.sge(0, 256), to=b.qp_num)
        self.assert_dropped(b, "too_long", length=256, room=255 + GRH, delivered_since=0)

    def test_a_datagram_longer_than_the_mtu_is_dropped_by_its_sender(self):
        a, b = self.pair(e.IBV_QPT_UD)
        self.send(a, 0, self.sge(0, 1025), to=b.qp_num)
        self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])
        self.assert_dropped(a, "oversize", length=1025, room=1024, delivered_since=0)
        self.exchange(a, b, 1)
        self.assert_dropped(a, "oversize", delivered_since=1)

    def test_a_uc_message_is_one_drop_however_many_packets_it_has(self):
        for reason, opcode, peer in (
            ("no_receive", e.IBV_WR_SEND, {}),
            ("access", e.IBV_WR_RDMA_WRITE, {"qp_access_flags": 0}),
            ("length", e.IBV_WR_RDMA_WRITE, {"path_mtu": e.IBV_MTU_512}),
        ):
            a, b = self.pair(e.IBV_QPT_UC, peer=peer)
            self.send(a, 0, self.sge(0, 3000), opcode=opcode)
            self.completions(1)
            self.assert_dropped(b, reason, sender_qpn=None)

    def test_a_uc_message_that_never_ends_takes_the_next_with_it(self):
        a, b = self.pair(e.IBV_QPT_UC)
        # The send fails at its second SGE, after its first packet has gone.
        self.receive(b, 0, self.sge(0, 3000))
        self.send(a, 0, self.sge(0, 1024), (0, 8, 0))
        self.completions(1)
        self.move(a, e.IBV_QPS_RESET)
        self.start(a, b.qp_num)
        self.send(a, 0, self.sge(0, 8))
        self.assert_dropped(b, "sequence")

    def test_packets_of_another_connection_or_transport_are_strangers(self):
        _, b = self.pair()
        self.start(other := self.new_qp(), b.qp_num, ends=(THERE, THERE))
        self.send(other, 0, self.sge(0, 8))
        self.assert_dropped(b, "stranger", sender_qpn=None)
        datagrams, _ = self.pair(e.IBV_QPT_UD)
        self.send(datagrams, 0, self.sge(0, 8), to=b.qp_num)
        self.assert_dropped(b, "stranger", 2, sender_qpn=datagrams.qp_num)

    def test_a_datagram_shows_its_destination_while_its_ah_exists(self):
        a, _ = self.pair(e.IBV_QPT_UD)
        self.hold_sends(a)
        self.send(a, 0, self.sge(0, 8), to=77)
        there = {"dgid": THERE, "sgid_index": self.gid_index(HERE)}
        query = self.query("sq", a.qp_num, 0)
        for (wqe,) in self.qp_record(a)["sq"]["wqes"], rxe.slots(query):
            self.assert_has(wqe, destination=there, remote_qpn=77)
        self.assert_has(self.named(nldev.QP, a.qp_num), oldest_opcode="SEND", oldest_length=8)
        self.kept.pop().close()
        self.assert_has(rxe.slots(query)[0], destination="missing", remote_qpn=77)


class Times(Case):
    def test_a_qp_shows_when_its_state_last_changed(self):
        def since():
            (entry,) = (
                x for x in self.nl.dump(nldev.QP, driver_details=1) if x[nldev.QP.id] == qp.qp_num
            )
            return rxe.named(entry)["state_since_ns"]

        start = time.time_ns()
        qp = self.new_qp()
        made, moved = since(), time.time_ns()
        self.start(qp, 2, until=e.IBV_QPS_INIT)
        changed = since()
        self.assertTrue(start <= made <= moved <= changed <= time.time_ns())
        self.move(qp, e.IBV_QPS_INIT)
        self.assertEqual(since(), changed)


if __name__ == "__main__":
    ktap.main()
