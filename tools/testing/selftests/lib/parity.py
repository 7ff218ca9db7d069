# SPDX-License-Identifier: GPL-2.0
"""Asks rdma_nldev_rs and the C code the same questions."""

import collections
import errno
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from lib import guest, nldev
from lib.nldev import Attr, Attrs, Kind, NetlinkError, Nldev, attr_name, attrs

# The attributes that Rust gives on purpose where C does not. Where both give one, they must agree.
INTENDED: set[Attr] = set()

MOST_LINES, MOST_CHARACTERS = 6, 100


# By device, kind, port, and id or form of dump.
type Survey = dict[tuple[str, str, int | None, int | str], tuple[Any, Any]]


def answer(link: Nldev, kind: Kind, payload: bytes, dump: bool) -> tuple[Any, Any]:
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


def without_identity(entry: Attrs) -> Attrs:
    """A raw entry as C writes it."""
    front = (Attr.DEV_INDEX, Attr.DEV_NAME, Attr.RAW)
    return Attrs(b"".join(nldev.attr(*item) for item in entry.items() if item[0] in front))


def ask(link: Nldev, kind: Kind, dump: bool, **request: int) -> tuple[Any, Any]:
    """An answer, with raw entries as C writes them."""
    first, second = answer(link, kind, attrs(dev_index=link.index, **request), dump)
    if kind not in nldev.RAW or isinstance(first, str):
        return first, second
    if dump:
        return first, [(frame, without_identity(entry)) for frame, entry in second]
    return first, [without_identity(message) for message in second]


def survey(devices: Iterable[str], ids: Sequence[int] = range(4)) -> Survey:
    """Each dump in each form, and each of those ids on its own, whether it is in use or not."""
    answers: Survey = {}
    for device in devices:
        with Nldev(device) as link:
            for kind in nldev.PLAIN + nldev.RAW:
                ports = [{"port_index": port} for port in (1, 2)] if kind.id == Attr.LQPN else []
                for extra, details in itertools.product([{}, *ports], (0, 1)):
                    found = ask(link, kind, True, driver_details=details, **extra)
                    answers[device, kind.name, extra.get("port_index"), f"details {details}"] = (
                        found
                    )
                for port, number in itertools.product(ports or [{}], ids if ports else range(4)):
                    found = ask(link, kind, False, **port, **{kind.id.name: number})
                    answers[device, kind.name, port.get("port_index"), number] = found
    return answers


def entries(
    answers: Survey, device: str, kind: Kind, port: int | None = None, details: int = 0
) -> list[Attrs]:
    """Those of one dump of a survey."""
    return [entry for _, entry in answers[device, kind.name, port, f"details {details}"][1]]


def _attribute_differences(rust: Attrs, c: Attrs) -> Iterator[tuple[str, str]]:
    ours = [item for item in rust.items() if item[0] in c or item[0] not in INTENDED]
    mine, theirs = dict(ours), dict(c.items())
    for kind, value in (theirs | mine).items():
        if kind not in theirs:
            yield f"only Rust gives {attr_name(kind)}", value.hex()
        elif kind not in mine:
            yield f"only C gives {attr_name(kind)}", value.hex()
        elif value != theirs[kind]:
            yield f"{attr_name(kind)} differs", f"{value.hex()}, and {theirs[kind].hex()} from C"
    if mine == theirs and ours != list(c.items()):
        yield "the order or the repeats differ", " ".join(attr_name(kind) for kind, _ in ours)
    if list(rust.items()) == list(c.items()):
        yield "the padding differs", rust.data.hex()


def differences(rust: object, c: object) -> Iterator[tuple[str, str]]:
    """Each way in which two answers differ but for INTENDED, with the values."""
    match rust, c:
        case _ if rust == c:
            pass
        case Attrs() as ours, Attrs() as theirs:
            yield from _attribute_differences(ours, theirs)
        case str() as text, str() as other if "\n" in text + other:
            yield from differences(text.split("\n"), other.split("\n"))
        case [*items], [*others] if len(items) == len(others):
            yield from itertools.chain(*map(differences, items, others))
        case [*items], [*others]:
            yield "the lengths differ", f"{len(items)}, and {len(others)} from C"
        case _:
            yield "the answers differ", f"{rust!r:.45}, and {c!r:.45} from C"


def compare[K, V](ask: Callable[[], dict[K, V]]) -> dict[K, V]:
    """The answers, which must be the same with the module and without."""
    rust = ask()
    with guest.unloaded("rdma_nldev_rs"):
        c = ask()
    if list(rust) != list(c):
        raise AssertionError(f"Rust and C were asked different questions: {set(rust) ^ set(c)}")
    found = collections.defaultdict(list)
    for key in c:
        for what, values in differences(rust[key], c[key]):
            found[what].append(f"{key}: {values:.{MOST_CHARACTERS}}")
    lines = [f"{what} ({len(cases)} times), as for {cases[0]}" for what, cases in found.items()]
    if lines:
        advice = "If an addition is intended, declare it in INTENDED, in lib/parity.py."
        raise AssertionError("\n".join([*lines[:MOST_LINES], advice]))
    return c
