# SPDX-License-Identifier: GPL-2.0
"""Runs a file's unittest cases and reports them as KTAP."""

import os
import sys
import time
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from lib import guest

KUNIT_FILTER = Path("/sys/module/kunit/parameters/filter_glob")


class _Result(unittest.TestResult):
    """Prints one line per test. A skip is a failure: every test can run in the guest."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0
        self.failed = 0
        self._started = 0.0
        self._has_passed = False

    def startTest(self, test: unittest.TestCase) -> None:
        self.report_fixture_problems()
        self._started, self._has_passed = time.monotonic(), False
        super().startTest(test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._has_passed = True

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        if not (self._has_passed or self.errors or self.failures or self.skipped):
            self.errors.append((test, "It did not run to a pass."))
        name = test.id().removeprefix("__main__.")
        self._report(f"{name} # {time.monotonic() - self._started:.1f} s")

    def report_fixture_problems(self) -> None:
        """Reports what went wrong between tests, in a class or module fixture."""
        if self.errors or self.failures or self.skipped:
            self._report("fixture")

    def _report(self, name: str) -> None:
        problems = self.errors + self.failures + self.skipped + self.expectedFailures
        for test, text in problems:
            for line in [str(test), *text.splitlines()]:
                print(f"# {line}")
        self.errors, self.failures, self.skipped, self.expectedFailures = [], [], [], []
        self.count += 1
        self.failed += bool(problems)
        print(f"{'not ok' if problems else 'ok'} {self.count} {name}", flush=True)


def _for_this_kernel(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _for_this_kernel(test)
        else:
            marked = test, getattr(test, test.id().rsplit(".", 1)[1])
            if not any(hasattr(it, "is_for_another_kernel") for it in marked):
                yield test


def main() -> NoReturn:
    """Runs the tests of __main__, or those whose names contain an argument."""
    # RDS keeps the QPs and MRs of an earlier file's connections until it is unloaded, unless
    # the runner gives each file a new device.
    if Path("/sys/module/rds_rdma/initstate").exists() and "NEW_DEVICE" not in os.environ:
        guest.run("rmmod", "rds_rdma")
        guest.run("modprobe", "rds_rdma")
    # A module runs its KUnit tests each time that it is loaded, for a minute on the debug kernel.
    if KUNIT_FILTER.exists():
        KUNIT_FILTER.write_text("none")
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in sys.argv[1:]] or None
    suite = loader.loadTestsFromModule(sys.modules["__main__"])
    suite = unittest.TestSuite(_for_this_kernel(suite))
    result = _Result()
    print("KTAP version 1", flush=True)
    suite.run(result)
    result.report_fixture_problems()
    print(f"1..{result.count}")
    sys.exit(1 if result.failed or not result.count else 0)
