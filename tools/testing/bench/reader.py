#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""reader.py [MRS]: "rdmascope mr --json" beside "rdma -j res show mr"."""

import subprocess
import sys
import tempfile

from lib import bench, guest

MEGABYTE = 1_000_000
ROUNDS = 3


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


def main() -> None:
    mrs = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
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
        plain, full, corrected = bench.alternate(ours_without_attributes, ours, peer, rounds=ROUNDS)
    with guest.stock_stack(), guest.holding(mr=mrs):
        stock = measure("rdma", "-j", "res", "show", "mr", mrs=mrs)[0]
    bench.heading(f"rdmascope mr --json beside rdma -j res show mr, {mrs:,} MRs")
    bench.faster("the same attributes, against stock C", plain, stock, 10)
    bench.faster("with rxe's named attributes on our side only", full, stock, 15)
    bench.faster("the same attributes, against corrected C", plain, corrected, 1)
    peak = max(peaks) / MEGABYTE
    verdict = "met" if peak < 100 else "MISSED"
    print(f"{'peak resident memory':<52}{peak:>9.1f} MB{'':>23}under 100 MB: {verdict}")


if __name__ == "__main__":
    main()
