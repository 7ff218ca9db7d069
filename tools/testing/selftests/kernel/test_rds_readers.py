#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rds-info -m and rdmascope rds against what programs really hold."""

import os
import shutil
import subprocess
import tempfile
import threading
import unittest

from lib import guest, ktap, rds, reader

HEADINGS = ["Program", "PID", "MR-gets", "MR-puts", "MR-inuse", "<IP,port,ToS>"]
READERS = (["rds-info", "-m"], ["rdmascope", "rds"])


def rows(*command):
    title, headings, *lines = guest.run(*command).split("\n\n")[0].splitlines()
    assert (title, headings.split()) == ("RDS MRs:", HEADINGS), (title, headings)
    return [line.split() for line in lines]


def report(*options):
    return reader.data("rds", *options)


def workload(kept, freed):
    def work():
        pair = rds.Pair()
        for _ in range(freed):
            pair.free(pair.map())
        for _ in range(kept):
            pair.map()
        return pair

    return work


class Hoarder(unittest.TestCase):
    """The busier program returns all but one of its MRs. The other returns hardly any."""

    @classmethod
    def setUpClass(cls):
        cls.tidy = cls.enterClassContext(rds.program(b"tidy", workload(kept=1, freed=40)))
        cls.hoarder = cls.enterClassContext(rds.program(b"hoarder", workload(kept=30, freed=2)))
        with rds.Socket() as probe:
            guest.wait_until(lambda: sum(r.puts for r in probe.records()) == 42, "the puts")
            cls.ports = [record.port for record in probe.records()]

    def test_rds_info_singles_out_the_hoarder(self):
        tidy, hoarder, ports = str(self.tidy), str(self.hoarder), self.ports
        expected = [
            ["tidy", tidy, "41", "40", "1", f"<192.0.2.1,{ports[0]},0>"],
            ["tidy", tidy, "0", "0", "0", f"<192.0.2.2,{ports[1]},0>"],
            ["hoarder", hoarder, "32", "2", "30", f"<192.0.2.1,{ports[2]},0>"],
            ["hoarder", hoarder, "0", "0", "0", f"<192.0.2.2,{ports[3]},0>"],
        ]
        self.assertEqual(rows("rds-info", "-m"), expected)
        self.assertEqual(rows("rdmascope", "rds", "--sort", "age"), expected)

    def test_rdmascope_puts_the_hoarder_first(self):
        self.assertEqual([row[4] for row in rows("rdmascope", "rds")], ["30", "1", "0", "0"])

    def test_json_has_every_field(self):
        expected = {"program": "hoarder", "pid": self.hoarder, "gets": 32, "puts": 2, "in_use": 30}
        expected |= {"address": "192.0.2.1", "port": self.ports[2], "tos": 0}
        self.assertEqual(report()["sockets"][0], expected)

    def test_filters_and_orders(self):
        for options, gets in (
            (["--pid", self.tidy], [41, 0]),
            (["--name", "oard"], [32, 0]),
            (["--in-use"], [32, 41]),
            (["--in-use", "--name", "absent"], []),
            (["--sort", "gets"], [41, 32, 0, 0]),
            (["--sort", "name"], [32, 0, 41, 0]),
            (["--sort", "pid"], [41, 0, 32, 0]),
        ):
            self.assertEqual([s["gets"] for s in report(*options)["sockets"]], gets, options)

    def test_a_snapshot_gives_the_same_answer(self):
        path = os.path.join(self.enterContext(tempfile.TemporaryDirectory()), "host.json")
        reader.text("snapshot", "--interval", "10ms", path)
        live = reader.text("rds")
        with guest.unloaded("rds_mr_info"):
            self.assertEqual(reader.text("--from", path, "rds"), live)


class Listing(unittest.TestCase):
    def test_ipv6_tos_and_unbound_sockets(self):
        with rds.Socket("2001:db8::1", tos=9) as bound, rds.Socket():
            addresses = [row[5] for row in rows("rds-info", "-m")]
            self.assertEqual(addresses, [f"<2001:db8::1,{bound.port},9>", "<::,0,0>"])
            self.assertEqual([s["address"] for s in report()["sockets"]], ["2001:db8::1", None])

    def test_a_name_stays_text(self):
        with rds.program(b"\x1b[2J\n\t\xff", rds.Socket):
            for command in READERS:
                self.assertEqual([row[0] for row in rows(*command)], ["\\u{1b}[2J\\n\\t\ufffd"])
            self.assertEqual(report()["sockets"][0]["program"], "\x1b[2J\n\t\ufffd")

    def test_a_creator_outside_the_pid_namespace_has_no_pid(self):
        with rds.program(b"outer", rds.Socket):
            (row,) = guest.in_child(lambda: rows("rds-info", "-m"), unshare=os.CLONE_NEWPID)
        self.assertEqual(row[:2], ["outer", "-"])

    def test_sockets_that_come_and_go_do_not_fail_it(self):
        done = threading.Event()

        def churn():
            while not done.is_set():
                for made in [rds.Socket() for _ in range(50)]:
                    made.close()

        thread = threading.Thread(target=churn)
        with rds.Socket("192.0.2.1") as steady:
            thread.start()
            self.addCleanup(thread.join)
            self.addCleanup(done.set)
            for _ in range(10):
                self.assertEqual(rows("rds-info", "-m")[0][5], f"<192.0.2.1,{steady.port},0>")

    def test_the_sample_shows_each_step(self):
        lines = map(str.split, guest.run("rds_map", "--", "rds-info", "-m").splitlines())
        counts = [line[2:5] for line in lines if line[-1].startswith("<192.0.2.1,")]
        self.assertEqual(counts, [["8", "0", "8"], ["8", "5", "3"], ["8", "8", "0"]])

    def test_pools_show_their_limit_and_depletion(self):
        self.addCleanup(rds.reload_transport)
        rds.reload_transport("rds_ib_mr_1m_pool_size=5")
        self.assertEqual([pool["limit"] for pool in report()["pools"]], [None, None])
        with rds.Pair() as pair:
            for _ in range(8):
                pair.map(size=4 * rds.PAGE)
            waits = rds.counters()["ib_rdma_mr_1m_pool_wait"]
            expected = [
                {"name": "8k", "limit": None, "waits": 0, "depleted": 0},
                {"name": "1m", "limit": 5, "waits": waits, "depleted": 3},
            ]
            self.assertEqual(report()["pools"], expected)
            self.assertRegex(reader.text("rds"), rf"\n1m +5 +{waits} +3\n")


class Refusals(unittest.TestCase):
    def refuses(self, command, cause, user=None):
        done = subprocess.run(command, capture_output=True, text=True, user=user)
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertRegex(done.stderr, f"^{command[0]}: .*{cause}.*\n$")

    def test_a_missing_module_is_named(self):
        with guest.unloaded("rds_mr_info"):
            for command in READERS:
                self.refuses(command, "modprobe rds_mr_info")

    def test_missing_rds_is_named(self):
        with guest.unloaded("rds_mr_info", "rds_rdma", "rds"):
            for command in READERS:
                self.refuses(command, "the rds module is not loaded")

    def test_a_missing_capability_is_named(self):
        for command in READERS:
            self.refuses(command, "CAP_NET_ADMIN", user=guest.NOBODY)

    def test_a_snapshot_says_why_it_has_no_sockets(self):
        directory = self.enterContext(tempfile.TemporaryDirectory())
        shutil.chown(directory, guest.NOBODY)
        path = os.path.join(directory, "host.json")
        command = ["rdmascope", "snapshot", "--interval", "10ms", path]
        subprocess.run(command, user=guest.NOBODY, capture_output=True, check=True)
        self.refuses(["rdmascope", "--from", path, "rds"], "CAP_NET_ADMIN")


if __name__ == "__main__":
    ktap.main()
