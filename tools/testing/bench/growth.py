#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""growth.py READER PEER SNAPSHOT: time and memory on large inputs, and as they grow tenfold.

The inputs repeat the objects of SNAPSHOT. PEER is the reader of version 0.1.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from lib import bench, fleet

READER, PEER, SNAPSHOT = sys.argv[1:]
OBJECTS, HOSTS, QPS_PER_HOST = 100_000, 1000, 100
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


def memory(peak: float, peer: float, most: float) -> None:
    verdict = "met" if peak <= most else "MISSED"
    figures = f"{peak:>8.0f} MiB{peer:>8.0f} MiB{peak / peer:>8.2f}x"
    print(f"{'  peak resident memory':<52}{figures}  at most {most:.0f} MiB: {verdict}")


def compare(command: str, small: Path, large: Path, speed: int, status: int = 0) -> list[float]:
    """Rows for the time on the large input. Gives that time, our MiB and the peer's."""
    runs = (READER, small), (READER, large), (PEER, large)
    tenth, _, seconds, peak, peers_seconds, peers_peak = bench.medians(
        lambda: [it for name, path in runs for it in cost(name, command, path, status)], rounds=3
    )
    bench.faster(f"rdmascope {command}, against version 0.1", seconds, peers_seconds, speed)
    bench.at_most("  against a tenth of the input", seconds, tenth, 12)
    return [seconds, peak, peers_peak]


def one_host(template: fleet.Json, directory: Path) -> None:
    small, large = directory / "small", directory / "large"
    fleet.one_host(template, OBJECTS // 10, small)
    fleet.one_host(template, OBJECTS, large)
    bench.heading(f"A snapshot of {OBJECTS:,} QPs and MRs each ({large.stat().st_size >> 20} MiB)")
    for command in COMMANDS:
        _, peak, peer = compare(command, small, large, speed=2)
        memory(peak, peer, peer / 2)


def many_hosts(template: fleet.Json, directory: Path) -> None:
    def saved(hosts: int) -> Path:
        (path := directory / str(hosts)).mkdir()
        fleet.many_hosts(template, hosts, QPS_PER_HOST, path)
        return path

    bench.heading(f"{HOSTS:,} hosts of {QPS_PER_HOST} QPs and a waiting request")
    seconds, peak, peer = compare("why", saved(HOSTS // 10), saved(HOSTS), speed=3, status=1)
    memory(peak, peer, 150)
    more_seconds, more_peak = cost(READER, "why", saved(HOSTS * 10), 1)
    bench.at_most("ten times the hosts", more_seconds, seconds, 12)
    memory(more_peak, peak, 1500)


def main() -> None:
    template = json.loads(Path(SNAPSHOT).read_text())
    for measure in one_host, many_hosts:
        with tempfile.TemporaryDirectory() as directory:
            measure(template, Path(directory))


if __name__ == "__main__":
    main()
