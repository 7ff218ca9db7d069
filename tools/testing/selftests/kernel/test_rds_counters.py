#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Gets and puts follow what a socket really does, on every path."""

import errno
import re
import socket
import struct
import unittest

from lib import guest, ktap, rds


class Counters(unittest.TestCase):
    def setUp(self):
        self.pair = self.enterContext(rds.Pair())
        self.owner = self.pair.owner

    def expect(self, gets, puts):
        """A put can trail its cause until the kernel has let go of a message."""
        guest.wait_until(lambda: self.owner.record().puts >= puts, f"{puts} puts", seconds=30)
        record = self.owner.record()
        self.assertEqual((record.gets, record.puts), (gets, puts))

    def send(self, *controls, flags=0):
        self.owner.sendmsg([b"x"], controls, flags)

    def test_each_map_is_a_get_and_each_free_a_put(self):
        cookies = [self.pair.map(size=size) for size in (1, rds.PAGE, 4 * rds.PAGE)]
        self.expect(3, 0)
        for freed, flags in enumerate((0, rds.INVALIDATE, 0), 1):
            self.pair.free(cookies.pop(), flags)
            self.expect(3, freed)

    def test_the_peer_that_uses_an_mr_is_not_charged(self):
        self.pair.write(self.pair.map(), b"data")
        self.assertEqual(self.pair.memory[:4], b"data")
        self.expect(1, 0)
        peer = self.pair.peer.record()
        self.assertEqual((peer.gets, peer.puts), (0, 0))

    def test_a_use_once_mr_is_put_by_the_peers_rdma_and_only_once(self):
        cookie = self.pair.map(rds.USE_ONCE)
        self.expect(1, 0)
        self.pair.write(cookie, b"once")
        self.expect(1, 1)
        with guest.fails_with(errno.EINVAL):
            self.pair.free(cookie)
        self.expect(1, 1)

    def test_sending_a_cookie_again_is_not_a_get(self):
        cookie = self.pair.map()
        self.send((rds.SOL_RDS, rds.CMSG_RDMA_DEST, cookie))
        self.assertEqual(self.pair.peer.control(rds.CMSG_RDMA_DEST), cookie)
        self.expect(1, 0)

    def test_a_second_free_and_a_pool_flush_are_not_puts(self):
        self.pair.map()
        cookie = self.pair.map()
        self.pair.free(cookie)
        with guest.fails_with(errno.EINVAL):
            self.pair.free(cookie)
        self.pair.free(bytes(8))
        self.expect(2, 1)

    def test_a_freed_mr_is_held_until_its_message_is_acknowledged(self):
        # RDS asks for an acknowledgment every few messages, so some frees count at once.
        for gets in range(1, 20):
            self.pair.free(self.pair.map(acknowledge=False))
            held = self.owner.record().puts < gets
            self.pair.acknowledge()
            self.expect(gets, gets)
            if held:
                return
        self.fail("no message kept its MR")

    def test_the_get_mr_options_fail_on_ordinary_memory_and_count_nothing(self):
        args = self.pair.mr_args()
        for option, value in ((rds.GET_MR, args), (rds.GET_MR_FOR_DEST, bytes(128) + args)):
            with guest.fails_with(errno.EOPNOTSUPP):
                self.owner.setsockopt(rds.SOL_RDS, option, value)
        self.expect(0, 0)

    def test_a_map_refused_before_the_transport_counts_nothing(self):
        unmapped = rds.SOL_RDS, rds.CMSG_RDMA_MAP, struct.pack("=4Q", rds.PAGE, 1, 0, 0)
        with guest.fails_with(errno.EFAULT):
            self.send(unmapped)
        with guest.fails_with(errno.EINVAL):
            self.send(self.pair.map_request(size=0))
        with guest.fails_with(errno.EMSGSIZE):
            self.send(self.pair.map_request(size=2 << 20))
        self.expect(0, 0)

    def test_a_transport_without_mrs_counts_nothing(self):
        with rds.Socket("127.0.0.1", transport=None) as loop:
            loop.aim(loop.address, loop.port)
            with guest.fails_with(errno.EOPNOTSUPP):
                loop.sendmsg([b"x"], [self.pair.map_request()])
            self.assertEqual((loop.record().gets, loop.record().puts), (0, 0))

    def test_an_mr_whose_cookie_cannot_be_stored_is_put(self):
        with guest.fails_with(errno.EFAULT):
            self.send(self.pair.map_request(cookie_at=8))
        self.expect(1, 1)

    def test_an_mr_is_put_when_a_later_control_message_is_refused(self):
        with guest.fails_with(errno.EINVAL):
            self.send(self.pair.map_request(), self.pair.map_request())
        self.expect(1, 1)

    def test_an_mr_is_put_when_its_message_cannot_be_queued(self):
        self.pair.peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)

        def congested():
            try:
                self.owner.send(bytes(4096), socket.MSG_DONTWAIT)
            except OSError as error:
                return error.errno == errno.ENOBUFS

        guest.wait_until(congested, "the peer's port to be congested")
        with guest.fails_with(errno.ENOBUFS):
            self.send(self.pair.map_request(), flags=socket.MSG_DONTWAIT)
        self.expect(1, 1)

    def test_closing_gives_the_mrs_back_and_ends_the_record(self):
        for _ in range(5):
            self.pair.map()
        # Messages let go of their MRs in order, so once this one from the other pool is put,
        # only the socket holds those five.
        self.pair.free(self.pair.map(size=4 * rds.PAGE))
        self.expect(6, 1)
        before = self.pair.peer.records()
        record = self.owner.record()
        self.owner.close()
        self.assertEqual(self.pair.peer.records(), [r for r in before if r != record])

        allocated = rds.counters()["ib_rdma_mr_8k_alloc"]
        with rds.Pair() as heir:
            for _ in range(5):
                heir.map()
            self.assertEqual((heir.owner.record().gets, heir.owner.record().puts), (5, 0))
        self.assertEqual(rds.counters()["ib_rdma_mr_8k_alloc"], allocated)

    def test_gets_agree_with_the_transports_own_statistics(self):
        def registered():
            counters = rds.counters()
            return counters["ib_rdma_mr_8k_used"] + counters["ib_rdma_mr_1m_used"]

        before = registered()
        self.pair.map()
        self.pair.map(size=4 * rds.PAGE)
        with guest.fails_with(errno.EFAULT):
            self.send(self.pair.map_request(cookie_at=8))
        self.assertEqual(self.owner.record().gets, registered() - before)

    def test_counts_cover_the_time_without_the_module(self):
        with guest.unloaded("rds_mr_info"):
            self.pair.map()
            self.pair.free(self.pair.map())
        self.expect(2, 1)


class Samples(unittest.TestCase):
    def test_rds_rdma_moves_data_and_sees_each_step_counted(self):
        for addresses in ((), ("2001:db8::1", "2001:db8::2")):
            output = guest.run("rds_rdma", *addresses)
            in_use = re.findall(r"in use (\d+)", output)
            self.assertEqual("".join(in_use), "011101010", output)


if __name__ == "__main__":
    ktap.main()
