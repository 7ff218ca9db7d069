#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""No queued work, packet or page fault holds up an exit, a destroy or a link's removal for long."""

import errno
import itertools
import mmap
import multiprocessing
import os
import subprocess

from pyverbs import enums as e
from pyverbs.qp import QPAttr, QPCap, QPEx, QPInitAttrEx

from lib import guest, ktap, nldev, pd, pd_case, rxe_case, slow_files
from lib.nldev import Attr
from lib.pd import Opcode, Status

MIB = 1 << 20
PAGE = 4096
# How much rxe faults in at a time.
STEP = 64 * 1024
UC = 3
# More than the workers that a workqueue can have.
FLOOD = 2100
ROUNDS = 300 if guest.DEBUG else 3000
RESET, ERROR = 0, 6
# What these tests hold up stays so for ever, or for the 30 s after which rxe gives a page up.
# A teardown waits 10 s for it.
PROMPT = 25


class Case(pd_case.Case):
    def setUp(self):
        super().setUp()
        self.files = self.enterContext(slow_files.mounted())
        self.names = itertools.count()

    def assert_nothing_left(self):
        # A fault keeps the memory of a process, and its context with it, until the file is gone.
        guest.wait_until(lambda: not self.client.dump(nldev.CTX), "the contexts to go")
        super().assert_nothing_left()
        self.assertFalse(guest.has_warned())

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

    def two_handles(self):
        """Of one PD: that of an MR's owner, and that of the QP through which it is used."""
        return [self.context().alloc()] * 2

    def stalled_pair(self):
        """A requester, and a responder that waits for a page of an MR."""
        owner, user = self.two_handles()
        outsider = self.context().alloc()
        requester, responder = pd.connect(outsider, user)
        mr = self.stuck_mr(owner)
        self.stall(requester, outsider.create("mr"), mr)
        return requester, responder, mr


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
        guest.wait_until(lambda: qp.key not in [q[Attr.LQPN] for q in self.client.dump(nldev.QP)])
        self.files.answer()
        handle.process.finish()
        mr.destroy()


class SentPackets(Case):
    def test_one_that_waits_in_a_stalled_peer_does_not_keep_its_sender(self):
        sender, receiver = self.context().alloc(), self.context().alloc()
        requester, _ = pd.connect(sender, receiver)
        self.stall(requester, sender.create("mr"), self.stuck_mr(receiver))
        requester.destroy()

    def test_the_qps_of_a_process_that_exits_wait_for_theirs_together(self):
        sender, receiver = self.context().alloc(), self.context().alloc()
        for _ in range(4):
            self.stall(
                pd.connect(sender, receiver)[0], sender.create("mr"), self.stuck_mr(receiver)
            )
        sender.process.exit(PROMPT)

    def test_one_that_waits_in_a_qdisc_does_not_keep_its_sender(self):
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
    def test_the_owner_deregisters_during_its_own_asynchronous_one(self):
        handle = self.context().alloc()
        mr = self.stuck_mr(handle)
        self.start_prefetch(handle, mr, wait=False)
        handle.process.finish()
        mr.destroy()

    def test_a_flood_of_asynchronous_ones_keeps_no_qp_from_its_pages(self):
        flooder, bystander = self.context().alloc(), self.context().alloc()
        mr = self.stuck_mr(flooder)
        flooder.process.call("raw_prefetch", flooder.address, mr.key, mr.memory, PAGE, 0, FLOOD)
        self.files.wait_for_read()

        with open(f"{self.files.directory}/1", "rb") as file:
            prompt = bystander.map(PAGE, file.fileno())
        requester, _ = pd.connect(bystander, bystander)
        self.assertEqual(pd.read(requester, bystander.create("mr"), prompt), Status.SUCCESS)

    def test_a_process_can_be_killed_during_one(self):
        handle = self.context().alloc()
        self.start_prefetch(handle, self.stuck_mr(handle))
        handle.process.kill(PROMPT)

    def test_the_link_is_deleted_during_one(self):
        with guest.link("rxe1"), nldev.Nldev("rxe1") as client:
            handle = self.context(client=client).alloc()
            self.start_prefetch(handle, self.stuck_mr(handle))
            subprocess.run(["rdma", "link", "delete", "rxe1"], check=True, timeout=PROMPT)
            with guest.fails_with(errno.ECANCELED):
                handle.process.finish()


class StalledQp(Case):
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


class Pages(Case):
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
        pd.post(requester, Opcode.READ, copy, self.stuck_mr(handle).at(offset))
        for _ in range(2):
            self.files.wait_for_read()
            self.files.answer()
        self.assertEqual(pd.completion(requester), Status.SUCCESS)
        self.assertEqual(copy.first_word().to_bytes(8, "little"), slow_files.content(offset, 8))


class OwnObjects(rxe_case.Case):
    def test_an_ah_is_destroyed_while_its_datagram_waits_for_a_page(self):
        files = self.enterContext(slow_files.mounted())
        mr = self.on_demand_mr(files.map(PAGE), access=0)
        qp = self.new_qp(e.IBV_QPT_UD)
        self.start(qp, 0)
        self.send(qp, 0, (mr.buf, 8, mr.lkey), to=qp.qp_num)
        files.wait_for_read()
        self.kept.pop().close()
        # Had that waited for the send, the page would have been given up by now.
        files.answer()
        self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])

    def test_a_flush_does_not_need_all_of_its_pages_at_once(self):
        files = self.enterContext(slow_files.mounted())
        file = self.enterContext(open(f"{files.directory}/stuck", "rb"))  # noqa: SIM115
        memory, access = files.map(2 * STEP), e.IBV_ACCESS_FLUSH_PERSISTENT
        mr = self.on_demand_mr(memory, e.IBV_ACCESS_LOCAL_WRITE | access)
        attributes = QPInitAttrEx(
            qp_type=e.IBV_QPT_RC,
            scq=self.cq,
            rcq=self.cq,
            pd=self.pd,
            cap=QPCap(),
            sq_sig_all=1,
            send_ops_flags=e.IBV_QP_EX_WITH_FLUSH,
            comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        )
        qp = QPEx(self.context, attributes)
        self.start(qp, qp.qp_num, ends=(rxe_case.HERE,) * 2, qp_access_flags=access)
        qp.wr_start()
        qp.wr_flush(mr.rkey, mr.buf, 2 * STEP, e.IBV_FLUSH_PERSISTENT, e.IBV_FLUSH_RANGE)
        qp.wr_complete()

        # The first page is reclaimed while the last is read, and no read of it would be answered.
        files.answer(2 * STEP // PAGE - 1)
        for _ in range(2 * STEP // PAGE):
            files.wait_for_read()
        memory.madvise(mmap.MADV_DONTNEED, 0, PAGE)
        os.posix_fadvise(file.fileno(), 0, PAGE, os.POSIX_FADV_DONTNEED)
        files.answer()
        self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])

    def test_two_processes_modify_one_qp(self):
        qp, _ = self.pair()
        self.hold_sends(qp)

        def modify():
            settings = QPAttr()
            for n in range(ROUNDS):
                settings.max_dest_rd_atomic = n % 8
                qp.modify(settings, e.IBV_QP_MAX_DEST_RD_ATOMIC)

        racers = [multiprocessing.get_context("fork").Process(target=modify) for _ in range(2)]
        for racer in racers:
            racer.start()
        for racer in racers:
            racer.join()
        self.assertEqual([racer.exitcode for racer in racers], [0, 0])
        self.assertFalse(guest.has_warned())


if __name__ == "__main__":
    ktap.main()
