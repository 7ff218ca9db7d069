#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Snapshots, their differences and metrics, of real objects."""

import gzip
import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, reader
from lib.reader import KIB, MIB, data, text

QUICKLY = ("--interval", "10ms")


class Case(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.work = self.enterContext(reader.workload(reader.HOSTILE_NAME))
        self.work.order("mr", MIB)

    def snapshot(self, name):
        text("snapshot", self.directory / name, *QUICKLY)
        return self.directory / name


class Snapshots(Case):
    def test_a_snapshot_gives_the_answers_that_the_machine_gave(self):
        self.work.order("pair")
        self.work.order("srq", 2)
        if not guest.DEBIAN:
            self.work.order("import", 4 * KIB)
        commands = [["tree"], ["ctx"], ["pd"], ["qp"], ["cq"], ["srq"], ["mr", "--json"]]
        live = [text(*command) for command in commands]
        owners = data()["owners"]
        path = self.snapshot("host.json.gz")
        self.work.order("mr", MIB)
        self.assertEqual([text("--from", path, *command) for command in commands], live)
        self.assertEqual(data("--from", path)["owners"], owners)

    def test_a_snapshot_has_ports_gids_counters_and_two_samples(self):
        self.work.order("pair", 1)
        path = self.snapshot("host.json.gz")
        self.assertEqual(path.stat().st_mode & 0o777, 0o600)
        saved = json.loads(gzip.decompress(path.read_bytes()))
        lacking = {"details", "raw", "rds", "sharers"} if guest.DEBIAN else set()
        self.assertEqual({it["topic"] for it in saved["omitted"]} - {"rings"}, lacking)
        self.assertEqual(bool(saved["omitted"]), bool(lacking))
        self.assertLess(saved["earlier"]["monotonic_ns"], saved["sample"]["monotonic_ns"])
        for sample in (saved["earlier"], saved["sample"]):
            [device] = sample["devices"]
            [port] = device["ports"]
            self.assertEqual(port["netdev"], {"name": "dummy0", "mtu": 1500})
            self.assertIn("::ffff:192.0.2.2", [gid["address"] for gid in port["gids"]])
            self.assertIn("sent_pkts", port["counters"])
            if guest.DEBIAN:
                self.assertTrue(all("queried" in qp for qp in device["qps"]))
            else:
                self.assertTrue(all("raw" in queue for queue in device["qps"] + device["cqs"]))

    def test_a_snapshot_taken_without_root_remembers_what_it_lacks(self):
        path = self.directory / "nobody.json"
        path.write_text(text("snapshot", *QUICKLY, under=reader.AS_NOBODY))
        self.assertIn("keys are left out", reader.attempt("--from", path, "mr").stderr)

    def test_a_full_disk_leaves_the_old_file_and_nothing_else(self):
        guest.run("mount", "-t", "tmpfs", "-o", "size=8k", "tmpfs", self.directory)
        self.addCleanup(guest.run, "umount", self.directory)
        self.enterContext(guest.holding(mr=100))
        path = self.directory / "host.json"
        old = '{"format":"rdmascope-snapshot","version":1,"host":{}}'
        path.write_text(old)
        done = reader.attempt("snapshot", path, *QUICKLY)
        self.assertEqual(done.returncode, 2)
        self.assertEqual(done.stderr, f"rdmascope: cannot write {path}: No space left on device\n")
        self.assertEqual([file.read_text() for file in self.directory.iterdir()], [old])

    def test_a_snapshot_does_not_differ_from_a_machine_where_nothing_has_happened(self):
        self.work.order("pair")
        done = reader.attempt("diff", self.snapshot("before.json"))
        self.assertEqual((done.returncode, done.stdout), (0, ""))

    def test_diff_shows_what_was_made_and_what_went(self):
        with reader.workload("leaver") as leaver:
            before = self.snapshot("before.json")
            self.assertEqual(text("diff", before, before), "")
        self.work.order("mr", 2 * MIB)
        done = reader.attempt("diff", before)
        self.assertEqual(done.returncode, 1)
        self.assertIn("registered_bytes: 1.0MiB -> 3.0MiB (+2.0MiB)", done.stdout)
        self.assertIn(f"- owner leaver (pid {leaver.pid})", done.stdout)

        done = reader.attempt("diff", "--json", before, self.snapshot("after.json"))
        changes = [(c["change"], c["kind"]) for c in json.loads(done.stdout) if c["id"] is not None]
        self.assertEqual(
            [change for change in changes if change[0] != "changed"],
            [("removed", "ctx"), ("removed", "pd"), ("removed", "cq"), ("added", "mr")],
        )


class Metrics(Case):
    def values(self, metrics, name, label=""):
        series = rf"^rdmascope_{name}{{.*{re.escape(label)}.*}} (\d+)$"
        return [int(value) for value in re.findall(series, metrics, re.MULTILINE)]

    def test_promtool_accepts_them_with_a_hostile_name_and_they_are_true(self):
        inside = self.enterContext(reader.cgroup('/a"b', "hca_object=9"))
        self.enterContext(reader.workload(under=inside)).order("pair", 4)
        path = self.directory / "rdmascope.prom"
        self.assertEqual(text("metrics", "--why", path), "")
        self.assertEqual(path.stat().st_mode & 0o777, 0o644)
        metrics = path.read_text()
        check = ["promtool", "check", "metrics"]
        done = subprocess.run(check, input=metrics, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

        self.assertNotRegex(metrics, "[\x1b\x9b]")
        name = f"name={json.dumps(reader.HOSTILE_NAME_SHOWN)}"
        self.assertEqual(self.values(metrics, "owner_registered_bytes", name), [MIB])
        self.assertEqual(self.values(metrics, "owner_pinned_bytes", name), [MIB])
        sends = self.values(metrics, "queue_entries", 'queue="send"')
        self.assertEqual(sends, [4])
        self.assertEqual("shared_pds{" in metrics, not guest.DEBIAN)
        self.assertEqual(self.values(metrics, "findings", "cq-full"), [0])
        self.assertEqual(self.values(metrics, "findings", "wrong-qpn"), [0])
        self.assertEqual(sum(self.values(metrics, "findings")), 1)
        self.assertEqual(self.values(metrics, "cgroup_limit"), [9])
        self.assertEqual(self.values(metrics, "cgroup_used", "hca_object"), [4])

    def test_owners_past_the_limit_are_summed_and_the_largest_keeps_its_name(self):
        for number in range(4):
            self.enterContext(reader.workload(f"job{number}")).order("mr", 4 * KIB)
        metrics = text("metrics", "--max-owners", 2)
        registered = self.values(metrics, "owner_registered_bytes")
        self.assertEqual((len(registered), sum(registered)), (3, MIB + 16 * KIB))
        self.assertIn(MIB, registered)


if __name__ == "__main__":
    ktap.main()
