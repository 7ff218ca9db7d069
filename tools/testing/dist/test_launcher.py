#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""pdsh gathers a job's snapshots over ssh, from two hosts that are network namespaces."""

import contextlib
import subprocess
import unittest
from pathlib import Path

from lib import guest, ktap, why

HOSTS = {"stall0": "198.51.100.1", "stall1": "198.51.100.2"}
KEY = "/root/key"


@contextlib.contextmanager
def sshd(host):
    options = f"HostKey={KEY}", f"AuthorizedKeysFile={KEY}.pub", "StrictModes=no", "PidFile=none"
    named = "unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "sh"
    server = "/usr/sbin/sshd", "-D", "-f", "/dev/null", *(f"-o{it}" for it in options)
    guest.run("ip", "-n", host, "link", "set", "lo", "up")
    with subprocess.Popen(["ip", "netns", "exec", host, *named, *server]) as process:
        try:
            guest.wait_until(lambda: guest.run("ss", "-N", host, "-Hltn", "sport = :22"), "sshd")
            yield
        finally:
            process.terminate()


class Launcher(unittest.TestCase):
    def test_both_ends_are_gathered_and_a_missing_one_is_named(self):
        Path("/run/sshd").mkdir(exist_ok=True)
        guest.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY)
        Path("/root/known").write_text("* " + Path(f"{KEY}.pub").read_text())
        ssh = f"PDSH_SSH_ARGS_APPEND=-i {KEY} -oUserKnownHostsFile=/root/known"
        pdsh = "pdsh", "-S", "-R", "ssh", "-t", "120", "-w", "198.51.100.[1-2]"
        # Unlike real hosts, these see each other's devices.
        command = "rdmascope snapshot /tmp/job42/ --device rxe_$(hostname)"
        with why.staged("peer-not-ready", veth=True), sshd("stall0"), sshd("stall1"):
            guest.run("ip", "netns", "exec", "stall0", "env", ssh, *pdsh, command)

        files = sorted(Path("/tmp/job42").iterdir())
        self.assertEqual([it.name for it in files], [f"{host}.json.gz" for host in HOSTS])
        (finding,) = why.why("--from", "/tmp/job42")["findings"]
        self.assertEqual(why.chain(finding), ["peer-not-ready", "no-answer"])

        files[1].unlink()
        alone = why.why("--from", "/tmp/job42")
        self.assertEqual(list(map(why.chain, alone["findings"])), [["no-answer"]])
        self.assertIn(HOSTS["stall1"], " ".join(alone["notes"]))


if __name__ == "__main__":
    ktap.main()
