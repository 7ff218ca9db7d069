#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""No sharer's page fault holds up another sharer."""

import errno

import test_teardown
from lib import guest, ktap, pd
from lib.pd import Status
from test_teardown import MIB, PAGE, PROMPT


class Prefetch(test_teardown.Case):
    def test_the_owner_exits_during_a_sharers(self):
        _, (owner, sharer) = self.share(2)
        self.start_prefetch(sharer, self.stuck_mr(owner))
        owner.process.exit(PROMPT)
        with guest.fails_with(errno.ECANCELED):
            sharer.process.finish()

    def test_a_sharer_can_be_killed_during_one(self):
        _, (owner, sharer) = self.share(2)
        self.start_prefetch(sharer, self.stuck_mr(owner))
        sharer.process.kill(PROMPT)

    def test_a_sharers_brings_the_pages_in(self):
        _, (owner, sharer) = self.share(2)
        mr = self.stuck_mr(owner)
        self.start_prefetch(sharer, mr)
        self.files.answer(MIB // PAGE)
        sharer.process.finish()
        # No further read would be answered.
        requester, _ = pd.connect(sharer, sharer)
        self.assertEqual(pd.read(requester, sharer.create("mr"), mr.at(MIB - 8)), Status.SUCCESS)


class StalledQp(test_teardown.StalledQp):
    def two_handles(self):
        return self.share(2)[1]

    def test_a_page_that_never_comes_fails_the_access(self):
        self.assertEqual(pd.completion(self.stalled_pair()[0]), Status.REM_ACCESS_ERR)


if __name__ == "__main__":
    ktap.main()
