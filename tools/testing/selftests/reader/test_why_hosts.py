#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Two devices across a veth, each with a snapshot from its own network namespace."""

import tempfile
import unittest

from lib import guest, ktap, why


class TwoSides(unittest.TestCase):
    def stage(self, scenario):
        """Returns the stall, and the arguments that read the sender's and the receiver's side."""
        directory = self.enterContext(tempfile.TemporaryDirectory())
        sides = []
        with why.staged(scenario, veth=True) as stall:
            for side in ("stall0", "stall1"):
                path = f"{directory}/{side}.json"
                snapshot = ("snapshot", path, "--device", f"rxe_{side}", "--interval", why.INTERVAL)
                guest.run("ip", "netns", "exec", side, "rdmascope", *snapshot)
                sides.append(("--from", path))
        return stall, *sides

    def expect(self, files, *expected):
        findings = why.why(*files)["findings"]
        found = [(" ".join(why.chain(finding)), why.place(finding)) for finding in findings]
        self.assertEqual(found, list(expected), findings)

    def test_a_missing_receive_is_seen_from_each_side_and_is_one_finding(self):
        stall, sender, receiver = self.stage("no-receive")
        self.assertEqual(stall.sender[2], stall.receiver[2], "only the GID tells these QPs apart")
        self.expect(sender, ("no-receive", stall.sender))
        self.expect(receiver, ("no-receive", stall.receiver))
        self.expect(sender + receiver, ("no-receive rnr-wait", stall.receiver))
        self.expect(receiver + sender, ("no-receive rnr-wait", stall.receiver))

    def test_it_takes_both_sides_to_say_why_there_is_no_answer(self):
        for scenario in ("peer-destroyed", "wrong-gid", "wrong-psn"):
            with self.subTest(scenario):
                stall, sender, receiver = self.stage(scenario)
                self.expect(sender, ("no-answer", stall.sender))
                self.expect(receiver)
                self.expect(sender + receiver, (f"{scenario} no-answer", stall.sender))

    def test_it_takes_both_sides_to_find_the_smaller_netdev(self):
        stall, sender, receiver = self.stage("netdev-mtu")
        self.expect(sender, ("qp-error", stall.sender))
        self.expect(sender + receiver, ("netdev-mtu qp-error", ("rxe_stall1", "port", 1)))

    def test_a_client_is_found_waiting_for_the_other_sides_listener(self):
        _, client, server = self.stage("not-accepted")
        (finding,) = why.why(*client, *server)["findings"]
        self.assertEqual(why.chain(finding), ["not-accepted", "connect-wait"])
        self.assertEqual(why.place(finding)[0], "rxe_stall1")
        self.assertEqual(why.place(finding["consequences"][0])[0], "rxe_stall0")


if __name__ == "__main__":
    ktap.main()
