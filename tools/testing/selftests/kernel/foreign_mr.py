# SPDX-License-Identifier: GPL-2.0
"""Tests of an MR that is used through another's QP, for a PD that is shared and one that is not."""

from pyverbs import enums as e

from lib import guest, nldev, pd, pd_case
from lib.nldev import Attr
from lib.pd import Status

WORD = 0x0123456789ABCDEF


class Case(pd_case.Case):
    def two_handles(self):
        """Of one PD: that of an MR's creator, and that of the QP through which it is used."""
        raise NotImplementedError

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
