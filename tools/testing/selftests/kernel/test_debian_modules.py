#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Debian's own binary modules run on our RDMA core, and those that could not are refused."""

import contextlib
import mmap
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, nldev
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

    def mount(self, *arguments):
        guest.run("mount", *arguments)
        self.addCleanup(guest.run, "umount", arguments[-1])

    def directory(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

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

    @contextlib.contextmanager
    def nvme_target(self):
        with contextlib.ExitStack() as stack:

            def make(path, **settings):
                path.mkdir()
                stack.callback(path.rmdir)
                for name, value in settings.items():
                    (path / name).write_text(value)
                return path

            config = Path("/sys/kernel/config/nvmet")
            subsystem = make(config / "subsystems/disk", attr_allow_any_host="1")
            make(subsystem / "namespaces/1", device_path="/dev/ram0", enable="1")
            port = make(
                config / "ports/1",
                addr_trtype="rdma",
                addr_adrfam="ipv4",
                addr_traddr=ADDRESS,
                addr_trsvcid="4420",
            )
            (port / "subsystems/disk").symlink_to(subsystem)
            stack.callback((port / "subsystems/disk").unlink)
            yield

    def test_nvme_over_fabrics(self):
        self.load("brd", "nvmet_rdma", "nvme_rdma")
        if not os.path.ismount("/sys/kernel/config"):
            self.mount("-t", "configfs", "none", "/sys/kernel/config")
        self.enterContext(self.nvme_target())
        # A keep-alive would move the PSNs between Rust's answer and C's.
        guest.run(*f"nvme connect -t rdma -a {ADDRESS} -s 4420 -n disk -k 3600".split())
        self.addCleanup(guest.run, "nvme", "disconnect", "-n", "disk")
        guest.wait_until(Path("/dev/nvme0n1").exists, "the namespace")

        self.assertEqual(round_trip(self.open_direct("/dev/nvme0n1")), DATA)
        self.assertEqual(Path("/dev/ram0").read_bytes()[: len(DATA)], DATA)
        self.assert_parity({"nvme_rdma", "nvmet_rdma"})

    def test_nfs(self):
        self.load("rpcrdma", "nfsd", "nfsv4")
        exported, mounted = self.directory(), self.directory()
        self.mount("-t", "tmpfs", "none", "/var/lib/nfs")
        self.mount("-t", "tmpfs", "none", exported)
        self.mount("-t", "nfsd", "none", "/proc/fs/nfsd")
        Path("/var/lib/nfs/etab").touch()
        guest.run("exportfs", "-io", "rw,fsid=0,insecure,no_root_squash", f"{ADDRESS}:{exported}")
        self.addCleanup(guest.run, "exportfs", "-ua")
        # It complains that there is no rpcbind, which version 4 does without.
        mountd = subprocess.Popen(["rpc.mountd", "-F", "-N", "3"], stderr=subprocess.DEVNULL)
        self.addCleanup(self.enterContext(mountd).kill)
        guest.run("rpc.nfsd", "-N", "3", "--grace-time=10", "--rdma=20049", "1")
        self.addCleanup(guest.run, "rpc.nfsd", "0")
        self.mount("-t", "nfs4", "-o", "rdma,port=20049,retry=0", f"{ADDRESS}:/", mounted)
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
