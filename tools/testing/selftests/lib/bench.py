# SPDX-License-Identifier: GPL-2.0
"""Times rivals in turn and prints their ratio against a target."""

import statistics
import time
from collections.abc import Callable

ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    """How long one call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(one_round: Callable[[], list[float]], rounds: int = ROUNDS) -> list[float]:
    """The median of each figure that a round returns."""
    samples = [one_round() for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def alternate(*rivals: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Calls each rival in turn, `rounds` times, and gives the median of what each returned."""
    return medians(lambda: [rival() for rival in rivals], rounds)


def heading(title: str) -> None:
    """Starts a table."""
    print(f"\n{title}\n{'work':<52}{'measured':>12}{'peer':>12}{'ratio':>9}  target")


def _row(work: str, ours: float, peer: float, ratio: float, target: str, met: bool) -> None:
    times = "".join(f"{value * 1000:>9.{3 if value < 1 else 0}f} ms" for value in (ours, peer))
    print(f"{work:<52}{times}{ratio:>8.2f}x  {target}: {'met' if met else 'MISSED'}")


def at_most(work: str, ours: float, peer: float, limit: float) -> None:
    """A row for "takes at most `limit` times the peer's time". Times are in seconds."""
    _row(work, ours, peer, ours / peer, f"at most {limit:g}x the time", ours / peer <= limit)


def faster(work: str, ours: float, peer: float, factor: float) -> None:
    """A row for "is at least `factor` times as fast as the peer". Times are in seconds."""
    _row(work, ours, peer, peer / ours, f"at least {factor:g}x faster", peer / ours >= factor)
