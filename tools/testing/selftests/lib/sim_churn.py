# SPDX-License-Identifier: GPL-2.0
"""Simulated devices, their objects and their module come and go while they are being read."""

import concurrent.futures
import contextlib
import errno
import random
import threading
from collections.abc import Callable, Iterator

from lib import guest, nldev, sim
from lib.nldev import Attr, NetlinkError, Nldev, attrs

OPERATIONS = (
    *("sim change", "sim dump", "sim dump cut off", "reload rdma_sim"),
    *("bind counters", "unbind counters", "destroy bound qp", "counter dump"),
)
NAME = "churn"
KINDS = "qp,cq,mr,srq"
LASTING = 12
# Lasting QPs on port 1 that have a set of counters each, and two whose sets come and go.
BOUND, PASSING = (100, 102, 104), (200, 201)
PORT_GET, STAT_GET = 5, 17
# What C's dumps also give when a device goes or a hook fails.
EXPECTED = {errno.EINVAL, errno.EIO}

type Count = Callable[[str], None]


@contextlib.contextmanager
def _device(rng: random.Random) -> Iterator[sim.Card]:
    link = rng.choice(("ib", "roce", "other"))
    with sim.plain(NAME, link=link, ports=2, named=KINDS, raw=KINDS, port_counters="a,b") as card:
        card.set("srq", 1)
        # Netlink writes one message ahead of its reader, so a dump that is to be left unfinished
        # needs at least three.
        for qpn in range(100, 100 + LASTING):
            card.write("qp", qpn, f"text.n={'x' * 1000}", srq=1, port=1 + qpn % 2, raw="ab" * 500)
        yield card


def _change(card: sim.Card, rng: random.Random) -> None:
    kind, label = rng.choice(("qp", "qp", "cq", "mr", "srq")), rng.randrange(2, 8)
    error = rng.choice((0, 0, errno.EIO))
    card.write(kind, label, raw="cd" * rng.randrange(1000), raw_error=error, half=1)
    if kind == "qp":
        card.write(kind, label, query_delay=rng.randrange(3), state=rng.randrange(7))
    if rng.randrange(2):
        card.remove(kind, label)
    card.write("port", 2, state=rng.choice(("down", "active")), lid=label)
    card.write("counters", "port=1", a=label)


def _change_sets(link: Nldev, card: sim.Card, rng: random.Random, count: Count) -> None:
    """One life of a set of counters. Each of its QPs is either unbound or destroyed."""
    number = None
    for qpn in PASSING:
        card.write("qp", qpn)
        number = sim.bind_counters(link, qpn, to=number)
        count("bind counters")
    assert number is not None
    unbound = rng.choice(PASSING)
    for qpn in PASSING:
        if qpn == unbound:
            sim.unbind_counters(link, qpn, number)
            count("unbind counters")
        else:
            card.remove("qp", qpn)
            count("destroy bound qp")


def _check_sets(entries: list[nldev.Attrs], lasting: dict[int, int]) -> None:
    """`lasting` has the QP of each set that must be listed."""
    sets = {
        entry[Attr.STAT_COUNTER_ID]: [row[Attr.LQPN] for row in entry.table(Attr.QP)]
        for entry in entries
    }
    assert len(sets) == len(entries) and 0 not in sets, entries
    assert all(sets.pop(number, None) == [qpn] for number, qpn in lasting.items()), entries
    assert all(qpn in PASSING for qpns in sets.values() for qpn in qpns), entries


def _keep_dumping_sets(
    index: int, lasting: dict[int, int], count: Count, enough: threading.Event
) -> None:
    with Nldev(index=index) as link:
        while not enough.is_set():
            _check_sets(link.dump(nldev.COUNTER), lasting)
            count("counter dump")


def _race_sets(link: Nldev, card: sim.Card, rng: random.Random, count: Count) -> None:
    """Changes sets during checked dumps, and leaves some bound for the device's removal."""
    lasting = {sim.bind_counters(link, qpn): qpn for qpn in BOUND}
    enough = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        reader = pool.submit(_keep_dumping_sets, link.index, lasting, count, enough)
        try:
            for _ in range(rng.randrange(2, 5)):
                _change_sets(link, card, rng, count)
        finally:
            enough.set()
        reader.result()


def _read(link: Nldev, card: sim.Card, rng: random.Random) -> None:
    link.dump(rng.choice(nldev.PLAIN + nldev.RAW), driver_s32=rng.randrange(2))
    link.dump(nldev.COUNTER)
    for command in PORT_GET, STAT_GET:
        link.send(command, attrs(dev_index=link.index, port_index=1), dump=False)
        next(link.messages())
    with contextlib.suppress(OSError):
        (card.sysfs / "ports/2/hw_counters/b").read_text()


def _keep_reading(
    card: sim.Card, index: int, seed: int, count: Count, gone: threading.Event
) -> None:
    rng = random.Random(seed)
    with Nldev(index=index) as link:
        while not gone.is_set():
            try:
                _read(link, card, rng)
                count("sim dump")
            except NetlinkError as error:
                if error.errno not in EXPECTED:
                    raise


def cycle(rng: random.Random, count: Count) -> None:
    """One life of a device and of the module. It tells `count` of each of OPERATIONS that it does.

    It is short, because a stress run lasts until it has ended once, and because the unfinished
    dump keeps rdma_nldev_rs from being unloaded.
    """
    gone = threading.Event()
    with contextlib.ExitStack() as outlasting:
        pool = outlasting.enter_context(concurrent.futures.ThreadPoolExecutor(1))
        outlasting.callback(gone.set)
        with sim.loaded():
            with _device(rng) as card:
                link = outlasting.enter_context(Nldev(NAME))
                outlasting.enter_context(card.context())
                seed = rng.getrandbits(32)
                reader = pool.submit(_keep_reading, card, link.index, seed, count, gone)
                for _ in range(rng.randrange(2, 8)):
                    _change(card, rng)
                    count("sim change")
                _race_sets(link, card, rng, count)
                unfinished = link.chunks(nldev.QP)
                assert all(Attr.LQPN in qp for qp in next(unfinished))
            gone.set()
            reader.result()
        count("reload rdma_sim")

        with guest.fails_with(errno.EINVAL):
            list(unfinished)
        count("sim dump cut off")
