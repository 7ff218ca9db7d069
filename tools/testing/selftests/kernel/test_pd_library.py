#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The library as it is installed, and the sample that uses it."""

import fcntl
import re
import subprocess
from pathlib import Path

from lib import guest, ktap, pd_case
from lib.nldev import Attr


class Library(pd_case.Case):
    def test_pkg_config_leads_to_the_header_and_the_library(self):
        def variable(name):
            return Path(guest.run("pkg-config", f"--variable={name}", "librdma-pd-share").strip())

        flags = guest.run("pkg-config", "--libs", "librdma-pd-share").split()
        self.assertLessEqual({"-lrdma-pd-share", "-libverbs"}, set(flags))
        header = (variable("includedir") / "rdma_pd_share.h").read_text()
        symbols = guest.run(
            "nm", "-Dj", "--defined-only", variable("libdir") / "librdma-pd-share.so"
        )
        declared = re.findall(r"^\w.*\b(rdma_pd_\w+)\(", header, re.MULTILINE)
        self.assertEqual(len(declared), 3)
        self.assertEqual(
            {symbol for symbol in symbols.split() if symbol.startswith("rdma_")},
            {f"{name}@@RDMA_PD_SHARE_1.0" for name in declared},
        )

    def test_an_exported_descriptor_is_closed_on_exec(self):
        handle = self.context().alloc()
        self.assertEqual(handle.process.call("export_flags", handle.address)[0], fcntl.FD_CLOEXEC)

    def test_the_sample_holds_one_pd_in_three_processes(self):
        with subprocess.Popen(
            ["share_pd", guest.DEVICE], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as sample:
            pids = [int(pid) for pid in re.findall(r"\d+", sample.stderr.readline())]
            sharers = self.only_pd().table(Attr.CTX)
        self.assertEqual(sample.returncode, 0)
        self.assertEqual([sharer[Attr.PID] for sharer in sharers], pids)
        self.assertEqual((len(set(pids)), pids[0]), (3, sample.pid))

    def test_the_sample_runs_a_command_and_passes_its_status_on(self):
        script = "rdma res show ctx | wc -l; exit 7"
        done = subprocess.run(["share_pd", "--", "sh", "-c", script], capture_output=True)
        self.assertEqual((done.stdout, done.returncode), (b"3\n", 7))

    def test_the_sample_names_a_missing_device(self):
        done = subprocess.run(["share_pd", "absent0"], capture_output=True, text=True)
        self.assertEqual(done.stderr, "share_pd: no RDMA device named absent0\n")
        self.assertEqual(done.returncode, 1)


if __name__ == "__main__":
    ktap.main()
