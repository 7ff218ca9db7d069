#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdma_nldev_rs on the sets of counters that QPs are bound to, which rxe does not have."""

import collections
import errno
import itertools
import json
import unittest

from lib import guest, ktap, nldev, sim
from lib.nldev import COUNTER, Attr, Nldev, attrs
from lib.parity import answer, compare

NAMES = [f"a_counter_with_a_long_name_{n}" for n in range(20)]


def setUpModule():
    unittest.enterModuleContext(sim.loaded())


def qps(entry):
    return [row[Attr.LQPN] for row in entry.table(Attr.QP)]


class Counters(unittest.TestCase):
    def setUp(self):
        self.card = self.enterContext(sim.plain("sim0", ports=2, port_counters=",".join(NAMES)))
        self.link = self.enterContext(Nldev("sim0"))

    def bind(self, qpn, port=1, to=None):
        self.card.set("qp", qpn, port=port)
        # The test's own socket may be in the middle of a dump.
        with Nldev(index=self.link.index) as link:
            return sim.bind_counters(link, qpn, port, to)

    def test_each_request_is_answered_as_c_answers_it(self):
        first, other = self.bind(5), self.bind(6, port=2)
        self.bind(9, to=first)
        self.card.set("qp", 7)
        self.card.write("counters", "qp=9", **{NAMES[3]: 2**64 - 1})

        def ask():
            answers = {}
            for port, number, kind, dump in itertools.product(
                (None, 0, 1, 2, 3), (None, first, other, 999), (None, Attr.QP, Attr.MR, 0), (0, 1)
            ):
                given = {"port_index": port, "stat_counter_id": number, "stat_res": kind}
                request = attrs(dev_index=self.link.index)
                request += attrs(**{k: v for k, v in given.items() if v is not None})
                answers[port, number, kind, dump] = answer(self.link, COUNTER, request, dump)
            command = "rdma", "statistic", "qp", "show", "link", "sim0/1"
            return answers | {"text": guest.run(*command)}

        answers = compare(ask)
        self.assertEqual([qps(it) for _, it in answers[None, None, Attr.QP, 1][1]], [[5, 9], [6]])
        self.assertEqual(answers[1, other, Attr.QP, 0][0], "EAGAIN")
        self.assertIn(f"{NAMES[3]} {2**64 - 1} ", answers["text"])

    def test_the_module_is_what_answers(self):
        with self.assertRaisesRegex(nldev.NetlinkError, "no such port"):
            self.link.get(COUNTER, 0, port_index=3)

    def test_a_set_of_too_many_qps_is_cut_and_keeps_its_values(self):
        large = self.bind(2)
        for qpn in range(3, 402):
            self.bind(qpn, to=large)
        self.bind(500)
        cut, after = self.link.dump(COUNTER)
        for entry in cut, self.link.get(COUNTER, large):
            self.assertGreater(len(qps(entry)), 150)
            self.assertEqual(qps(entry), list(range(2, 2 + len(qps(entry)))))
            self.assertEqual(entry[Attr.SUMMARY_ENTRY_CURR], 400)
            self.assertEqual(len(entry.table(Attr.STAT_HWCOUNTERS)), len(NAMES))
        self.assertEqual(qps(after), [500])
        shown = guest.run("rdma", "-j", "statistic", "qp", "show", "link", "sim0/1")
        self.assertEqual(len(json.loads(shown)), 2)
        with guest.unloaded("rdma_nldev_rs"), guest.fails_with(errno.EMSGSIZE):
            self.link.get(COUNTER, large)

    def test_a_lasting_set_appears_once_with_its_qp(self):
        owner = {self.bind(qpn): qpn for qpn in range(2, 42)}
        lasting, seen, fresh = set(owner), collections.Counter(), itertools.count(100)
        for chunk in self.link.chunks(COUNTER):
            for entry in chunk:
                seen[entry[Attr.STAT_COUNTER_ID]] += 1
                if entry[Attr.STAT_COUNTER_ID] in lasting:
                    self.assertEqual(qps(entry), [owner[entry[Attr.STAT_COUNTER_ID]]])
            for gone in (min(lasting), max(lasting))[: len(lasting) // 20]:
                lasting.remove(gone)
                self.card.remove("qp", owner[gone])
                self.bind(next(fresh))
        self.assertGreater(len(lasting), 10)
        self.assertEqual([seen[number] for number in lasting], [1] * len(lasting))

    def test_a_kernels_set_matches_no_filter(self):
        self.bind(5)
        self.assertEqual(len(self.link.dump(COUNTER)), 1)
        for request in {"pid": 0}, {"pid": 1}, {"pdn": 0}:
            self.assertEqual(self.link.dump(COUNTER, **request), [])


if __name__ == "__main__":
    ktap.main()
