#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""growth.py [COUNT [SNAPSHOT]]: the reader's time and memory as its input grows tenfold.

The inputs repeat the objects of SNAPSHOT, or of this machine. Given one, it needs no guest.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from lib import bench, fleet, reader, why

QPS_PER_HOST = 100
# Each command that reads a snapshot, and the most MiB that it may take. "FILE" is the snapshot.
COMMANDS = {
    "": 400,
    "qp": 400,
    "mr --json": 400,
    "tree --all": 400,
    "top": 400,
    "raw qp 100": 400,
    "wqe 100": 400,
    "why": 400,
    "metrics --why": 400,
    "diff FILE": 800,
}


def cost(command: str, source: Path, status: int) -> tuple[float, float]:
    """The CPU seconds and peak resident MiB of a command, which must end with that status."""
    words = [str(source) if word == "FILE" else word for word in command.split()]
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["time", "--quiet", "--format=%U %S %M", f"--output={figures.name}"]
        done = subprocess.run(
            [*timed, "rdmascope", *words, "--from", source],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
        )
        if done.returncode != status:
            raise AssertionError(f"{command} exited with {done.returncode}: {done.stderr!r}")
        user, system, kib = map(float, figures.read().split())
    return user + system, kib / 1024


def tenfold(work: str, command: str, sources: list[Path], most: int, status: int = 0) -> None:
    """Rows for the time on the second source against the first, and for its memory."""
    (small, _), (large, peak) = (cost(command, source, status) for source in sources)
    bench.at_most(work, large, small, 12)
    verdict = "met" if peak < most else "MISSED"
    print(f"{'  peak resident memory':<52}{peak:>8.0f} MiB{'':>23}under {most} MiB: {verdict}")


def growth(template: fleet.Json, count: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, name) for name in ("small", "large")]
        for path, objects in zip(files, (count // 10, count), strict=True):
            fleet.one_host(template, objects, path)
        size = files[1].stat().st_size >> 20
        bench.heading(f"A snapshot of {count:,} QPs and MRs each ({size} MiB) beside a tenth")
        for command, most in COMMANDS.items():
            tenfold(f"rdmascope {command}", command, files, most)

    hosts = count // QPS_PER_HOST
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        fleet.many_hosts(template, hosts // 10, QPS_PER_HOST, Path(small))
        fleet.many_hosts(template, hosts, QPS_PER_HOST, Path(large))
        bench.heading(f"{hosts:,} hosts of {QPS_PER_HOST} QPs and a waiting request beside a tenth")
        tenfold("rdmascope why", "why", [Path(small), Path(large)], 300, status=1)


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
