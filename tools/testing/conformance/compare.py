#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""compare.py STOCK PATCHED [EXCUSES]: fails if a test that passes unpatched does not on ours.

A line of either file is a result, a suite and a test. The suite "silence" is the recorder's, and
must pass too. Given EXCUSES, a file of patterns, so must each test that matches none.
"""

import collections
import re
import sys
from pathlib import Path

RESULTS = ("pass", "fail", "skip")


def read(path: str) -> dict[tuple[str, str], str]:
    lines = (line.split(maxsplit=2) for line in Path(path).read_text().splitlines())
    return {(suite, test): result for result, suite, test in lines}


def unexcused(results: dict[tuple[str, str], str], path: str) -> list[str]:
    lines = Path(path).read_text().splitlines()
    excused = re.compile("|".join(line for line in lines if line and not line.startswith("#")))
    missed = (test for (_, test), result in results.items() if result != "pass")
    return [test for test in missed if not excused.search(test)]


def main() -> int:
    stock, patched = map(read, sys.argv[1:3])
    silence = {key[1]: patched.pop(key) for key in list(patched) if key[0] == "silence"}
    noisy = [test for test, result in silence.items() if result != "pass"]
    suites = dict.fromkeys(suite for suite, _ in stock)
    tallies = [collections.Counter((s, r) for (s, _), r in run.items()) for run in (stock, patched)]
    print(f"{'pass/fail/skip':<16}{'unpatched':>14}{'ours':>14}")
    for suite in suites:
        cells = ("/".join(str(tally[suite, result]) for result in RESULTS) for tally in tallies)
        print(f"{suite:<16}" + "".join(f"{cell:>14}" for cell in cells))

    regressions = 0
    for key in sorted(stock.keys() | patched.keys()):
        before, after = stock.get(key, "absent"), patched.get(key, "absent")
        if before != after or before == "fail":
            print(f"{' '.join(key)}: {before} unpatched, {after} on ours")
        regressions += before == "pass" and after != "pass"
    unproven = [suite for suite in suites if not tallies[0][suite, "pass"]]
    for suite in unproven:
        print(f"{suite}: no test passes unpatched, so nothing was compared")
    missed = unexcused(patched, sys.argv[3]) if sys.argv[3:] else []
    for test in missed:
        print(f"{test}: it does not pass, and {Path(sys.argv[3]).name} has no reason for that")
    for test in noisy:
        print(f"{test}: it passes, and the recorder has a finding")
    print(f"{regressions} regressions; the recorder is silent in {len(silence) - len(noisy)} tests")
    return 1 if regressions or noisy or missed or unproven or not (silence and suites) else 0


if __name__ == "__main__":
    sys.exit(main())
