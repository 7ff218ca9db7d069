#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What went wrong on the way is judged by what became of the job."""

import json
import re
import subprocess
import unittest

from lib import guest, ktap, reader, recorder, why

LIMITED = f"prlimit --memlock={reader.MIB} {' '.join(reader.AS_NOBODY)} awkward_job"


def chains(diagnosis, key="findings"):
    return [" ".join(why.chain(it)) for it in diagnosis[key]]


class Sound(unittest.TestCase):
    def test_steps_that_fail_in_a_job_that_ends_well_are_only_notes(self):
        status, diagnosis = recorder.run(f"""{LIMITED} probe_upwards && {LIMITED} probe_by_halves &&
            awkward_job fall_back && refused_calls busy_cq 1""")
        self.assertEqual((status, diagnosis["verdict"]), (0, "healthy"), diagnosis)
        self.assertRegex(str(diagnosis["notes"]), "memlock limit.*memlock limit.*nothing listens")

    def test_slow_programs_are_no_findings_now_or_afterwards(self):
        script = """awkward_job accept_slowly &
            until rdma res show cm_id | grep -q CONNECT; do sleep 0.1; done; rdmascope why; wait
            awkward_job receive_slowly | { read; rdmascope why; cat; }
            awkward_job tidy_up_later | { read; rdmascope why; cat; }"""
        status, diagnosis = recorder.run(script)
        self.assertEqual((status, diagnosis["findings"]), (0, []), diagnosis)
        verdicts = r"(?m)^(Nothing is stuck|Cannot tell|\d+ warning)"
        self.assertEqual(len(re.findall(verdicts, diagnosis["output"])), 3, diagnosis["output"])

    def test_two_that_exit_with_1_after_their_work_did_not_suffer_from_each_other(self):
        _, diagnosis = recorder.run("awkward_job finish_in_turn 1")
        self.assertEqual(chains(diagnosis), [], diagnosis)
        self.assertIn("exited with status 1, and nothing that was seen", diagnosis["summary"])

    def test_a_stranger_outside_the_pid_namespace_is_not_the_jobs(self):
        with why.staged("no-receive"):
            inside = "unshare", "--pid", "--fork", "--mount-proc"
            _, diagnosis = recorder.run("sleep 6 | hold_objects rxe0 pd=1", under=inside)
        self.assertEqual((diagnosis["findings"], diagnosis["summary"]), ([], None), diagnosis)


class Failed(unittest.TestCase):
    def test_a_small_registration_does_not_hide_a_large_one(self):
        _, diagnosis = recorder.run(f"{LIMITED} probe_by_halves 1")
        self.assertEqual(chains(diagnosis), ["memlock-exceeded"], diagnosis)

    def test_a_job_that_spins_on_a_refusal_is_reported_while_it_hangs(self):
        command = ["rdmascope", "run", "--", *LIMITED.split(), "insist"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            self.addCleanup(process.terminate)
            self.assertEqual(process.stderr.readline(), "rdmascope: while the command runs:\n")
            self.assertRegex(process.stderr.readline(), "^memlock-exceeded: ")
            process.terminate()
            self.assertRegex(process.stderr.read(), "\nmemlock-exceeded: (?s:.*)\n1 finding;")

    def test_work_that_is_handed_to_a_daemon_is_not_called_healthy(self):
        guest.run("mkfifo", "/tmp/order")
        self.addCleanup(guest.run, "rm", "/tmp/order")
        daemon = "cat /tmp/order; refused_calls large_cq; echo >/tmp/order"
        with subprocess.Popen(["sh", "-c", daemon], stdout=subprocess.DEVNULL):
            _, diagnosis = recorder.run("echo >/tmp/order; cat /tmp/order")
        self.assertEqual(diagnosis["verdict"], "incomplete", diagnosis)
        self.assertIn("None of this command's processes opened a device", diagnosis["summary"])
        self.assertEqual(chains(diagnosis, "elsewhere"), ["beyond-device-limit"])


class Devices(unittest.TestCase):
    def setUp(self):
        guest.run("ip", "link", "add", "spare", "type", "dummy")
        self.addCleanup(guest.run, "ip", "link", "delete", "spare")

    def test_a_device_that_is_removed_under_a_job(self):
        guest.run("ip", "address", "add", "198.51.100.1/24", "dev", "spare")
        guest.run("ip", "link", "set", "spare", "up")
        guest.run("rdma", "link", "add", "spare0", "type", "rxe", "netdev", "spare")
        _, diagnosis = recorder.run("""rping -s -a 198.51.100.1 &
            until rdma res show cm_id src-port 7174 | grep -q LISTEN; do sleep 0.1; done
            rping -c -a 198.51.100.1 &
            until [ $(rdma res show qp type RC state RTS | wc -l) = 2 ]; do sleep 0.1; done
            rdma link delete spare0 & sleep 3; pkill -9 -x rping; wait""")
        self.assertEqual(
            [it["cause"] for it in diagnosis["findings"]], ["device-removed"], diagnosis
        )
        self.assertEqual(diagnosis["findings"][0]["subject"]["device"], "spare0")

    def test_a_device_with_no_link_matters_only_if_no_other_has_one(self):
        with recorder.recording("--interval", "1s") as running:
            since = recorder.now()
            guest.run("rdma", "link", "add", "spare0", "type", "rxe", "netdev", "spare")
            alone = why.why("--device", "spare0")
            guest.wait_until(lambda: running.events("--device", "spare0")[1:])
            diagnosis = running.why(since)
        self.assertEqual((chains(diagnosis), chains(diagnosis, "warnings")), ([], []), diagnosis)
        self.assertEqual((chains(alone), chains(alone, "warnings")), ([], ["no-port-up"]))


class LateModules(unittest.TestCase):
    def test_the_recorder_attaches_when_they_come(self):
        users = [it for it in ("rds_mr_info", "rds_rdma", "rdma_ucm") if guest.has_module(it)]
        with guest.unloaded(*users, "rdma_cm"):
            running = self.enterContext(recorder.recording())
        guest.wait_until(lambda: "probes_attached" in json.dumps(running.events()))
        since = recorder.now()
        subprocess.run(["rping", "-c", "-a", "192.0.2.1"], capture_output=True, check=False)
        diagnosis = running.why(since)
        self.assertEqual(chains(diagnosis), ["rejected"], diagnosis)
        self.assertEqual(diagnosis["coverage"][0]["blind"], [])


if __name__ == "__main__":
    ktap.main()
