# SPDX-License-Identifier: GPL-2.0
"""Devices of rdma_sim. The manual's sim.rst describes the settings."""

import contextlib
import ctypes
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from lib import guest
from lib.nldev import Attr, Nldev, attr, attrs

MODULE = "rdma_sim"
ROOT = Path("/sys/kernel/config/rdma_sim")
# As hexadecimal digits, this many bytes fit one write.
RAW_PER_WRITE = 2000
GET_CHARDEV, CHARDEV_TYPE, CHARDEV_NAME, UVERBS_DRIVER_ID = 15, 69, 70, 73
STAT_SET, STAT_DEL, MANUAL = 16, 18, 2


def bind_counters(link: Nldev, qpn: int, port: int = 1, to: int | None = None) -> int:
    """Binds a QP to that set of counters, or to a new one, and returns the set's id."""
    request = attrs(dev_index=link.index, port_index=port, lqpn=qpn)
    request += attrs(stat_mode=MANUAL, stat_res=Attr.QP)
    link.send(STAT_SET, request + (b"" if to is None else attrs(stat_counter_id=to)), dump=False)
    reply = next(link.messages())
    if reply[Attr.LQPN] != qpn:
        raise AssertionError(f"binding QP {qpn} gave {reply}")
    return reply[Attr.STAT_COUNTER_ID]


def unbind_counters(link: Nldev, qpn: int, number: int, port: int = 1) -> None:
    """Takes a QP out of that set of counters. The set goes with its last QP."""
    request = attrs(dev_index=link.index, port_index=port, lqpn=qpn)
    link.send(STAT_DEL, request + attrs(stat_res=Attr.QP, stat_counter_id=number), dump=False)
    next(link.messages())


@contextlib.contextmanager
def loaded() -> Iterator[None]:
    """Runs the block with the module, which must then be free to go."""
    if not os.path.ismount(ROOT.parent):
        guest.run("mount", "-t", "configfs", "configfs", str(ROOT.parent))
    guest.run("modprobe", MODULE)
    try:
        yield
    finally:
        guest.run("rmmod", MODULE)


class Card:
    """A device's directory, which is removed after a `with` block. It starts off."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = ROOT / name
        self.sysfs = Path("/sys/class/infiniband", name)
        self.path.mkdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.path.rmdir()

    def write(self, file: str, *words: object, **settings: object) -> None:
        """Writes one line: write("port", 1, state="down")."""
        line = " ".join([*map(str, words), *(f"{key}={value}" for key, value in settings.items())])
        fd = os.open(self.path / file, os.O_WRONLY)
        try:
            os.write(fd, line.encode(errors="surrogateescape") + b"\n")
        finally:
            os.close(fd)

    def power(self, on: bool = True) -> None:
        self.write("power", int(on))

    def set(self, kind: str, label: int, *words: str, **settings: object) -> int:
        """Makes or changes an object, and returns its id. `raw` may be bytes of any length."""
        raw = b""
        if isinstance(given := settings.get("raw"), bytes):
            raw, settings["raw"] = given, given[: RAW_PER_WRITE // 2].hex()
        self.write(kind, label, *words, **settings)
        for start in range(RAW_PER_WRITE // 2, len(raw), RAW_PER_WRITE):
            self.write(kind, label, f"raw+={raw[start : start + RAW_PER_WRITE].hex()}")
        return int((self.path / kind).read_text())

    def remove(self, kind: str, label: int) -> None:
        self.write(kind, label, "remove")

    def commands(self) -> dict[str, int]:
        """The firmware commands that a card would have had, by cause."""
        words = (word.split("=") for word in (self.path / "commands").read_text().split())
        return {cause: int(count) for cause, count in words}

    def uverbs(self) -> tuple[Path, int]:
        """The character device and the driver id, as libibverbs asks for them."""
        with Nldev(self.name) as link:
            request = attrs(dev_index=link.index) + attr(CHARDEV_TYPE, b"uverbs\0")
            link.send(GET_CHARDEV, request, dump=False)
            answer = next(link.messages())
        name = (answer.payload(CHARDEV_NAME) or b"").rstrip(b"\0").decode()
        return Path("/dev/infiniband", name), answer[UVERBS_DRIVER_ID]

    def context(self) -> contextlib.AbstractContextManager[int]:
        return context(self.uverbs()[0])


@contextlib.contextmanager
def context(uverbs: Path) -> Iterator[int]:
    """A user context of this process, and its file. No vendor's library can open one."""
    with open(uverbs, "r+b", buffering=0) as file:
        response = (ctypes.c_uint32 * 2)()
        get_context = struct.pack("=IHHQ", 0, 4, len(response), ctypes.addressof(response))
        file.write(get_context)
        events = response[0]
        os.close(events)
        yield file.fileno()


@contextlib.contextmanager
def plain(name: str, **settings: object) -> Iterator[Card]:
    """A device that is on, with the PD and the CQ that other objects use by default."""
    with Card(name) as card:
        card.write("device", **settings)
        card.power()
        card.set("pd", 1)
        card.set("cq", 1)
        yield card
