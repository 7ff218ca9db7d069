#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""An MR that a socket holds keeps neither its device nor its connection from going."""

import contextlib
import errno
import os
import subprocess
import threading
import unittest

from lib import guest, ktap, rds

OWNER, PEER = "203.0.113.1", "203.0.113.2"


def map_once_connected(pair):
    def attempt():
        cookie = guest.outcome(pair.map)
        return cookie != "EAGAIN" and cookie

    return guest.wait_until(attempt, "an MR")


class HeldMr(unittest.TestCase):
    def setUp(self):
        # With no key in use anywhere, each new device would give out the same ones.
        rds.reload_transport()
        rds.use_small_rings()
        self.enterContext(guest.link("rxe1", address=f"{OWNER}/24"))
        guest.run("ip", "address", "add", f"{PEER}/24", "dev", "rxe1-net")
        self.pinned = guest.pinned_pages()
        self.pair = self.enterContext(rds.Pair(OWNER, PEER))
        self.cookie = self.pair.map()

    def delete_link(self):
        # subprocess.run() would go on to wait for a command that cannot be killed.
        command = subprocess.Popen(["rdma", "link", "delete", "rxe1"])
        self.assertEqual(command.wait(60), 0)
        self.assertFalse(os.path.exists("/sys/class/infiniband/rxe1"))

    def counts(self):
        record = self.pair.owner.record()
        return record.gets, record.puts

    def test_the_link_goes_and_the_pages_are_unpinned(self):
        self.assertGreater(guest.pinned_pages(), self.pinned)
        self.delete_link()
        self.assertEqual(guest.pinned_pages(), self.pinned)

    @guest.needs("rds_mr_info")
    def test_it_is_counted_until_it_is_freed_as_usual(self):
        self.delete_link()
        self.assertEqual(self.counts(), (1, 0))
        self.pair.free(self.cookie, rds.INVALIDATE)
        self.assertEqual(self.counts(), (1, 1))
        with guest.fails_with(errno.EINVAL):
            self.pair.free(self.cookie)

    def replace_link(self):
        self.delete_link()
        guest.run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "rxe1-net")

    def assert_its_cookie_reaches_nothing(self, *pairs):
        self.pair.start_write(self.cookie, b"stray", rds.NOTIFY_ME)
        self.assertNotEqual(self.pair.status(), 0)
        for pair in self.pair, *pairs:
            self.assertEqual(pair.memory[:], bytes(len(pair.memory)))

    @contextlib.contextmanager
    def second_link(self):
        with guest.link("rxe2", address="198.51.100.1/24"):
            guest.run("ip", "address", "add", "198.51.100.2/24", "dev", "rxe2-net")
            with rds.Pair("198.51.100.1", "198.51.100.2") as pair:
                yield pair

    def test_two_links_give_out_no_equal_cookies(self):
        with self.second_link() as other:
            ours = {self.cookie, *(self.pair.map() for _ in range(3))}
            self.assertFalse(ours & {other.map() for _ in range(4)})

    def test_its_key_is_not_given_out_again_on_the_next_link(self):
        self.replace_link()
        cookies = [map_once_connected(self.pair) for _ in range(4)]
        self.assertNotIn(self.cookie, cookies)
        self.pair.free(self.cookie)
        for cookie in cookies:
            self.pair.write(cookie, cookie)
            self.assertEqual(self.pair.memory[: len(cookie)], cookie)

    def test_its_cookie_reaches_no_other_sockets_memory_on_later_links(self):
        for _ in range(2):
            self.replace_link()
            with rds.Pair(OWNER, PEER) as other:
                self.assertNotEqual(map_once_connected(other), self.cookie)
                self.assert_its_cookie_reaches_nothing(other)

    def test_nor_its_own_sockets(self):
        self.replace_link()
        self.pair.acknowledge()
        map_once_connected(self.pair)
        self.assert_its_cookie_reaches_nothing()

    def test_nor_what_was_mapped_earlier_on_a_link_that_takes_the_addresses_over(self):
        with self.second_link() as other:
            other.map()
            self.delete_link()
            guest.run("ip", "address", "flush", "dev", "rxe1-net")
            for address in OWNER, PEER:
                guest.run("ip", "address", "add", f"{address}/24", "dev", "rxe2-net")
            self.pair.acknowledge()
            self.assert_its_cookie_reaches_nothing(other)

    def test_its_cookie_can_be_sent_only_until_the_link_goes(self):
        def send():
            self.pair.owner.sendmsg([b"x"], [(rds.SOL_RDS, rds.CMSG_RDMA_DEST, self.cookie)])

        send()
        self.assertEqual(self.pair.peer.control(rds.CMSG_RDMA_DEST), self.cookie)
        self.replace_link()
        with guest.fails_with(errno.EKEYREVOKED):
            send()

    def test_a_broken_connection_comes_back_and_it_still_works(self):
        resets = rds.counters()["conn_reset"]
        self.pair.start_write(b"\xff" * 4 + bytes(4), b"no such key", rds.SILENT)
        guest.wait_until(lambda: rds.counters()["conn_reset"] > resets, "the shutdown", 60)
        self.pair.acknowledge()
        self.pair.write(self.cookie, b"again")
        self.assertEqual(self.pair.memory[:5], b"again")

    def test_a_socket_closes_after_a_silent_write_to_it(self):
        self.pair.start_write(self.cookie, b"silent", rds.SILENT)
        guest.wait_until(lambda: self.pair.memory[:6] == b"silent", "the write")
        closing = threading.Thread(target=self.pair.peer.close, daemon=True)
        closing.start()
        closing.join(60)
        self.assertFalse(closing.is_alive())


class Unloading(unittest.TestCase):
    def test_the_transport_waits_for_its_connections(self):
        for _ in range(3):
            rds.use_small_rings()
            with rds.Pair() as pair:
                pair.map()
            rds.reload_transport()
        self.assertFalse(guest.has_warned())

    def test_mrs_past_the_limit_are_counted_and_go_with_the_transport(self):
        self.addCleanup(rds.reload_transport)
        rds.reload_transport("rds_ib_mr_8k_pool_size=4")
        with rds.Pair() as pair:
            for _ in range(7):
                pair.map()
            if guest.has_module("rds_mr_info"):
                self.assertEqual(pair.owner.record().gets, 7)
            self.assertEqual(rds.counters()["ib_rdma_mr_8k_pool_depleted"], 3)
        with guest.unloaded("rds_rdma"):
            self.assertNotIn("rds_rdma", guest.run("rdma", "resource", "show", "mr"))
            self.assertRegex(guest.run("rdma", "resource", "show", guest.DEVICE), r" mr 0 ")


if __name__ == "__main__":
    ktap.main()
