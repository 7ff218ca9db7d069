#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""RDS_INFO_MRS beside the C RDS6_INFO_SOCKETS, and against itself with a tenth of the sockets."""

import contextlib
import os
import signal
from collections.abc import Iterator

from lib import bench, guest, rds

FEW = 1_000
MANY = 10_000
REPEATS, ROUNDS = 20, 21


@contextlib.contextmanager
def sockets(count: int, creator_exits: bool = False) -> Iterator[None]:
    """Has another process hold that many bound sockets for the block."""
    reader, writer = os.pipe()
    creator = os.fork()
    if creator == 0:
        try:
            held = [rds.Socket("127.0.0.1", transport=None) for _ in range(count)]
            if not creator_exits or os.fork() == 0:
                os.write(writer, f"{os.getpid()} {len(held)}".encode())
                signal.pause()
        finally:
            os._exit(0)
    os.close(writer)
    holder = int(os.read(reader, 64).split()[0])
    if creator_exits:
        os.waitpid(creator, 0)
    try:
        yield
    finally:
        remaining = rds.count() - count
        os.kill(holder, signal.SIGKILL)
        if not creator_exits:
            os.waitpid(creator, 0)
        os.close(reader)
        guest.wait_until(lambda: rds.count() <= remaining, "the sockets to close")


def read(option: int, expected: int) -> list[float]:
    """The times of a first read and of a repeat. They must report the sockets and their own."""
    records, *seconds = guest.run("rds_time_info", option, REPEATS).split()
    if int(records) != expected + 1:
        raise AssertionError(f"option {option} gave {records} records for {expected} sockets")
    return list(map(float, seconds))


def both(count: int) -> tuple[list[float], list[float]]:
    """Those times for the Rust report and for the C one."""
    times = bench.medians(
        lambda: read(rds.INFO_MRS, count) + read(rds.INFO6_SOCKETS, count), ROUNDS
    )
    return times[:2], times[2:]


def main() -> None:
    """Prints the tables."""
    with sockets(FEW):
        few, peer_few = both(FEW)
        with sockets(MANY - FEW):
            many, peer = both(MANY)
    with sockets(MANY, creator_exits=True):
        orphaned, peer_orphaned = both(MANY)

    for i, title in enumerate(("read once by a new process", "one call, repeated in a loop")):
        bench.heading(f"RDS_INFO_MRS: {title}")
        bench.at_most(f"{MANY} sockets, against RDS6_INFO_SOCKETS", many[i], peer[i], 1.5)
        bench.at_most("the same, with their creator gone", orphaned[i], peer_orphaned[i], 1.5)
        bench.at_most(f"{MANY} sockets, against {FEW}", many[i], few[i], 12)
        print(f"  (RDS6_INFO_SOCKETS itself: {peer[i] / peer_few[i]:.2f}x)")


if __name__ == "__main__":
    main()
