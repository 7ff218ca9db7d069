# SPDX-License-Identifier: GPL-2.0
"""Processes that share PDs on request: the other end of pd_agent.c."""

import contextlib
import enum
import os
import select
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lib import guest

KINDS = ("mr", "qp", "srq", "mw", "ah")
REPLY = struct.Struct("=5Q")
DEADLINE = 600


class Status(enum.IntEnum):
    """enum ibv_wc_status."""

    SUCCESS = 0
    WR_FLUSH_ERR = 5
    REM_ACCESS_ERR = 10


class Opcode(enum.IntEnum):
    """enum ibv_wr_opcode."""

    WRITE = 0
    WRITE_WITH_IMM = 1
    READ = 4


class Process:
    """An agent. A command that fails raises OSError."""

    def __init__(self, channel: socket.socket, pid: int) -> None:
        self.channel = channel
        self.pid = pid
        self._pidfd = os.pidfd_open(pid)
        channel.settimeout(DEADLINE)

    def start(self, command: str, *args: int, fd: int | None = None) -> None:
        """Sends a command without waiting for it."""
        text = " ".join([command, *(str(int(arg)) for arg in args)])
        socket.send_fds(self.channel, [text.encode()], [] if fd is None else [fd])

    def finish(self) -> list[int]:
        """Waits for a command. Gives the descriptor that it returned, or else its results."""
        data, fds, _, _ = socket.recv_fds(self.channel, REPLY.size, 1)
        if not data:
            raise AssertionError(f"agent {self.pid} died")
        error, *results = REPLY.unpack(data)
        if error:
            raise OSError(error, os.strerror(error))
        return fds or results

    def call(self, command: str, *args: int, fd: int | None = None) -> list[int]:
        self.start(command, *args, fd=fd)
        return self.finish()

    def fork(self) -> "Process":
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            return Process(ours, self.call("fork", fd=theirs.fileno())[0])

    def open(self, device_index: int) -> "Context":
        return Context(self, self.call("open", device_index)[0])

    def exit(self, seconds: int = DEADLINE) -> None:
        """Has the process exit with all that it holds, and waits until the kernel has let go."""
        if self.channel.fileno() < 0:
            return
        self.channel.shutdown(socket.SHUT_RDWR)
        if not select.select([self._pidfd], [], [], seconds)[0]:
            raise AssertionError(f"agent {self.pid} does not exit")
        self.channel.close()
        os.close(self._pidfd)

    def kill(self, seconds: int = DEADLINE) -> None:
        """The same by SIGKILL."""
        signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)
        self.exit(seconds)


@contextlib.contextmanager
def parent(device_index: int) -> Iterator[Process]:
    """An agent that holds nothing and has loaded its libraries, to fork others from."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        child = subprocess.Popen(["pd_agent"], stdin=theirs.fileno())
    with child:
        process = Process(ours, child.pid)
        try:
            process.open(device_index).close()
            yield process
        finally:
            process.exit()


@dataclass(frozen=True)
class Context:
    process: Process
    address: int

    def alloc(self) -> "Handle":
        return Handle(self, self.process.call("alloc_pd", self.address)[0])

    def import_(self, fd: int | None) -> "Handle":
        """With None, imports a descriptor that is not open."""
        return Handle(self, self.process.call("import", self.address, fd=fd)[0])

    def close(self) -> None:
        """Closes the context with all that it holds, unless a QP's or SRQ's ring is mapped."""
        self.process.call("close", self.address)


@dataclass(frozen=True)
class Handle:
    """One context's hold on a PD."""

    context: Context
    address: int

    @property
    def process(self) -> Process:
        return self.context.process

    def export(self) -> int:
        return self.process.call("export", self.address)[0]

    def release(self) -> None:
        self.process.call("release", self.address)

    def create(self, kind: str, argument: int = 0) -> "Object":
        """The argument is an MR's first word, or an MW's or QP's type."""
        results = self.process.call(f"create_{kind}", self.address, argument)
        return Object(self.process, kind, *results)

    def map(self, length: int, fd: int | None = None) -> "Object":
        """An on-demand MR over the start of a file, or with none a pinned one."""
        return Object(self.process, "mr", *self.process.call("map_mr", self.address, length, fd=fd))


@dataclass(frozen=True)
class Object:
    process: Process
    kind: str
    address: int
    key: int
    """An MR's or MW's key, or a QP's number."""
    memory: int
    handle: int

    def call(self, command: str, *args: int) -> list[int]:
        return self.process.call(command, self.address, *args)

    def at(self, offset: int) -> "Object":
        """An MR, as a transfer that starts there names it."""
        return replace(self, memory=self.memory + offset)

    def destroy(self) -> None:
        self.call(f"destroy_{self.kind}")

    def first_word(self) -> int:
        return self.call("peek")[0]


def connect(first: Handle, second: Handle) -> tuple[Object, Object]:
    """A QP on each, connected to the other."""
    one, other = first.create("qp"), second.create("qp")
    one.call("connect", other.key)
    other.call("connect", one.key)
    return one, other


def completion(qp: Object) -> int:
    """Waits for the QP's next completion and gives its status."""

    def poll() -> list[int]:
        count, status, *_ = qp.call("poll")
        return [status] * count

    return guest.wait_until(poll, "a completion")[0]


def post(qp: Object, opcode: Opcode, local: Object, remote: Object, key: int | None = None) -> None:
    """Starts a transfer of one MR's first word to another's. The key replaces the remote MR's."""
    qp.call("post_rdma", local.key, local.memory, key or remote.key, remote.memory, opcode)


def write(qp: Object, source: Object, target: Object, key: int | None = None) -> int:
    post(qp, Opcode.WRITE, source, target, key)
    return completion(qp)


def read(qp: Object, target: Object, source: Object) -> int:
    post(qp, Opcode.READ, target, source)
    return completion(qp)


def invalidate(qp: Object, mw: Object) -> int:
    qp.call("post_invalidate", mw.key)
    return completion(qp)


def bind(qp: Object, mw: Object, mr: Object) -> int:
    """Binds the MW to all of the MR, keeping its key, and gives the status."""
    qp.call("post_bind", mw.key, mr.key, mr.memory)
    return completion(qp)
