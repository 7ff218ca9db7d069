# SPDX-License-Identifier: GPL-2.0
"""nldev.py [KIND...]: rdma_nldev_rs against C that resumes a dump by id, and against stock C.

The dumps of 100,000 objects take minutes for each kind, so KIND picks some of those.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lib import bench, guest, nldev, sim
from lib.nldev import Attr, Nldev

KINDS = (*nldev.PLAIN, nldev.CM_ID)
MANY = 100_000
BUFFERS = {4096: "4 KiB", 32768: "32 KiB"}


@dataclass(frozen=True)
class Work:
    """A request, and how many entries must answer it."""

    device: str
    kind: nldev.Kind
    at_least: int
    repeats: int
    buffer: int = 4096
    mode: str = "dump"
    attributes: tuple[tuple[Attr, int], ...] = ()

    def time(self) -> float:
        with Nldev(self.device) as link:
            attributes = [(Attr.DEV_INDEX, link.index), *self.attributes]
        attributes += [(Attr[key.upper()], value) for key, value in self.kind.selector.items()]
        seconds, entries = guest.run(
            "time_nldev",
            *(self.kind.command, self.mode, self.buffer, self.repeats),
            *(f"{key:d}={value}" for key, value in attributes),
        ).split()
        if int(entries) < self.at_least:
            raise AssertionError(f"{self} gave only {entries} entries")
        return float(seconds)


def medians(
    rust: list[Work], c: list[Work], rounds: int = bench.ROUNDS
) -> tuple[list[float], list[float]]:
    """Times the first list with the module loaded and the second without, in turn."""

    def one_round() -> list[float]:
        times = [work.time() for work in rust]
        with guest.unloaded("rdma_nldev_rs"):
            return times + [work.time() for work in c]

    times = bench.medians(one_round, rounds)
    return times[: len(rust)], times[len(rust) :]


@contextlib.contextmanager
def device_with(name: str, **counts: int) -> Iterator[str]:
    address = f"203.0.113.{len(os.listdir('/sys/class/infiniband'))}/32"
    with guest.link(name, address=address), guest.holding(name, **counts):
        yield name


def against_c(device: str, kinds: Sequence[nldev.Kind]) -> None:
    works = {}
    with Nldev(device) as link:
        for kind in kinds:
            for size, name in BUFFERS.items():
                works[f"{kind.name} dump, {name}"] = Work(device, kind, 1000, 20, size)
            # Of rxe's QPs only the GSI QP has a port, which a request for one needs.
            number = 1 << 24 | 1 if kind == nldev.QP else link.dump(kind)[500][kind.id]
            one = ((kind.id, number), *((Attr.PORT_INDEX, port) for port in kind.port.values()))
            works[f"{kind.name} get"] = Work(device, kind, 1, 2000, mode="get", attributes=one)
    # For each of these, C walks all QPs.
    slow = nldev.SRQ, nldev.COUNTER
    peers = [replace(w, repeats=w.repeats // 10) if w.kind in slow else w for w in works.values()]
    for name, rust, c in zip(works, *medians(list(works.values()), peers), strict=True):
        bench.at_most(name, rust, c, 1.0)


def small() -> None:
    bench.heading("nldev: 1,000 objects of each kind, against corrected C")
    with device_with("small", **{kind.name: 1000 for kind in KINDS}) as device:
        against_c(device, KINDS)
    with sim.loaded(), sim.plain("sim0", port_counters="a,b,c") as card, Nldev("sim0") as link:
        for qpn in range(2, 1002):
            card.write("qp", qpn)
            sim.bind_counters(link, qpn)
        against_c("sim0", [nldev.COUNTER])


def srqs_with_qps() -> None:
    bench.heading("nldev: 1,000 SRQs with 10 QPs each, against corrected C")
    with device_with("srqs", srq=1000, srq_qps=10) as device:
        work = Work(device, nldev.SRQ, 1000, 5)
        (rust,), (c,) = medians([work], [replace(work, repeats=1)], rounds=3)
    bench.faster("srq dump", rust, c, 10)


def large(kind: nldev.Kind, stock: float) -> None:
    bench.heading(f"nldev: 100,000 of {kind.name}")
    with (
        device_with("tenth", **{kind.name: MANY // 10}),
        device_with("large", **{kind.name: MANY}),
        guest.holding("large", **{kind.name: 10}) as pid,
    ):
        whole = [Work("large", kind, MANY, 2, size) for size in BUFFERS]
        tenth = Work("tenth", kind, MANY // 10, 10)
        filtered = Work("large", kind, 10, 2, attributes=((Attr.PID, pid),))
        with guest.unloaded("rdma_rxe_info"):
            (*rust, few, own), c = medians([*whole, tenth, filtered], whole)
        once = [replace(whole[0], repeats=1)]
        asking = replace(once[0], attributes=((Attr.DRIVER_DETAILS, 1),))
        (shipped, detailed), _ = medians([*once, asking], [], rounds=1)

    for name, ours, theirs in zip(BUFFERS.values(), rust, c, strict=True):
        bench.at_most(f"dump, {name}, against corrected C", ours, theirs, 0.5)
    bench.at_most("dump, against 10,000", rust[0], few, 12)
    bench.faster("dump, against stock C", rust[0], stock, 100)
    bench.faster("corrected C's, against stock C", c[0], stock, 1)
    bench.faster("one process's 10, against stock C's whole dump", own, stock, 150)
    bench.faster("with rdma_rxe_info, against stock C", shipped, stock, 50)
    bench.faster("with its attributes too, against stock C", detailed, stock, 1)


def stock_time(kind: nldev.Kind) -> float:
    with device_with("large", **{kind.name: MANY}) as device:
        return Work(device, kind, MANY, 1).time()


def main() -> None:
    # Each queue is a mapping, each context two open files, and each CM id a port.
    guest.run("sysctl", "vm.max_map_count=1000000", "net.ipv4.ip_local_port_range=1024 65535")
    # The driver's attributes would cost both sides the same, and hide the difference.
    with guest.unloaded("rdma_rxe_info"):
        small()
        srqs_with_qps()
    kinds = [kind for kind in KINDS if kind.name in (sys.argv[1:] or [kind.name])]
    with guest.stock_stack():
        stock = {kind: stock_time(kind) for kind in kinds}
    for kind in kinds:
        large(kind, stock[kind])


if __name__ == "__main__":
    main()
