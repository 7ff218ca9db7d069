# SPDX-License-Identifier: GPL-2.0
"""Real RDS sockets, and RDS_INFO_MRS decoded without any of the project's own code.

`with Pair() as pair: pair.map()` makes the kernel hold QPs, CQs and an MR on rxe0.
"""

import contextlib
import ctypes
import errno
import fcntl
import ipaddress
import mmap
import os
import socket
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from lib import guest

SOL_RDS = 276
CANCEL_SENT_TO, GET_MR, FREE_MR, GET_MR_FOR_DEST, SO_TRANSPORT = 1, 2, 3, 7, 8
CMSG_RDMA_ARGS, CMSG_RDMA_DEST, CMSG_RDMA_MAP, CMSG_RDMA_STATUS = 1, 2, 3, 4
READWRITE, FENCE, INVALIDATE, USE_ONCE, NOTIFY_ME, SILENT = 0x01, 0x02, 0x04, 0x08, 0x20, 0x40
TRANS_IB, TRANS_TCP = 0, 2
INFO_COUNTERS, INFO6_SOCKETS, INFO_MRS = 10000, 10015, 10018
SIOCRDSSETTOS = 0x89E0

RECORD = struct.Struct("=I16sQQ16s2sB")
PAGE = mmap.PAGESIZE

type Control = tuple[int, int, bytes]

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _sockaddr(address: str, port: int) -> bytes:
    """Python knows only IPv4 addresses for AF_RDS."""
    ip = ipaddress.ip_address(address)
    if ip.version == 4:
        return struct.pack("=H2s4s8x", socket.AF_INET, port.to_bytes(2), ip.packed)
    return struct.pack("=H2s4x16s4x", socket.AF_INET6, port.to_bytes(2), ip.packed)


def address_of(memory: mmap.mmap) -> int:
    """Where a mapping starts."""
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


class Record(NamedTuple):
    """A struct rds_info_mr."""

    pid: int
    comm: bytes
    gets: int
    puts: int
    address: ipaddress.IPv6Address
    port: int
    tos: int


def decode(data: bytes) -> list[Record]:
    """The records in a reply."""
    return [
        Record(
            pid,
            comm.rstrip(b"\0"),
            gets,
            puts,
            ipaddress.IPv6Address(ip),
            int.from_bytes(port),
            tos,
        )
        for pid, comm, gets, puts, ip, port, tos in RECORD.iter_unpack(data)
    ]


class Socket(socket.socket):
    """An RDS socket, bound to a free port if it is given an address."""

    def __init__(
        self, address: str | None = None, transport: int | None = TRANS_IB, tos: int = 0
    ) -> None:
        super().__init__(socket.AF_RDS, socket.SOCK_SEQPACKET)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 120, 0))
        self.address = address or "::"
        self.port = 0
        if address:
            if transport is not None:
                self.setsockopt(SOL_RDS, SO_TRANSPORT, transport)
            name = _sockaddr(address, 0)
            _check(_libc.bind(self.fileno(), name, len(name)))
            self.port = self.getsockname()[1]
        if tos:
            fcntl.ioctl(self, SIOCRDSSETTOS, bytes([tos]))

    def aim(self, address: str, port: int) -> None:
        """Sets the destination of what is sent."""
        name = _sockaddr(address, port)
        _check(_libc.connect(self.fileno(), name, len(name)))

    def query(self, option: int, buffer: int, length: int) -> tuple[int, int]:
        """One getsockopt call: its result or negated errno, and the length that it left."""
        size = ctypes.c_int(length)
        result = _libc.getsockopt(
            self.fileno(), SOL_RDS, option, ctypes.c_void_p(buffer), ctypes.byref(size)
        )
        return result if result >= 0 else -ctypes.get_errno(), size.value

    def info(self, option: int) -> bytes:
        """All the records of an info option."""
        length = 0
        while True:
            buffer = ctypes.create_string_buffer(length)
            result, length = self.query(option, ctypes.addressof(buffer), length)
            if result >= 0:
                return buffer.raw[:length]
            if result != -errno.ENOSPC:
                raise OSError(-result, os.strerror(-result))

    def records(self) -> list[Record]:
        """RDS_INFO_MRS as this socket is told it, oldest socket first."""
        return decode(self.info(INFO_MRS))

    def record(self) -> Record:
        """This bound socket's own record."""
        v4 = "" if ":" in self.address else "::ffff:"
        mine = ipaddress.IPv6Address(v4 + self.address), self.port
        (record,) = (r for r in self.records() if (r.address, r.port) == mine)
        return record

    def control(self, kind: int) -> bytes:
        """Receives a message that must carry that control message, and returns the latter."""
        ((_, received, data),) = self.recvmsg(1, 64)[1]
        if received != kind:
            raise AssertionError(f"control message {received}, not {kind}")
        return data


def count() -> int:
    """How many other RDS sockets there are."""
    with Socket() as probe:
        return probe.query(INFO_MRS, 0, 0)[1] // RECORD.size - 1


def counters() -> dict[str, int]:
    """The kernel's RDS statistics."""
    with Socket() as probe:
        pairs = struct.iter_unpack("=32sQ", probe.info(INFO_COUNTERS))
    return {name.rstrip(b"\0").decode(): value for name, value in pairs}


class Pair:
    """Two connected sockets: the owner maps its memory, and the peer reads or writes it."""

    def __init__(self, owner: str = "192.0.2.1", peer: str = "192.0.2.2", tos: int = 0) -> None:
        self.owner, self.peer = Socket(owner, tos=tos), Socket(peer, tos=tos)
        self.memory = mmap.mmap(-1, 4 * PAGE)
        self.owner.aim(peer, self.peer.port)
        self.peer.aim(owner, self.owner.port)
        self.owner.send(b"x")
        self.peer.recv(1)
        self.acknowledge()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.owner.close()
        self.peer.close()

    def acknowledge(self) -> None:
        """Replies to the owner, whose messages hold their MRs until then."""
        self.peer.send(b"x")
        self.owner.recv(1)

    def mr_args(self, flags: int = 0, size: int = PAGE, cookie_at: int = 0) -> bytes:
        """A struct rds_get_mr_args for the owner's memory."""
        return struct.pack("=4Q", address_of(self.memory), size, cookie_at, flags)

    def map_request(self, flags: int = 0, size: int = PAGE, cookie_at: int = 0) -> Control:
        """The control message that maps the owner's memory."""
        return SOL_RDS, CMSG_RDMA_MAP, self.mr_args(flags, size, cookie_at)

    def map(self, flags: int = 0, size: int = PAGE, acknowledge: bool = True) -> bytes:
        """Makes an MR and returns its cookie."""
        self.owner.sendmsg([b"x"], [self.map_request(flags, size)])
        cookie = self.peer.control(CMSG_RDMA_DEST)
        if acknowledge:
            self.acknowledge()
        return cookie

    def free(self, cookie: bytes, flags: int = 0) -> None:
        """RDS_FREE_MR."""
        self.owner.setsockopt(SOL_RDS, FREE_MR, cookie + struct.pack("=Q", flags))

    def start_write(self, cookie: bytes, data: bytes, flags: int, payload: bytes = b"") -> None:
        """The peer posts an RDMA write to the start of an MR."""
        self._source = ctypes.create_string_buffer(data)
        vector = (ctypes.c_uint64 * 2)(ctypes.addressof(self._source), len(data))
        args = struct.pack("=6Q", 0, len(data), ctypes.addressof(vector), 1, READWRITE | flags, 0)
        self.peer.sendmsg([payload], [(SOL_RDS, CMSG_RDMA_ARGS, cookie + args)])

    def write(self, cookie: bytes, data: bytes) -> None:
        """The same, and waits until it has succeeded."""
        self.start_write(cookie, data, NOTIFY_ME, b"x")
        self.owner.recv(1)
        if status := self.status():
            raise AssertionError(f"the write ended with status {status}")

    def status(self) -> int:
        """Waits for the end of the peer's next RDMA that has NOTIFY_ME."""
        return int(struct.unpack_from("=i", self.peer.control(CMSG_RDMA_STATUS), 8)[0])


def set_name(name: bytes) -> None:
    """Renames the calling thread."""
    pr_set_name = 15
    _check(_libc.prctl(pr_set_name, name, 0, 0, 0))


@contextlib.contextmanager
def program(name: bytes, work: Callable[[], object]) -> Iterator[int]:
    """A child process of that name, which keeps what `work` returns for the block."""
    ours, theirs = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        try:
            set_name(name)
            _kept = work()
            theirs.send(b"x")
            theirs.recv(1)
        finally:
            os._exit(0)
    theirs.close()
    try:
        if not ours.recv(1):
            raise AssertionError(f"{name!r} failed")
        yield pid
    finally:
        ours.shutdown(socket.SHUT_RDWR)
        ours.close()
        os.waitpid(pid, 0)


def use_small_rings() -> None:
    """Until the transport is reloaded. On the debug kernel, filling the usual ones takes long."""
    for ring in "send", "recv":
        Path(f"/proc/sys/net/rds/ib/max_{ring}_wr").write_text("32")


def reload_transport(*parameters: str) -> None:
    """Reloads rds_rdma, which ends its connections and empties its pools."""
    guest.run("rmmod", "rds_rdma")
    guest.run("modprobe", "rds_rdma", *parameters)
