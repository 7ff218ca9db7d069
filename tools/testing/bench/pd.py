# SPDX-License-Identifier: GPL-2.0
"""What PD sharing costs those who do not share.

PD_CONTEXTS and PD_PAIRS in the environment shrink the work for a trial run.
"""

import os
import statistics
import time

from lib import bench, guest, nldev, pd

CONTEXTS = int(os.environ.get("PD_CONTEXTS", 1000))
PAIRS = int(os.environ.get("PD_PAIRS", 2000))
PDS, SHARERS, DUMPS, BATCHES, RELOADS = 200, 3, 300, 15, 9


def time_dump(client: nldev.Nldev) -> float:
    """The median time of a PD dump. The messages are received but not parsed."""

    def dump() -> None:
        client.send(nldev.PD.command, nldev.attrs(dev_index=client.index), dump=True)
        for _ in client.messages():
            pass

    # Closing contexts leaves deferred work, which would slow only the peer.
    time.sleep(1)
    return statistics.median(bench.seconds(dump) for _ in range(DUMPS))


def unrelated_contexts() -> None:
    with nldev.Nldev(buffer=32768) as client, pd.parent(client.index) as parent:
        owner = parent.fork()
        creator, *importers = (owner.open(client.index) for _ in range(SHARERS))
        for _ in range(PDS):
            fd = creator.alloc().export()
            for importer in importers:
                importer.import_(fd)
            os.close(fd)
        tables = [len(entry.table(nldev.Attr.CTX)) for entry in client.dump(nldev.PD)]
        if tables.count(SHARERS) != PDS:
            raise AssertionError("the dump does not list the sharers")

        def crowded() -> float:
            crowd = parent.fork()
            crowd.call("crowd", client.index, CONTEXTS)
            seconds = time_dump(client)
            crowd.exit()
            return seconds

        many, none = bench.alternate(crowded, lambda: time_dump(client))
        owner.exit()
    bench.heading(f"Dump of {PDS} PDs with {SHARERS} sharers each (peer: no other contexts)")
    bench.at_most(f"with {CONTEXTS} unrelated contexts open", many, none, 1.2)


def time_pairs(stack: str) -> float:
    """The time of the fastest batch of ibv_alloc_pd() and ibv_dealloc_pd() on fresh modules."""
    guest.run("rdma-stack", stack)
    with nldev.Nldev() as client, pd.parent(client.index) as process:
        context = process.open(client.index)
        return min(
            bench.seconds(lambda: process.call("churn_pds", context.address, PAIRS))
            for _ in range(BATCHES)
        )


def unshared_pds() -> None:
    rounds = [(time_pairs("stock"), time_pairs("patched")) for _ in range(RELOADS)]
    stock, patched = (statistics.median(times) for times in zip(*rounds, strict=True))
    # Noise is how far the unpatched modules stray from their own median, the worst round aside.
    noise = sorted(abs(times[0] - stock) for times in rounds)[-2] / stock
    bench.heading(f"Unshared PDs (peer: the unpatched modules, noise {noise:.1%})")
    bench.at_most(f"allocate and free {PAIRS}", patched, stock, round(1 + noise, 2))


if __name__ == "__main__":
    unrelated_contexts()
    unshared_pds()
