# SPDX-License-Identifier: GPL-2.0
"""A test case that makes rxe objects through pyverbs and asks the kernel about them."""

import contextlib
import ctypes
import ipaddress
import mmap
import multiprocessing
import os
import signal
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pyverbs import enums as e
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

from lib import guest, nldev, rxe
from lib.nldev import Attr
from lib.rxe import Fields

HERE, THERE = "::ffff:192.0.2.1", "::ffff:192.0.2.2"
QKEY, PSN = 0x1357_9BDF, 0x4321
REMOTE = e.IBV_ACCESS_REMOTE_WRITE | e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_REMOTE_ATOMIC
BUFFER = 64 * 1024

type Sge = tuple[int, int, int]


def mapped_rings() -> set[tuple[int, int]]:
    """The start and the size of each ring that this process has mapped."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    spans = (line.split()[0].split("-") for line in lines if "uverbs" in line)
    return {(int(start, 16), int(end, 16) - int(start, 16)) for start, end in spans}


def poke(address: int, value: int) -> None:
    """Writes 32 bits."""
    ctypes.c_uint32.from_address(address).value = value


class Case(unittest.TestCase):
    """Each test has a context, a PD, an MR and a CQ, and loses them all when it ends."""

    maxDiff = None

    def setUp(self) -> None:
        self.open(guest.DEVICE)

    def open(self, device: str) -> None:
        self.device = device
        self.nl = self.enterContext(nldev.Nldev(device))
        self.context = self.enterContext(Context(name=device))
        self.pd = PD(self.context)
        self.mr = MR(self.pd, BUFFER, e.IBV_ACCESS_LOCAL_WRITE | REMOTE)
        self.cq, self.cqn = self.new_cq(255)
        # pyverbs destroys an object when the last reference to it goes.
        self.kept: list[object] = []

    @contextlib.contextmanager
    def process[T](
        self, work: Callable[[], T], end: Callable[[], object] = lambda: None
    ) -> Iterator[T]:
        """Gives what `work` returns in a process with its own context, PD, MR and CQ.

        After the block that process calls `end`, and then exits with all that it holds.
        """
        ours, theirs = multiprocessing.Pipe()
        # Were the child to drop these, pyverbs would destroy the parent's objects.
        _inherited = self.context, self.pd, self.mr, self.cq, self.kept

        def child() -> None:
            self.open(self.device)
            theirs.send(work())
            theirs.recv()
            end()
            os._exit(0)

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        theirs.close()
        try:
            yield ours.recv()
        finally:
            with ours, contextlib.suppress(BrokenPipeError):
                ours.send(None)
            process.join()
        self.assertIn(process.exitcode, (0, -signal.SIGKILL))

    def newest(self, kind: nldev.Kind) -> int:
        """The id of this process's latest object of a kind."""
        return max(x[kind.id] for x in self.nl.dump(kind) if x.get(Attr.PID) == os.getpid())

    def new_cq(self, size: int) -> tuple[Any, int]:
        return CQ(self.context, size), self.newest(nldev.CQ)

    def new_srq(self, size: int = 7, max_sge: int = 2) -> tuple[Any, int]:
        srq = SRQ(self.pd, SrqInitAttr(SrqAttr(max_wr=size, max_sge=max_sge)))
        return srq, self.newest(nldev.SRQ)

    def new_qp(
        self, kind: int = e.IBV_QPT_RC, size: int = 7, max_sge: int = 4, **shared: Any
    ) -> Any:
        """A QP in RESET. `shared` can give its scq, rcq and srq."""
        cap = QPCap(size, size, max_sge, max_sge, 16 * max_sge)
        queues = {"scq": self.cq, "rcq": self.cq} | shared
        qp = QP(self.pd, QPInitAttr(qp_type=kind, cap=cap, sq_sig_all=0, **queues))
        self.kept += [qp, shared]
        return qp

    def on_demand_mr(self, memory: mmap.mmap, access: int = e.IBV_ACCESS_LOCAL_WRITE) -> Any:
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        mr = MR(self.pd, len(memory), e.IBV_ACCESS_ON_DEMAND | access, address)
        self.kept += [memory, mr]
        return mr

    def gid_index(self, gid: str) -> int:
        wanted = ipaddress.IPv6Address(gid)
        gids = Path(f"/sys/class/infiniband/{self.device}/ports/1/gids")
        found = (ipaddress.IPv6Address((gids / str(n)).read_text().strip()) for n in range(16))
        return list(found).index(wanted)

    def address(self, source: str, destination: str) -> Any:
        dgid = self.context.query_gid(1, self.gid_index(destination))
        route = GlobalRoute(dgid, 0x12345, self.gid_index(source), 33, 0x28)
        return AHAttr(is_global=1, gr=route, port_num=1)

    def move(self, qp: Any, state: int, mask: int = 0, **values: Any) -> None:
        attributes = QPAttr(qp_state=state)
        for name, value in values.items():
            setattr(attributes, name, value)
        qp.modify(attributes, e.IBV_QP_STATE | mask)

    def start(
        self,
        qp: Any,
        peer: int,
        until: int = e.IBV_QPS_RTS,
        ends: tuple[str, str] = (HERE, THERE),
        **changes: int,
    ) -> None:
        """Takes a QP from RESET to a state. By default it never times out and retries for ever."""
        values = {
            "port_num": 1,
            "qkey": QKEY,
            "qp_access_flags": REMOTE,
            "ah_attr": self.address(*ends),
            "path_mtu": e.IBV_MTU_1024,
            "dest_qp_num": peer,
            "rq_psn": PSN,
            "sq_psn": PSN,
            "max_dest_rd_atomic": 2,
            "max_rd_atomic": 4,
            "min_rnr_timer": 1,
            "timeout": 0,
            "retry_cnt": 7,
            "rnr_retry": 7,
        } | changes
        init, rtr, rts = e.IBV_QP_PKEY_INDEX | e.IBV_QP_PORT, 0, e.IBV_QP_SQ_PSN
        if qp.qp_type == e.IBV_QPT_UD:
            init |= e.IBV_QP_QKEY
        else:
            init |= e.IBV_QP_ACCESS_FLAGS
            rtr |= e.IBV_QP_AV | e.IBV_QP_PATH_MTU | e.IBV_QP_DEST_QPN | e.IBV_QP_RQ_PSN
        if qp.qp_type == e.IBV_QPT_RC:
            rtr |= e.IBV_QP_MAX_DEST_RD_ATOMIC | e.IBV_QP_MIN_RNR_TIMER
            rts |= e.IBV_QP_TIMEOUT | e.IBV_QP_RETRY_CNT | e.IBV_QP_RNR_RETRY
            rts |= e.IBV_QP_MAX_QP_RD_ATOMIC
        for state, mask in (e.IBV_QPS_INIT, init), (e.IBV_QPS_RTR, rtr), (e.IBV_QPS_RTS, rts):
            if state <= until:
                self.move(qp, state, mask, **values)

    def connect(
        self, a: Any, b: Any, peer: dict[str, Any] | None = None, **changes: Any
    ) -> tuple[Any, Any]:
        """Connects two QPs. `changes` are for the first and `peer` for the second."""
        self.start(a, b.qp_num, **changes)
        self.start(b, a.qp_num, ends=(THERE, HERE), **(peer or {}))
        return a, b

    def pair(self, kind: int = e.IBV_QPT_RC, **changes: Any) -> tuple[Any, Any]:
        return self.connect(self.new_qp(kind), self.new_qp(kind), **changes)

    def unanswered(self, size: int = 7, max_sge: int = 4, **changes: Any) -> Any:
        """An RC QP whose peer is not ready, so that its sends stay outstanding."""
        qp = self.new_qp(size=size, max_sge=max_sge)
        self.start(qp, self.new_qp().qp_num, **changes)
        return qp

    def hold_sends(self, qp: Any) -> None:
        """Moves an idle QP to SQD, where it accepts sends but does not start them."""
        self.move(qp, e.IBV_QPS_SQD)

    def sge(self, offset: int, length: int) -> Sge:
        return self.mr.buf + offset, length, self.mr.lkey

    def send(
        self,
        qp: Any,
        wr_id: int,
        *sges: Sge,
        opcode: int = e.IBV_WR_SEND,
        flags: int = e.IBV_SEND_SIGNALED,
        imm: int = 0,
        to: int = 0,
        rkey: int | None = None,
        operands: tuple[int, int] = (0, 0),
        qkey: int = QKEY,
    ) -> None:
        """Posts a send. `to` is a datagram's QP number, or else an offset in the MR."""
        sg = [SGE(*sge) for sge in sges]
        imm = int.from_bytes(imm.to_bytes(4), "little")
        wr = SendWR(wr_id, opcode, len(sg), imm_data=imm, sg=sg, send_flags=flags)
        rkey = self.mr.rkey if rkey is None else rkey
        if qp.qp_type == e.IBV_QPT_UD:
            self.kept.append(AH(self.pd, attr=self.address(HERE, THERE)))
            wr.set_wr_ud(self.kept[-1], to, qkey)
        elif opcode in (e.IBV_WR_ATOMIC_CMP_AND_SWP, e.IBV_WR_ATOMIC_FETCH_AND_ADD):
            wr.set_wr_atomic(rkey, self.mr.buf + to, *operands)
        else:
            wr.set_wr_rdma(rkey, self.mr.buf + to)
        qp.post_send(wr)

    def receive(self, queue: Any, wr_id: int, *sges: Sge) -> None:
        sg = [SGE(*sge) for sge in sges]
        queue.post_recv(RecvWR(wr_id, len(sg), sg))

    def completions(self, count: int, cq: Any = None) -> list[int]:
        """Waits for that many completions and gives their statuses."""
        statuses: list[int] = []

        def poll() -> bool:
            statuses.extend(wc.status for wc in (cq or self.cq).poll(count - len(statuses))[1])
            return len(statuses) == count

        guest.wait_until(poll, "completions")
        return statuses

    def exchange(self, a: Any, b: Any, count: int, queue: Any = None) -> None:
        """Sends messages from a to b, which receives from `queue` or its own."""
        for _ in range(count):
            self.receive(queue or b, 0, self.sge(0, 100))
            self.send(a, 0, self.sge(0, 8), to=b.qp_num)
            self.assertEqual(self.completions(2), [e.IBV_WC_SUCCESS] * 2)

    def record(self, kind: nldev.Kind, number: int) -> Fields:
        return rxe.decode(rxe.raw(self.nl.get(kind, number)))

    def named(self, kind: nldev.Kind, number: int) -> Fields:
        return rxe.named(self.nl.get(kind, number))

    def qp_record(self, qp: Any, when: Callable[[Fields], object] = bool) -> Fields:
        """A QP's record, once it meets a condition and both of its tasks have come to rest."""

        def settled() -> Fields:
            first, second = (self.record(nldev.QP_RAW, qp.qp_num) for _ in range(2))
            if "traffic" in first and "traffic" in second:
                # This runs with the clock.
                first["traffic"]["rnr_wait_ns"] = second["traffic"]["rnr_wait_ns"]
            idle = first["requester"]["task"] == first["responder"]["task"] == 0
            return first if first == second and idle and when(first) else {}

        return guest.wait_until(settled, "a QP to settle")

    def section(self, qp: Any, name: str) -> Fields:
        """A section of a QP's record, once it has one."""
        fields: Fields = self.qp_record(qp, lambda record: name in record)[name]
        return fields

    def query(self, queue: str, number: int, *range_: int) -> str:
        return " ".join(map(str, (self.nl.index, queue, number, *range_)))

    def assert_has(self, fields: Fields, **wanted: object) -> None:
        self.assertEqual({name: fields.get(name, "missing") for name in wanted}, wanted)
