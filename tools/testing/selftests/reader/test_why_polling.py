#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Owners that leave completions in their CQs, and those that have a right to."""

import contextlib
import errno
import os
import select
import signal
import tempfile
import threading
from pathlib import Path

from pyverbs import enums as e
from pyverbs.cq import CQ, CQEX, CompChannel, CqInitAttrEx, PollCqAttr

from lib import guest, ktap, reader, why, why_case


def event_files():
    found = set()
    for path in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "infinibandevent" in os.readlink(path):
                found.add(int(path.name))
    return found


class Polling(why_case.Case):
    def deliver(self, cq, count):
        """Leaves that many messages in `cq`, and takes the sender's completions."""
        sender, receiver = self.connect(self.new_qp(), self.new_qp(rcq=cq))
        for _ in range(count):
            self.receive(receiver, 0, self.sge(0, 100))
            self.send(sender, 0, self.sge(0, 8))
        self.assertEqual(self.completions(count), [e.IBV_WC_SUCCESS] * count)
        return sender, receiver

    def new_channel(self):
        before = event_files()
        channel = CompChannel(self.context)
        (descriptor,) = event_files() - before
        return CQ(self.context, 15, None, channel), descriptor

    @contextlib.contextmanager
    def asleep_on(self, descriptor):
        wake, waker = os.pipe()
        thread = threading.Thread(target=select.select, args=([descriptor, wake], [], []))
        thread.start()
        try:
            yield
        finally:
            os.close(waker)
            thread.join()
            os.close(wake)

    def test_waiting_messages_are_a_warning_that_only_strict_fails_on(self):
        cq, cqn = self.new_cq(15)
        sender, _ = self.deliver(cq, 3)
        said = self.reported_to_anyone("warnings", "not-polling")
        self.assertIn(f"(pid {os.getpid()})", said)
        self.assertIn(f"CQ {cqn} on rxe0 was not polled", said)
        self.assertIn("held 3 completions", said)
        self.assertIn(f"from QP {sender.qp_num} at 192.0.2.1", said)

        plain, strict = (reader.attempt("why", "-i", "50ms", *more) for more in ([], ["--strict"]))
        self.assertEqual((plain.returncode, strict.returncode), (0, 1))
        self.assertRegex(plain.stdout, r"(?s)\Awarning: not-polling: .*\n1 warning; ")
        metrics = reader.text("metrics", "--why")
        self.assertIn('rdmascope_warnings{cause="not-polling"} 1', metrics)
        self.assertIn('rdmascope_verdict{verdict="warnings"} 1', metrics)

        self.completions(3, cq)
        self.assert_healthy()

    def test_sends_that_are_left_in_a_shared_cq_are_healthy(self):
        sender, _ = self.pair()
        self.send(sender, 0, self.sge(0, 8), opcode=e.IBV_WR_RDMA_WRITE, to=64)
        self.qp_record(sender, lambda record: record["requester"]["unacked_psn"] != 0x4321)
        self.assert_healthy()

    def test_arming_after_the_completion_is_a_missed_wakeup(self):
        cq, descriptor = self.new_channel()
        self.deliver(cq, 1)
        with self.asleep_on(descriptor):
            self.assertIn("is not armed", self.reported_to_anyone("findings", "missed-wakeup"))
            cq.req_notify()
            self.assertIn("armed after", self.reported_to_anyone("findings", "missed-wakeup"))
            self.completions(1, cq)
            self.assert_healthy()

    def test_an_event_that_waits_to_be_read_is_no_missed_wakeup(self):
        cq, _ = self.new_channel()
        cq.req_notify()
        self.deliver(cq, 1)
        self.reported("warnings", "not-polling")

    def test_a_stray_end_poll_is_not_a_small_cq(self):
        cq = CQEX(self.context, CqInitAttrEx(cqe=15, wc_flags=0))
        self.deliver(cq, 1)
        self.assertEqual(cq.start_poll(PollCqAttr()), 0)
        cq.end_poll()
        self.assertEqual(cq.start_poll(PollCqAttr()), errno.ENOENT)
        self.assert_healthy()
        cq.end_poll()
        self.reported_to_anyone("findings", "cq-overtaken cq-full")

    def test_a_stopped_owner_is_named_with_its_sender_on_another_host(self):
        directory = self.enterContext(tempfile.TemporaryDirectory())
        with why.staged("cq-full", veth=True) as stall:
            os.kill(stall.pid, signal.SIGSTOP)
            try:
                self.reported("findings", "owner-stopped cq-full")
                for side in "stall0", "stall1":
                    snapshot = ("snapshot", f"{directory}/{side}", "-d", f"rxe_{side}")
                    snapshot += ("--interval", why.INTERVAL)
                    guest.run("ip", "netns", "exec", side, "rdmascope", *snapshot)
            finally:
                os.kill(stall.pid, signal.SIGCONT)
        (finding,) = why.why("--from", directory)["findings"]
        said = why_case.words(finding)
        self.assertIn(f"stall (pid {stall.pid}) is stopped, and its CQ has held 3", said)
        self.assertIn(f"at 198.51.100.1, of stall (pid {stall.pid}) on rxe_stall0", said)

    def test_a_frozen_owner_is_as_good_as_stopped(self):
        self.enterContext(reader.cgroup("/cold"))
        cgroup = Path("/sys/fs/cgroup/cold")
        with why.staged("cq-full") as stall:
            (cgroup / "cgroup.procs").write_text(str(stall.pid))
            self.reported("findings", "cq-full")
            (cgroup / "cgroup.freeze").write_text("1")
            try:
                said = self.reported_to_anyone("findings", "owner-stopped cq-full")
            finally:
                (cgroup / "cgroup.freeze").write_text("0")
        self.assertIn("is frozen", said)


if __name__ == "__main__":
    ktap.main()
