# SPDX-License-Identifier: GPL-2.0
"""A netlink client for nldev that hides nothing: tests see each message and each byte."""

import enum
import errno
import os
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

NETLINK_RDMA, RDMA_NL_NLDEV = 20, 5
SOL_NETLINK, NETLINK_CAP_ACK, NETLINK_EXT_ACK = 270, 10, 11
NLM_F_REQUEST, NLM_F_MULTI, NLM_F_DUMP = 1, 2, 0x300
NLMSG_ERROR, NLMSG_DONE = 2, 3
NLA_TYPE_MASK = 0x3FFF
GET, RES_GET = 1, 9
HEADER = struct.Struct("=IHHII")


class Attr(enum.IntEnum):
    """RDMA_NLDEV_ATTR_*, without RES_."""

    DEV_INDEX = 1
    DEV_NAME = 2
    PORT_INDEX = 3
    SUMMARY_ENTRY_CURR = 18
    QP = 19
    QP_ENTRY = 20
    LQPN = 21
    RQPN = 22
    RQ_PSN = 23
    SQ_PSN = 24
    PATH_MIG_STATE = 25
    TYPE = 26
    STATE = 27
    PID = 28
    KERN_NAME = 29
    CM_ID = 30
    PS = 32
    SRC_ADDR = 33
    DST_ADDR = 34
    CQ = 35
    CQE = 37
    USECNT = 38
    POLL_CTX = 39
    MR = 40
    RKEY = 42
    LKEY = 43
    MRLEN = 45
    PD = 46
    LOCAL_DMA_LKEY = 48
    DRIVER = 52
    DRIVER_STRING = 54
    DRIVER_PRINT_TYPE = 55
    DRIVER_S32 = 56
    DRIVER_U32 = 57
    DRIVER_U64 = 59
    PDN = 60
    CQN = 61
    MRN = 62
    CM_IDN = 63
    CTXN = 64
    STAT_MODE = 74
    STAT_RES = 75
    STAT_COUNTER = 77
    STAT_COUNTER_ID = 79
    STAT_HWCOUNTERS = 80
    DEV_DIM = 84
    RAW = 85
    CTX = 86
    CTX_ENTRY = 87
    SRQ = 88
    SRQN = 90
    MIN_RANGE = 91
    MAX_RANGE = 92
    DRIVER_DETAILS = 97
    SUBTYPE = 98


def attr_name(kind: int) -> str:
    """The name of an attribute's type, or its number. A flag is left out."""
    number = kind & NLA_TYPE_MASK
    return Attr(number).name if number in Attr else f"attribute {number}"


@dataclass(frozen=True)
class Kind:
    """A resource command, and the attributes that frame its answers."""

    name: str
    command: int
    table: Attr
    id: Attr

    @property
    def port(self) -> dict[str, int]:
        """What a request for one object must say besides its id."""
        per_port = self.id in (Attr.LQPN, Attr.CM_IDN, Attr.STAT_COUNTER_ID)
        return {"port_index": 1} if per_port else {}

    @property
    def selector(self) -> dict[str, int]:
        """What tells this kind from the others that its command gives."""
        return {"stat_res": Attr.QP} if self.id == Attr.STAT_COUNTER_ID else {}


PD = Kind("pd", 14, Attr.PD, Attr.PDN)
CTX = Kind("ctx", 22, Attr.CTX, Attr.CTXN)
QP = Kind("qp", 10, Attr.QP, Attr.LQPN)
CQ = Kind("cq", 12, Attr.CQ, Attr.CQN)
MR = Kind("mr", 13, Attr.MR, Attr.MRN)
SRQ = Kind("srq", 23, Attr.SRQ, Attr.SRQN)
CM_ID = Kind("cm_id", 11, Attr.CM_ID, Attr.CM_IDN)
COUNTER = Kind("counter", 17, Attr.STAT_COUNTER, Attr.STAT_COUNTER_ID)
QP_RAW = Kind("raw qp", 19, Attr.QP, Attr.LQPN)
CQ_RAW = Kind("raw cq", 20, Attr.CQ, Attr.CQN)
MR_RAW = Kind("raw mr", 21, Attr.MR, Attr.MRN)
SRQ_RAW = Kind("raw srq", 25, Attr.SRQ, Attr.SRQN)
PLAIN = (PD, CTX, QP, CQ, MR, SRQ)
RAW = (QP_RAW, CQ_RAW, MR_RAW, SRQ_RAW)


def attr(kind: int, payload: bytes) -> bytes:
    """Encodes one attribute."""
    return struct.pack("=HH", 4 + len(payload), kind) + payload + bytes(-len(payload) % 4)


def attrs(**values: int) -> bytes:
    """Encodes integer attributes by name: attrs(port_index=1, pid=7)."""
    return b"".join(
        attr(Attr[name.upper()], struct.pack("=B" if name == "driver_details" else "=I", value))
        for name, value in values.items()
    )


def request(command: int, payload: bytes, *, dump: bool = False) -> bytes:
    """Encodes a request."""
    flags = NLM_F_REQUEST | (NLM_F_DUMP if dump else 0)
    kind = RDMA_NL_NLDEV << 10 | command
    return HEADER.pack(HEADER.size + len(payload), kind, flags, 77, 0) + payload


@dataclass(frozen=True)
class Attrs:
    """A run of attributes. Indexing gives an integer attribute's value."""

    data: bytes

    def items(self) -> Iterator[tuple[int, bytes]]:
        """Each attribute's type, flags included, and payload."""
        offset = 0
        while offset < len(self.data):
            length, kind = struct.unpack_from("=HH", self.data, offset)
            if length < 4 or offset + length > len(self.data):
                raise ValueError(f"malformed attribute at {offset} of {self.data.hex()}")
            yield kind, self.data[offset + 4 : offset + length]
            offset += (length + 3) & ~3

    def payload(self, wanted: int) -> bytes | None:
        return next((data for kind, data in self.items() if kind & NLA_TYPE_MASK == wanted), None)

    def get(self, wanted: int) -> int | None:
        data = self.payload(wanted)
        return None if data is None else int.from_bytes(data, "little")

    def __getitem__(self, wanted: int) -> int:
        value = self.get(wanted)
        if value is None:
            raise KeyError(wanted)
        return value

    def __contains__(self, wanted: int) -> bool:
        return self.payload(wanted) is not None

    def table(self, wanted: int) -> list["Attrs"]:
        """The entries of a nested table; none if it is absent."""
        return [Attrs(data) for _, data in Attrs(self.payload(wanted) or b"").items()]

    def __repr__(self) -> str:
        return " ".join(f"{attr_name(kind)}={data.hex()}" for kind, data in self.items())


class NetlinkError(OSError):
    """The kernel refused a request or ended a dump with an error."""

    def __init__(self, code: int, extack: str | None, ends_dump: bool = False) -> None:
        super().__init__(code, extack or os.strerror(code))
        self.extack = extack
        self.ends_dump = ends_dump
        """Whether it came as NLMSG_DONE rather than NLMSG_ERROR."""


class Nldev:
    """A socket that asks about one device. The buffer's default size is that of stock rdma."""

    def __init__(self, device: str = "rxe0", buffer: int = 4096, index: int | None = None) -> None:
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_RDMA)
        self.socket.setsockopt(SOL_NETLINK, NETLINK_CAP_ACK, 1)
        self.socket.setsockopt(SOL_NETLINK, NETLINK_EXT_ACK, 1)
        self.buffer = buffer
        self.header = (0, 0, 0)
        """The type, flags and sequence number of the last data message."""
        self.index = self._index_of(device) if index is None else index

    def _index_of(self, device: str) -> int:
        self.send(GET, b"", dump=True)
        found = {m.payload(Attr.DEV_NAME): m[Attr.DEV_INDEX] for m in self.messages()}
        return found[device.encode() + b"\0"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def send(self, command: int, payload: bytes, *, dump: bool) -> None:
        """Sends a request with exactly that payload."""
        self.socket.send(request(command, payload, dump=dump))

    def messages(self) -> Iterator[Attrs]:
        """The answer's messages, each received only when it is asked for."""
        while True:
            data, _, status, _ = self.socket.recvmsg(self.buffer)
            if status & socket.MSG_TRUNC:
                raise NetlinkError(errno.EOVERFLOW, "a message was larger than the buffer")
            while data:
                length, kind, flags, sequence, _ = HEADER.unpack_from(data)
                body, data = data[HEADER.size : length], data[(length + 3) & ~3 :]
                if kind in (NLMSG_ERROR, NLMSG_DONE):
                    if code := -struct.unpack_from("=i", body)[0]:
                        text = Attrs(body[20 if kind == NLMSG_ERROR else 4 :]).payload(1)
                        raise NetlinkError(
                            code, text[:-1].decode() if text else None, kind == NLMSG_DONE
                        )
                    return
                self.header = (kind, flags, sequence)
                yield Attrs(body)
                if not flags & NLM_F_MULTI:
                    return

    def chunks(self, kind: Kind, **request: int) -> Iterator[list[Attrs]]:
        """Starts a dump, and gives the entries of one message at a time."""
        request = kind.selector | request
        self.send(kind.command, attrs(dev_index=self.index, **request), dump=True)
        return (message.table(kind.table) for message in self.messages())

    def dump(self, kind: Kind, **request: int) -> list[Attrs]:
        """Every entry of a dump: dump(CTX, pdn=3)."""
        return [entry for chunk in self.chunks(kind, **request) for entry in chunk]

    def get(self, kind: Kind, number: int, **request: int) -> Attrs:
        """One object. One that is on a port is looked for on port 1."""
        request = kind.port | kind.selector | request
        request[kind.id.name.lower()] = number
        self.send(kind.command, attrs(dev_index=self.index, **request), dump=False)
        return next(self.messages())
