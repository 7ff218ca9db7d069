#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""RDS_INFO_MRS while MRs, sockets and modules come and go. The debug kernel sees the most."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, rds


class WhileAReaderLoops(unittest.TestCase):
    def setUp(self):
        self.log = Path(self.enterContext(tempfile.TemporaryDirectory()), "log")
        with self.log.open("w") as log:
            self.reader = subprocess.Popen(["rds_watch"], stdin=subprocess.PIPE, stdout=log)
        self.addCleanup(self.stop)
        self.sees("0")

    def stop(self):
        self.reader.stdin.close()
        self.assertEqual(self.reader.wait(), 0)

    def sees(self, what):
        def seen():
            self.assertIsNone(self.reader.poll())
            return self.log.read_text().split()[-1:] == [what]

        guest.wait_until(seen, f"the reader to see {what}")

    def test_in_use_is_never_negative(self):
        with rds.Pair() as pair:
            for _ in range(50):
                pair.free(pair.map())
                pair.write(pair.map(rds.USE_ONCE), b"x")
            self.sees("0")
            self.assertEqual(pair.owner.record()[2:4], (100, 100))
        self.assertIn("1", self.log.read_text().split())

    def test_sockets_close_with_mrs_held(self):
        for held in range(1, 6):
            with rds.Pair() as pair:
                for _ in range(held):
                    pair.map(acknowledge=False)
                self.sees(str(held))
            self.sees("0")

    def test_the_provider_unloads_and_loads(self):
        with rds.Pair() as pair:
            for held in range(1, 6):
                with guest.unloaded("rds_mr_info"):
                    self.sees("absent")
                    pair.map()
                self.sees(str(held))

    def test_the_transport_unloads_and_loads(self):
        for _ in range(3):
            with rds.Pair() as pair:
                pair.map()
                self.sees("1")
            with guest.unloaded("rds_rdma"):
                self.sees("0")
                with guest.unloaded("rds_mr_info"):
                    self.sees("absent")


if __name__ == "__main__":
    ktap.main()
