#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A CQ shows what waits in it, who waits for it, and whether it was polled too far."""

import os
import select
import threading

from pyverbs import enums as e
from pyverbs.cq import CQ, CompChannel

from lib import guest, ktap, nldev
from lib.rxe_case import Case, mapped_rings, poke

# The offset of the consumer index in struct rxe_queue_buf.
CONSUMER = 256
QUIET = {"has_events": 0, "has_sleeper": 0, "is_watched": 0}


class Completions(Case):
    def assert_cq(self, cqn, section, **wanted):
        guest.wait_until(
            lambda: wanted.items() <= self.record(nldev.CQ_RAW, cqn)[section].items(), section, 20
        )
        prefix = "channel_" if section == "channel" else ""
        named = {prefix + k: "missing" if v is None else v for k, v in wanted.items()}
        self.assert_has(self.named(nldev.CQ, cqn), **named)

    def small_cq(self):
        """A CQ of 3 entries, its id, its ring, and a function that completes receives in it."""
        before = mapped_rings()
        cq, cqn = self.new_cq(3)
        ((ring, _),) = mapped_rings() - before
        a, b = self.connect(self.new_qp(), self.new_qp(rcq=cq))

        def deliver(count):
            for _ in range(count):
                self.receive(b, 0, self.sge(0, 8))
                self.send(a, 0, self.sge(0, 8))
                self.completions(1)

        return cq, cqn, ring, deliver

    def test_only_successful_receives_are_counted(self):
        a, b = self.pair()
        self.send(a, 0, self.sge(0, 8), opcode=e.IBV_WR_RDMA_WRITE)
        self.assert_cq(self.cqn, "ring", depth=1)
        self.receive(failed := self.unanswered(), 0, self.sge(0, 8))
        self.move(failed, e.IBV_QPS_ERR)
        self.assert_cq(self.cqn, "ring", depth=2)
        self.assert_cq(self.cqn, "completions", receives=0, receiving_qpn=None)
        for opcode in e.IBV_WR_SEND, e.IBV_WR_RDMA_WRITE_WITH_IMM:
            self.receive(b, 0, self.sge(0, 8))
            self.send(a, 0, self.sge(0, 8), opcode=opcode)
        self.assert_cq(self.cqn, "completions", receives=2, receiving_qpn=b.qp_num)
        self.completions(6)
        self.assert_cq(self.cqn, "completions", receives=0, receiving_qpn=None)
        self.assertNotIn("channel", self.record(nldev.CQ_RAW, self.cqn))

    def test_a_cq_that_wraps_fills_grows_and_overruns_is_not_overtaken(self):
        cq, cqn, _, deliver = self.small_cq()
        deliver(2)
        self.completions(2, cq)
        deliver(3)
        self.assert_cq(cqn, "completions", overtaken=0, receives=3)
        cq.resize(7)
        self.assert_cq(cqn, "completions", overtaken=0, receives=3)
        deliver(4)
        self.start(flushed := self.new_qp(rcq=cq), 2, until=e.IBV_QPS_INIT)
        self.receive(flushed, 0, self.sge(0, 8))
        self.move(flushed, e.IBV_QPS_ERR)
        self.assert_cq(cqn, "cq", overruns=1)
        self.assert_cq(cqn, "completions", overtaken=0, receives=7)

    def test_a_consumer_past_the_producer_is_remembered_by_a_report_or_a_post(self):
        for seen_by_post in False, True:
            cq, cqn, ring, deliver = self.small_cq()
            deliver(1)
            poke(ring + CONSUMER, 3)
            if seen_by_post:
                deliver(1)
            else:
                self.assert_cq(cqn, "completions", overtaken=1, receives=None)
            cq.poll(3)
            self.assert_cq(cqn, "ring", depth=0)
            self.assert_cq(cqn, "completions", overtaken=1)

    def test_a_sleeper_is_told_from_an_epoll_set(self):
        lowest = os.open(os.devnull, os.O_RDONLY)
        os.close(lowest)
        # pyverbs hides the channel's descriptor, which is the lowest free one.
        channel, fd = CompChannel(self.context), lowest
        cq, cqn = CQ(self.context, 7, None, channel), self.newest(nldev.CQ)
        a, b = self.connect(self.new_qp(), self.new_qp(rcq=cq))
        self.assert_cq(cqn, "channel", **QUIET)
        with select.epoll() as epoll:
            epoll.register(fd)
            self.assert_cq(cqn, "channel", **QUIET | {"is_watched": 1})

        poll = select.poll()
        poll.register(fd)
        # A read with no room for the event fails when it wakes, and leaves the event there.
        for wait in poll.poll, lambda: select.select([fd], [], []), lambda: os.read(fd, 1):
            cq.req_notify()
            (thread := threading.Thread(target=guest.outcome, args=[wait], daemon=True)).start()
            self.assert_cq(cqn, "channel", **QUIET | {"has_sleeper": 1})
            self.receive(b, 0, self.sge(0, 8))
            self.send(a, 0, self.sge(0, 8))
            self.assert_cq(cqn, "channel", **QUIET | {"has_events": 1})
            thread.join()
            channel.get_cq_event(cq)
            self.assert_cq(cqn, "channel", **QUIET)


if __name__ == "__main__":
    ktap.main()
