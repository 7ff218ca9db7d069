#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rxe remembers each QP's first error, and counts timeouts, NAKs, drops and overruns."""

import contextlib
import time

from pyverbs import enums as e

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import PSN, Case

REQUESTER, RESPONDER, NETDEV = 1, 2, 3
COUNTERS = (
    "timeouts rnr_naks_received seq_naks_received rnr_naks_sent seq_naks_sent rnr_drops".split()
)


class Errors(Case):
    def first_error(self, qp):
        return self.qp_record(qp, lambda r: r["qp"]["state"] == e.IBV_QPS_ERR).get("first_error")

    def assert_counts(self, qp, **nonzero):
        """Both views show these counts, and 0 for the others."""
        wanted = dict.fromkeys(COUNTERS, 0) | nonzero
        record = self.qp_record(
            qp, lambda r: all(map((r["requester"] | r["responder"]).get, nonzero))
        )
        self.assert_has(record["requester"] | record["responder"], **wanted)
        self.assert_has(self.named(nldev.QP, qp.qp_num), **wanted)

    def test_healthy_traffic_counts_nothing(self):
        a, b = self.pair()
        self.exchange(a, b, 10)
        self.assert_counts(a)
        self.assert_counts(b)
        self.assertNotIn("first_error", self.qp_record(a))

    def test_a_bad_lkey_is_remembered_though_only_flushes_are_seen(self):
        qp = self.unanswered()
        self.send(qp, 40, self.sge(0, 8))
        start = time.time_ns()
        self.send(qp, 41, (self.mr.buf, 24, 0xBAD00), opcode=e.IBV_WR_RDMA_WRITE)
        error = self.first_error(qp)
        self.assertTrue(start <= error["time_ns"] <= time.time_ns())
        self.assert_has(error, side=REQUESTER, status=e.IBV_WC_LOC_QP_OP_ERR, wr_id=41, length=24)
        self.assert_has(error, opcode=e.IBV_WR_RDMA_WRITE, request=None, cause=None)
        self.assert_has(
            self.named(nldev.QP, qp.qp_num),
            first_error_side="requester",
            first_error_status="LOC_QP_OP_ERR",
            first_error_opcode="RDMA_WRITE",
        )

        self.send(qp, 42, self.sge(0, 8))
        self.assertEqual(self.completions(3), [e.IBV_WC_WR_FLUSH_ERR] * 3)
        self.assertEqual(self.first_error(qp), error)

    def test_exhausted_retries_are_counted_and_a_reset_forgets_them(self):
        qp = self.unanswered(timeout=12, retry_cnt=2)
        self.send(qp, 7, self.sge(0, 8))
        self.assert_has(self.first_error(qp), status=e.IBV_WC_RETRY_EXC_ERR, wr_id=7)
        self.assert_counts(qp, timeouts=3)
        self.assert_has(self.named(nldev.QP, qp.qp_num), retry_cnt=2, retries_left=0)
        self.move(qp, e.IBV_QPS_RESET)
        self.assert_counts(qp)
        self.assert_has(self.qp_record(qp), first_error="missing")
        self.assert_has(self.qp_record(qp)["path"], dgid=None, dest_qpn=None)

    def test_rnr_naks_are_counted_at_both_ends(self):
        a, b = self.pair(rnr_retry=2)
        self.send(a, 7, self.sge(0, 8))
        self.assert_has(self.first_error(a), status=e.IBV_WC_RNR_RETRY_EXC_ERR, wr_id=7)
        self.assert_counts(a, rnr_naks_received=3)
        self.assert_counts(b, rnr_naks_sent=3)

    def test_a_nak_for_a_psn_that_was_never_sent_is_counted_at_both_ends(self):
        a, b = self.pair(sq_psn=PSN + 10)
        self.send(a, 7, self.sge(0, 8))
        self.assert_counts(a, seq_naks_received=1)
        self.assert_counts(b, seq_naks_sent=1)
        self.assert_has(self.qp_record(b)["responder"], sent_psn_nak=1, expected_psn=PSN)

    def test_unreliable_messages_that_find_no_receive_are_counted(self):
        for kind, length in (e.IBV_QPT_UC, 3000), (e.IBV_QPT_UD, 8):
            a, b = self.pair(kind)
            for _ in range(2):
                self.send(a, 0, self.sge(0, length), to=b.qp_num)
            self.completions(2)
            self.assert_counts(b, rnr_drops=2)

    def test_a_responder_says_which_check_a_request_failed(self):
        write, read = {"opcode": e.IBV_WR_RDMA_WRITE}, {"opcode": e.IBV_WR_RDMA_READ}
        invalid = "REM_INV_REQ_ERR"
        for peer, work, status, request, cause in [
            ({"qp_access_flags": 0}, write, invalid, "RDMA_WRITE", "operation_not_allowed"),
            ({"max_dest_rd_atomic": 0}, read, invalid, "RDMA_READ", "no_responder_resources"),
            ({"path_mtu": e.IBV_MTU_256}, write, invalid, "RDMA_WRITE", "bad_length"),
            ({}, read | {"rkey": 0xBAD00}, "REM_ACCESS_ERR", "RDMA_READ", "rkey_violation"),
        ]:
            a, b = self.pair(peer=peer)
            self.send(a, 7, self.sge(0, 600), **work)
            number = getattr(e, f"IBV_WC_{status}")
            self.assert_has(self.first_error(a), side=REQUESTER, status=number, wr_id=7)
            self.assert_has(self.first_error(b), side=RESPONDER, status=number, wr_id=None)
            self.assert_has(
                self.named(nldev.QP, b.qp_num),
                first_error_status=status,
                first_error_request=request,
                first_error_cause=cause,
            )

    def test_a_responder_names_the_receive_that_failed(self):
        a, b = self.pair()
        self.receive(b, 55, (self.mr.buf, 64, 0xBAD00))
        self.send(a, 7, self.sge(0, 8))
        error = self.first_error(b)
        self.assert_has(error, status=e.IBV_WC_LOC_QP_OP_ERR, wr_id=55, length=64, opcode=None)
        self.assert_has(self.named(nldev.QP, b.qp_num), first_error_cause="bad_receive_wqe")

    def test_a_send_cq_counts_each_completion_that_it_loses(self):
        cq, cqn = self.new_cq(3)
        a, _ = self.connect(self.new_qp(scq=cq), self.new_qp())
        for _ in range(5):
            self.send(a, 0, self.sge(0, 8), opcode=e.IBV_WR_RDMA_WRITE)
        record = self.qp_record(a, lambda r: not r["sq"]["depth"])
        self.assertEqual(record["qp"]["state"], e.IBV_QPS_RTS)
        self.assert_has(self.named(nldev.CQ, cqn), depth=3, overruns=2)
        self.assertEqual(self.record(nldev.CQ_RAW, cqn)["cq"]["overruns"], 2)

    def test_a_receive_cq_that_overflows_is_the_first_error(self):
        cq, cqn = self.new_cq(1)
        a, b = self.connect(self.new_qp(), self.new_qp(rcq=cq))
        for wr_id in 1, 2:
            self.receive(b, wr_id, self.sge(0, 8))
            self.send(a, 0, self.sge(0, 8))
        self.assert_has(self.first_error(b), side=RESPONDER, wr_id=2)
        self.assert_has(self.named(nldev.QP, b.qp_num), first_error_cause="cq_overflow")
        self.assert_has(self.named(nldev.CQ, cqn), depth=1, overruns=1)

    def test_a_move_to_err_by_the_owner_is_no_error(self):
        qp = self.unanswered()
        self.move(qp, e.IBV_QPS_ERR)
        self.send(qp, 1, self.sge(0, 8))
        self.assertEqual(self.completions(1), [e.IBV_WC_WR_FLUSH_ERR])
        self.assertIsNone(self.first_error(qp))

    def test_a_netdev_that_goes_down_is_the_first_error_of_its_qps(self):
        with guest.link("flap") as device, contextlib.ExitStack() as cleanup:
            self.open(device)
            cleanup.callback(self.context.close)
            qp = self.new_qp()
            mask = e.IBV_QP_PKEY_INDEX | e.IBV_QP_PORT | e.IBV_QP_ACCESS_FLAGS
            self.move(qp, e.IBV_QPS_INIT, mask, port_num=1)
            guest.run("ip", "link", "set", "flap-net", "down")
            self.assert_has(self.first_error(qp), side=NETDEV, wr_id=None, length=None)
            self.assert_has(self.named(nldev.QP, rxe.GSI_ID), first_error_side="netdev")


if __name__ == "__main__":
    ktap.main()
