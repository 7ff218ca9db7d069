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
CALLS = 50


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


def call(option: int, expected: int) -> float:
    """The time of one call, which must report the sockets and the caller's own."""
    records, seconds = guest.run("rds_time_info", option, CALLS).split()
    if int(records) != expected + 1:
        raise AssertionError(f"option {option} gave {records} records for {expected} sockets")
    return float(seconds)


def both(count: int) -> list[float]:
    """The times of the Rust report and of the C one."""
    return bench.alternate(
        lambda: call(rds.INFO_MRS, count), lambda: call(rds.INFO6_SOCKETS, count)
    )


def main() -> None:
    """Prints the table."""
    bench.heading("RDS_INFO_MRS: one getsockopt call")
    with sockets(FEW):
        few, peer_few = both(FEW)
        with sockets(MANY - FEW):
            many, peer = both(MANY)
    bench.at_most(f"{MANY} sockets, against RDS6_INFO_SOCKETS", many, peer, 1.5)
    bench.at_most(f"{MANY} sockets, against {FEW}", many, few, 12)
    print(f"  (RDS6_INFO_SOCKETS itself: {peer / peer_few:.2f}x)")
    with sockets(MANY, creator_exits=True):
        many, peer = both(MANY)
    bench.at_most("the same, creator gone, against RDS6_INFO_SOCKETS", many, peer, 1.5)


if __name__ == "__main__":
    main()
