#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""QPs that wait for pages leave workers on their NUMA node for the others."""

import functools
import mmap
import os
from pathlib import Path

from pyverbs import enums as e

from lib import guest, ktap, rxe_case, slow_files

WQ_MAX_ACTIVE = 2048


class Node(rxe_case.Case):
    # Reading the table for each QP would be most of the time.
    gid_index = functools.cache(rxe_case.Case.gid_index)

    def stall(self, waiters, files):
        """Has each wait for a page, and returns once two other QPs have exchanged a message."""
        stuck, bystanders = self.on_demand_mr(files.map(mmap.PAGESIZE)), self.pair()
        for qp in waiters:
            self.send(qp, 0, (stuck.buf, 8, stuck.lkey))
        self.exchange(*bystanders, 1)

    def test_as_many_waiters_as_it_has_workers(self):
        nodes = len(list(Path("/sys/devices/system/node").glob("node*")))
        self.assertGreater(nodes, 1)
        workers = WQ_MAX_ACTIVE // nodes
        cq, _ = self.new_cq(workers)
        waiters = [self.new_qp(e.IBV_QPT_UC, 1, 1, scq=cq) for _ in range(workers)]
        for qp in waiters:
            self.start(qp, 0x123456)
        # A QP's task is queued on the node where its work is posted.
        os.sched_setaffinity(0, [0])

        # Starting the workers' threads takes about as long as a page may, so do that first.
        with slow_files.mounted() as files:
            self.stall(waiters, files)
            files.answer()
            self.completions(workers, cq)
        for qp in waiters:
            if qp.query(e.IBV_QP_STATE)[0].qp_state != e.IBV_QPS_RTS:
                self.move(qp, e.IBV_QPS_RESET)
                self.start(qp, 0x123456)

        # Had the bystanders needed a waiter's worker, that one would have waited for its 30 s.
        files = self.enterContext(slow_files.mounted())
        self.stall(waiters, files)
        failed = self.completions(workers // 4, cq)
        files.answer()
        rest = self.completions(workers - len(failed), cq)
        self.assertEqual(set(failed), {e.IBV_WC_WR_FLUSH_ERR})
        self.assertEqual(set(rest), {e.IBV_WC_SUCCESS})
        self.assertFalse(guest.has_warned())


if __name__ == "__main__":
    ktap.main()
