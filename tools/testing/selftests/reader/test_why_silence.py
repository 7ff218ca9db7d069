#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Healthy, idle and busy queues are never findings."""

import os
import signal
import subprocess
import unittest

from lib import guest, ktap, reader, why

PORT = "18611"
SECONDS = "6"


class Silence(unittest.TestCase):
    def test_an_idle_connection_is_healthy_even_if_its_owner_is_stopped(self):
        with why.staged("healthy") as stall:
            running = why.why()
            os.kill(stall.pid, signal.SIGSTOP)
            try:
                stopped = why.why()
            finally:
                os.kill(stall.pid, signal.SIGCONT)
        self.assertEqual((running["findings"], running["notes"]), ([], []))
        self.assertGreaterEqual(running["examined_qps"], 2)
        self.assertEqual(stopped, running)
        self.assertEqual(running["verdict"], "healthy")

    def test_a_closed_connection_is_only_a_note(self):
        with why.staged("closed"):
            diagnosis = why.why()
            unprivileged = why.why(under=reader.AS_NOBODY)
        self.assertEqual(diagnosis["findings"], [])
        self.assertIn("2 QPs in ERR", diagnosis["notes"][0])
        self.assertEqual(unprivileged["findings"], [])

    def start(self, *command):
        process = self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.addCleanup(process.kill)
        return process

    def silent_through(self, program, stretch=1):
        idle = why.why()["examined_qps"]
        seconds = str(int(SECONDS) * stretch)
        command = (program, "-d", guest.DEVICE, "-p", PORT, "-D", seconds, "-q", "2", "-F")
        server = self.start(*command)
        guest.wait_until(lambda: guest.run("ss", "-Hltn", f"sport = :{PORT}"), "the server")
        client = self.start(*command, "192.0.2.1")

        most = 0
        while server.poll() is None or client.poll() is None:
            diagnosis = why.why("--interval", "1s")
            self.assertEqual(diagnosis["findings"], [])
            most = max(most, diagnosis["examined_qps"])
        self.assertEqual((server.returncode, client.returncode), (0, 0))
        if most < idle + 4 and stretch == 1:
            # On a slow guest, the run can be over before a diagnosis has seen its QPs.
            self.silent_through(program, stretch=8)
        else:
            self.assertEqual(most, idle + 4)

    def test_a_whole_run_of_ib_send_bw_is_healthy(self):
        self.silent_through("ib_send_bw")

    def test_a_whole_run_of_ib_read_bw_is_healthy(self):
        self.silent_through("ib_read_bw")


if __name__ == "__main__":
    ktap.main()
