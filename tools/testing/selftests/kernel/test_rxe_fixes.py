#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Reproducers of faults that a stock rxe has. They need none of the modules, and no shared PD."""

import errno
import os
import tempfile

from pyverbs import enums as e

import foreign_mr
from lib import guest, ktap, nldev, pd, pd_case, rxe_case
from lib.nldev import Attr
from lib.pd import Status

GRH, PAGE = 40, os.sysconf("SC_PAGESIZE")


class MrOfAnother(foreign_mr.Case):
    def two_handles(self):
        return [self.context().alloc()] * 2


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
