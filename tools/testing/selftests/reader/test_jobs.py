#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The rank that everyone waits for, in MPICH, Open MPI and Gloo. LOOKS sets the healthy looks."""

import contextlib
import json
import os
import re
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from lib import guest, jobs, ktap, programs, reader, recorder, why

LOOKS = int(os.environ.get("LOOKS", "3"))
ON_STOCK_RXE = bool(guest.DEBIAN and not guest.CARDS)


def look(*arguments, interval="1s"):
    return why.why("--interval", interval, *arguments)


class Faults:
    """Each test leaves the job running for the next, and the last hangs it."""

    command = name = ""

    @classmethod
    def setUpClass(cls):
        cls.ranks = cls.enterClassContext(jobs.running(cls.command))
        cls.pids = cls.ranks.job.pids

    def setUp(self):
        self.ranks.job.wait_for_traffic(packets=60)

    def settle(self):
        """Waits until the ranks have come to wait for the one in trouble."""
        counter = programs.packet_counter()

        def is_quiet():
            before = int(counter.read_text())
            guest.run("sleep", "0.5")
            return int(counter.read_text()) <= before + 2

        guest.wait_until(is_quiet, "the job to stand still")

    def assert_names(self, diagnosis, kind, causes, rank):
        """The one thing that is reported is of that rank, and the other two wait for it."""
        said = diagnosis["findings"] + diagnosis["warnings"]
        self.assertEqual((len(said), said), (1, diagnosis[kind]), said)
        self.assertIn(said[0]["cause"], causes.split(), said)
        self.assertIn(f"for rank {rank} of {self.name} (pid {self.pids[rank]})", said[0]["summary"])
        waits = " ".join(it["summary"].partition(" wait")[0] for it in said[0]["consequences"])
        self.assertEqual(set(re.findall(r"\d", waits)), set("012") - {str(rank)}, said)
        return json.dumps(said[0])

    def test_a_healthy_job(self):
        for _ in range(LOOKS):
            diagnosis = look("--name", self.name)
            self.assertEqual(diagnosis["findings"] + diagnosis["warnings"], [])

    def test_a_stopped_rank(self):
        with programs.stopped(self.pids[1]):
            self.settle()
            self.assert_names(look(), "findings", "rank-stopped owner-stopped", 1)

    def test_a_rank_on_a_lock(self):
        with self.ranks.told("lock", 2) as lock:
            self.settle()
            said = self.assert_names(look(), "findings", "rank-blocked", 2)
            self.assertRegex(said, rf"waits for {lock}; \S+ \(pid {os.getpid()}\) has the lock")

    @guest.needs("brd")
    def test_a_rank_on_a_hung_disk(self):
        with self.ranks.on_a_hung_disk(1):
            self.settle()
            said = self.assert_names(look(interval="3s"), "findings", "rank-blocked", 1)
            self.assertIn("waits for /dev/ram0", said)

    def test_a_rank_that_computes_alone(self):
        with self.ranks.told("compute", 0):
            self.settle()
            said = self.assert_names(look(), "warnings", "rank-away not-polling", 0)
            self.assertIn("is computing", said)

    def test_a_straggler(self):
        with self.ranks.told("slow", 1):
            (warning,) = look(interval="3s")["warnings"]
        self.assertEqual((warning["cause"], warning["subject"]["id"]), ("straggler", self.pids[1]))
        self.assertRegex(warning["summary"], r"for \d\d% of the time")

    def test_with_a_mismatched_collective(self):
        with self.ranks.told("mismatch", 1):
            self.settle()
            plain, chosen = look(), look("--name", self.name)
        self.assertEqual(plain["findings"] + plain["warnings"] + chosen["findings"], [])
        for listed in plain["standing_still"], chosen["warnings"]:
            self.assertEqual(
                [why.chain(it)[:2] for it in listed], [["job-stands-still", "rank-waits"]]
            )


@guest.only_if(bool(guest.DEBIAN or guest.CARDS))
class Mpich(Faults, unittest.TestCase):
    command, name = jobs.MPICH, "mpich_steps"

    def test_ranks_that_all_compute(self):
        with contextlib.ExitStack() as stack:
            # So that they all get the order in the same step.
            with self.ranks.told("lock", 0):
                self.settle()
                stack.enter_context(self.ranks.told("compute", 0, 1, 2))
            self.settle()
            diagnosis = look("--name", self.name)
        self.assertEqual(diagnosis["findings"] + diagnosis["warnings"], [])


@guest.only_if(ON_STOCK_RXE)
class OpenMpi(Faults, unittest.TestCase):
    command, name = jobs.OPEN_MPI_ON_UCX, "ompi_steps"

    def test_a_rank_that_computes_is_told_by_one_who_may_not_sample_a_cpu(self):
        paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
        self.addCleanup(paranoid.write_text, paranoid.read_text())
        paranoid.write_text("2")
        under = "setpriv", "--bounding-set", "-sys_admin,-perfmon"
        with self.ranks.told("compute", 0):
            self.settle()
            done = reader.attempt("why", "--interval", "1s", under=under)
        self.assertRegex(done.stdout, rf"waits for rank 0 .*\(pid {self.pids[0]}\).*is computing")


@guest.only_if(not guest.CARDS)
class Gloo(Faults, unittest.TestCase):
    command, name = jobs.gloo(), "gloo_sum"

    def test_a_rank_on_a_mutex(self):
        with self.ranks.told("mutex", 0):
            self.settle()
            said = self.assert_names(look(), "findings", "rank-blocked", 0)
        holder = re.search(r"its thread (\d+) \(gloo_sum\) has the mutex", said)
        self.assertGreater(int(holder[1]), self.pids[0])

    def test_a_frozen_rank_in_text_and_with_no_option(self):
        with programs.frozen(self.pids[2]):
            self.settle()
            done = reader.attempt("why")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"\A[^:]*: everyone waits for rank 2 of .*: it is frozen")
        self.assertLess(len(done.stdout.splitlines()), 24, done.stdout)

    def test_a_snapshot_keeps_the_rank_and_nothing_else_and_can_be_redacted(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "snapshot")
        with self.ranks.told("lock", 1) as lock:
            self.settle()
            reader.text("snapshot", "--interval", "1s", path)
        self.assertNotIn("UCX_TLS", path.read_text())
        self.assertIn(str(lock), path.read_text())
        path.with_suffix(".r").write_text(reader.text("snapshot", "--redact", "--from", path))
        self.assertNotRegex(path.with_suffix(".r").read_text(), f"{lock.name}|test_jobs")
        (finding,) = why.why("--from", str(path.with_suffix(".r")))["findings"]
        self.assertEqual(
            (finding["cause"], finding["subject"]["process"]["rank"]), ("rank-blocked", 1)
        )


@guest.only_if(ON_STOCK_RXE)
class UnderRun(unittest.TestCase):
    def run_job(self, script):
        self.enterContext(mock.patch.dict(os.environ, programs.ENVIRONMENT))
        return recorder.run(f"""export TROUBLE=$(mktemp -d); cd $TROUBLE; touch log
            {jobs.gloo()} >log 2>&1 & until [ $(grep -c 'is pid' log) = 3 ]; do sleep 0.2; done
            {script}; pkill -9 gloo_sum; wait""")[1]

    def test_a_mismatched_collective(self):
        diagnosis = self.run_job("touch mismatch.1; sleep 12")
        self.assertEqual(diagnosis["findings"], [])
        self.assertEqual([it["cause"] for it in diagnosis["warnings"]], ["job-stands-still"])

    def test_a_pause_that_ends(self):
        diagnosis = self.run_job("touch sleep.1; sleep 8; rm sleep.1; sleep 6")
        self.assertEqual(diagnosis["findings"] + diagnosis["warnings"], [])


if __name__ == "__main__":
    ktap.main()
