#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Debian's own binary modules run on our RDMA core, and those that could not are refused."""

import mmap
import os
import random
import subprocess
import unittest
from pathlib import Path

from lib import guest, ktap, nldev, storage
from lib.nldev import Attr, Nldev, attrs
from lib.parity import answer, compare

ADDRESS = "192.0.2.1"
KINDS = (*nldev.PLAIN, nldev.CM_ID)
DATA = random.Random(1).randbytes(1 << 20)


def survey():
    with Nldev() as link:
        request = attrs(dev_index=link.index, driver_details=1)
        return {kind.name: answer(link, kind, request, True) for kind in KINDS}


def round_trip(descriptor):
    """What comes back of DATA, with no cache on the way."""
    with mmap.mmap(-1, len(DATA)) as sent, mmap.mmap(-1, len(DATA)) as received:
        sent.write(DATA)
        os.pwrite(descriptor, sent, 0)
        os.preadv(descriptor, [received], 0)
        return received.read()


class OnOurCore(unittest.TestCase):
    def setUp(self):
        self.addCleanup(guest.run, "rdma-stack", "patched")

    def load(self, *modules):
        guest.run("modprobe", "-a", *modules)
        self.addCleanup(guest.wait_until, lambda: self.unload(modules), "the modules to unload")
        # The kernel marks what was built outside Debian's tree.
        for module in modules:
            self.assertEqual(Path(f"/sys/module/{module}/taint").read_text(), "\n")
        self.assertIn("O", Path("/sys/module/ib_core/taint").read_text())

    def unload(self, modules):
        return subprocess.run(["modprobe", "-qr", *modules], check=False).returncode == 0

    def open_direct(self, path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_DIRECT)
        self.addCleanup(os.close, descriptor)
        return descriptor

    def assert_parity(self, owners):
        """Once the last acknowledgment is in, Rust and C agree, and have the objects of those."""
        guest.wait_until(lambda: survey() == survey(), "the connections to be idle")
        answers = compare(survey)
        for kind, expected in {"pd": owners, "cm_id": owners, "qp": {"rdma_cm"}}.items():
            names = {entry.payload(Attr.KERN_NAME) for _, entry in answers[kind][1]}
            self.assertLessEqual({f"{name}\0".encode() for name in expected}, names, kind)
        self.assertTrue(answers["mr"][1] and answers["cq"][1])

    def test_nvme_over_fabrics(self):
        self.load("brd", "nvmet_rdma", "nvme_rdma")
        self.enterContext(storage.nvme_target(ADDRESS))
        # A keep-alive would move the PSNs between Rust's answer and C's.
        disk = self.enterContext(storage.nvme_controller(ADDRESS, "-k", "3600"))

        self.assertEqual(round_trip(self.open_direct(disk)), DATA)
        self.assertEqual(Path("/dev/ram0").read_bytes()[: len(DATA)], DATA)
        self.assert_parity({"nvme_rdma", "nvmet_rdma"})

    def test_nfs(self):
        self.load("rpcrdma", "nfsd", "nfsv4")
        exported, mounted = self.enterContext(storage.nfs_mount(ADDRESS))
        self.assertIn("proto=rdma", guest.run("findmnt", "-no", "options", mounted))

        self.assertEqual(round_trip(self.open_direct(mounted / "file")), DATA)
        self.assertEqual((exported / "file").read_bytes(), DATA)
        self.assert_parity({"rpcrdma"})

    def test_a_cards_driver_loads(self):
        self.load("mlx5_ib")


class Mixtures(unittest.TestCase):
    """As after the package is installed or removed, with the other stack still loaded."""

    def refused(self, module, *source):
        done = subprocess.run(
            ["modprobe", *source, module], capture_output=True, text=True, check=False
        )
        self.assertIn("Unknown symbol", done.stderr, module)

    def check(self, stack, *other):
        self.addCleanup(guest.run, "rdma-stack", "patched")
        guest.run("rdma-stack", stack)
        guest.run("rdma", "link", "delete", guest.DEVICE)
        for module in ("rdma_rxe_info", "rds_rdma", "rdma_ucm", "ib_uverbs"):
            if os.path.exists(f"/sys/module/{module}"):
                guest.run("rmmod", module)
        for module in ("ib_uverbs", "rds_rdma", "rds_tcp"):
            self.refused(module, *other)

    def test_debians_halves_do_not_load_on_ours(self):
        self.check("patched", "-d", "/usr/local/stock")

    def test_ours_do_not_load_on_debians(self):
        self.check("stock")


if __name__ == "__main__":
    ktap.main()
