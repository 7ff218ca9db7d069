#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Everything at once, for DURATION seconds from SEED. "make stress" is a long run of this."""

import concurrent.futures
import contextlib
import ctypes
import errno
import fcntl
import itertools
import os
import random
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from lib import guest, ktap, nldev, pd, rds
from lib.nldev import Nldev

SEED = int(os.environ.get("SEED", "1"))
DURATION = int(os.environ.get("DURATION", "15"))
PATIENCE = 300
LASTING = 40
VISITOR = "visitor"
# A bad page or sanitizer report, an oops, a warning, a soft lockup.
TAINTS = 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14

KINDS = ("pd", "cq", "srq", "qp", "mr", "mw", "ah")
OPERATIONS = (
    *(f"{verb} {kind}" for kind in KINDS for verb in ("create", "destroy")),
    *("open context", "modify qp", "resize cq", "resize srq"),
    *("import pd", "release pd", "kill sharer", "transfer", "rds map", "rds free"),
    *("checked dump", "other dump", "filtered dump", "abandoned dump", "single get"),
    *("ring page", "rds report", "link cycle", *(f"reload {name}" for name in guest.MODULES)),
)


def count(operation):
    with open(f"counts/{operation}", "ab") as file:
        file.write(b"\0")


def counts():
    return {operation: os.stat(f"counts/{operation}").st_size for operation in OPERATIONS}


def running():
    return not os.path.exists("stop")


def transfer(rng, index):
    """Writes and reads one process's memory through the QP of another that shares its PD."""
    with pd.parent(index) as parent:
        while running():
            processes = [parent.fork() for _ in range(3)]
            owner, importer, outsider = (process.open(index) for process in processes)
            shared, outside = owner.alloc(), outsider.alloc()
            fd = shared.export()
            qp, _ = pd.connect(outside, importer.import_(fd))
            os.close(fd)
            word = rng.getrandbits(64)
            source, target = outside.create("mr", word), shared.create("mr")
            copy = outside.create("mr")
            for _ in range(rng.randrange(1, 50)):
                statuses = pd.write(qp, source, target), pd.read(qp, copy, target)
                assert (*statuses, copy.first_word()) == (0, 0, word)
                count("transfer")
            pd.post(qp, pd.Opcode.WRITE, source, target)
            for process in rng.sample(processes, 3):
                process.kill()


def rest_after(start, rng):
    """Sleeps for longer than the work took, so that even a slow kernel has time for the others."""
    end = time.monotonic() + min(time.monotonic() - start, 10) * rng.uniform(1, 3)
    while running() and time.monotonic() < end:
        time.sleep(0.5)


def cycle_link(rng):
    while running():
        start = time.monotonic()
        with guest.link(VISITOR), Nldev(VISITOR) as link, open("visitor", "r+b", 0) as file:
            file.write(link.index.to_bytes(4, "little"))
            rest_after(start, rng)
        count("link cycle")


def unload(module):
    """Retries while an open dump or ring file pins the module. Starting rmmod would be too slow."""
    libc = ctypes.CDLL(None, use_errno=True)
    while libc.delete_module(module.encode(), os.O_NONBLOCK):
        assert ctypes.get_errno() == errno.EWOULDBLOCK, os.strerror(ctypes.get_errno())
        time.sleep(0.02)


def reload_modules(rng):
    modules = itertools.cycle(guest.MODULES)
    while running():
        start, module = time.monotonic(), next(modules)
        with open("modules") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            unload(module)
            guest.run("modprobe", module)
        count(f"reload {module}")
        rest_after(start, rng)


class Stress(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        os.mkdir("counts")
        for name in ("modules", "visitor", *(f"counts/{name}" for name in OPERATIONS)):
            Path(name).touch()
        self.link = self.enterContext(Nldev())

    def objects(self):
        """How many of each kind there are, once RDS has dropped its connections and pools."""
        with guest.unloaded("rds_rdma"):
            return {kind.name: len(self.link.dump(kind)) for kind in nldev.PLAIN}, rds.count()

    def assert_no_report(self):
        self.assertFalse(int(Path("/proc/sys/kernel/tainted").read_text()) & TAINTS, "see dmesg")

    def watch(self, workers):
        """Returns when the time is up and each operation has been done."""
        start = time.monotonic()
        latest = dict.fromkeys(OPERATIONS, (0, start))
        while time.monotonic() < start + DURATION or not all(n for n, _ in latest.values()):
            for worker in concurrent.futures.wait(workers, 5, "FIRST_COMPLETED").done:
                self.fail(f"a worker stopped: {worker.exception()!r}")
            self.assert_no_report()
            for operation, done in counts().items():
                if done != latest[operation][0]:
                    latest[operation] = done, time.monotonic()
                if time.monotonic() > latest[operation][1] + PATIENCE:
                    self.hung(f"no '{operation}' for {PATIENCE} s")

    def hung(self, cause):
        Path("/proc/sysrq-trigger").write_text("w")
        print(f"not ok 1 {cause}", flush=True)
        # An orderly exit would wait for what hangs.
        os._exit(1)

    def run_workers(self, holder):
        seeds = random.Random(SEED)

        def seed():
            return seeds.randrange(1 << 31)

        jobs = (
            (guest.run, "stress_objects", seed(), guest.DEVICE),
            (guest.run, "stress_objects", seed(), VISITOR),
            (guest.run, "stress_rds", seed()),
            (guest.run, "stress_dumps", seed(), self.link.index, holder, LASTING),
            (guest.run, "stress_dumps", seed(), self.link.index, holder, LASTING),
            (transfer, random.Random(seed()), self.link.index),
            (cycle_link, random.Random(seed())),
            (reload_modules, random.Random(seed())),
        )
        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            workers = [pool.submit(*job) for job in jobs]
            try:
                self.watch(workers)
            except AssertionError as error:
                print(f"# {error}", flush=True)
                raise
            finally:
                Path("stop").touch()
                print(
                    *(f"# {done:>9} {name}" for name, done in counts().items()),
                    sep="\n",
                    flush=True,
                )
                if concurrent.futures.wait(workers, PATIENCE).not_done:
                    self.hung("the workers do not stop")
        for worker in workers:
            worker.result()

    def test_everything_at_once(self):
        self.assertGreaterEqual(os.cpu_count(), 2, "races need two CPUs")
        print(f"# seed {SEED}, {DURATION} s", flush=True)
        before = self.objects()
        with guest.holding(**{kind.name: LASTING for kind in nldev.PLAIN}) as holder:
            self.run_workers(holder)
        self.assertEqual(self.objects(), before)

        # A leaked reference to a device or a module keeps the stack from unloading.
        self.link.close()
        try:
            subprocess.run(["rdma-stack", "patched"], check=True, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            self.hung("the RDMA stack does not unload")
        self.assertEqual(guest.leaked_memory(), "")
        self.assert_no_report()
        with contextlib.suppress(FileNotFoundError):
            self.assertRegex(Path("/proc/lockdep_stats").read_text(), r"debug_locks: +1")


if __name__ == "__main__":
    ktap.main()
