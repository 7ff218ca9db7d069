# SPDX-License-Identifier: GPL-2.0
"""What rdma_rxe_info and its patches cost a transfer, and how a raw dump scales."""

import os
import statistics
import subprocess
from pathlib import Path

from lib import bench, guest, nldev

SMALL = bool(os.environ.get("SMALL"))
ROUNDS = 2 if SMALL else 7
MESSAGE, MESSAGES = 4096, 200 if SMALL else 4000
FEW = 50 if SMALL else 1000
PORT = 18515


def write_bw() -> float:
    """The seconds that ib_write_bw took to move its messages, by its own account."""
    command = ["ib_write_bw", "-F", "-d", guest.DEVICE, "-p", str(PORT), "--output", "bandwidth"]
    command += ["-s", str(MESSAGE), "-n", str(MESSAGES)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            listening = f":{PORT:04X} 00000000:0000 0A"
            guest.wait_until(lambda: listening in Path("/proc/net/tcp").read_text(), "the server")
            mebibytes_per_second = float(guest.run(*command, "127.0.0.1").split()[-1])
        finally:
            server.kill()
    return MESSAGE * MESSAGES / (mebibytes_per_second * 2**20)


def transfer() -> None:
    loaded, unloaded, stock = (list[float]() for _ in range(3))
    for _ in range(ROUNDS):
        loaded.append(write_bw())
        with guest.unloaded("rdma_rxe_info"):
            unloaded.append(write_bw())
        guest.run("rdma-stack", "stock")
        stock.append(write_bw())
        guest.run("rdma-stack", "patched")

    ours = statistics.median(loaded)
    work = f"ib_write_bw, {MESSAGES} x {MESSAGE} B"
    for name, peer in ("unloaded", unloaded), ("stock rxe", stock):
        bench.at_most(f"{work}: loaded / {name}", ours, statistics.median(peer), 1.02)
    spreads = (statistics.stdev(runs) / statistics.mean(runs) for runs in (loaded, unloaded, stock))
    print(
        "noise (standard deviation): {:.1%} loaded, {:.1%} unloaded, {:.1%} stock".format(*spreads)
    )


def raw_dump() -> None:
    def time_dump(nl: nldev.Nldev) -> float:
        def dump() -> None:
            nl.send(nldev.QP_RAW.command, nldev.attrs(dev_index=nl.index), dump=True)
            for _ in nl.messages():
                pass

        return bench.seconds(dump)

    with (
        guest.link("few"),
        guest.link("many"),
        guest.holding("few", qp=FEW),
        guest.holding("many", qp=10 * FEW),
        nldev.Nldev("few") as few,
        nldev.Nldev("many") as many,
    ):
        # Each device also has its GSI QP.
        counts = [len(nl.dump(nldev.QP_RAW)) for nl in (few, many)]
        if counts != [FEW + 1, 10 * FEW + 1]:
            raise AssertionError(f"the dumps have {counts} entries")
        long, short = bench.alternate(
            lambda: time_dump(many), lambda: time_dump(few), rounds=ROUNDS
        )
    bench.at_most(f"raw dump: {10 * FEW} QPs / {FEW} QPs", long, short, 12)


if __name__ == "__main__":
    bench.heading("rdma_rxe_info")
    transfer()
    raw_dump()
