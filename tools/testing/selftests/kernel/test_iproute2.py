#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""iproute2's rdma with patches/iproute2, beside the stock one."""

import json
import subprocess
import unittest

from lib import guest, ktap, nldev, pd_case
from lib.nldev import Attr, Nldev

PATCHED = "rdma-patched"


def shown(*words, program=PATCHED):
    return json.loads(guest.run(program, "-j", "res", "show", *words))


class SharedPd(pd_case.Case):
    def test_three_sharers_are_shown_with_their_processes(self):
        _, handles = self.share(3)
        pdn = self.only_pd()[Attr.PDN]
        holders = [(self.ctxn[handle.context], handle.process.pid) for handle in handles]
        lines = [f"    ctxn {ctxn} pid {pid} comm pd_agent " for ctxn, pid in holders]
        contexts = [{"ctxn": ctxn, "pid": pid, "comm": "pd_agent"} for ctxn, pid in holders]
        (stock,) = shown("pd", "pdn", pdn, program="rdma")
        for choice in ("pdn", pdn), ("pid", holders[2][1]), ("ctxn", holders[1][0]):
            self.assertEqual(shown("pd", *choice), [stock | {"contexts": contexts}])
            self.assertEqual(
                guest.run(PATCHED, "res", "show", "pd", *choice).splitlines()[1:], lines
            )
        self.assertEqual(shown("pd", "pid", 1), [])

    def test_so_are_more_than_fit_a_message(self):
        fd, _ = self.share(1)
        self.process().call("crowd", self.client.index, 250, fd=fd)
        self.assertIn(Attr.SUMMARY_ENTRY_CURR, self.only_pd())
        later = self.context().alloc()
        *_, crowded, last = shown("pd")
        self.assertEqual(len({context["ctxn"] for context in crowded["contexts"]}), 251)
        self.assertEqual((last["pid"], "contexts" in last), (later.process.pid, False))


class Filters(unittest.TestCase):
    def compare(self):
        """Asks both programs, and gives how many more messages the stock one needed."""

        def receives(program, words):
            command = ["strace", "-e", "trace=recvmsg", program, "res", "show", *map(str, words)]
            return subprocess.run(command, capture_output=True, check=True).stderr.count(b"recvmsg")

        with guest.holding(mr=300), guest.holding(mr=2, qp=1) as pid, Nldev() as link:
            pdn = link.dump(nldev.PD)[-1][Attr.PDN]
            single = ("mr", "pid", pid), ("mr", "pdn", pdn)
            for words in *single, ("mr", "pid", f"1,{pid}"), ("qp", "pid", pid), ("pd",):
                self.assertEqual(shown(*words), shown(*words, program="rdma"))
                self.assertTrue(shown(*words), words)
            return [receives("rdma", words) - receives(PATCHED, words) for words in single]

    def test_the_kernel_applies_them(self):
        self.assertGreater(min(self.compare()), 3)

    def test_the_output_is_the_same_on_the_unpatched_modules(self):
        with guest.stock_stack():
            self.assertEqual(self.compare(), [0, 0])


if __name__ == "__main__":
    ktap.main()
