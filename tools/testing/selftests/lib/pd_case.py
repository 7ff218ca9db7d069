# SPDX-License-Identifier: GPL-2.0
"""The fixture of the shared PD tests."""

import contextlib
import errno
import multiprocessing
import os
import time
import unittest
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import ClassVar

from lib import guest, nldev, pd
from lib.nldev import Attr, Attrs


def _dump_until_told(device: str, channel: Connection) -> None:
    dumps = 0
    with nldev.Nldev(device) as client:
        channel.send(None)
        while not dumps or not channel.poll():
            try:
                entries = client.dump(nldev.PD)
            except nldev.NetlinkError as error:
                if error.errno != errno.EINVAL or device == guest.DEVICE:
                    raise
                return  # The test has removed the device.
            for entry in entries:
                if (Attr.CTXN in entry) == (Attr.KERN_NAME in entry):
                    raise AssertionError(f"a PD must be a context's or the kernel's: {entry}")
                if sharers := entry.table(Attr.CTX):
                    if len(sharers) < 2 or sharers[0][Attr.CTXN] != entry[Attr.CTXN]:
                        raise AssertionError(f"a PD disagrees with its own table: {entry}")
            dumps += 1
            time.sleep(0.001)


@contextlib.contextmanager
def dumping(device: str = guest.DEVICE) -> Iterator[None]:
    """Another process dumps the PDs in a loop during the block, and checks each entry."""
    ours, theirs = multiprocessing.Pipe()
    dumper = multiprocessing.get_context("fork").Process(
        target=_dump_until_told, args=(device, theirs)
    )
    dumper.start()
    theirs.close()
    ours.recv()
    try:
        yield
    finally:
        with contextlib.suppress(BrokenPipeError):
            ours.send(None)
        dumper.join()
        ours.close()
    if dumper.exitcode:
        raise AssertionError("the process that dumps PDs failed")


class Case(unittest.TestCase):
    """Tests that run beside a dumping process and must leave no PD or context behind."""

    rust: ClassVar[bool] = True
    """Whether rdma_nldev_rs is loaded. A subclass repeats the tests without it."""
    parent: ClassVar[pd.Process]
    client: ClassVar[nldev.Nldev]
    _dumper: ClassVar[contextlib.ExitStack]

    @classmethod
    def setUpClass(cls) -> None:
        if not cls.rust:
            cls.enterClassContext(guest.unloaded("rdma_nldev_rs"))
        cls._dumper = cls.enterClassContext(contextlib.ExitStack())
        cls._dumper.enter_context(dumping())
        cls.client = cls.enterClassContext(nldev.Nldev())
        cls.parent = cls.enterClassContext(pd.parent(cls.client.index))

    def setUp(self) -> None:
        self.ctxn: dict[pd.Context, int] = {}
        self.addCleanup(self.assert_nothing_left)

    def assert_nothing_left(self) -> None:
        self.assertEqual(self.user_pds(), {})
        self.assertEqual(self.client.dump(nldev.CTX), [])

    @contextlib.contextmanager
    def without_rust(self) -> Iterator[None]:
        """Unloads rdma_nldev_rs for the block. A dump pins it, so the dumper takes a break."""
        self._dumper.close()
        with guest.unloaded("rdma_nldev_rs"):
            yield
        self._dumper.enter_context(dumping())

    def process(self) -> pd.Process:
        process = self.parent.fork()
        self.addCleanup(process.exit)
        return process

    def context(
        self, process: pd.Process | None = None, client: nldev.Nldev | None = None
    ) -> pd.Context:
        """A new context, by default in a new process and on rxe0. Its id goes in self.ctxn."""
        client = client or self.client
        context = (process or self.process()).open(client.index)
        self.ctxn[context] = client.dump(nldev.CTX)[-1][Attr.CTXN]
        return context

    def export(self, handle: pd.Handle) -> int:
        fd = handle.export()
        self.addCleanup(os.close, fd)
        return fd

    def share(self, count: int) -> tuple[int, list[pd.Handle]]:
        """A new PD's descriptor, and its handles in `count` new processes, the creator first."""
        creator = self.context().alloc()
        fd = self.export(creator)
        return fd, [creator, *(self.context().import_(fd) for _ in range(count - 1))]

    def user_pds(self) -> dict[int, Attrs]:
        return {e[Attr.PDN]: e for e in self.client.dump(nldev.PD) if Attr.KERN_NAME not in e}

    def only_pd(self) -> Attrs:
        (entry,) = self.user_pds().values()
        return entry

    def owners(self, kind: nldev.Kind) -> list[tuple[int, int | None]]:
        """The PD and pid of each user object of a kind, sorted."""
        entries = [entry for entry in self.client.dump(kind) if Attr.KERN_NAME not in entry]
        return sorted((entry[Attr.PDN], entry.get(Attr.PID)) for entry in entries)

    def assert_held_by(self, entry: Attrs, handles: list[pd.Handle]) -> None:
        """The PD's entry names exactly the contexts of those handles, in that order."""
        expected = [(self.ctxn[handle.context], handle.process.pid) for handle in handles]
        self.assertEqual((entry[Attr.CTXN], entry.get(Attr.PID)), expected[0])
        table = [(sharer[Attr.CTXN], sharer.get(Attr.PID)) for sharer in entry.table(Attr.CTX)]
        self.assertEqual(table, expected if self.rust and len(handles) > 1 else [])
