#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Each stall has the same root cause live, from a snapshot, and from a recording of it."""

import os
import signal
import tempfile
import time
import unittest

from lib import coverage, guest, ktap, pd, recorder, why
from lib.nldev import Nldev

ROOTS = coverage.column("ours")
# The faults that a recording does not show, each with the fact that it lacks.
NOT_RECORDED = {
    "idle-peer-gone": "the address of an idle QP's peer, which the light samples do not read",
    "malformed-ring": "the slots of a receive ring, which the recorder's light samples do not read",
}
# Longer than the recorder takes to notice any of the others.
PATIENCE = 5
# The faults that only a recording can trace one step further, to the moment that the link went.
AFTER_A_LOST_LINK = {"port-down", "gsi-error"}


def roots(diagnosis):
    # A stall may have passed if its process then exits with 0, as the sample's does.
    passed = [it for it in diagnosis["warnings"] if "exit with 0" in str(it["evidence"])]
    return {(it["cause"], *why.place(it)) for it in diagnosis["findings"] + passed}


def has_diagnosed(running):
    return any(it["event"] == "diagnosed" and not it["warning"] for it in running.events())


class SameCause(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.directory = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.idle = cls.snapshot("idle")

    @classmethod
    def snapshot(cls, name):
        path = f"{cls.directory}/{name}.json"
        guest.run("rdmascope", "snapshot", path, "--interval", why.INTERVAL)
        return path

    def check(self, scenario):
        since, history = recorder.now(), f"{self.directory}/{scenario}"
        with recorder.recording("--interval", "1s", directory=history) as running:
            with why.staged(scenario):
                if scenario in NOT_RECORDED:
                    time.sleep(PATIENCE)
                else:
                    # On a slow machine, a diagnosis that came too early earns a long pause.
                    guest.wait_until(lambda: has_diagnosed(running), "a diagnosis", seconds=600)
                live = why.why()
                saved = why.why("--from", self.snapshot(scenario))
        # With an idle snapshot for the present, neither this host nor its module is asked.
        recorded = why.why("--history", history, "--since", since, "--from", self.idle)
        if scenario in AFTER_A_LOST_LINK:
            recorded["findings"] = [
                it["consequences"][0] if it["cause"] == "link-flapped" else it
                for it in recorded["findings"]
            ]

        self.assertEqual(coverage.entry(live), ROOTS[scenario], live)
        self.assertEqual(roots(saved), roots(live), saved)
        expected = set() if scenario in NOT_RECORDED else roots(live)
        self.assertEqual(roots(recorded), expected, recorded)


for name in ROOTS:
    setattr(SameCause, f"test_{name.replace('-', '_')}", lambda self, name=name: self.check(name))


class DyingPeer(unittest.TestCase):
    def chains(self, told, gone="target", dies="target"):
        """A write fails because one end's MR has gone, after those ends were told to end."""
        # The agents inherit this, and so outlast the signal as a handler that tidies up does.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self.addCleanup(signal.pthread_sigmask, signal.SIG_UNBLOCK, [signal.SIGINT])
        with Nldev() as link, pd.parent(link.index) as parent, recorder.recording() as running:
            ends = {"source": parent.fork(), "target": parent.fork()}
            pds = {name: it.open(link.index).alloc() for name, it in ends.items()}
            qp, _ = pd.connect(*pds.values())
            mrs = {name: it.create("mr") for name, it in pds.items()}
            for name in told.split():
                os.kill(ends[name].pid, signal.SIGINT)
            mrs[gone].destroy()
            self.assertNotEqual(pd.write(qp, *mrs.values()), pd.Status.SUCCESS)
            for name in sorted(ends, key=lambda it: it not in dies):
                ends[name].kill() if name in dies else ends[name].exit()
            found = running.why("1m", "--pid", ends["source"].pid)["findings"]
            return [(it[0], set(it[1:])) for it in map(why.chain, found)]

    def test_what_it_refuses_while_it_frees_its_memory_follows_from_its_death(self):
        self.assertEqual(self.chains(told="target"), [("peer-died", {"qp-error"})])

    def test_what_it_had_refused_before_does_not(self):
        self.assertEqual({it[0] for it in self.chains(told="")}, {"qp-error"})

    def test_nor_does_its_own_bad_request(self):
        chains = self.chains(told="source", dies="source")
        self.assertEqual({it[0] for it in chains}, {"qp-error"})

    def test_its_own_send_from_memory_that_it_has_freed_is_nothing(self):
        self.assertEqual(self.chains(told="source", gone="source", dies="source"), [])

    def test_nor_is_a_refusal_in_a_job_that_is_cancelled(self):
        self.assertEqual(self.chains(told="source target", dies="source target"), [])


if __name__ == "__main__":
    ktap.main()
