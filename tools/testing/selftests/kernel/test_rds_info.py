#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rds-info's tables of what any kernel offers, against real sockets and connections."""

import os
import socket
import subprocess
import unittest
from pathlib import Path

from lib import guest, ktap, rds


def table(flag, title, **wanted):
    """The rows that have the wanted values, each as a dictionary."""
    first, headings, *lines = guest.run("rds-info", flag).splitlines()
    assert first == title, first
    rows = [dict(zip(headings.split(), line.split(), strict=True)) for line in lines]
    return [row for row in rows if all(row[key] == str(wanted[key]) for key in wanted)]


def connections(**wanted):
    return table("-n", "RDS Connections:", **wanted)


class Tables(unittest.TestCase):
    def test_counters(self):
        with rds.Pair() as pair:
            pair.map()
        counters = rds.counters()
        shown = {row["CounterName"]: int(row["Value"]) for row in table("-c", "Counters:")}
        self.assertEqual(list(shown), list(counters))
        self.assertEqual(shown["ib_rdma_mr_8k_used"], counters["ib_rdma_mr_8k_used"])
        self.assertGreater(shown["ib_rdma_mr_8k_used"], 0)

    def test_sockets(self):
        for local, remote in (("192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2")):
            with rds.Socket(local) as made:
                made.aim(remote, 4000)
                made.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 10000)
                made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 20000)
                (row,) = table("-k", "RDS Sockets:", Inode=os.fstat(made.fileno()).st_ino)
                expected = [local, str(made.port), remote, "4000", "10000", "20000"]
                self.assertEqual(list(row.values())[:6], expected)

    def test_connections(self):
        ends = {"LocalAddr": "192.0.2.1", "RemoteAddr": "192.0.2.2", "Tos": 3}
        with rds.Pair(tos=3) as pair:
            pair.owner.send(b"x")
            pair.peer.recv(1)
            (row,) = connections(**ends)
        self.assertEqual((row["NextTX"], row["NextRX"]), ("3", "2"))
        self.assertEqual((row["Flgs"][1:], row["Transport"]), ("-C", "infiniband"))

        with rds.Pair("2001:db8::1", "2001:db8::2"):
            (row,) = connections(LocalAddr="2001:db8::1", RemoteAddr="2001:db8::2")
        self.assertEqual((row["Tos"], row["Flgs"][2]), ("-", "C"))

    def test_ib_connections(self):
        with rds.Pair(tos=0x12):
            (row,) = table("-I", "RDS IB Connections:", LocalAddr="192.0.2.1", Tos=0x12)
        limits = Path("/proc/sys/net/rds/ib")
        expected = {
            "RemoteAddr": "192.0.2.2",
            "SL": "2",
            "LocalDev": "::ffff:192.0.2.1",
            "RemoteDev": "::ffff:192.0.2.2",
            "SendWRs": (limits / "max_send_wr").read_text().strip(),
            "RecvWRs": (limits / "max_recv_wr").read_text().strip(),
            "PoolMRs": "4096",
            "MRPages": "257",
        }
        self.assertEqual(row, row | expected)

    def test_an_unread_message_is_in_the_receive_and_retransmit_queues(self):
        with rds.Pair(tos=4) as pair:
            pair.owner.send(bytes(123))
            owner, peer = ["192.0.2.1", pair.owner.port], ["192.0.2.2", pair.peer.port]
            arrived = guest.wait_until(lambda: table("-r", "Receive Message Queue:"), "a message")
            unacknowledged = table("-t", "Retransmit Message Queue:")
        for (row,), ends in ((arrived, peer + owner), (unacknowledged, owner + peer)):
            self.assertEqual(list(row.values()), [*map(str, ends), "4", "2", "123"])

    def test_tcp_connections_and_the_send_queue(self):
        far = self.enterContext(rds.program(b"far", lambda: os.unshare(os.CLONE_NEWNET)))
        inside = "nsenter", "--net", "--target", far
        guest.run("ip", "link", "add", "rds0", "up", "type", "veth", "peer", "rds1", "netns", far)
        self.addCleanup(guest.run, "ip", "link", "delete", "rds0")
        guest.run("ip", "address", "add", "198.51.100.1/24", "dev", "rds0")
        guest.run(*inside, "ip", "address", "add", "198.51.100.2/24", "dev", "rds1")
        guest.run("modprobe", "rds_tcp")
        # Before the link goes, so that the connections can close without timing out.
        self.addCleanup(guest.run, "rmmod", "rds_tcp")

        with rds.Socket("198.51.100.1", transport=rds.TRANS_TCP) as near:
            near.sendto(bytes(321), ("198.51.100.2", 4000))
            (row,) = table("-s", "Send Message Queue:", LPort=near.port)
            self.assertEqual(row, row | {"RemoteAddr": "198.51.100.2", "Bytes": "321"})

            guest.run(*inside, "ip", "link", "set", "rds1", "up")
            # A new connection is at first in the middle of receiving a congestion map.
            row, *_ = guest.wait_until(
                lambda: [x for x in table("-T", "TCP Connections:") if x["DataRemain"] == "0"],
                "an idle connection",
            )
        ends = {"LocalAddr": "198.51.100.1", "RemoteAddr": "198.51.100.2", "RPort": "16385"}
        self.assertEqual(row, row | ends | {"HdrRemain": "48", "DataRemain": "0"})


class Flags(unittest.TestCase):
    def titles(self, *flags, user=None):
        done = subprocess.run(["rds-info", *flags], capture_output=True, text=True, user=user)
        titles = [block.splitlines()[0] for block in done.stdout.split("\n\n")]
        return done.returncode, titles, done.stderr

    def test_no_flag_prints_what_is_available_and_names_the_rest(self):
        status, titles, notes = self.titles(user=guest.NOBODY)
        self.assertEqual((status, len(titles)), (0, 7))
        self.assertRegex(notes, "^.*modprobe rds_tcp.*\n.*CAP_NET_ADMIN.*\n$")

    def test_a_missing_table_fails_but_does_not_cost_the_others(self):
        status, titles, errors = self.titles("-kTm")
        self.assertEqual((status, titles), (2, ["RDS Sockets:", "RDS MRs:"]))
        self.assertIn("modprobe rds_tcp", errors)


if __name__ == "__main__":
    ktap.main()
