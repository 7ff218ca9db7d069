# SPDX-License-Identifier: GPL-2.0
"""rdma_nldev_rs against the C implementation, on the same objects."""

import contextlib
from dataclasses import dataclass, replace

from lib import bench, guest, nldev
from lib.nldev import Attr, Nldev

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
            attributes = ((Attr.DEV_INDEX, link.index), *self.attributes)
        seconds, entries = guest.run(
            "time_nldev",
            *(self.kind.command, self.mode, self.buffer, self.repeats),
            *(f"{key:d}={value}" for key, value in attributes),
        ).split()
        if int(entries) < self.at_least:
            raise AssertionError(f"{self} gave only {entries} entries")
        return float(seconds)


def medians(rust: list[Work], c: list[Work]) -> tuple[list[float], list[float]]:
    """Times the first list with the module loaded and the second without, in turn."""

    def one_round() -> list[float]:
        times = [work.time() for work in rust]
        with guest.unloaded("rdma_nldev_rs"):
            return times + [work.time() for work in c]

    times = bench.medians(one_round)
    return times[: len(rust)], times[len(rust) :]


def small() -> None:
    bench.heading("nldev: 1,000 objects of each kind, against C")
    works = {}
    with (
        guest.link("small") as device,
        guest.holding(device, **{kind.name: 1000 for kind in nldev.PLAIN}),
        Nldev(device) as link,
    ):
        for kind in nldev.PLAIN:
            for size, name in BUFFERS.items():
                works[f"{kind.name} dump, {name}"] = Work(device, kind, 1000, 20, size)
            # Only the GSI QP has a port, which a request for one QP needs.
            one = (
                ((Attr.LQPN, 1 << 24 | 1), (Attr.PORT_INDEX, 1))
                if kind == nldev.QP
                else ((kind.id, link.dump(kind)[500][kind.id]),)
            )
            works[f"{kind.name} get"] = Work(device, kind, 1, 5000, mode="get", attributes=one)
        # One of C's SRQ dumps walks a million QPs.
        peers = [
            replace(w, repeats=w.repeats // 10) if w.kind == nldev.SRQ else w
            for w in works.values()
        ]
        for name, rust, c in zip(works, *medians(list(works.values()), peers), strict=True):
            bench.at_most(name, rust, c, 1.0)


def srqs_with_qps() -> None:
    bench.heading("nldev: 1,000 SRQs with 10 QPs each, against C")
    with guest.link("srqs") as device, guest.holding(device, srq=1000, srq_qps=10):
        works = [Work(device, nldev.SRQ, 1000, 5, size) for size in BUFFERS]
        peers = [replace(work, repeats=1) for work in works]
        for name, rust, c in zip(BUFFERS.values(), *medians(works, peers), strict=True):
            bench.faster(f"srq dump, {name}", rust, c, 10)


def large(kind: nldev.Kind) -> None:
    bench.heading(f"nldev: 100,000 {kind.name.upper()}s, against 10,000 and against C")
    with contextlib.ExitStack() as stack:
        for device, count in (("tenth", 10_000), ("large", 100_000)):
            stack.enter_context(guest.link(device))
            stack.enter_context(guest.holding(device, **{kind.name: count}))
        for size, name in BUFFERS.items():
            whole, tenth = (
                Work("large", kind, 100_000, 2, size),
                Work("tenth", kind, 10_000, 20, size),
            )
            many, few = bench.alternate(whole.time, tenth.time)
            bench.at_most(f"dump, {name}, against 10,000", many, few, 12)

        if kind in (nldev.PD, nldev.MR):
            pid = stack.enter_context(guest.holding("large", **{kind.name: 10}))
            whole = Work("large", kind, 100_000, 2)
            filtered = Work("large", kind, 10, 2, attributes=((Attr.PID, pid),))
            rust, (c,) = medians([whole, filtered], [replace(whole, repeats=1)])
            bench.faster("dump, 4 KiB, against C", rust[0], c, 30)
            bench.faster("one process's 10, against C's whole dump", rust[1], c, 150)


def main() -> None:
    # Each queue is a mapping, and each context two open files.
    guest.run("sysctl", "-w", "vm.max_map_count=1000000")
    # The driver's attributes would cost both sides the same, and hide the difference.
    with guest.unloaded("rdma_rxe_info"):
        small()
        srqs_with_qps()
        for kind in nldev.PLAIN:
            large(kind)


if __name__ == "__main__":
    main()
