# SPDX-License-Identifier: GPL-2.0
"""Asks rdma_nldev_rs and the C code the same questions."""

import errno
from collections.abc import Callable

from lib import guest
from lib.nldev import Attrs, Kind, NetlinkError, Nldev


def answer(link: Nldev, kind: Kind, payload: bytes, dump: bool) -> tuple[object, object]:
    """Everything about an answer but where its messages end and the text of an error."""
    link.send(kind.command, payload, dump=dump)
    try:
        messages = list(link.messages())
    except NetlinkError as error:
        return errno.errorcode[error.errno or 0], error.ends_dump
    if not dump:
        return link.header, messages
    frames, entries = set(), []
    for message in messages:
        *front, (table, body) = message.items()
        for entry in Attrs(body).items():
            frames.add((link.header, *front, table))
            entries.append((entry[0], Attrs(entry[1])))
    return frames, entries


def compare[K, V](ask: Callable[[], dict[K, V]]) -> dict[K, V]:
    """The answers, which must be the same with the module and without."""
    rust = ask()
    with guest.unloaded("rdma_nldev_rs"):
        c = ask()
    if list(rust) != list(c):
        raise AssertionError(f"asked about {list(rust)}, but C about {list(c)}")
    for key in c:
        if rust[key] != c[key]:
            raise AssertionError(f"{key}:\n{rust[key]}\nbut C gives\n{c[key]}")
    return c
