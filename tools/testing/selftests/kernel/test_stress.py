#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Everything at once, for DURATION seconds from SEED. "make stress" is a long run of this."""

import concurrent.futures
import contextlib
import os
import random
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from lib import guest, ktap, nldev, rds, slow_files, stress
from lib.nldev import Nldev

SEED = int(os.environ.get("SEED", "1"))
DURATION = int(os.environ.get("DURATION", "15"))
LASTING = 40
KINDS = (*nldev.PLAIN, nldev.CM_ID)
# A bad page or sanitizer report, an oops, a warning, a soft lockup.
TAINTS = 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14


def print_counts():
    done = stress.counts()
    done["objects in all"] = sum(done[f"create {kind}"] for kind in stress.KINDS)
    print(*(f"# {number:>9} {name}" for name, number in done.items()), sep="\n", flush=True)


class Stress(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        os.mkdir("counts")
        for name in ("modules", "visitor", *(f"counts/{name}" for name in stress.OPERATIONS)):
            Path(name).touch()
        self.link = self.enterContext(Nldev())

    def objects(self):
        """How many of each kind there are, once RDS has dropped its connections and pools."""
        with guest.unloaded("rds_rdma"):
            return {kind.name: len(self.link.dump(kind)) for kind in KINDS}, rds.count()

    def assert_no_report(self):
        self.assertFalse(int(Path("/proc/sys/kernel/tainted").read_text()) & TAINTS, "see dmesg")

    def watch(self, workers):
        """Returns when the time is up and each operation has been done."""
        start = time.monotonic()
        latest = dict.fromkeys(stress.OPERATIONS, (0, start))
        while time.monotonic() < start + DURATION or not all(n for n, _ in latest.values()):
            for worker in concurrent.futures.wait(workers, 5, "FIRST_COMPLETED").done:
                self.fail(f"a worker stopped: {worker.exception()!r}")
            self.assert_no_report()
            for operation, done in stress.counts().items():
                if done != latest[operation][0]:
                    latest[operation] = done, time.monotonic()
                if time.monotonic() > latest[operation][1] + stress.PATIENCE:
                    self.hung(f"no '{operation}' for {stress.PATIENCE} s")

    def hung(self, cause):
        Path("/proc/sysrq-trigger").write_text("w")
        print_counts()
        print(f"not ok 1 {cause}", flush=True)
        # An orderly exit would wait for what hangs.
        os._exit(1)

    def run_workers(self, holders, slow_directory):
        seeds = random.Random(SEED)

        def seed():
            return seeds.randrange(1 << 31)

        jobs = (
            (guest.run, "stress_objects", seed(), guest.DEVICE),
            (guest.run, "stress_objects", seed(), stress.VISITOR),
            (guest.run, "stress_traffic", seed(), guest.DEVICE, slow_directory),
            (guest.run, "stress_traffic", seed(), stress.VISITOR, slow_directory),
            (guest.run, "stress_rds", seed()),
            (guest.run, "stress_rds_links", seed(), stress.VISITOR, *stress.VISITOR_ADDRESSES),
            (guest.run, "stress_cm", seed(), stress.ADDRESS, stress.VISITOR_ADDRESSES[0]),
            (guest.run, "stress_dumps", seed(), self.link.index, *holders, LASTING),
            (guest.run, "stress_dumps", seed(), self.link.index, *holders, LASTING),
            (stress.transfer, random.Random(seed()), self.link.index),
            (stress.read_failed, random.Random(seed())),
            (stress.cycle_link, random.Random(seed())),
            (stress.reload_modules, random.Random(seed())),
            (stress.cycle_simulator, random.Random(seed())),
        )
        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            workers = [pool.submit(*job) for job in jobs]
            try:
                self.watch(workers)
            except AssertionError as error:
                print(f"# {error}", flush=True)
                # Whoever holds what another waits for may let go once the load ends.
                Path("/proc/sysrq-trigger").write_text("t")
                raise
            finally:
                Path("stop").touch()
                print_counts()
                if concurrent.futures.wait(workers, stress.PATIENCE).not_done:
                    self.hung("the workers do not stop")
        for worker in workers:
            worker.result()

    def test_everything_at_once(self):
        self.assertGreaterEqual(os.cpu_count(), 2, "races need two CPUs")
        print(f"# seed {SEED}, {DURATION} s", flush=True)
        before = self.objects()
        rds.use_small_rings()
        # Connect now: among the workers, a slow kernel would keep timing out.
        with rds.Pair() as pair:
            pair.map()
        lasting = {kind.name: LASTING for kind in nldev.PLAIN}
        with (
            slow_files.mounted() as files,
            guest.holding(**lasting) as holder,
            guest.holding(cm_id=LASTING) as cm_holder,
        ):
            self.run_workers((holder, cm_holder), files.directory)
        # A context ends with its process's memory, which a page fault may have kept a moment.
        guest.wait_until(lambda: not self.link.dump(nldev.CTX), "the last context to go")
        self.assertEqual(self.objects(), before)

        # A leaked reference to a device or a module keeps the stack from unloading.
        self.link.close()
        try:
            subprocess.run(["rdma-stack", "patched"], check=True, timeout=stress.PATIENCE)
        except subprocess.TimeoutExpired:
            self.hung("the RDMA stack does not unload")
        self.assertFalse(guest.leaked_memory())
        self.assert_no_report()
        with contextlib.suppress(FileNotFoundError):
            self.assertRegex(Path("/proc/lockdep_stats").read_text(), r"debug_locks: +1")


if __name__ == "__main__":
    ktap.main()
