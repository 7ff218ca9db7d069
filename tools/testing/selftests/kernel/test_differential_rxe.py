#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What a verbs program sees of data, completions, events and errors, patched and unpatched."""

import functools
import mmap
import os
import select
import signal
import socket
import subprocess
import time

from pyverbs import enums as e
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.mr import MR, MW, MWBindInfo
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr
from pyverbs.wr import SGE, SendWR

from lib import differential, guest, ktap, nldev, rxe_case, slow_files
from lib.differential import sees
from lib.nldev import Attr
from lib.rxe_case import BUFFER, HERE, PSN, QKEY, THERE

KINDS = {"rc": e.IBV_QPT_RC, "uc": e.IBV_QPT_UC, "ud": e.IBV_QPT_UD}
OK, FLUSHED = e.IBV_WC_SUCCESS, e.IBV_WC_WR_FLUSH_ERR
WRITE, READ = e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ
LAST_WQE = e.IBV_EVENT_QP_LAST_WQE_REACHED
WRITABLE = e.IBV_ACCESS_LOCAL_WRITE | rxe_case.REMOTE
PAGE = mmap.PAGESIZE
# More packets than a QP has in flight, and fewer than it leaves unacknowledged.
MANY = 100
ALL = [(n, OK) for n in range(MANY)]


def polled(cq):
    """The id and the status of each completion that is there now."""
    return [(wc.wr_id, wc.status) for wc in cq.poll(1024)[1]]


def event_files():
    """The descriptors of asynchronous events, which pyverbs keeps to itself."""
    links = {int(it.name): os.readlink(it) for it in os.scandir("/proc/self/fd")}
    return {fd for fd, target in links.items() if "infinibandevent" in target}


def refusal(verb):
    try:
        verb()
    except PyverbsRDMAError as error:
        return os.strerror(abs(error.error_code))
    return "accepted"


class Programs(rxe_case.Case):
    maxDiff = 1000

    def open(self, device):
        others = event_files()
        super().open(device)
        (self.event_file,) = event_files() - others

    @functools.cached_property
    def files(self):
        return self.enterContext(slow_files.mounted())

    def slow_mr(self):
        return self.on_demand_mr(self.files.map(PAGE), WRITABLE)

    def events(self):
        """The asynchronous events since the last call, once none has come for a while."""
        found = []
        while select.select([self.event_file], [], [], 0.3)[0]:
            event = self.context.get_async_event()
            event.ack()
            found.append(event.event_type)
        return found

    def awaited(self, count, cq=None):
        found = []
        guest.wait_until(lambda: found.extend(polled(cq or self.cq)) or len(found) >= count)
        return found

    def psn(self, qp):
        return self.nl.get(nldev.QP, qp.qp_num)[Attr.SQ_PSN] - PSN

    def post_receives(self, qp, count, first=None):
        for n in range(count):
            mr = first if first and not n else self.mr
            self.receive(qp, n, (mr.buf, 100, mr.lkey))

    def post_inline(self, qp, count, ah=None, to=0):
        """Posts sends that need no MR, in one call. Each carries its number as its immediate."""
        sg = [SGE(self.mr.buf, 4, 0)]
        sends = [None]
        for n in reversed(range(count)):
            flags = e.IBV_SEND_INLINE | e.IBV_SEND_SIGNALED
            sends.append(SendWR(n, e.IBV_WR_SEND_WITH_IMM, 1, n, sg, flags, sends[-1]))
            if ah:
                sends[-1].set_wr_ud(ah, to, QKEY)
        qp.post_send(sends[-1])

    # Destroying, exiting and being killed

    @sees((8 * 20, 8 * 20))
    def datagrams_posted_just_before_a_destroy(self):
        inbox, _ = self.new_cq(255)
        receiver = self.new_qp(e.IBV_QPT_UD, 255, rcq=inbox)
        self.start(receiver, 0)
        self.post_receives(receiver, 255)
        ah = AH(self.pd, attr=self.address(HERE, THERE))
        for _ in range(20):
            with self.new_qp(e.IBV_QPT_UD, 8) as qp:
                self.start(qp, 0)
                self.post_inline(qp, 8, ah, receiver.qp_num)
        return len(polled(self.cq)), len(polled(inbox))

    @sees(ALL, kind="rc", end="destroy")
    @sees(ALL, kind="rc", end="exit")
    @sees(ALL, kind="uc", end="destroy")
    @sees(ALL, kind="ud", end="destroy")
    @sees(ALL, kind="ud", end="exit")
    @sees(ALL, kind="ud", end="kill")
    def last_sends_to_a_slow_receiver(self, kind, end):
        """They have all arrived, in order, by the time that the sender has gone."""
        inbox, _ = self.new_cq(MANY)
        receiver, mr = self.new_qp(KINDS[kind], MANY, rcq=inbox), self.slow_mr()
        made = {}

        def prepare():
            made["ah"] = AH(self.pd, attr=self.address(HERE, THERE)) if kind == "ud" else None
            made["qp"] = self.new_qp(KINDS[kind], MANY)
            self.start(made["qp"], receiver.qp_num)
            return made["qp"].qp_num

        def finish():
            self.post_inline(made["qp"], MANY, made["ah"], receiver.qp_num)
            self.files.wait_for_read()
            made["answer"] = self.files.answer_soon()
            if end == "destroy":
                made["qp"].close()
            elif end == "kill":
                os.kill(os.getpid(), signal.SIGKILL)

        with self.process(prepare, finish) as sender:
            self.start(receiver, sender, ends=(THERE, HERE))
            self.post_receives(receiver, MANY, first=mr)
        return [(wc.imm_data, wc.status) for wc in inbox.poll(MANY)[1]]

    @sees(([(0, OK)], slow_files.content(0, 8)))
    def a_last_send_from_a_slow_page(self):
        inbox, _ = self.new_cq(1)
        a, b = self.connect(self.new_qp(), self.new_qp(rcq=inbox))
        self.post_receives(b, 1)
        mr = self.slow_mr()
        self.send(a, 0, (mr.buf, 8, mr.lkey))
        self.files.wait_for_read()
        with self.files.answer_soon():
            a.close()
        return polled(inbox), self.mr.read(8, 0)

    def stalled_requests(self):
        """A requester, its responder, and the MR whose page holds up four requests there."""
        a, b = self.pair(timeout=22, retry_cnt=0)
        mr = self.slow_mr()
        self.mr.write(b"written", 7)
        self.send(a, 0, self.sge(0, 7), opcode=WRITE, to=mr.buf - self.mr.buf, rkey=mr.rkey)
        self.send(a, 1, self.sge(0, 7), opcode=WRITE, to=100)
        self.send(a, 2, self.sge(1024, 32768), opcode=READ)
        self.send(a, 3, self.sge(200, 8), opcode=e.IBV_WR_ATOMIC_FETCH_AND_ADD, to=96)
        self.files.wait_for_read()
        guest.wait_until(lambda: self.psn(a) == 35, "the requests to be sent")
        return a, b, mr

    @sees((ALL[:4], b"written", []), verb="destroy")
    @sees((ALL[:4], b"written", []), verb="modify")
    @sees((ALL[:4], b"written", []), verb="deregister")
    def requests_that_have_come_in_are_answered(self, verb):
        _, responder, mr = self.stalled_requests()
        settings = QPAttr()
        settings.max_dest_rd_atomic = 4
        with self.files.answer_soon():
            if verb == "destroy":
                responder.close()
            elif verb == "modify":
                responder.modify(settings, e.IBV_QP_MAX_DEST_RD_ATOMIC)
            else:
                mr.close()
        return self.awaited(4), self.mr.read(7, 1024), self.events()

    @sees([(0, e.IBV_WC_RETRY_EXC_ERR), (1, FLUSHED)])
    def writes_to_a_process_that_has_exited(self):
        qp = self.new_qp()

        def serve():
            server = self.new_qp()
            self.start(server, qp.qp_num, ends=(THERE, HERE))
            return server.qp_num

        with self.process(serve) as server:
            self.start(qp, server, timeout=14, retry_cnt=1)
        for wr_id in range(2):
            self.send(qp, wr_id, self.sge(0, 8), opcode=WRITE)
        return self.awaited(2)

    # Flushing and resetting

    @sees(([(0, OK), (1, FLUSHED), (2, FLUSHED)], []), state="error")
    @sees(([(0, OK)], []), state="reset")
    def a_receive_that_waits_for_a_page(self, state):
        inbox, _ = self.new_cq(3)
        a, b = self.connect(self.new_qp(), self.new_qp(rcq=inbox))
        self.post_receives(b, 3, first=self.slow_mr())
        self.post_inline(a, 2)
        self.files.wait_for_read()
        with self.files.answer_soon():
            self.move(b, e.IBV_QPS_ERR if state == "error" else e.IBV_QPS_RESET)
        return self.awaited(3 if state == "error" else 1, inbox), self.events()

    @sees(([(n, FLUSHED) for n in range(3)], [(n, FLUSHED) for n in range(2)], []))
    def a_flush(self):
        inbox, _ = self.new_cq(3)
        qp = self.new_qp(rcq=inbox)
        self.start(qp, self.new_qp().qp_num)
        self.post_receives(qp, 2)
        self.post_inline(qp, 3)
        guest.wait_until(lambda: self.psn(qp) == 3)
        self.move(qp, e.IBV_QPS_ERR)
        return self.awaited(3), self.awaited(2, inbox), self.events()

    @sees([e.IBV_EVENT_SQ_DRAINED])
    def a_drain(self):
        a, b = self.pair()
        self.exchange(a, b, 2)
        self.hold_sends(a)
        return self.events()

    @sees([[LAST_WQE], []] * 2, on_stock=[[LAST_WQE], [LAST_WQE]] * 2)
    def the_events_of_an_srqs_qp_in_error(self):
        """At the move to the error state, and at a packet that still comes; and after a reset."""
        qp, seen = self.new_qp(srq=self.new_srq()[0]), []
        for _ in range(2):
            peer, _ = self.connect(self.new_qp(), qp)
            self.move(qp, e.IBV_QPS_ERR)
            seen.append(self.events())
            self.send(peer, 0, self.sge(0, 8), opcode=WRITE)
            guest.wait_until(functools.partial(self.psn, peer))
            seen.append(self.events())
            self.move(qp, e.IBV_QPS_RESET)
        return seen

    @sees(([(7, OK)], 1), on_stock=([(7, OK)], 4))
    def the_packets_after_a_reset_that_discards_three_sends(self):
        qp = self.unanswered()
        self.post_inline(qp, 3)
        guest.wait_until(lambda: self.psn(qp) == 3)
        self.move(qp, e.IBV_QPS_RESET)
        self.connect(qp, self.new_qp())
        self.send(qp, 7, self.sge(0, 8), opcode=WRITE)
        return self.awaited(1), self.psn(qp)

    # Windows and MRs

    def bind(self, qp, wr_id):
        mr = MR(self.pd, PAGE, WRITABLE | e.IBV_ACCESS_MW_BIND)
        window, bind = MW(self.pd, e.IBV_MW_TYPE_2), SendWR(wr_id, e.IBV_WR_BIND_MW)
        self.kept += [mr, window]
        bind.set_bind_wr(window, MWBindInfo(mr, mr.buf, PAGE, e.IBV_ACCESS_REMOTE_WRITE))
        qp.post_send(bind)
        return mr, window, bind.rkey

    @sees([(0, OK), (1, OK)], on_stock=[(0, FLUSHED), (1, FLUSHED)])
    def a_bind_behind_a_send_that_is_retried(self):
        inbox, _ = self.new_cq(1)
        a, b = self.connect(self.new_qp(), self.new_qp(rcq=inbox), peer={"min_rnr_timer": 20})
        self.post_inline(a, 1)
        _, window, _ = self.bind(a, 1)
        time.sleep(1)
        self.post_receives(b, 1)
        with window:
            return self.awaited(2)

    @sees(("Invalid argument", 2, OK, 1), on_stock=("Invalid argument", 1, OK, 1))
    def an_mr_with_a_window_is_not_deregistered(self):
        """The refusal, the MRs then listed, a write through the window, and those at the end."""

        def listed():
            return len([mr for mr in self.nl.dump(nldev.MR) if mr.get(Attr.PID) == os.getpid()])

        a, b = self.pair()
        mr, window, key = self.bind(b, 0)
        self.completions(1)
        seen = refusal(mr.close), listed()
        self.send(a, 0, self.sge(0, 8), opcode=WRITE, to=mr.buf - self.mr.buf, rkey=key)
        (status,) = self.completions(1)
        window.close()
        mr.close()
        return *seen, status, listed()

    @sees(([OK, OK, e.IBV_WC_REM_ACCESS_ERR], [e.IBV_EVENT_QP_ACCESS_ERR]))
    def a_write_before_and_after_a_window_is_invalidated(self):
        a, b = self.pair()
        mr, window, key = self.bind(b, 0)
        self.completions(1)
        invalidate = SendWR(0, e.IBV_WR_LOCAL_INV)
        invalidate.imm_data = key

        def write():
            self.send(a, 0, self.sge(0, 8), opcode=WRITE, to=mr.buf - self.mr.buf, rkey=key)

        with window:
            steps = write, lambda: b.post_send(invalidate), write
            return [step() or self.completions(1)[0] for step in steps], self.events()

    @sees((OK, True), offset=0)
    @sees((OK, True), offset=100, on_stock=(OK, False))
    def a_read_of_an_on_demand_mr(self, offset):
        memory = mmap.mmap(-1, BUFFER)
        memory[:] = slow_files.content(0, BUFFER)
        mr, (a, _) = self.on_demand_mr(memory, WRITABLE), self.pair()
        place = mr.buf + offset - self.mr.buf
        self.send(a, 0, self.sge(0, 1024), opcode=READ, to=place, rkey=mr.rkey)
        return self.completions(1)[0], self.mr.read(1024, 0) == slow_files.content(offset, 1024)

    @sees((e.IBV_WC_REM_ACCESS_ERR, [e.IBV_EVENT_QP_ACCESS_ERR]))
    def a_write_to_an_on_demand_page_that_is_not_mapped(self):
        memory = mmap.mmap(-1, PAGE)
        mr, (a, _) = self.on_demand_mr(memory, WRITABLE), self.pair()
        memory.close()
        self.send(a, 0, self.sge(0, 8), opcode=WRITE, to=mr.buf - self.mr.buf, rkey=mr.rkey)
        return self.completions(1)[0], self.events()

    # Links

    @sees((MANY, ALL, []), end="destroy")
    @sees((MANY, ALL, [e.IBV_EVENT_DEVICE_FATAL]), end="deletion")
    def last_sends_that_wait_for_a_neighbour(self, end):
        """The packets that have left by the time that the QP, or its link, has gone."""
        self.enterContext(guest.link("slow", address="203.0.113.1/24"))
        guest.run(*"ip link set slow-net arp on".split())
        guest.run(*"sysctl net.ipv4.neigh.slow-net.mcast_solicit=60".split())
        wire = self.enterContext(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM))
        wire.bind(("slow-net", socket.ETH_P_ALL))
        self.open("slow")
        self.events()

        peer = GID("0000:0000:0000:0000:0000:ffff:cb00:7109")
        route = GlobalRoute(peer, sgid_index=self.gid_index("::ffff:203.0.113.1"))
        self.address = lambda *_: AHAttr(is_global=1, gr=route, port_num=1)
        qp = self.new_qp(e.IBV_QPT_UC, MANY)
        neighbour = "ip neighbour replace 203.0.113.9 lladdr 2:0:0:0:0:9 dev slow-net"
        guest.run(*neighbour.split())
        self.start(qp, 0x1234)
        guest.run(*"ip neighbour delete 203.0.113.9 dev slow-net".split())
        self.post_inline(qp, MANY)
        with subprocess.Popen(["sh", "-c", f"sleep 1; {neighbour}"]):
            if end == "destroy":
                qp.close()
            else:
                guest.run("rdma", "link", "delete", "slow")
            protocols = []
            while select.select([wire], [], [], 0)[0]:
                protocols.append(wire.recvfrom(1)[1][1])
        return protocols.count(socket.ETHERTYPE_IP), polled(self.cq), self.events()


load_tests = differential.on_both_stacks(Programs)

if __name__ == "__main__":
    ktap.main()
