# SPDX-License-Identifier: GPL-2.0
"""Records while other people's tests run, and says in which of them the recorder found a fault."""

import bisect
import contextlib
import re
import sys
import time
from collections.abc import Iterator

from lib import recorder

# The tests that make a call or a work request fail on purpose.
PROVOKING = re.compile(
    r"bad_fl(ow|ags)|invalid|illegal|wrong_type|violate|reject"
    # These two expect an address with no GID, and a write to a read-only window, to be refused.
    r"|test_create_ah_roce$|test_qp_ex_rc_bind_mw$"
    # And these an atomic operation that is not aligned, or no longer allowed.
    r"|test_atomic_non_aligned_addr$|test_mr_rereg_atomic$"
)


class Witness:
    """Its probes keep the modules loaded, so it is stopped whenever those are to go."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._running: recorder.Recorder | None = None
        self._since = ""
        self._ends: list[tuple[int, str, str]] = []
        self._findings: list[tuple[int, str]] = []

    def start(self) -> None:
        """Begins a recording."""
        self._running = self._stack.enter_context(recorder.recording("--interval", "2s"))
        self._since = recorder.now()

    def stop(self) -> None:
        """Ends it, if there is one, and keeps its findings."""
        if self._running:
            for finding in self._running.why(self._since)["findings"]:
                summary = f"{finding['cause']}: {finding['summary']}"
                self._findings.append((finding["time_ns"] or time.time_ns(), summary))
        self._running = None
        self._stack.close()

    def ended(self, result: str, test: str) -> None:
        """Takes all since the last call to be that test's doing."""
        self._ends.append((time.time_ns(), result, test))

    def results(self) -> Iterator[tuple[str, str]]:
        """For each passing test that provokes nothing, whether there was no finding."""
        blamed = set()
        for when, summary in self._findings:
            at = bisect.bisect(self._ends, when, key=lambda end: end[0], hi=len(self._ends) - 1)
            print(f"finding in {self._ends[at][1:]}: {summary}", file=sys.stderr)
            blamed.add(at)
        for at, (_, result, test) in enumerate(self._ends):
            if result == "pass" and not PROVOKING.search(test):
                yield "fail" if at in blamed else "pass", test
