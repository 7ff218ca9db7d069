# SPDX-License-Identifier: GPL-2.0
"""Orders to the emulated cards."""

import collections
import contextlib
from collections.abc import Iterator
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
def told(words: str, *cards: str) -> Iterator[None]:
    """Gives an order to those cards, or to both, for the block."""
    with contextlib.ExitStack() as stack:
        for card in cards or guest.CARDS:
            stack.callback(order, card, "mend")
            order(card, *words.split())
        yield


def commands(card: str) -> collections.Counter[str]:
    """How many of each command the card has had."""
    pairs = (line.split("=") for line in order(card, "commands").split())
    return collections.Counter({name: int(count) for name, count in pairs})
