#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What lies around the queues: a process's limits, its pod, its rarer calls, and its path."""

import shlex
import subprocess
import sys
import unittest
from pathlib import Path

from lib import guest, ktap, programs, reader, recorder, why, wire

UID = "8f0c1d2e-3a4b-4c5d-8e6f-7a8b9c0d1e2f"


def causes(diagnosis):
    return [it["cause"] for it in diagnosis["findings"] + diagnosis["warnings"]]


def states(name):
    return [it["state"] for it in reader.data("qp", "--name", name)]


class Case(unittest.TestCase):
    def set(self, path, value):
        file = Path("/proc/sys", path)
        self.addCleanup(file.write_text, file.read_text())
        file.write_text(str(value))


class Processes(Case):
    def test_a_pod_has_its_name_where_the_host_shows_it(self):
        logs = f"mount -t tmpfs none /var/log; mkdir -p /var/log/pods/team_trainer-0_{UID}"
        on_a_node = "unshare", "--mount", "sh", "-ec", f'{logs}; exec "$@"', "sh"
        with (
            reader.cgroup(f"/pod{UID}") as inside,
            guest.holding(guest.DEVICE, inside, qp=1) as pid,
        ):
            jobs = [reader.data("qp", "--pid", pid, under=it)[0]["job"] for it in (on_a_node, ())]
        self.assertEqual(jobs, ["pod:team/trainer-0", f"pod:{UID}"])

    def test_a_rank_has_a_track_in_the_trace(self):
        with recorder.recording() as history, guest.holding(guest.DEVICE, ("env", "RANK=3")) as pid:
            trace = reader.text("events", "--trace", "-", "--history", history.directory)
        self.assertIn(f'"rank 3 of hold_objects (pid {pid})"', trace)

    def test_mappings_near_their_limit(self):
        with guest.holding(cq=200) as pid:
            count = len(Path(f"/proc/{pid}/maps").read_text().splitlines())
            self.set("vm/max_map_count", 2 * count)
            self.assertEqual(causes(why.why("--pid", str(pid))), [])
            self.set("vm/max_map_count", count)
            (warning,) = why.why("--pid", str(pid))["warnings"]
        self.assertEqual(warning["cause"], "mapping-limit")
        self.assertIn(f"it has {count} mappings", warning["evidence"][0])

    def test_a_queue_that_cannot_be_mapped(self):
        self.set("vm/max_map_count", 1000)
        hold = "hold_objects rxe0 </dev/null"
        _, diagnosis = recorder.run(f"{hold} cq=10 && {hold} cq=1000")
        self.assertEqual(causes(diagnosis), ["no-room-to-map"], diagnosis)

    def test_what_looks_like_a_test_for_a_feature_is_a_lead_if_the_job_then_fails(self):
        _, diagnosis = recorder.run("rdma_xclient -s 192.0.2.1 -c x")
        self.assertRegex(diagnosis["summary"], "last refused call.*ibv_create_qp failed")

    def test_a_rare_call_counts_only_if_the_job_then_fails(self):
        script = """import sys
from pyverbs.cq import CQ
from pyverbs.device import Context
try:
    CQ(Context(name="rxe0"), 1).resize(1 << 30)
except Exception:
    sys.exit(int(sys.argv[1]))"""
        command = f"{sys.executable} -c {shlex.quote(script)}"
        _, diagnosis = recorder.run(f"{command} 0 && {command} 1")
        self.assertEqual(causes(diagnosis), ["call-failed"], diagnosis)
        self.assertIn("was refused ibv_resize_cq", diagnosis["findings"][0]["summary"])

    def test_the_oom_killer_and_its_line_in_the_log(self):
        # Its call trace on the console would be taken for a fault of the kernel's.
        self.set("kernel/printk", 1)
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
        with reader.cgroup("/small") as inside:
            script = f"""{shlex.join(inside)} ibv_rc_pingpong -d rxe0 -g 1 &
                until rdma res show qp | grep -q INIT; do sleep 0.1; done
                echo 0 >/sys/fs/cgroup/small/memory.max; wait $!"""
            _, diagnosis = recorder.run(script)
        self.addCleanup(guest.run, "dmesg", "--clear")
        self.assertEqual(causes(diagnosis), ["oom-killed"], diagnosis)
        self.assertIn("out of memory: Killed process", str(diagnosis["findings"][0]["evidence"]))


class Paths(Case):
    def dropped(self, harmless, harmful):
        """What is found of a job across a wire after the second change, and not after the first."""
        self.enterContext(wire.wired())
        pingpong = programs.across(("rxe_far", "rxe_near"), "ibv_rc_pingpong", "-g", 1)
        with programs.running(pingpong) as job:
            job.wait_until(lambda: states("ibv_rc") == ["RTS", "RTS"], "RTS")
            harmless()
            self.assertEqual(why.why("--interval", "1s")["findings"], [])
            harmful()
            return str(
                guest.wait_until(lambda: why.why("--interval", "1s")["findings"], seconds=30)
            )

    def test_reverse_path_filtering_on_the_far_side(self):
        self.addCleanup(guest.run, "ip", "route", "flush", "dev", "dummy0", "table", 102)
        found = self.dropped(
            lambda: Path("/proc/sys/net/ipv4/conf/far/rp_filter").write_text("1"),
            lambda: guest.run("ip", "route", "replace", wire.NEAR, "table", 102, "dev", "dummy0"),
        )
        self.assertRegex(found, f"dropped .* from {wire.NEAR} to {wire.FAR} on far .IP_RPFILTER")

    def test_a_firewall(self):
        def drop(port):
            return lambda: guest.run("nft", f"add rule ip wall in udp dport {port} drop")

        guest.run("nft", "add table ip wall { chain in { type filter hook input priority 0; }; }")
        self.addCleanup(guest.run, "nft", "delete table ip wall")
        self.assertRegex(self.dropped(drop(4790), drop(4791)), "dropped .*NETFILTER_DROP")

    def test_a_pasted_log(self):
        log = "[ 9.1] cqe_dump: 00000030: 00 00 00 00 00 00 81 15 0a 00 00 11 00 03 00 d2\r\n"
        command = ["rdmascope", "raw", "--from", "-"]
        done = subprocess.run(command, input=log, capture_output=True, text=True, check=True)
        self.assertIn("QP 17: the SEND at index 3 completed with RETRY_EXC_ERR", done.stdout)


if __name__ == "__main__":
    ktap.main()
