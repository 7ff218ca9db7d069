#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Reproducers of faults that a stock rxe has. They need none of the modules, and no shared PD."""

import errno
import os
import tempfile

from pyverbs import enums as e

from lib import guest, ktap, nldev, pd, pd_case, rxe_case
from lib.nldev import Attr
from lib.pd import Status

WORD = 0x0123456789ABCDEF
GRH, PAGE = 40, os.sysconf("SC_PAGESIZE")


class MrOfAnother(pd_case.Case):
    def two_handles(self):
        """Of one PD: that of an MR's creator, and that of the QP through which it is used."""
        return [self.context().alloc()] * 2

    def write_from_outside(self, responder, target, key=None):
        """A process with a PD of its own writes to the target through a QP on `responder`."""
        outsider = self.context().alloc()
        qp, _ = pd.connect(outsider, responder)
        return pd.write(qp, outsider.create("mr", WORD), target, key)

    def test_a_repeated_read_does_not_follow_an_mr_out_of_the_pd(self):
        creator, user = self.two_handles()
        source = creator.create("mr", WORD)
        outsider = self.context().alloc()
        requester, responder = pd.connect(outsider, user)

        def read_at_psn_zero():
            requester.call("connect", responder.key)
            target = outsider.create("mr")
            return pd.read(requester, target, source), target.first_word()

        for _ in range(2):
            self.assertEqual(read_at_psn_zero(), (Status.SUCCESS, WORD))
        source.call("raw_move_mr", creator.context.alloc().address)
        self.assertEqual(read_at_psn_zero(), (Status.REM_ACCESS_ERR, 0))

    def test_a_window_does_not_follow_an_mr_out_of_the_pd(self):
        creator, user = self.two_handles()
        mw, mr = creator.create("mw", 1), creator.create("mr")
        self.assertEqual(pd.bind(pd.connect(creator, creator)[0], mw, mr), Status.SUCCESS)
        self.assertEqual(self.write_from_outside(user, mr, mw.key), Status.SUCCESS)
        mr.call("raw_move_mr", creator.context.alloc().address)
        self.assertEqual(self.write_from_outside(user, mr, mw.key), Status.REM_ACCESS_ERR)

    def test_a_broken_qp_does_not_hold_the_mr(self):
        creator, user = self.two_handles()
        target = creator.create("mr")
        outsider = self.context().alloc()
        source = outsider.create("mr", WORD)
        requester, responder = pd.connect(outsider, user)
        # The second immediate overflows the responder's CQ while it has the MR in hand.
        for _ in range(2):
            responder.call("post_recv")
            pd.post(requester, pd.Opcode.WRITE_WITH_IMM, source, target)
        guest.wait_until(
            lambda: self.client.get(nldev.QP, responder.key)[Attr.STATE] == e.IBV_QPS_ERR,
            "the responder to fail",
        )
        target.destroy()
        # rxe gives up on a reference with a warning.
        self.assertFalse(guest.has_warned())


class Memory(pd_case.Case):
    def test_a_qp_of_another_pd_does_not_unbind_a_window(self):
        context = self.context()
        handle, other = context.alloc(), context.alloc()
        mw, mr = handle.create("mw", 2), handle.create("mr")
        own_qp, other_qp = pd.connect(handle, other)
        self.assertEqual(pd.bind(own_qp, mw, mr), Status.SUCCESS)
        self.assertEqual(pd.invalidate(other_qp, mw), Status.WR_FLUSH_ERR)
        self.assertEqual(pd.invalidate(own_qp, mw), Status.SUCCESS)

    def test_a_window_that_is_not_bound_cannot_be_unbound(self):
        handle = self.context().alloc()
        qp, _ = pd.connect(handle, handle)
        self.assertEqual(pd.invalidate(qp, handle.create("mw", 2)), Status.WR_FLUSH_ERR)

        mw, (qp, _) = handle.create("mw", 2), pd.connect(handle, handle)
        self.assertEqual(pd.bind(qp, mw, handle.create("mr")), Status.SUCCESS)
        self.assertEqual(pd.invalidate(qp, mw), Status.SUCCESS)
        self.assertEqual(pd.invalidate(qp, mw), Status.WR_FLUSH_ERR)

    def test_a_pinned_mr_cannot_become_on_demand(self):
        mr = self.context().alloc().create("mr")
        mr.call("raw_change_access", e.IBV_ACCESS_LOCAL_WRITE)
        with guest.fails_with(errno.EOPNOTSUPP):
            mr.call("raw_change_access", e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_ON_DEMAND)

    def test_an_on_demand_mr_is_read_at_the_offset_asked_for(self):
        handle, content = self.context().alloc(), os.urandom(2 * PAGE)
        with tempfile.TemporaryFile(buffering=0) as file:
            file.write(content)
            source = handle.map(len(content), file.fileno())
        requester, _ = pd.connect(handle, handle)
        for offset in 100, PAGE - 3:
            copy = handle.create("mr")
            self.assertEqual(pd.read(requester, copy, source.at(offset)), Status.SUCCESS)
            self.assertEqual(copy.first_word().to_bytes(8, "little"), content[offset:][:8])


class Packets(rxe_case.Case):
    def test_the_ipv4_header_in_a_looped_back_grh_has_its_checksum(self):
        a, b = self.new_qp(e.IBV_QPT_UD), self.new_qp(e.IBV_QPT_UD)
        self.start(a, 0)
        self.start(b, 0)
        self.exchange(a, b, 1)
        header = self.mr.read(GRH, 0)[20:]
        self.assertEqual(header[0], 0x45)
        # Its 16-bit words add up to all ones.
        self.assertEqual(int.from_bytes(header) % 0xFFFF, 0)

    def test_a_response_that_does_not_fit_its_request_fails_it(self):
        # The responder answers the other QP's read of three packets to the victim, which so gets
        # a middle packet where it expects a first.
        victim = self.unanswered(sq_psn=rxe_case.PSN + 1)
        other, responder = self.new_qp(), self.new_qp()
        self.start(other, responder.qp_num)
        self.start(responder, victim.qp_num, ends=(rxe_case.THERE, rxe_case.HERE))
        self.send(victim, 0, self.sge(0, 2048), opcode=e.IBV_WR_RDMA_READ)
        guest.wait_until(
            lambda: self.nl.get(nldev.QP, victim.qp_num)[Attr.SQ_PSN] == rxe_case.PSN + 3
        )
        self.send(other, 0, self.sge(0, 3072), opcode=e.IBV_WR_RDMA_READ)
        self.assertEqual(self.completions(1), [e.IBV_WC_BAD_RESP_ERR])


if __name__ == "__main__":
    ktap.main()
