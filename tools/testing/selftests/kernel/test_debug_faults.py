#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Whichever allocation or user copy fails, a request gives an error or its whole answer."""

import contextlib
import errno
import os
import unittest
from pathlib import Path

from lib import faults, guest, ktap, nldev, rds, rxe, verbs
from lib.faults import DEBUGFS
from lib.nldev import Attr, Nldev
from lib.objects import Factory

CGROUPS = Path("/sys/fs/cgroup")
DEVICE = "faults"
SWEEPS = 20


def setUpModule():
    faults.set_up()


class Case(unittest.TestCase):
    maxDiff = None

    def outcomes(self, work, fixture=contextlib.nullcontext):
        """The outcome of `work(fixture)` for each call that can fail, the faultless one last."""
        errors = set()
        # The allocator's own bookkeeping shifts the count, so one sweep can step over a call.
        for _ in range(SWEEPS):
            for outcome in faults.sweep(work, fixture):
                if isinstance(outcome, OSError):
                    errors.add(outcome.errno)
                yield outcome
            if errno.ENOMEM in errors:
                return
        self.fail("no allocation was made to fail")

    def assert_error_or_whole(self, work, fixture=contextlib.nullcontext):
        with fixture() as made:
            whole = work(made)
        self.assertTrue(whole)
        for outcome in self.outcomes(work, fixture):
            if not isinstance(outcome, OSError):
                self.assertEqual(outcome, whole)


class Reports(Case):
    """Removing the device and the modules afterwards hangs or fails if a reference has leaked."""

    @classmethod
    def setUpClass(cls):
        cls.addClassCleanup(guest.run, "modprobe", "-a", *guest.MODULES)
        cls.addClassCleanup(guest.run, "rmmod", *guest.MODULES)
        cls.enterClassContext(guest.link(DEVICE))
        with Nldev(DEVICE) as link:
            cls.index = link.index
        factory = cls.enterClassContext(Factory(DEVICE))
        factory.one_of_each()
        # Enough for the SRQ index to grow several times, and for dumps of several messages.
        srqs = factory.srq(), factory.srq()
        for srq in srqs * 5:
            factory.qp(srq=srq)
        cls.qpn = factory.qp().qp_num
        first, second = (cls.enterClassContext(verbs.context(DEVICE)) for _ in range(2))
        fd = verbs.export_pd(verbs.alloc_pd(first))
        verbs.import_pd(second, fd)
        os.close(fd)

    def link(self):
        return faults.impatient(self.index)

    def test_each_dump(self):
        for kind in nldev.PLAIN + nldev.RAW:
            with self.subTest(kind.name):
                self.assert_error_or_whole(
                    lambda link, kind=kind: link.dump(kind, driver_details=1), self.link
                )

    def test_each_single_request(self):
        for kind in nldev.PLAIN + nldev.RAW:
            with self.subTest(kind.name), self.link() as link:
                newest = self.qpn if kind.id == Attr.LQPN else link.dump(kind)[-1][kind.id]
                self.assert_error_or_whole(
                    lambda link, kind=kind, newest=newest: link.get(kind, newest), self.link
                )

    def test_filtered_dumps(self):
        with self.link() as link:
            (pdn,) = (pd[Attr.PDN] for pd in link.dump(nldev.PD) if Attr.CTX in pd)
        self.assert_error_or_whole(lambda link: link.dump(nldev.CTX, pdn=pdn), self.link)
        self.assert_error_or_whole(lambda link: link.dump(nldev.SRQ, pid=os.getpid()), self.link)

    def test_the_ring_file(self):
        self.assert_error_or_whole(lambda _: rxe.pages(f"{self.index} sq {self.qpn}"))

    def test_rds_records(self):
        with rds.Socket() as probe, rds.Socket("192.0.2.1"):
            self.assert_error_or_whole(lambda _: probe.records())


class Sharing(Case):
    def setUp(self):
        control, self.group = CGROUPS / "cgroup.subtree_control", CGROUPS / "faults"
        control.write_text("+rdma")
        self.addCleanup(control.write_text, "-rdma")
        self.group.mkdir()
        self.addCleanup(self.group.rmdir)
        (self.group / "cgroup.procs").write_text("0")
        self.addCleanup((CGROUPS / "cgroup.procs").write_text, "0")
        self.link = self.enterContext(Nldev())
        before = self.state()
        self.addCleanup(lambda: self.assertEqual(self.state(), before))
        self.creator, self.importer = (self.enterContext(verbs.context()) for _ in range(2))

    def state(self):
        charges = (self.group / "rdma.current").read_text()
        return self.link.dump(nldev.PD), charges, sorted(os.listdir("/proc/self/fd"))

    def assert_undone(self, work, undo):
        """A failure changes nothing, and a success only what `undo` takes back."""
        before = self.state()
        for outcome in self.outcomes(lambda _: work()):
            if not isinstance(outcome, OSError):
                self.assertNotEqual(self.state(), before)
                undo(outcome)
            self.assertEqual(self.state(), before)

    def test_allocation(self):
        self.assert_undone(lambda: verbs.alloc_pd(self.creator), verbs.release_pd)

    def test_the_first_export_of_a_pd(self):
        @contextlib.contextmanager
        def new_pd():
            pd = verbs.alloc_pd(self.creator)
            yield pd
            verbs.release_pd(pd)

        before = self.state()
        for outcome in self.outcomes(verbs.export_pd, new_pd):
            if not isinstance(outcome, OSError):
                os.close(outcome)
            self.assertEqual(self.state(), before)

    def test_a_later_export(self):
        pd = verbs.alloc_pd(self.creator)
        self.addCleanup(os.close, verbs.export_pd(pd))
        self.assert_undone(lambda: verbs.export_pd(pd), os.close)

    def test_import(self):
        fd = verbs.export_pd(verbs.alloc_pd(self.creator))
        self.addCleanup(os.close, fd)
        self.assert_undone(lambda: verbs.import_pd(self.importer, fd), verbs.release_pd)


class Unreferenced(unittest.TestCase):
    """Runs last, by its name."""

    def test_kmemleak_finds_nothing(self):
        self.assertTrue((DEBUGFS / "kmemleak").exists())
        self.assertFalse(guest.leaked_memory())


if __name__ == "__main__":
    faults.require()
    ktap.main()
