#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A recorder is safe to leave on, and `run` stays out of its command's way."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from lib import guest, ktap, reader, recorder, why

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def causes(diagnosis):
    return [it["cause"] for it in diagnosis["findings"]]


def blind(diagnosis):
    return " ".join(spot["reason"] for spot in diagnosis["coverage"][0]["blind"])


class History(unittest.TestCase):
    def test_a_flood_keeps_to_the_limit_and_spares_the_others(self):
        with recorder.recording("--limit", "1MiB") as running:
            since = recorder.now()
            recorder.refused("no_mtu")
            recorder.refused("flood", 8000)
            recorder.refused("empty_gid")
            diagnosis = running.why(since)
            files = list(Path(running.directory).glob("*.jsonl"))
            self.assertLessEqual(sum(it.stat().st_size for it in files), 1 << 20)
            self.assertEqual({it.stat().st_mode & 0o777 for it in files}, {0o600})
            events = running.events("--name", "refused_calls")
            second = reader.attempt("record", "--history", running.directory)
        self.assertEqual(
            causes(diagnosis), ["bad-transition", "beyond-device-limit", "bad-gid-index"]
        )
        kept = sum(it.get("call") == "ibv_create_cq" for it in events)
        lost = sum(it["count"] for it in events if it["event"] == "lost")
        self.assertGreater(lost, 0)
        self.assertAlmostEqual(kept + lost, 8000, delta=2)
        self.assertIn(f"lost or dropped: {lost} events", blind(diagnosis))
        self.assertEqual(second.returncode, 2)
        self.assertIn("another recorder is writing to", second.stderr)

    def test_a_full_disk_a_stepped_clock_and_kill_9_lose_nothing_earlier(self):
        directory = self.enterContext(tempfile.TemporaryDirectory())
        guest.run("mount", "-t", "tmpfs", "-o", "size=256k", "none", directory)
        self.addCleanup(guest.run, "umount", directory)
        with recorder.recording(directory=directory) as running:
            recorder.refused("no_mtu")
            guest.run("date", "--set", "-1 hour")
            self.addCleanup(guest.run, "date", "--set", "+1 hour")
            recorder.refused("empty_gid")
            self.assertEqual(causes(running.why("10m"))[-2:], ["bad-transition", "bad-gid-index"])
            recorder.refused("flood", 2000)
            self.assertIn("No space left on device", blind(running.why("10m")))
            running.process.kill()
            running.process.wait()
            diagnosis = running.why("10m", "--name", "refused_calls")
            times = [it["time_ns"] for it in running.events("--name", "refused_calls")]
        self.assertEqual(causes(diagnosis)[:2], ["bad-transition", "bad-gid-index"])
        self.assertRegex(blind(diagnosis), "breaks off after")
        self.assertEqual(times, sorted(times))

        # The disk is still full, and the next recorder makes room for itself.
        subprocess.run(["cp", "/dev/zero", directory], capture_output=True, check=False)
        with recorder.recording(directory=directory) as running:
            since = recorder.now()
            recorder.refused("large_cq")
            self.assertEqual(causes(running.why(since)), ["beyond-device-limit"])

    def test_plain_why_notes_the_past_and_events_can_be_followed(self):
        guest.run("mount", "-t", "tmpfs", "none", "/var/lib")
        self.addCleanup(guest.run, "umount", "/var/lib")
        with recorder.recording(directory="/var/lib/rdmascope") as running:
            follow = ["rdmascope", "events", "--follow", "--json", "--name", "refused_calls"]
            with subprocess.Popen(follow, stdout=subprocess.PIPE) as follower:
                self.addCleanup(follower.kill)
                recorder.refused("large_cq")
                seen = [json.loads(follower.stdout.readline())["event"] for _ in range(3)]
                follower.kill()
            now = why.why("--name", "refused_calls")
            with why.staged("no-receive"):
                merged = guest.wait_until(lambda: causes(running.why("1m", "--name", "stall")))
            copy = shutil.copytree(
                running.directory, "/var/lib/copy", ignore=lambda *_: ["recorder.sock"]
            )
            twice = reader.attempt(
                "why", "--since=1m", "--history", copy, "--history", running.directory
            )
            private = reader.attempt("events", under=reader.AS_NOBODY)
        self.assertEqual(seen, ["device_opened", "call_failed", "exited"])
        self.assertEqual(now["findings"], [])
        self.assertIn("had 1 failure that `rdmascope why --since 10m` explains", now["notes"][0])
        self.assertEqual(merged.count("no-receive"), 1)
        self.assertIn("is a second history of", twice.stderr)
        self.assertIn("a history is private", private.stderr)


@guest.ours
class NothingRecording(unittest.TestCase):
    def test_the_kernel_has_kept_a_dead_jobs_first_error(self):
        since = recorder.now()
        guest.run("stall", "bad-rkey", "--", "true")
        done = reader.attempt("why", "--since", since, "--name", "stall", "--json")
        diagnosis = json.loads(done.stdout)
        (finding,) = diagnosis["findings"]
        self.assertNotIn("passes the filters", str(diagnosis["notes"]))
        self.assertEqual(why.chain(finding), ["qp-error", "qp-error"])
        self.assertEqual(finding["subject"]["process"]["name"], "stall")
        self.assertRegex(finding["consequences"][0]["evidence"][0], "REM_ACCESS_ERR .* wr_id")
        later = why.why("--since", "0s", "--name", "stall")
        self.assertEqual(later["findings"], [])
        self.assertIn("passes the filters", str(later["notes"]))


class Run(unittest.TestCase):
    """As an ordinary user, for whom no probe is loaded."""

    def start(self, script, *under):
        command = [*under, *reader.AS_NOBODY, "rdmascope", "run", "--", "sh", "-c", script]
        process = self.enterContext(subprocess.Popen(command, text=True, **PIPES))
        self.addCleanup(process.kill)
        return process

    def test_input_output_and_status_pass_through_and_children_are_awaited(self):
        process = self.start("cat; echo said >&2; (sleep 4; echo late >&2) & exit 7")
        output, errors = process.communicate("typed")
        self.assertEqual((process.returncode, output), (7, "typed"))
        self.assertRegex(
            errors, "^said\n.*; waiting for sh .*\nlate\nThe command exited with status 7"
        )
        self.assertIn("it needs CAP_SYS_ADMIN; run as root", " ".join(errors.split()))

    def test_a_signal_reaches_the_command_and_its_death_is_passed_on(self):
        process = self.start("trap 'echo got; exec sleep 99' USR1; echo ready; read x; read x")
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        self.assertEqual(process.stdout.readline(), "got\n")
        process.terminate()
        self.assertEqual(process.wait(), -signal.SIGTERM)

    def test_a_signal_to_the_process_group_arrives_once(self):
        count = """import os, signal, sys
r, w = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(w)
signal.signal(signal.SIGUSR1, lambda *_: None)
for _ in sys.stdin:
    os.write(w, b".")
    print(os.read(r, 99).count(signal.SIGUSR1), flush=True)"""
        process = self.start(f"exec python3 -c '{count}'", "setsid")
        for send, expected in (None, 0), (os.killpg, 1), (os.kill, 1):
            if send:
                send(process.pid, signal.SIGUSR1)
                time.sleep(2)
            print(file=process.stdin, flush=True)
            self.assertEqual(int(process.stdout.readline()), expected)

    def test_a_daemon_is_not_waited_for_and_the_json_has_a_file_to_itself(self):
        path = Path("/tmp/findings.json")
        self.addCleanup(path.unlink)
        script = "setsid sleep 600 </dev/null >/dev/null 2>&1 & echo $!; echo own >&2"
        options = "--json", "--output", path, "--", "sh", "-c", script
        done = reader.attempt("run", *options, under=reader.AS_NOBODY)
        os.kill(int(done.stdout), signal.SIGKILL)
        self.assertEqual((done.returncode, done.stderr), (0, "own\n"))
        self.assertEqual(json.loads(path.read_text())["ending"], {"status": 0})

    def test_an_ignored_signal_stays_ignored(self):
        process = self.start("kill -HUP $$; echo alive", "nohup")
        self.assertEqual(process.communicate()[0], "alive\n")

    def test_a_command_that_is_not_there(self):
        done = reader.attempt("run", "no-such-program", under=reader.AS_NOBODY)
        self.assertEqual(done.returncode, 127)
        self.assertIn("cannot run no-such-program: No such file", done.stderr)

    def test_a_stuck_queue_is_reported_once_while_it_runs(self):
        process = self.start("stall no-receive -- cat")
        self.assertEqual(process.stderr.readline(), "rdmascope: while the command runs:\n")
        self.assertRegex(process.stderr.readline(), "^no-receive")
        process.stdin.close()
        self.assertNotIn("while the command runs", process.stderr.read())
        self.assertEqual(process.wait(), os.EX_OK)


if __name__ == "__main__":
    ktap.main()
