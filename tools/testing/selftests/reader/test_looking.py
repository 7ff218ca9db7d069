#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Looking loads no module."""

import subprocess
import unittest
from pathlib import Path

from lib import guest, ktap, reader


def modules():
    return [line.split()[0] for line in Path("/proc/modules").read_text().splitlines()]


def unload(*prefixes):
    def are_gone():
        names = [name for name in modules() if name.startswith(prefixes)]
        subprocess.run(["rmmod", *names], capture_output=True, check=False)
        return not names

    guest.wait_until(are_gone, "the modules to go")


class Looking(unittest.TestCase):
    def test_neither_rds_nor_the_rdma_core_is_loaded_by_a_look(self):
        self.addCleanup(guest.run, "rdma-stack", "patched")
        unload("rds")
        before = modules()
        reader.text("metrics")
        reader.text("snapshot", "--interval", "10ms")
        self.assertIn("the rds module is not loaded", reader.attempt("rds").stderr)
        self.assertEqual(modules(), before)

        guest.run("rdma", "link", "delete", guest.DEVICE)
        unload("rdma_", "ib_", "iw_", "siw")
        self.assertIn("no RDMA support loaded", reader.attempt().stderr)
        self.assertNotIn("ib_core", modules())
        # It is the reader that holds back, and not this kernel that could not load it.
        guest.run("rdma", "link")
        self.assertIn("ib_core", modules())


if __name__ == "__main__":
    ktap.main()
