#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Packets that are late, lost or dropped, and addresses that go."""

import ctypes
import random

from pyverbs import enums as e

from lib import guest, ktap, why_case
from lib.rxe_case import HERE, QKEY, THERE
from lib.why_case import FAR, NEAR, mapped, repeating

# Long enough for several retries on a slow guest.
SLOWLY = ("--interval", "1s")
RNR_82_MS = 26
TIMEOUT_67_MS = 14


def take(cq):
    return cq.poll(16)[0]


def keep_busy(cq, post, depth=4):
    """Keeps that many sends outstanding, for a block."""
    for _ in range(depth):
        post()
    return repeating(lambda: [post() for _ in range(take(cq))], 0.01)


class OneDevice(why_case.Case):
    def test_receives_that_come_late_and_receives_that_do_not(self):
        cq, _ = self.new_cq(63)
        sender, receiver = self.connect(
            self.new_qp(), self.new_qp(size=31, rcq=cq), peer={"min_rnr_timer": RNR_82_MS}
        )

        def post(count):
            for _ in range(count):
                self.receive(receiver, 0, self.sge(0, 100))

        def one_at_a_time():
            self.send(sender, 0, self.sge(0, 8))
            self.completions(1)
            post(take(cq))

        post(2)
        with repeating(one_at_a_time, 0.01):
            self.assert_healthy(*SLOWLY)
        with (
            keep_busy(self.cq, lambda: self.send(sender, 0, self.sge(0, 8))),
            repeating(lambda: post(take(cq)), 0.1),
        ):
            said = self.reported_to_anyone("warnings", "late-receives", *SLOWLY)
        self.assertRegex(said, rf"spends \d+% of its time waiting for QP {receiver.qp_num} at")

    def test_a_removed_address_is_named_with_its_index(self):
        with guest.link("brief", address="203.0.113.1/24"):
            guest.run("ip", "address", "add", "203.0.114.1/24", "dev", "brief-net")
            end = self.on("brief")
            own, spare = mapped("203.0.113.1"), mapped("203.0.114.1")
            index = guest.wait_until(lambda: end.has_gid(spare) and end.gid_index(own))
            sender, receiver = end.new_qp(), end.new_qp()
            end.start(sender, receiver.qp_num, ends=(own, spare))
            end.start(receiver, sender.qp_num, ends=(spare, own))
            end.exchange(sender, receiver, 1)
            self.assert_healthy()

            guest.run("ip", "address", "delete", "203.0.113.1/24", "dev", "brief-net")
            self.reported("warnings", "gid-stale")
            end.send(sender, 0, end.sge(0, 8))
            said = self.reported_to_anyone("findings", "gid-removed qp-error")
            end.doCleanups()
        self.assertIn(f"its GID 203.0.113.1, at index {index}, was removed", said)

    def datagram(self, length, room, qkey=QKEY):
        sender, receiver = self.new_qp(e.IBV_QPT_UD), self.new_qp(e.IBV_QPT_UD)
        self.start(sender, 0)
        self.start(receiver, 0, ends=(THERE, HERE), qkey=qkey)
        self.receive(receiver, 0, self.sge(0, room))
        self.send(sender, 0, self.sge(0, length), to=receiver.qp_num)
        self.completions(1)
        return sender, receiver

    def test_another_qkey_until_a_datagram_gets_through(self):
        sender, receiver = self.datagram(8, 100, qkey=0x77)
        said = self.reported_to_anyone("warnings", "wrong-qkey")
        self.assertIn(f"came from QP {sender.qp_num}", said)
        self.assertIn(f"had Q_Key {QKEY:#x}, not 0x77", said)
        self.move(receiver, e.IBV_QPS_RTS, e.IBV_QP_QKEY, qkey=QKEY)
        self.exchange(sender, receiver, 1)
        self.assert_healthy()

    def test_a_receive_takes_the_grh_too(self):
        self.datagram(256, 256 + 40)
        self.completions(1)
        self.assert_healthy()
        self.datagram(256, 256 + 39)
        self.assertIn(
            "40 bytes of the GRH", self.reported_to_anyone("warnings", "receive-too-small")
        )


class TwoDevices(why_case.Case):
    def setUp(self):
        self.enterContext(why_case.wire())
        # Installing a qdisc drops a packet in a way that fails its QP, and changing one does not.
        for side in "near", "far":
            self.lose(side, "0%")
        self.open("near")
        self.far = self.on("far")
        guest.wait_until(lambda: self.has_gid(mapped(NEAR)) and self.far.has_gid(mapped(FAR)))
        self.sender, receiver = self.new_qp(), self.far.new_qp()
        ends = mapped(NEAR), mapped(FAR)
        self.start(self.sender, receiver.qp_num, ends=ends, timeout=TIMEOUT_67_MS + 2)
        self.far.start(receiver, self.sender.qp_num, ends=ends[::-1])

    def write(self, length=4096):
        target = {"to": self.far.mr.buf - self.mr.buf, "rkey": self.far.mr.rkey}
        self.send(self.sender, 0, self.sge(0, length), opcode=e.IBV_WR_RDMA_WRITE, **target)

    def lose(self, side, percent):
        guest.run("tc", "qdisc", "replace", "dev", f"{side}-net", "root", "netem", "loss", percent)

    def test_loss_has_a_share_and_a_direction(self):
        with keep_busy(self.cq, self.write):
            self.assert_healthy(*SLOWLY)
            self.lose("near", "10%")
            said = self.reported_to_anyone("warnings", "packet-loss", *SLOWLY)
            self.lose("near", "0%")
        self.assertRegex(
            said, rf"again [\d.]+% of its packets: requests are lost on the way .* {FAR}"
        )

    def test_a_message_that_is_resent_from_its_middle_arrives_whole(self):
        rng = random.Random(1)
        self.lose("near", "10%")
        for length in 2048, 3000, 4096, 20000, 65536:
            message = rng.randbytes(length)
            ctypes.memmove(self.mr.buf, message, length)
            self.write(length)
            self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])
            self.assertEqual(self.far.mr.read(length, 0), message)
        self.assertGreater(self.section(self.sender, "traffic")["packets_resent"], 0)

    def test_lost_replies_are_told_from_lost_requests(self):
        self.lose("near", "100%")
        self.write()
        self.assertIn(
            "the requests do not arrive", self.reported_to_anyone("findings", "no-answer")
        )
        self.lose("far", "100%")
        self.lose("near", "0%")
        said = self.reported_to_anyone("findings", "replies-lost no-answer")
        self.assertIn(f"at {FAR}, and the replies to {NEAR} do not", said)
        self.lose("far", "0%")
        self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])
        self.assert_healthy()


if __name__ == "__main__":
    ktap.main()
