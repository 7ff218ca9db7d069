#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""No queued work, packet or page fault holds up an exit, a destroy or the removal of a link."""

import dataclasses
import errno
import itertools
import subprocess
from pathlib import Path

from lib import guest, ktap, nldev, pd, pd_case, slow_files
from lib.nldev import Attr
from lib.pd import Opcode, Status

MIB = 1 << 20
PAGE = 4096
UC = 3
RESET, ERROR = 0, 6
TAINT_WARN = 1 << 9
# What these tests hold up stays so for ever, or for the 30 s after which rxe gives a page up.
PROMPT = 25


def at(mr, offset):
    return dataclasses.replace(mr, memory=mr.memory + offset)


class Case(pd_case.Case):
    def setUp(self):
        super().setUp()
        self.files = self.enterContext(slow_files.mounted())
        self.names = itertools.count()

    def assert_nothing_left(self):
        # A fault keeps the memory of a process, and its context with it, until the file is gone.
        guest.wait_until(lambda: not self.client.dump(nldev.CTX), "the contexts to go")
        super().assert_nothing_left()
        self.assertFalse(int(Path("/proc/sys/kernel/tainted").read_text()) & TAINT_WARN)

    def process(self):
        process = self.parent.fork()
        process.channel.settimeout(PROMPT)
        self.addCleanup(process.exit, PROMPT)
        return process

    def stuck_mr(self, handle):
        """An MR whose pages come only when self.files is told to answer."""
        with open(f"{self.files.directory}/stuck-{next(self.names)}", "rb") as file:
            return handle.map(MIB, file.fileno())

    def start_prefetch(self, handle, mr, wait=True):
        handle.process.start("raw_prefetch", handle.address, mr.key, mr.memory, MIB, wait)
        self.files.wait_for_read()

    def stall(self, requester, local, remote):
        pd.post(requester, Opcode.WRITE, local, remote)
        self.files.wait_for_read()


class QueuedWork(Case):
    def test_exit_with_a_bind_queued_behind_long_writes(self):
        for _ in range(3):
            handle = self.context().alloc()
            mr, mw, qp = handle.map(16 * MIB), handle.create("mw", 2), handle.create("qp", UC)
            qp.call("connect", 0x1234)
            for _ in range(24):
                qp.call("post_rdma", mr.key, mr.memory, mr.key, mr.memory, Opcode.WRITE, 16 * MIB)
            qp.call("post_bind", mw.key, mr.key, mr.memory)
            handle.process.exit(PROMPT)

    def test_a_bind_that_comes_due_during_the_destroy_is_dropped(self):
        handle = self.context().alloc()
        mr, mw, qp = handle.create("mr"), handle.create("mw", 2), handle.create("qp", UC)
        qp.call("connect", 0x1234)
        self.stall(qp, self.stuck_mr(handle), mr)
        qp.call("post_bind", mw.key, mr.key, mr.memory)

        handle.process.start("destroy_qp", qp.address)
        guest.wait_until(lambda: qp.key not in [e[Attr.LQPN] for e in self.client.dump(nldev.QP)])
        self.files.answer()
        handle.process.finish()
        mr.destroy()


class SentPackets(Case):
    def test_one_that_waits_in_a_stalled_peer_does_not_hold_its_sender(self):
        sender, receiver = self.context().alloc(), self.context().alloc()
        requester, _ = pd.connect(sender, receiver)
        self.stall(requester, sender.create("mr"), self.stuck_mr(receiver))
        requester.destroy()

    def test_nor_does_one_that_waits_in_a_qdisc(self):
        with guest.link("rxe1", address="203.0.113.1/24"), nldev.Nldev("rxe1") as client:
            guest.run(*"ip link set rxe1-net arp on".split())
            guest.run(*"ip neighbour add 203.0.113.9 lladdr 2:0:0:0:0:9 dev rxe1-net".split())
            guest.run(*"tc qdisc add dev rxe1-net root netem delay 200s".split())
            handle = self.context(client=client).alloc()
            mr, qp = handle.create("mr"), handle.create("qp")
            qp.call("connect", 0x1234, 9)
            pd.post(qp, Opcode.WRITE, mr, mr)
            guest.wait_until(lambda: client.get(nldev.QP, qp.key)[Attr.SQ_PSN], "the packet")
            handle.process.exit(PROMPT)


class Prefetch(Case):
    def test_the_owner_exits_during_a_sharers(self):
        _, (owner, sharer) = self.share(2)
        self.start_prefetch(sharer, self.stuck_mr(owner))
        owner.process.exit(PROMPT)
        with guest.fails_with(errno.ECANCELED):
            sharer.process.finish()

    def test_the_owner_deregisters_during_its_own_asynchronous_one(self):
        handle = self.context().alloc()
        mr = self.stuck_mr(handle)
        self.start_prefetch(handle, mr, wait=False)
        handle.process.finish()
        mr.destroy()

    def test_a_sharer_can_be_killed_during_one(self):
        _, (owner, sharer) = self.share(2)
        self.start_prefetch(sharer, self.stuck_mr(owner))
        sharer.process.kill(PROMPT)

    def test_the_link_is_deleted_during_one(self):
        with guest.link("rxe1"), nldev.Nldev("rxe1") as client:
            handle = self.context(client=client).alloc()
            self.start_prefetch(handle, self.stuck_mr(handle))
            subprocess.run(["rdma", "link", "delete", "rxe1"], check=True, timeout=PROMPT)
            with guest.fails_with(errno.ECANCELED):
                handle.process.finish()

    def test_a_sharers_brings_the_pages_in(self):
        _, (owner, sharer) = self.share(2)
        mr = self.stuck_mr(owner)
        self.start_prefetch(sharer, mr)
        self.files.answer(MIB // PAGE)
        sharer.process.finish()
        # No further read would be answered.
        requester, _ = pd.connect(sharer, sharer)
        self.assertEqual(pd.read(requester, sharer.create("mr"), at(mr, MIB - 8)), Status.SUCCESS)


class StalledQp(Case):
    def stalled_pair(self):
        """A requester, and a responder that waits for a page of another sharer's MR."""
        _, (owner, sharer) = self.share(2)
        outsider = self.context().alloc()
        requester, responder = pd.connect(outsider, sharer)
        mr = self.stuck_mr(owner)
        self.stall(requester, outsider.create("mr"), mr)
        return requester, responder, mr

    def test_it_can_be_destroyed(self):
        self.stalled_pair()[1].destroy()

    def test_its_owner_can_exit(self):
        self.stalled_pair()[1].process.exit(PROMPT)

    def test_it_can_be_reset(self):
        _, responder, _ = self.stalled_pair()
        responder.call("set_state", RESET)
        self.assertEqual(self.client.get(nldev.QP, responder.key)[Attr.STATE], RESET)

    def test_it_can_be_flushed(self):
        _, responder, _ = self.stalled_pair()
        responder.call("post_recv")
        responder.call("set_state", ERROR)
        guest.wait_until(lambda: responder.call("poll")[0], "the flush", PROMPT)

    def test_the_mr_can_be_deregistered_which_fails_the_access(self):
        requester, _, mr = self.stalled_pair()
        mr.destroy()
        self.assertEqual(pd.completion(requester), Status.REM_ACCESS_ERR)

    def test_a_page_that_never_comes_fails_the_access(self):
        self.assertEqual(pd.completion(self.stalled_pair()[0]), Status.REM_ACCESS_ERR)

    def test_a_file_that_cannot_be_read_fails_the_access(self):
        handle = self.context().alloc()
        with open(f"{self.files.directory}/broken", "rb") as file:
            broken = handle.map(MIB, file.fileno())
        for access in (pd.read, pd.write):
            requester, _ = pd.connect(handle, handle)
            self.assertNotEqual(access(requester, handle.create("mr"), broken), Status.SUCCESS)

    def test_pages_that_come_late_give_their_bytes(self):
        handle = self.context().alloc()
        requester, _ = pd.connect(handle, handle)
        copy, offset = handle.create("mr"), PAGE - 3
        pd.post(requester, Opcode.READ, copy, at(self.stuck_mr(handle), offset))
        for _ in range(2):
            self.files.wait_for_read()
            self.files.answer()
        self.assertEqual(pd.completion(requester), Status.SUCCESS)
        self.assertEqual(copy.first_word().to_bytes(8, "little"), slow_files.content(offset, 8))


if __name__ == "__main__":
    ktap.main()
