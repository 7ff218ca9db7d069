#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Whichever allocation fails, a line to rdma_sim is applied whole or not at all, with no leak."""

import contextlib
import errno
import itertools
import os
import unittest

from lib import faults, guest, ktap, nldev, sim
from lib.nldev import Attr, Nldev, attrs

STAT_GET = 17
HWCOUNTERS, HWCOUNTER_VALUE = 80, 83


def setUpModule():
    faults.set_up()
    unittest.enterModuleContext(sim.loaded())


class Case(unittest.TestCase):
    def assert_whole_or_nothing(self, work, state, undo):
        """Fails each of the calls that `work` makes in turn."""
        before = state()
        work()
        after = state()
        self.assertNotEqual(after, before)
        undo()
        failures = 0
        for nth, outcome in enumerate(faults.sweep(lambda _: work(), contextlib.nullcontext), 1):
            if isinstance(outcome, OSError):
                self.assertEqual(state(), before, f"call {nth}")
                failures += outcome.errno == errno.ENOMEM
            else:
                self.assertEqual(state(), after, f"call {nth}")
                undo()
        self.assertTrue(failures, "no allocation was made to fail")
        print(f"# {nth - 1} calls failed in turn")


class Device(Case):
    def test_its_directory(self):
        path = sim.ROOT / "a-name-that-configfs-must-allocate"
        self.assert_whole_or_nothing(path.mkdir, path.exists, path.rmdir)

    def test_its_settings(self):
        def state():
            card.power()
            found = (card.sysfs / "fw_ver").read_text(), len(os.listdir(card.sysfs / "ports"))
            card.power(False)
            return found

        with sim.Card("sim0") as card:
            self.assert_whole_or_nothing(
                lambda: card.write("device", "gid_table=1 firmware=1 ports=2 port_counters=a"),
                state,
                lambda: card.write("device", "firmware= ports=1 port_counters="),
            )

    def test_its_registration(self):
        with sim.Card("sim0") as card:
            card.write("device", gid_table=1, port_counters="a", device_counters="b")
            card.write("port", 1, gids="fe80::1")
            self.assert_whole_or_nothing(card.power, card.sysfs.exists, lambda: card.power(False))


class Lines(Case):
    def setUp(self):
        self.card = self.enterContext(sim.plain("sim0", named="qp", raw="qp", port_counters="a"))
        self.link = self.enterContext(Nldev("sim0"))

    def assert_line(self, file, line, undo, state):
        write = self.card.write
        self.assert_whole_or_nothing(lambda: write(file, line), state, lambda: write(file, undo))

    def test_each_object(self):
        def state():
            counts = [len(self.link.dump(kind)) for kind in nldev.PLAIN]
            return counts, self.link.dump(nldev.PD)[0][Attr.USECNT]

        for kind in "pd", "cq", "mr", "srq", "qp":
            with self.subTest(kind):
                line = "9" if kind == "pd" else "9 u32.a=1 raw=00"
                self.assert_line(kind, line, "9 remove", state)

    def test_a_change(self):
        self.card.set("qp", 9)
        self.assert_line(
            "qp",
            "9 state=rts subtype=a text.b=c raw=00 raw+=11",
            "9 state=reset subtype= named=none raw=none",
            lambda: (self.link.dump(nldev.QP), self.link.dump(nldev.QP_RAW)),
        )

    def test_a_port(self):
        state = (self.card.sysfs / "ports/1/lid").read_text
        self.assert_line("port", "1 lid=5 gids=fe80::1", "1 lid=0 gids=", state)

    def test_a_counter(self):
        def state():
            self.link.send(STAT_GET, attrs(dev_index=self.link.index, port_index=1), dump=False)
            return [each[HWCOUNTER_VALUE] for each in next(self.link.messages()).table(HWCOUNTERS)]

        self.assert_line("counters", "port=1 a=5", "port=1 a=0", state)

    def test_a_context(self):
        with contextlib.ExitStack() as held:
            path = self.card.uverbs()[0]
            for nth in itertools.count(1):
                _, injected = faults.attempt(nth, lambda: held.enter_context(sim.context(path)))
                if not injected:
                    break
            self.assertTrue(0 < len(self.link.dump(nldev.CTX)) < nth)
        self.assertEqual(self.link.dump(nldev.CTX), [])

    def test_a_dump_of_counters(self):
        self.card.set("qp", 9)
        self.addCleanup(self.card.remove, "qp", 9)
        sim.bind_counters(self.link, 9)
        whole = self.link.dump(nldev.COUNTER)
        outcomes = list(
            faults.sweep(
                lambda link: link.dump(nldev.COUNTER), lambda: faults.impatient(self.link.index)
            )
        )
        answers = [outcome for outcome in outcomes if not isinstance(outcome, OSError)]
        self.assertEqual(answers, [whole] * len(answers))
        self.assertLess(len(answers), len(outcomes))

    def test_binding_counters(self):
        def bind(link):
            return sim.bind_counters(link, 9)

        for nth in itertools.count(1):
            self.card.set("qp", 9)
            with faults.impatient(self.link.index) as link:
                outcome, injected = faults.attempt(nth, lambda link=link: bind(link))
            self.card.remove("qp", 9)
            self.assertEqual(guest.run("rdma", "statistic", "qp", "show", "link", "sim0/1"), "")
            if not injected:
                break
        self.assertGreater(nth, 3)
        self.assertIsInstance(outcome, int)


class Unreferenced(unittest.TestCase):
    """Runs last, by its name."""

    def test_kmemleak_finds_nothing(self):
        self.assertFalse(guest.leaked_memory())


if __name__ == "__main__":
    faults.require()
    ktap.main()
