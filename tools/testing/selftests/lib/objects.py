# SPDX-License-Identifier: GPL-2.0
"""Verbs objects of each kind, for tests of how they are listed."""

import contextlib
import ctypes
import os
import socket
import struct
from collections.abc import Callable, Iterator
from typing import Any

import pyverbs.enums as e
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr

from lib import guest, nldev

# The kinds that a factory makes, with the raw ones if rxe has raw data on this kernel.
KINDS = (*nldev.PLAIN, nldev.CM_ID, *(nldev.RAW if guest.has_module("rdma_rxe_info") else ()))


class CmId:
    """An rdma_cm id that is bound to an address. librdmacm would add a context and a PD."""

    CREATE_ID, BIND_IP, LISTEN, PS_TCP = 0, 2, 7, 0x106

    def __init__(self, address: str) -> None:
        self._file = open("/dev/infiniband/rdma_cm", "r+b", buffering=0)  # noqa: SIM115
        self._id = ctypes.c_uint32()
        where = ctypes.addressof(self._id)
        self._command(self.CREATE_ID, struct.pack("=QQH6x", 0, where, self.PS_TCP))
        name = struct.pack("=H2x4s20x", socket.AF_INET, socket.inet_aton(address))
        self._command(self.BIND_IP, bytes(8) + name + bytes(self._id))

    def listen(self) -> None:
        self._command(self.LISTEN, struct.pack("=II", self._id.value, 1))

    def close(self) -> None:
        self._file.close()

    def _command(self, command: int, body: bytes) -> None:
        self._file.write(struct.pack("=IHH", command, len(body), 4) + body)


class Factory(contextlib.AbstractContextManager["Factory"]):
    """Makes objects in a context of its own, and destroys them when it is left."""

    def __init__(self, device: str = guest.DEVICE) -> None:
        self.device = device
        self.context = Context(name=device)
        self._made: list[Any] = [self.context]
        self.base_pd = self.pd()
        self.base_cq = self.cq()

    def __exit__(self, *_: object) -> None:
        for made in reversed(self._made):
            made.close()

    def _keep(self, made: Any) -> Any:
        self._made.append(made)
        return made

    def make(self, kind: nldev.Kind) -> Any:
        """An object of the kind that a plain or raw command lists."""
        return getattr(self, kind.name.removeprefix("raw "))()

    def ctx(self) -> Any:
        return self._keep(Context(name=self.device))

    def pd(self) -> Any:
        return self._keep(PD(self.context))

    def cq(self, entries: int = 1) -> Any:
        return self._keep(CQ(self.context, entries))

    def mr(self, length: int = 64, pd: Any = None) -> Any:
        return self._keep(MR(pd or self.base_pd, length, e.IBV_ACCESS_LOCAL_WRITE))

    def srq(self, pd: Any = None) -> Any:
        return self._keep(SRQ(pd or self.base_pd, SrqInitAttr(SrqAttr(max_wr=1, max_sge=1))))

    def qp(
        self, kind: int = e.IBV_QPT_RC, pd: Any = None, srq: Any = None, on_port: bool = True
    ) -> Any:
        """A QP in INIT, or in RESET, where it has no port yet."""
        cq = self.base_cq
        init = QPInitAttr(qp_type=kind, scq=cq, rcq=cq, srq=srq, cap=QPCap(1, 1, 1, 1))
        qp = self._keep(QP(pd or self.base_pd, init))
        if on_port:
            qp.to_init(QPAttr())
        return qp

    def cm_id(self, address: str = "192.0.2.1") -> Any:
        """It belongs to the device that has the address."""
        return self._keep(CmId(address))

    def one_of_each(self) -> None:
        for kind in nldev.PLAIN:
            self.make(kind)


@contextlib.contextmanager
def orphans(make: Callable[[], object]) -> Iterator[None]:
    """Keeps what `make` returns alive for the block, after the process that called it is gone."""
    release, hold = os.pipe()
    gone, alive = os.pipe()

    def create() -> None:
        made = make()
        if os.fork() == 0:
            # The creator's own pipe must close, or it would seem not to have finished.
            for fd in map(int, os.listdir("/proc/self/fd")):
                with contextlib.suppress(OSError):
                    if "pipe:" in os.readlink(f"/proc/self/fd/{fd}") and fd not in (release, alive):
                        os.close(fd)
            os.read(release, 1)
            os.closerange(3, alive)
            os.closerange(alive + 1, 4096)
            os._exit(0)
        _KEPT.append(made)

    guest.in_child(create)
    os.close(alive)
    try:
        yield
    finally:
        os.close(hold)
        os.read(gone, 1)
        os.close(gone)
        os.close(release)


# Collecting an object would destroy it for every process that shares its context.
_KEPT: list[object] = []
