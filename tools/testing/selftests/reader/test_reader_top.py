#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdmascope in a real pseudo-terminal, which tmux provides and reads back."""

import os
import re
import signal
import tempfile
import unittest

from lib import guest, ktap, reader

TOP = "rdmascope top --interval 300ms"


class Terminal(unittest.TestCase):
    def setUp(self):
        self.socket = self.enterContext(tempfile.TemporaryDirectory()) + "/tmux"

    def tmux(self, *args):
        return guest.run("tmux", "-S", self.socket, "-f", "/dev/null", *args)

    def start(self, command):
        """Runs the command, then says how it ended and whether the terminal is as it was."""
        script = (
            f"modes=$(stty -g); {command}; status=$?; "
            '[ "$(stty -g)" = "$modes" ] && echo "ended $status, restored"; read'
        )
        self.tmux("new-session", "-d", "-x", 120, "-y", 24, "bash", "-c", script)
        self.addCleanup(self.tmux, "kill-server")

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def expect(self, pattern, meanwhile=lambda: None):
        def find():
            meanwhile()
            return re.search(pattern, self.screen(), re.MULTILINE)

        try:
            return guest.wait_until(find, repr(pattern))
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen is:\n{self.screen()}") from None

    def expect_clean_exit(self):
        self.expect("^ended 0, restored$")
        self.assertEqual(self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}"), "0 1\n")

    @guest.ours
    def test_top_shows_a_backlog_that_does_not_move_and_a_count_that_grows(self):
        work = self.enterContext(reader.workload(reader.HOSTILE_NAME))
        sender, _ = work.order("pair", 7)
        name = re.escape(reader.HOSTILE_NAME_SHOWN)
        self.start(TOP)
        self.expect(rf"^DEVICE.*\nrxe0 +QP {sender} +RTS +7/15 +0/15 +0 +0 +{work.pid} +{name}$")
        self.expect(rf"^{work.pid} .* (\d+)\(\+\1\) .* mr$", lambda: work.order("mr", 4096))
        self.tmux("send-keys", "q")
        self.expect_clean_exit()

    def test_top_shows_the_progress_of_a_busy_qp(self):
        _, client = self.enterContext(reader.pinging())
        self.start(TOP)
        self.expect(rf"QP \d+ +RTS +\S+ +\S+ +[1-9]\d* +[1-9]\d* +{client} +rping$")
        self.tmux("send-keys", "C-c")
        self.expect_clean_exit()

    def test_top_scrolls_pauses_and_follows_the_terminals_size(self):
        pid = self.enterContext(guest.holding(qp=40))
        last = reader.data("qp", "--pid", pid)[-1]["id"]
        self.start(f"{TOP} --pid {pid}")
        self.expect("q quit")
        self.assertNotIn(f"QP {last} ", self.screen())
        self.tmux("send-keys", "End", "Space")
        self.expect(f"(?s)PAUSED.*QP {last} ")
        self.tmux("resize-window", "-x", 20, "-y", 3)
        self.expect(r"\Aguest .*\n\nq quit  space resume\n\Z")

    def test_top_gives_the_terminal_back_when_it_is_terminated(self):
        self.start(TOP)
        self.expect("q quit")
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        os.kill(int(guest.run("pgrep", "--parent", shell)), signal.SIGTERM)
        self.expect_clean_exit()

    def test_a_terminal_gets_colour_unless_no_color_is_set(self):
        self.start("rdmascope pd; NO_COLOR=1 rdmascope pd")
        self.expect_clean_exit()
        headings = [line for line in self.screen("-e").splitlines() if "DEVICE" in line]
        self.assertEqual(["\x1b[1m" in line for line in headings], [True, False])


if __name__ == "__main__":
    ktap.main()
