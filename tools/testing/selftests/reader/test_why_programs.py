#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""UCX, libfabric, rping and MPICH: no finding while healthy, and the right process when not."""

import contextlib
import math
import os
import signal
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

from lib import guest, ktap, programs, why

# For each of the five programs. The debug kernel takes ten times as long over each.
RUNS = 2 if guest.DEBUG else 20
MOST_JOBS = 20
# One watcher for each. They overlap, so that no stage of a job falls between two runs.
INTERVALS = ("200ms", "1s", "1s")


@contextlib.contextmanager
def watching():
    """Runs `why` again and again during the block. Gives the list that its answers are added to."""
    diagnoses = []
    done = threading.Event()

    def watch(interval):
        while not done.is_set():
            diagnoses.append(why.why("--interval", interval))

    with ThreadPoolExecutor(len(INTERVALS)) as pool:
        watchers = [pool.submit(watch, interval) for interval in INTERVALS]
        try:
            yield diagnoses
        finally:
            done.set()
            for watcher in watchers:
                watcher.result()


class Healthy(unittest.TestCase):
    def check(self, program, rounds):
        """Runs whole jobs until enough runs of `why` have seen their QPs."""
        idle = why.why()["examined_qps"]
        missing = RUNS
        rounds //= 10 if guest.DEBUG else 1
        for _ in range(MOST_JOBS):
            with watching() as diagnoses, programs.running(program, rounds) as job:
                job.finish()
            for diagnosis in diagnoses:
                self.assertEqual(diagnosis["findings"], [])
                for warning in diagnosis["warnings"]:
                    print(f"# warning: {warning['cause']}: {warning['summary']}")
            seen = sum(it["examined_qps"] >= idle + len(job.pids) for it in diagnoses)
            print(f"# {rounds} rounds: {seen} of {len(diagnoses)} runs saw the QPs")
            missing -= seen
            if missing <= 0:
                return
            # A round's time varies a hundredfold with the machine and its load.
            rounds *= min(math.ceil(missing / max(seen, 1)), 4)
        self.fail("why does not see the job's QPs")

    def test_ucx_perftest(self):
        self.check(programs.ucx_perftest, 500)

    def test_fi_pingpong_on_verbs(self):
        self.check(programs.fi_verbs, 500)

    def test_fi_pingpong_on_rxm(self):
        self.check(programs.fi_rxm, 500)

    def test_rping(self):
        self.check(programs.rping, 500)

    def test_mpi(self):
        self.check(programs.mpi_sum, 100)


class Stuck(unittest.TestCase):
    def assert_named(self, pid, causes):
        """The first diagnosis that names anyone names that process alone, for those causes."""

        def roots():
            diagnosis = why.why("--interval", "1s")
            return diagnosis["findings"] + diagnosis["warnings"]

        named = guest.wait_until(roots, "a finding or a warning")
        self.assertEqual({root["subject"]["owner"]["pid"] for root in named}, {pid}, named)
        self.assertEqual({root["subject"]["process"]["pid"] for root in named}, {pid}, named)
        self.assertLessEqual({root["cause"] for root in named}, causes, named)

    def check(self, program, index, hold=programs.stopped, otherwise="peer-stopped"):
        with programs.running(program) as job:
            job.wait_for_traffic()
            with hold(job.pids[index]):
                # Which of the two depends on whether it had polled the last message.
                self.assert_named(job.pids[index], {"owner-stopped", otherwise})

    def test_a_stopped_ucx_perftest_server(self):
        self.check(programs.ucx_perftest, 0)

    def test_a_stopped_fi_pingpong_client_on_verbs(self):
        self.check(programs.fi_verbs, 1)

    def test_a_frozen_fi_pingpong_server_on_rxm(self):
        self.check(programs.fi_rxm, 0, programs.frozen)

    def test_a_stopped_rping_server(self):
        self.check(programs.rping, 0)

    def test_a_stopped_mpi_rank(self):
        self.check(programs.mpi_sum, 2, otherwise="rank-stopped")

    def test_an_mpi_rank_blocked_in_its_own_code(self):
        with programs.running(programs.mpi_sum) as job:
            rank = job.pids[1]
            os.kill(rank, signal.SIGUSR1)
            self.assert_named(rank, {"not-polling", "rank-away"})
            os.kill(rank, signal.SIGTERM)
            job.finish()


if __name__ == "__main__":
    ktap.main()
