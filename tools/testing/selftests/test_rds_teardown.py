#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""An MR that a socket holds keeps neither its device nor its connection from going."""

import errno
import os
import subprocess
import threading
import unittest
from pathlib import Path

from lib import guest, ktap, rds

OWNER, PEER = "203.0.113.1", "203.0.113.2"


def pinned_pages():
    Path("/proc/sys/vm/stat_refresh").write_text("1")
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["nr_foll_pin_acquired"]) - int(counters["nr_foll_pin_released"])


def map_once_connected(pair):
    def attempt():
        cookie = guest.outcome(pair.map)
        return cookie != "EAGAIN" and cookie

    return guest.wait_until(attempt, "an MR")


class HeldMr(unittest.TestCase):
    def setUp(self):
        rds.use_small_rings()
        self.enterContext(guest.link("rxe1", address=f"{OWNER}/24"))
        guest.run("ip", "address", "add", f"{PEER}/24", "dev", "rxe1-net")
        self.pinned = pinned_pages()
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
        self.assertGreater(pinned_pages(), self.pinned)
        self.delete_link()
        self.assertEqual(pinned_pages(), self.pinned)

    @guest.needs("rds_mr_info")
    def test_it_is_counted_until_it_is_freed_as_usual(self):
        self.delete_link()
        self.assertEqual(self.counts(), (1, 0))
        self.pair.free(self.cookie, rds.INVALIDATE)
        self.assertEqual(self.counts(), (1, 1))
        with guest.fails_with(errno.EINVAL):
            self.pair.free(self.cookie)

    def test_its_key_is_not_given_out_again_on_the_next_link(self):
        self.delete_link()
        guest.run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "rxe1-net")
        cookies = [map_once_connected(self.pair) for _ in range(4)]
        self.assertNotIn(self.cookie, cookies)
        self.pair.free(self.cookie)
        for cookie in cookies:
            self.pair.write(cookie, cookie)
            self.assertEqual(self.pair.memory[: len(cookie)], cookie)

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
