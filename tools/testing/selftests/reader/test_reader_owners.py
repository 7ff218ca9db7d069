#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdmascope blames the right process for each object and each byte."""

import contextlib
import json
import os
import re
import unittest
from pathlib import Path

from lib import guest, ktap, reader
from lib.objects import CmId, orphans
from lib.reader import KIB, MIB, data, table, text

NEW_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc")


def usage(pid):
    [row] = data("--pid", pid)["owners"]
    return row


def owner_kinds(under=()):
    """Who owns the MR of each length."""
    return {row["length"]: row["owner"]["kind"] for row in data("mr", under=under)}


def mapped_ring_bytes(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    spans = re.findall(r"^(\w+)-(\w+) .*(?:uverbs|infiniband)", maps, re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


class Owners(unittest.TestCase):
    def setUp(self):
        self.work = self.enterContext(reader.workload("worker"))

    def orphan(self, length):
        parent = self.enterContext(reader.workload("parent"))
        parent.order("mr", length)
        parent.order("orphan")
        parent.process.wait()

    def test_a_threads_object_belongs_to_its_process(self):
        [thread] = self.work.order("thread", 4 * KIB)
        self.assertNotEqual(thread, self.work.pid)
        [ours] = data("mr", "--pid", self.work.pid)
        with guest.unloaded("rdma_nldev_rs"):
            [stock] = data("mr", "--pid", self.work.pid)
        self.assertEqual((ours["name"], stock["name"]), ("worker", "worker"))

    def test_an_exited_threads_object_belongs_to_its_process_or_the_doubt_is_stated(self):
        [thread] = self.work.order("brief", 4 * KIB)
        guest.wait_until(lambda: not os.path.exists(f"/proc/{thread}"), "the thread to exit")
        if not guest.DEBIAN:
            self.assertEqual(usage(self.work.pid)["registered_bytes"], 4 * KIB)
        with guest.unloaded("rdma_nldev_rs"):
            done = reader.attempt("mr")
        self.assertEqual([row["NAME"] for row in table(done.stdout)], ["(exited)"])
        self.assertIn("may be only the thread", done.stderr)

    @guest.ours
    def test_an_exited_owner_is_told_from_one_outside_the_pid_namespace(self):
        self.work.order("mr", 4 * KIB)
        self.orphan(8 * KIB)
        self.assertEqual(owner_kinds(), {4 * KIB: "process", 8 * KIB: "exited"})
        self.assertEqual(owner_kinds(NEW_PID_NAMESPACE), {4 * KIB: "outside", 8 * KIB: "exited"})

    @guest.ours
    def test_so_is_the_owner_of_a_cm_id(self):
        with contextlib.closing(CmId("192.0.2.1")), orphans(lambda: CmId("192.0.2.1")):
            rows = data("cm", under=NEW_PID_NAMESPACE)
        kinds = [row["owner"]["kind"] for row in rows if row["owner"]["kind"] != "kernel"]
        self.assertEqual(kinds, ["outside", "exited"])

    @guest.ours
    def test_sharers_outside_the_pid_namespace_are_called_that(self):
        self.work.order("import", 4 * KIB)
        [pd] = [pd for pd in data("pd", under=NEW_PID_NAMESPACE) if pd["sharers"]]
        kinds = [holder["owner"]["kind"] for holder in (pd, *pd["sharers"])]
        self.assertEqual(kinds, ["outside"] * 3)

    def test_it_does_not_guess_where_the_kernel_cannot_tell(self):
        self.work.order("mr", 4 * KIB)
        self.orphan(8 * KIB)
        with guest.unloaded("rdma_nldev_rs"):
            kinds = owner_kinds(NEW_PID_NAMESPACE)
        self.assertEqual(kinds, {4 * KIB: "unknown", 8 * KIB: "unknown"})

    def test_pids_are_not_looked_up_in_another_namespaces_proc(self):
        inner = self.enterContext(reader.workload("inner", under=("unshare", "--pid", "--fork")))
        namespace = f"--pid=/proc/{inner.process.pid}/ns/pid_for_children"
        done = reader.attempt("ctx", "--json", "--pid", 1, under=("nsenter", namespace))
        self.assertEqual([row["name"] for row in json.loads(done.stdout)], [None])
        self.assertIn("/proc is not this pid namespace's", done.stderr)

    @guest.ours
    def test_an_exited_owners_pinned_memory_is_still_counted(self):
        self.orphan(MIB)
        [row] = [row for row in data()["owners"] if row["owner"]["kind"] == "exited"]
        self.assertEqual((row["registered_bytes"], row["pinned_bytes"]), (MIB, MIB))

    @guest.ours
    def test_registered_pinned_on_demand_and_ring_memory_are_apart(self):
        self.work.order("mr", MIB)
        self.work.order("mr", 100)
        self.work.order("odp", 8 * MIB)
        self.work.order("pair")
        self.work.order("srq")
        row = usage(self.work.pid)
        self.assertEqual(row["registered_bytes"], MIB + 100)
        self.assertEqual(row["pinned_bytes"], MIB + 4 * KIB)
        self.assertEqual((row["on_demand_mrs"], row["on_demand_bytes"]), (1, 8 * MIB))
        self.assertEqual(row["ring_bytes"], mapped_ring_bytes(self.work.pid))
        counts = {"ctx": 1, "pd": 1, "qp": 3, "cq": 1, "mr": 3, "srq": 1, "cm": 0}
        self.assertEqual(row["objects"], counts)

    @guest.ours
    def test_memory_in_a_shared_pd_is_blamed_on_whoever_registered_it(self):
        self.work.order("mr", 8 * KIB)
        [importer] = self.work.order("import", MIB)
        for pid, size in {self.work.pid: 8 * KIB, importer: MIB}.items():
            row = usage(pid)
            self.assertEqual((row["registered_bytes"], row["pinned_bytes"]), (size, size))
            self.assertEqual(row["objects"]["pd"], 1)

    def test_a_container_is_found_by_its_cgroup_and_measured_against_its_parents_limit(self):
        self.enterContext(reader.cgroup("/pod", "hca_handle=4 hca_object=6"))
        inside = self.enterContext(reader.cgroup("/pod/box-3f2a"))
        boxed = self.enterContext(reader.workload("boxed", under=inside))
        boxed.order("mr", 4 * KIB)
        for wanted in ("/pod", "3f2a"):
            [row] = table(text("ctx", "--cgroup", wanted))
            self.assertEqual((row["PID"], row["CGROUP"]), (str(boxed.pid), "/pod/box-3f2a"))
        [limit] = table(text().split("\n\n")[-1])
        self.assertEqual(list(limit.values()), ["/pod", "rxe0", "1/4", "3/6", "50%"])

    def test_a_hostile_name_stays_text(self):
        hostile = self.enterContext(reader.workload(reader.HOSTILE_NAME))
        for command in ([], ["tree"], ["ctx"], ["top", "--count", 1, "--interval", "10ms"]):
            output = text(*command)
            self.assertIn(reader.HOSTILE_NAME_SHOWN, output)
            self.assertNotRegex(output, "[\x1b\x9b]")
        self.assertTrue(text("--json").isascii())
        self.assertEqual(usage(hostile.pid)["name"], reader.HOSTILE_NAME)


if __name__ == "__main__":
    ktap.main()
