#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""reader.py [COUNT]: rdmascope beside stock rdma, and its growth with the size of its input."""

import subprocess
import sys
import tempfile
from pathlib import Path

from lib import bench, fleet, guest, reader, why

MEGABYTE = 1_000_000
# One run of the peer takes half a minute without KVM.
ROUNDS = 3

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


def measure(*command: str, mrs: int) -> tuple[float, int]:
    """The seconds and the peak resident bytes of a command that must list that many MRs."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as peak:
        # A child of this process would start with our own resident size as its peak.
        timed = ["time", "--format=%M", f"--output={peak.name}", *command]
        quiet = subprocess.DEVNULL
        seconds = bench.seconds(
            lambda: subprocess.run(timed, stdout=output, stderr=quiet, check=True)
        )
        output.seek(0)
        listed = output.read().count(b'"lkey"')
        if listed < mrs:
            raise AssertionError(f"{command} listed {listed} of {mrs} MRs")
        return seconds, int(peak.read()) * 1024


def beside_stock(mrs: int) -> None:
    peaks = []

    def ours() -> float:
        seconds, peak = measure("rdmascope", "mr", "--json", mrs=mrs)
        peaks.append(peak)
        return seconds

    def ours_without_attributes() -> float:
        with guest.unloaded("rdma_rxe_info"):
            return ours()

    def peer() -> float:
        # rxe's named attributes would only slow C down, by making more messages.
        with guest.unloaded("rdma_nldev_rs", "rdma_rxe_info"):
            return measure("rdma", "-j", "res", "show", "mr", mrs=mrs)[0]

    with guest.holding(mr=mrs):
        plain, full, stock = bench.alternate(ours_without_attributes, ours, peer, rounds=ROUNDS)
    bench.heading(f"rdmascope mr --json beside rdma -j res show mr served by C, {mrs:,} MRs")
    bench.faster("the same attributes", plain, stock, 10)
    bench.faster("with rxe's named attributes on our side only", full, stock, 10)
    peak = max(peaks) / MEGABYTE
    verdict = "met" if peak < 100 else "MISSED"
    print(f"{'peak resident memory':<52}{peak:>9.1f} MB{'':>23}under 100 MB: {verdict}")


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
    beside_stock(count)
    with why.staged("healthy"), why.staged("not-accepted"):
        template = reader.data("snapshot")
    growth(template, count)


if __name__ == "__main__":
    main()
