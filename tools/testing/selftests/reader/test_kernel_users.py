#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Outages of the kernel's own NVMe, NFS and RDS are named, and their healthy I/O is not."""

import contextlib
import subprocess
import sys
import unittest
from pathlib import Path

from lib import guest, ktap, programs, reader, recorder, slow_files, storage, why, wire

ADDRESS = "192.0.2.1"
CONTROLLER = "NVMe controller nvme0 (disk)"


def look(*arguments):
    return why.why("--interval", "1s", *arguments)


def finding(cause, diagnose=look):
    """Waits for the one with that cause anywhere in its chain."""

    def search():
        seen[:] = diagnose()["findings"]
        return next((it for it in seen if cause in why.chain(it)), None)

    seen = []
    try:
        return guest.wait_until(search, cause, seconds=40)
    except AssertionError as error:
        raise AssertionError(f"{error}: {seen}") from None


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def reading(path, *options):
    return running("dd", f"if={path}", "of=/dev/null", "bs=4k", "iflag=direct", *options)


class Case(unittest.TestCase):
    def load(self, *modules):
        def unload():
            return subprocess.run(["modprobe", "-qr", *modules], check=False).returncode == 0

        guest.run("modprobe", "-a", *modules)
        self.addCleanup(guest.wait_until, unload, "the modules to unload")

    def assert_silent(self):
        diagnosis = look()
        self.assertEqual(diagnosis["findings"], [])
        return diagnosis


class Nvme(Case):
    def setUp(self):
        guest.run("modprobe", "brd")
        self.load("nvmet_rdma", "nvme_rdma")

    def test_a_target_that_goes_and_comes_back(self):
        link = self.enterContext(storage.nvme_target(ADDRESS))
        history, since = self.enterContext(recorder.recording("--interval", "1s")), recorder.now()
        self.enterContext(storage.nvme_controller(ADDRESS, "--reconnect-delay=1"))
        owners = {tuple(it["owner"].values()) for it in reader.data("qp", "--name", "disk")}
        self.assertEqual(owners, {("kernel", "nvme_rdma", "nvme0 (disk)")})
        self.assertIn("kernel-users", self.assert_silent()["coverage"][0]["checked"])

        subsystem = link.resolve()
        link.unlink()
        lost = finding("target-lost", lambda: look("--name", "nvme0"))
        self.assertEqual(lost["summary"], f"{CONTROLLER} has lost its target {ADDRESS}:4420")
        self.assertRegex(str(lost["evidence"]), "nothing listens on port 4420.*logged: nvme nvme0")
        self.assertRegex(reader.text("metrics", "--why"), r'findings\{cause="target-lost".* 1\n')
        redacted = reader.text("snapshot", "--redact", "--interval", "100ms")
        self.assertNotRegex(redacted, f"nvme0|disk\\)|{ADDRESS}")
        guest.wait_until(lambda: "target-lost" in str(history.events()), "the recorder")

        link.symlink_to(subsystem)
        state = Path("/sys/class/nvme/nvme0/state")
        guest.wait_until(lambda: state.read_text() == "live\n", "the controller")
        self.assert_silent()
        (past,) = history.why(since)["findings"]
        self.assertEqual(past["summary"], lost["summary"])
        self.assertIn("for nvme0 (disk): CM id", str(history.events("--name", "nvme0")))

    def test_a_wrong_port_and_a_wrong_name(self):
        self.enterContext(storage.nvme_target(ADDRESS))
        for options, cause, words in (
            ("-s 4421 -n disk", "rejected", "nvme nvme0: Connect rejected"),
            ("-s 4420 -n typo", "target-refused", 'subsysnqn "typo"'),
        ):
            _, diagnosis = recorder.run(f"nvme connect -t rdma -a {ADDRESS} {options}")
            self.assertEqual([it["cause"] for it in diagnosis["elsewhere"]], [cause], diagnosis)
            self.assertIn(words, " ".join(diagnosis["elsewhere"][0]["evidence"]))
            self.assertNotIn("efault", str(diagnosis))
            self.assertIn("Meanwhile the kernel logged: nvme", diagnosis["summary"])

    def test_a_disk_that_hangs_behind_the_target(self):
        files = self.enterContext(slow_files.mounted())
        self.enterContext(storage.nvme_target(ADDRESS, f"{files.directory}/1"))
        self.enterContext(reading(self.enterContext(storage.nvme_controller(ADDRESS))))
        self.assert_silent()
        with programs.stopped(int(guest.run("pgrep", "-x", "slow_files"))):
            stalled = finding("io-stalled")
        self.assertRegex(stalled["summary"], r"^NVMe controller nvme0 \(disk\) gets no answer")
        self.assertIn("the link is sound", str(stalled["evidence"]))

    def test_a_path_that_loses_every_packet(self):
        self.enterContext(wire.wired())
        self.enterContext(storage.nvme_target(wire.FAR))
        disk = self.enterContext(storage.nvme_controller(wire.FAR, "--keep-alive-tmo=120"))
        with contextlib.ExitStack() as readers, wire.cut():
            readers.enter_context(reading(disk, "count=1"))
            found = finding("io-stalled", lambda: look("--device", "rxe_near"))
        self.assertEqual(why.chain(found), ["no-answer", "io-stalled"])
        self.assertEqual(found["subject"]["owner"]["user"], "nvme0 (disk)")
        self.assertRegex(str(found["evidence"]), f"dropped .* to {wire.FAR} on near .QDISC_")


class Nfs(Case):
    def test_a_server_that_stops(self):
        self.load("rpcrdma", "nfsd", "nfsv4")
        exported, mounted = self.enterContext(storage.nfs_mount(ADDRESS))
        (exported / "file").write_bytes(bytes(4096))
        (mounted / "file").read_bytes()
        self.assertTrue(reader.data("qp", "--name", mounted))

        guest.run("rpc.nfsd", "0")
        with contextlib.ExitStack() as stack:
            stack.enter_context(reading(mounted / "file"))
            stack.callback(storage.start_nfsd)
            lost = finding("target-lost")
        expected = f"NFS mount {mounted} ({ADDRESS}:/) has lost its server {ADDRESS}:20049"
        self.assertEqual(lost["summary"], expected)


RDS_END = """import socket, sys, time
it = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
it.bind((sys.argv[1], 4000 if len(sys.argv) == 2 else 4001))
while len(sys.argv) == 2:
    it.recv(8192)
    time.sleep(0.05)
while True:
    it.sendto(bytes(4000), (sys.argv[2], 4000))"""


class Rds(Case):
    def flood(self, source):
        """A slow receiver, and a sender that has had to wait for it."""

        def waits():
            rows = map(str.split, guest.run("rds-info", "-c").splitlines())
            return next(row[1] for row in rows if row[:1] == ["cong_send_blocked"])

        self.addCleanup(guest.run, "sh", "-c", "rmmod rds_rdma && modprobe rds_rdma")
        receiver = self.enterContext(running(sys.executable, "-Sc", RDS_END, ADDRESS))
        guest.wait_until(lambda: " 4000 " in guest.run("rds-info", "-k"), "the receiver")
        before = waits()
        sender = self.enterContext(running(sys.executable, "-Sc", RDS_END, source, ADDRESS))
        guest.wait_until(lambda: waits() != before, "a wait")
        return receiver, sender

    def test_a_receiver_that_is_slow_and_then_stopped(self):
        receiver, sender = self.flood(ADDRESS)
        self.assert_silent()
        self.assertTrue(reader.data("qp", "--name", f"{ADDRESS} to {ADDRESS}"))

        with programs.stopped(receiver.pid):
            found = finding("rds-blocked")
        self.assertEqual(why.chain(found), ["rds-congested", "rds-blocked"])
        pids = [it["subject"]["owner"]["pid"] for it in (found, *found["consequences"])]
        self.assertEqual(pids, [receiver.pid, sender.pid])
        self.assertIn(f"RDS socket {ADDRESS}:4000", found["summary"])

    def test_a_sender_that_the_kernel_does_not_wake(self):
        _, sender = self.flood("192.0.2.2")
        found = finding("rds-blocked")
        self.assertEqual(found["subject"]["owner"]["pid"], sender.pid)
        self.assertIn("no longer congested", found["summary"])


if __name__ == "__main__":
    ktap.main()
