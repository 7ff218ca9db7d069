#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Each way to install the reader gives one that works, on both kinds of machine."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, why

DIST = Path("/usr/local/dist")
DATA = Path(__file__).parent / "data"


def one(pattern):
    (path,) = DIST.glob(pattern)
    return path


def attempt(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


class Install(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def diagnoses_a_stall(self, *program):
        self.assertIn("features: probes\n", guest.run(*program, "--version"))
        with why.staged("wrong-qpn"):
            status, output, errors = attempt(*program, "why", "--json")
        self.assertEqual(status, 1, errors)
        # On a stock kernel, that takes the probe.
        self.assertEqual([it["cause"] for it in json.loads(output)["findings"]], ["wrong-qpn"])

    def alone(self, program):
        """The command that runs it with self.root, which holds no library, as its root."""
        self.assertEqual(list(self.root.rglob("*.so*")), [])
        script = (
            'for it in proc sys dev; do mount --rbind -o X-mount.mkdir /$it "$0/$it"; done; '
            'exec chroot "$0" "$@"'
        )
        return "unshare", "--mount", "sh", "-ec", script, self.root, program

    def unpack(self, machine):
        guest.run("tar", "-xf", one(f"*-{machine}.tar.gz"), "-C", self.root, "--strip-components=1")

    def test_the_tarball_needs_no_library(self):
        self.unpack("x86_64")
        self.diagnoses_a_stall(*self.alone("/bin/rdmascope"))
        self.assertIn("Counters:", guest.run(*self.alone("/bin/rds-info"), "-c"))

    def test_the_package_installs_in_an_empty_system(self):
        guest.run("dpkg", "--root", self.root, "--log=/dev/null", "--install", one("*_amd64.deb"))
        self.diagnoses_a_stall(*self.alone("/usr/bin/rdmascope"))

    def test_pip_installs_it_for_an_ordinary_user(self):
        os.chown(self.root, guest.NOBODY, guest.NOBODY)
        as_nobody = "setpriv", "--reuid", guest.NOBODY, "env", f"HOME={self.root}"
        options = "--user", "--break-system-packages", "--no-index", "--find-links", DIST
        guest.run(*as_nobody, "pip", "install", *options, "rdmascope")
        self.diagnoses_a_stall(*self.alone("/.local/bin/rdmascope"))

    def test_cargo_installs_it_from_git(self):
        self.diagnoses_a_stall("/usr/local/cargo/bin/rdmascope")

    def test_arm64_reads_files_as_x86_64_does(self):
        self.unpack("aarch64")
        snapshot = self.root / "stall.json.gz"
        with why.staged("no-receive"):
            guest.run("rdmascope", "snapshot", snapshot)
        for arguments, word in (
            (("why", "--from", snapshot), "no-receive"),
            (("qp", "--json", "--from", DATA / "snapshot-v1.json"), "remote_qpn"),
            (("events", "--json", "--history", DATA / "history-v1"), "qp_created"),
        ):
            emulated = attempt("qemu-aarch64", self.root / "bin/rdmascope", *arguments)
            self.assertIn(word, emulated[1], emulated[2])
            self.assertEqual(emulated, attempt("rdmascope", *arguments))

    def test_checksums_and_man_pages(self):
        checked = guest.run("env", "-C", DIST, "sha256sum", "--check", "SHA256SUMS")
        self.assertEqual(checked.count(": OK\n"), 6)
        self.assertIn("--redact", guest.run("man", "8", "rdmascope"))
        self.assertIn("MRs", guest.run("man", "8", "rds-info"))


if __name__ == "__main__":
    ktap.main()
