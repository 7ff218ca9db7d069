#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""On Debian's own kernel, healthy programs give no finding, and the probe leaves nothing behind."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from lib import guest, ktap, programs, reader, why
from lib.silence import Silence


class Healthy(Silence):
    def test_an_idle_connection_and_a_closed_one(self):
        for scenario in ("healthy", "closed"):
            with why.staged(scenario):
                for under in (), reader.AS_NOBODY:
                    diagnosis = why.why(under=under)
                    self.assertEqual(diagnosis["verdict"], "incomplete", diagnosis)
        self.assertIn("2 QPs in ERR", " ".join(diagnosis["notes"]))

    def test_a_whole_run_of_ib_send_bw(self):
        self.check(programs.perftest("ib_send_bw"), 6)

    def test_a_whole_run_of_ib_read_bw(self):
        self.check(programs.perftest("ib_read_bw"), 6)

    def test_a_whole_run_of_ib_write_bw_over_rdma_cm(self):
        self.check(programs.perftest("ib_write_bw", "-R"), 6)

    def test_a_whole_run_of_rping(self):
        self.check(programs.rping, 2000)


class Probe(unittest.TestCase):
    def test_it_gives_the_attributes_that_the_program_set(self):
        with why.staged("path-mtu" if guest.DEBIAN != "6.1" else "healthy") as stall:
            sender, receiver = reader.data("qp", "--pid", stall.pid)
            cqs = [cq["id"] for cq in reader.data("cq", "--pid", stall.pid)]
            elsewhere = reader.data("qp", sender["id"], under=("unshare", "--pid", "--fork"))
        self.assertEqual(elsewhere[0]["queried"], sender["queried"])
        expected = {
            **{"send_cq": cqs[0], "recv_cq": cqs[0], "srq": None, "dlid": None},
            **{"sgid": "::ffff:192.0.2.1", "dgid": "::ffff:192.0.2.2", "netdev_mtu": 1500},
            **{"path_mtu": 1024, "access": 7, "timeout": 14, "retry_cnt": 7, "rnr_retry": 7},
            **{"max_rd_atomic": 4, "max_dest_rd_atomic": 4, "max_send_wr": 63, "max_recv_wr": 63},
        }
        self.assertEqual({key: sender["queried"][key] for key in expected}, expected)
        self.assertEqual(receiver["queried"]["path_mtu"], 1024 if guest.DEBIAN == "6.1" else 512)
        self.assertEqual(sender["peer"]["owner"]["pid"], stall.pid)

    def test_it_sees_every_qp_of_more_than_its_ring_holds(self):
        with guest.holding(qp=5000) as pid:
            rows = reader.data("qp", "--pid", pid)
        self.assertEqual(sum("queried" in row for row in rows), 5000)

    def test_it_is_not_attached_between_the_samples(self):
        def descriptors():
            links = Path(f"/proc/{process.pid}/fd").iterdir()
            return " ".join(guest.outcome(lambda link=link: os.readlink(link)) for link in links)

        def is_asleep():
            return "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text()

        with subprocess.Popen(["rdmascope", "why", "--interval", "10m"]) as process:
            try:
                guest.wait_until(is_asleep, "the first sample")
                self.assertIn("bpf-prog", descriptors())
                self.assertNotRegex(descriptors(), "bpf.link")
            finally:
                process.kill()

    def test_an_ordinary_user_is_told_that_root_would_see_more(self):
        with why.staged("healthy"):
            (user,), (root,) = (why.why(under=it)["coverage"] for it in (reader.AS_NOBODY, ()))
        self.assertEqual((user["step"], root["step"]), ("run as root", None))
        self.assertFalse(any(spot["curable"] for spot in root["blind"]))

    def test_under_lockdown_it_says_so_and_goes_on(self):
        # A real lockdown would last for the tests that follow.
        locked = (
            *("unshare", "--mount", "sh", "-c"),
            "mount -t tmpfs none /sys/kernel/security && "
            'echo "none integrity [confidentiality]" >/sys/kernel/security/lockdown && exec "$@"',
            "sh",
        )
        with why.staged("no-receive"):
            done = reader.attempt("why", "--json", under=locked)
        diagnosis = json.loads(done.stdout)
        self.assertEqual(why.chain(diagnosis["findings"][0]), ["no-receive", "rnr-wait"])
        self.assertIn("the kernel is locked down", " ".join(diagnosis["notes"]))


if __name__ == "__main__":
    ktap.main()
