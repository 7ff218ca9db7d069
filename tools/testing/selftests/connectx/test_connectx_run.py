#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""`rdmascope run` reads a failed completion before its process is gone, with no sample's help."""

import unittest

from lib import connectx, guest, ktap, programs, recorder, why

LISTENING = "until ss -Hltn 'sport = :18515' | grep -q .; do sleep 0.1; done"


def run(script):
    return recorder.run(script, "--interval", "1h")


def pair(program):
    """A script that leaves $server and $client running, on a card each."""
    near, far = guest.CARDS
    return f"""{program} -d {far} & server=$!; {LISTENING}
        {program} -d {near} {programs.ADDRESS} & client=$!"""


def carrying(program):
    packets = f"$(<{programs.packet_counter()})"
    return f"""enough=$(({packets} + 100)); {pair(program)}
        until [ {packets} -gt $enough ]; do sleep 0.1; done"""


class FailedCompletions(unittest.TestCase):
    STATUS_12 = r"RDMA_WRITE at index \d+ completed with RETRY_EXC_ERR \(status 12\) and vendor"
    WRITES = "ib_write_bw -F -s 4096 -t 4 -u 14 -D 600"

    def test_status_12_is_a_qp_a_request_and_a_syndrome(self):
        self.addCleanup(connectx.order, guest.DEVICE, "mend")
        lose = f"rdma res show qp type RC pid $client; connectx {guest.DEVICE} loss 1"
        _, diagnosis = run(f"{carrying(self.WRITES)}; {lose}; wait $client; kill $server; wait")
        (finding,) = diagnosis["findings"]
        self.assertEqual((finding["cause"], finding["certainty"]), ("retries-exhausted", "certain"))
        device, _, qpn = why.place(finding)
        self.assertRegex(diagnosis["output"], rf"link {device}/1 lqpn {qpn} ")
        self.assertRegex(finding["evidence"][0], self.STATUS_12)

    def test_it_follows_from_a_peer_that_was_killed(self):
        _, diagnosis = run(f"{carrying(self.WRITES)}; kill -9 $server; wait")
        (finding,) = diagnosis["findings"]
        self.assertEqual(why.chain(finding), ["peer-died", "retries-exhausted"], finding)
        self.assertRegex(finding["consequences"][0]["evidence"][0], self.STATUS_12)

    def test_a_failure_counts_unless_its_program_succeeds(self):
        _, diagnosis = run("stall --cards bad-rkey -- false")
        self.assertEqual({it["cause"] for it in diagnosis["findings"]}, {"qp-error"}, diagnosis)
        self.assertIn("completed with REM_ACCESS_ERR (status 10)", str(diagnosis["findings"]))
        _, diagnosis = run("stall --cards bad-rkey -- true")
        self.assertNotIn("completed with", str(diagnosis["findings"] + diagnosis["warnings"]))

    def test_a_program_that_fails_with_only_good_completions_has_none(self):
        program = carrying("ibv_rc_pingpong -n 1000000")
        _, diagnosis = run(
            f"{program}; kill -STOP $server $client; kill -9 $server $client; wait; false"
        )
        self.assertIn("2 processes used mlx5_0, mlx5_1 and made 2 QPs", diagnosis["summary"])


if __name__ == "__main__":
    ktap.main()
