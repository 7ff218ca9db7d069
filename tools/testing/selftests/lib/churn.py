# SPDX-License-Identifier: GPL-2.0
"""Dumps that are read while objects come and go."""

import collections
import random

from lib import nldev
from lib.nldev import Kind, Nldev
from lib.objects import Factory


def miscounted(kind: Kind) -> list[int]:
    """The ids that a dump gets wrong when objects come and go between its messages."""
    count = {nldev.CTX: 600, nldev.PD: 400, nldev.CM_ID: 100}.get(kind, 250)
    rng = random.Random(kind.name)
    with Factory() as factory, Nldev() as link:
        before = {entry[kind.id] for entry in link.dump(kind)}
        made = [factory.make(kind) for _ in range(count)]
        # Ids are handed out in ascending order.
        ids = sorted({entry[kind.id] for entry in link.dump(kind)} - before)
        lasting = dict(zip(ids, made, strict=True))

        seen, messages = collections.Counter[int](), 0
        for chunk in link.chunks(kind):
            messages += 1
            seen.update(entry[kind.id] for entry in chunk)
            for number in rng.sample(sorted(lasting), min(10, len(chunk) // 3)):
                lasting.pop(number).close()
                factory.make(kind)
    if messages < 3 or len(lasting) <= count // 2:
        raise AssertionError(f"{len(lasting)} of {count} lasted, over {messages} messages")
    return [n for n in {*before, *lasting, *seen} if seen[n] != 1]
