#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What the reader makes of a card or a link that misbehaves."""

import time
import unittest
from pathlib import Path

from lib import connectx, guest, ktap, reader, why

CARD = guest.DEVICE


def causes(under=reader.AS_NOBODY):
    diagnosis = why.why("-d", CARD, "--interval", "700ms", under=under)
    return [it["cause"] for it in diagnosis["findings"] + diagnosis["warnings"]]


class Trouble(unittest.TestCase):
    def setUp(self):
        guest.wait_until(lambda: all(map(connectx.is_active, guest.CARDS)), "the ports")
        connectx.zero()

    def test_a_link_that_is_down_under_a_connection(self):
        with why.staged("healthy"), connectx.told("link down"):
            guest.wait_until(lambda: not connectx.is_active(CARD), "the link")
            self.assertIn("port-down", causes())

    def test_no_subnet_manager_is_named_though_nothing_uses_the_port(self):
        with connectx.told("manager off"):
            guest.wait_until(lambda: not connectx.is_active(CARD), "the link")
            self.assertEqual(causes(), ["no-subnet-manager"])

    def test_a_count_matters_only_while_it_grows(self):
        for counter, cause in ("link_downed", "link-flapped"), ("symbol_error", "link-errors"):
            with connectx.counting(CARD, **{f"{counter}_counter": 1}):
                self.assertEqual(causes(), [cause])
            self.assertEqual(causes(), [])

    def test_a_narrow_pcie_link(self):
        with connectx.told("lanes 4"):
            self.assertEqual(causes(), ["pcie-slow"])
        self.assertEqual(causes(), [])

    def test_a_query_that_fails_is_not_taken_for_health(self):
        with why.staged("healthy"), connectx.told("fail QUERY_QP"):
            diagnosis = why.why()
        self.assertEqual((diagnosis["verdict"], diagnosis["findings"]), ("incomplete", []))

    def test_a_slow_query_is_waited_for(self):
        with guest.holding(qp=2) as pid, connectx.told("delay QUERY_QP 300"):
            start = time.monotonic()
            self.assertEqual(len(reader.data("-d", CARD, "qp", "--pid", pid)), 2)
            self.assertGreater(time.monotonic() - start, 0.6)

    # The card does not come back, so this is the last test of the last file.
    def test_z_the_driver_notices_dead_firmware_and_the_reader_does_not_hang(self):
        with Path("/dev/kmsg").open("w") as log:
            print("rdmascope: a test kills the firmware", file=log)
        connectx.order(CARD, "firmware", "dead")
        guest.wait_until(lambda: "health" in guest.run("dmesg").split("kills the")[1], "the driver")
        # The driver takes the device away before, during or after the look.
        done = reader.attempt("why", "-d", CARD, "--interval", "200ms", under=("timeout", "200"))
        self.assertIn(done.returncode, range(4), done.stderr)
        self.assertRegex(done.stdout + done.stderr, r"\S")
        self.assertNotIn("Nothing is stuck", done.stdout)


if __name__ == "__main__":
    ktap.main()
