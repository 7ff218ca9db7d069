#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""growth.py [COUNT [SNAPSHOT]]: the reader's time and memory as its input grows tenfold.

The inputs repeat the objects of SNAPSHOT, or of this machine. Given one, it needs no guest.
If RELEASED names the reader of version 0.1, that is measured too, as the peer.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lib import bench, fleet, reader, why

QPS_PER_HOST = 100
RELEASED = os.environ.get("RELEASED")
# Each command that reads a snapshot. "FILE" is the snapshot.
COMMANDS = (
    "",
    "qp",
    "mr --json",
    "tree --all",
    "top",
    "raw qp 100",
    "wqe 100",
    "why",
    "metrics --why",
    "diff FILE",
)


def cost(program: str, command: str, source: Path, status: int) -> list[float]:
    """The seconds and peak resident MiB of a command, which must end with that status."""
    words = [str(source) if word == "FILE" else word for word in command.split()]
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["time", "--quiet", "--format=%e %M", f"--output={figures.name}"]
        done = subprocess.run(
            [*timed, program, *words, "--from", source],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
        if done.returncode != status:
            raise AssertionError(f"{command} exited with {done.returncode}: {done.stderr!r}")
        seconds, kib = map(float, figures.read().split())
    return [seconds, kib / 1024]


def memory(peak: float, most: float, peer: str = "") -> None:
    verdict = "met" if peak <= most else "MISSED"
    figures = f"{peak:>8.0f} MiB{peer:>12}"
    print(f"{'  peak resident memory':<52}{figures}{'':>11}at most {most:.0f} MiB: {verdict}")


def tenfold(command: str, sources: list[Path], speed: int, most: int, status: int = 0) -> None:
    """Rows for the second source: its time against the first's and the peer's, and its memory."""
    runs = [("rdmascope", source) for source in sources]
    runs += [(RELEASED, sources[1])] if RELEASED else []
    small, _, large, peak, *peer = bench.medians(
        lambda: [it for name, path in runs for it in cost(name, command, path, status)], rounds=3
    )
    bench.at_most(f"rdmascope {command}, against a tenth", large, small, 12)
    if peer:
        bench.faster("  against version 0.1", large, peer[0], speed)
        memory(peak, min(most, peer[1] / 2), f"{peer[1]:.0f} MiB")
    else:
        memory(peak, most)


def growth(template: fleet.Json, count: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, name) for name in ("small", "large")]
        for path, objects in zip(files, (count // 10, count), strict=True):
            fleet.one_host(template, objects, path)
        size = files[1].stat().st_size >> 20
        bench.heading(f"A snapshot of {count:,} QPs and MRs each ({size} MiB)")
        for command in COMMANDS:
            tenfold(command, files, speed=2, most=400)

    hosts = count // QPS_PER_HOST
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        fleet.many_hosts(template, hosts // 10, QPS_PER_HOST, Path(small))
        fleet.many_hosts(template, hosts, QPS_PER_HOST, Path(large))
        bench.heading(f"{hosts:,} hosts of {QPS_PER_HOST} QPs and a waiting request")
        tenfold("why", [Path(small), Path(large)], speed=3, most=150 * hosts // 1000, status=1)


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    if len(sys.argv) > 2:
        template = json.loads(Path(sys.argv[2]).read_text())
    else:
        with why.staged("healthy"), why.staged("not-accepted"):
            template = reader.data("snapshot")
    growth(template, count)


if __name__ == "__main__":
    main()
