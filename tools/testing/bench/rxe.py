# SPDX-License-Identifier: GPL-2.0
"""What rdma_rxe_info and its patches cost a transfer, and how a raw dump scales."""

import os
from pathlib import Path

from lib import bench, guest, nldev

SMALL = bool(os.environ.get("SMALL"))
ROUNDS = 2 if SMALL else 7
BATCHES = 5 if SMALL else 200
WORKLOADS = [(operation, size) for operation in ("send", "write", "read") for size in (64, 4096)]
FEW = 50 if SMALL else 1000


def per_message(operation: str, size: int) -> float:
    """The seconds that a message takes, by the guest's clock."""
    gids = Path(f"/sys/class/infiniband/{guest.DEVICE}/ports/1/gids")
    index = next(n for n in range(16) if ":0000:ffff:" in (gids / str(n)).read_text())
    return float(guest.run("time_transfer", guest.DEVICE, index, operation, size, BATCHES)) / 1e9


def transfer() -> None:
    """With ICOUNT=1, each nanosecond is an instruction."""

    def each_workload() -> list[float]:
        return bench.medians(lambda: [per_message(*workload) for workload in WORKLOADS], 3)

    patched = each_workload()
    with guest.stock_stack():
        stock = each_workload()
    for (operation, size), ours, peer in zip(WORKLOADS, patched, stock, strict=True):
        work = f"1,000 {operation}s of {size} B: patched / stock rxe"
        bench.at_most(work, 1000 * ours, 1000 * peer, 1.02)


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
