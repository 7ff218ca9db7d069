#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The reason for each kind of failed call, and silence where a program gets past it."""

import contextlib
import json
import multiprocessing
import os
import socket
import subprocess
import unittest

from pyverbs.qp import QPAttr

from lib import guest, ktap, reader, recorder
from lib.objects import Factory
from lib.recorder import refused

MISTAKES = {
    "deep_qp": ("beyond-device-limit", r"max_send_wr is \d+, and rxe0 has a max_qp_wr of"),
    "large_cq": ("beyond-device-limit", r"cqe is \d+, and rxe0 has a max_cqe of"),
    "deep_srq": ("beyond-device-limit", r"max_wr is \d+, and rxe0 has a max_srq_wr of"),
    "read_only": ("bad-memory", r"4.0KiB at 0x\w+: some of it is not mapped, or not writable"),
    "remote_write_alone": ("bad-argument", "need IBV_ACCESS_LOCAL_WRITE too"),
    "busy_cq": ("still-in-use", "could not be destroyed: QP {} still uses it"),
    "no_mtu": ("bad-transition", "from INIT to RTR: the mask lacks IBV_QP_PATH_MTU$"),
    "no_init": ("bad-transition", "from RESET to RTR: no QP can do that"),
    "empty_gid": ("bad-gid-index", "no GID at index 99"),
    "other_family": ("no-route", r"no route to fe80:\S+ from 192.0.2.\d, the GID at index 1"),
}


class Calls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.old = cls.enterClassContext(guest.holding(pd=1))
        cls.recorder = cls.enterClassContext(recorder.recording())

    def setUp(self):
        self.since = recorder.now()

    def test_each_mistake_is_named_after_its_process_has_given_up(self):
        runs = {name: refused(name) for name in MISTAKES}
        findings = self.recorder.why(self.since)["findings"]
        self.assertEqual(
            [it["subject"]["process"]["pid"] for it in findings], [it[0] for it in runs.values()]
        )
        for (name, (cause, words)), finding in zip(MISTAKES.items(), findings, strict=True):
            self.assertEqual((finding["cause"], finding["certainty"]), (cause, "certain"), finding)
            self.assertRegex(finding["summary"], words.format(runs[name][1]))
            self.assertIn("exited with status 1", str(finding["evidence"]))

    def test_a_mistake_that_is_put_right_and_a_test_for_a_feature_are_only_events(self):
        pids = [refused(name, "1")[0] for name in MISTAKES] + [refused("dmabuf_test")[0]]
        self.assertEqual(self.recorder.why(self.since)["findings"], [])
        events = self.recorder.events("--since", self.since)
        failed = [it["process"]["pid"] for it in events if it["event"] == "call_failed"]
        # rxe's library may refuse the last by itself.
        self.assertEqual(failed[: len(MISTAKES)], pids[:-1])

    def test_a_full_cgroup_is_named_with_its_limit(self):
        with reader.cgroup("/full", "hca_object=3") as inside:
            held = [*inside, "sh", "-c", "hold_objects rxe0 pd=9 </dev/null"]
            self.assertNotEqual(
                subprocess.run(held, capture_output=True, check=False).returncode, 0
            )
            (finding,) = self.recorder.why(self.since)["findings"]
        self.assertEqual(finding["cause"], "cgroup-full")
        self.assertIn("hca_object for rxe0", finding["summary"])

    def test_a_qps_life_is_on_the_timeline(self):
        pid, _ = refused("no_mtu", "1")
        events = self.recorder.events("--pid", pid)
        qpn = next(it["qpn"] for it in events if it.get("state") == "RTR")
        life = [(it["event"], it.get("state")) for it in events if it.get("qpn") == qpn]
        steps = [("qp_modified", "INIT"), ("qp_modified", "RTR")]
        self.assertEqual(life, [("qp_created", None), *steps, ("qp_destroyed", None)])
        words = reader.text("events", "--history", self.recorder.directory, "--pid", pid)
        self.assertRegex(
            words, rf"rxe0 +refused_calls \(pid {pid}\): QP {qpn} went to RTR: from 192"
        )

    def test_a_process_that_is_preempted_in_a_probe_hides_no_other(self):
        def modify_for_ever():
            factory = Factory()
            qp = factory.qp()
            os.sched_setaffinity(0, {0})
            began.set()
            while True:
                qp.to_init(QPAttr())

        forks = multiprocessing.get_context("fork")
        began, rival = forks.Event(), forks.Process(target=modify_for_ever)
        urgent = "chrt --fifo 1 taskset 1 refused_calls no_mtu 1 >/dev/null & echo $!; wait"
        with recorder.recording() as own, contextlib.ExitStack() as stack:
            rival.start()
            stack.callback(rival.join)
            stack.callback(rival.kill)
            self.assertTrue(began.wait(60))
            pids = guest.run("bash", "-c", f"for _ in {{1..20}}; do {urgent}; done").split()
            stack.close()
            events = own.events("--name", "refused_calls")
        connected = [str(it["process"]["pid"]) for it in events if it.get("state") == "RTR"]
        self.assertEqual(connected, pids)

    def test_a_name_stays_text(self):
        with reader.workload(reader.HOSTILE_NAME) as workload:
            options = "--history", self.recorder.directory, "--pid", workload.pid
            self.assertIn(reader.HOSTILE_NAME_SHOWN, reader.text("events", *options))

    def test_tables_have_ages(self):
        history = "--history", self.recorder.directory
        with guest.holding(pd=1) as young:
            ages = {it["owner"].get("pid"): it["age"] for it in reader.data("pd", *history)}
            (row, *_) = reader.table(reader.text("pd", "--pid", self.old, *history))
        self.assertEqual((ages[self.old]["or_more"], ages[young]["or_more"]), (True, False))
        self.assertLess(ages[young]["ns"], ages[self.old]["ns"])
        self.assertRegex(row["AGE"], r"^>\d")
        self.assertNotIn("AGE", reader.text("pd"))

    def test_the_age_of_an_object_goes_with_it(self):
        def births():
            with socket.socket(socket.AF_UNIX) as line:
                line.connect(f"{self.recorder.directory}/recorder.sock")
                line.send(b"b")
                return {(it["kind"], it["id"]) for it in json.load(line.makefile())["objects"]}

        before = births()
        with guest.holding(pd=3, cq=3, qp=3, mr=3, srq=3):
            self.assertEqual(
                {it[0] for it in births() - before} - {"ctx"}, {"pd", "cq", "qp", "mr", "srq"}
            )
        self.assertEqual(births() - before, set())


if __name__ == "__main__":
    ktap.main()
