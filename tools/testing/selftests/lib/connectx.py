# SPDX-License-Identifier: GPL-2.0
"""Orders to the emulated cards."""

import collections
import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lib import guest


def order(card: str, *words: str | int) -> str:
    """Documentation/connectx.rst lists them."""
    return guest.run("connectx", card, *words)


def is_active(card: str) -> bool:
    """Whether its driver is up and its port active."""
    with contextlib.suppress(OSError):
        return "ACTIVE" in Path(f"/sys/class/infiniband/{card}/ports/1/state").read_text()
    return False


@contextlib.contextmanager
def told(words: str) -> Iterator[None]:
    """Gives an order to both cards, for the block."""
    with contextlib.ExitStack() as stack:
        for card in guest.CARDS:
            stack.callback(order, card, "mend")
            order(card, *words.split())
        yield


@contextlib.contextmanager
def counting(card: str, **steps: int) -> Iterator[None]:
    """Makes those counters grow by so much, over and over, for the block."""

    def count() -> None:
        while not done.wait(0.02):
            for name, step in steps.items():
                order(card, "count", name, step)

    done = threading.Event()
    with ThreadPoolExecutor() as pool:
        counter = pool.submit(count)
        try:
            yield
        finally:
            done.set()
            counter.result()


def zero() -> None:
    """Clears the counters of both cards."""
    for card in guest.CARDS:
        order(card, "zero")


def commands(card: str) -> collections.Counter[str]:
    """How many of each command the card has had."""
    pairs = (line.split("=") for line in order(card, "commands").split())
    return collections.Counter({name: int(count) for name, count in pairs})
