#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Each stall, staged on real queues, is named as the root cause and blamed on the right object."""

import os
import signal
import unittest

from lib import guest, ktap, reader, why

# Scenario: the end that is blamed, the kind of object, the causes from the root on, and a piece
# of the evidence that only the staged values explain.
STALLS = {
    "no-receive": ("receiver", "qp", "no-receive rnr-wait", "has taken 2 messages"),
    "rnr-exhausted": ("receiver", "qp", "no-receive qp-error", "RNR_RETRY_EXC_ERR"),
    "rnr-timeout": ("receiver", "qp", "no-receive retries-exhausted", "was RETRY_EXC_ERR"),
    "srq-empty": ("receiver", "srq", "srq-empty rnr-wait", "3 work requests outstanding"),
    "no-answer": ("sender", "qp", "no-answer", "PSN 5000 is unacknowledged"),
    "retries-exhausted": ("sender", "qp", "retries-exhausted", "retry_cnt is 2"),
    "timeout-zero": ("sender", "qp", "timeout-zero", "SEND of 64 bytes, wr_id 0x3e9"),
    "peer-destroyed": ("sender", "qp", "peer-destroyed no-answer", "that QP did exist"),
    "peer-not-ready": ("receiver", "qp", "peer-not-ready no-answer", "it is in INIT"),
    "wrong-gid": ("sender", "qp", "wrong-gid no-answer", "at 198.51.100.254"),
    "wrong-qpn": ("sender", "qp", "wrong-qpn no-answer", "it sends to QP {stray} at"),
    "wrong-psn": (
        "sender",
        "qp",
        "wrong-psn no-answer",
        "set to 6000, and the peer's rq_psn to 5000",
    ),
    "path-mtu": ("receiver", "qp", "path-mtu qp-error qp-error", "its path MTU is 512"),
    "netdev-mtu": ("receiver", "port", "netdev-mtu qp-error", "rxe_stall1 has MTU 1500"),
    "access-denied": ("receiver", "qp", "access-denied qp-error qp-error", "peer's RDMA_WRITE"),
    "not-rts": ("sender", "qp", "not-rts", "is in INIT"),
    "not-started": ("sender", "qp", "not-started", "1 work request outstanding"),
    "drained": ("sender", "qp", "not-rts", "is in SQD"),
    "read-limit-zero": ("sender", "qp", "read-limit-zero", "RDMA_READ of 64 bytes"),
    "peer-read-limit-zero": ("receiver", "qp", "read-limit-zero qp-error qp-error", "RDMA_READ"),
    "fence": ("receiver", "qp", "peer-not-ready no-answer fence", "RDMA_WRITE of 64 bytes"),
    "bad-lkey": ("sender", "qp", "qp-error", "has failed with LOC_QP_OP_ERR"),
    "bad-rkey": ("receiver", "qp", "qp-error qp-error", "rkey_violation"),
    "cq-full": ("receiver", "cq", "cq-full", "3 of 3 completions"),
    "recv-cq-overrun": ("receiver", "cq", "cq-overrun qp-error no-answer", "lost 1 completion "),
    "send-cq-overrun": ("sender", "cq", "cq-overrun", "lost 2 completions"),
    "idle-peer-gone": ("sender", "qp", "idle-peer-gone", "which has no such QP"),
    "not-accepted": ("receiver", "cm", "not-accepted connect-wait", "listens on 192.0.2."),
    "gsi-error": ("sender", "gsi", "gsi-error", "rdma link delete rxe_stall0"),
    "malformed-ring": ("receiver", "qp", "malformed-ring", "slot 0 of its rq ring"),
}
# It takes the work requests to see these.
ONLY_FOR_ROOT = {"malformed-ring"}
TESTED_APART = {"healthy", "closed", "port-down"}


class Causes(unittest.TestCase):
    def never_healthy(self):
        """Not to an ordinary user, and not without the module."""
        quickly = ("--interval", "10ms")
        self.assertNotEqual(why.why(*quickly, under=reader.AS_NOBODY)["verdict"], "healthy")
        with guest.unloaded("rdma_rxe_info"):
            self.assertNotEqual(why.why(*quickly)["verdict"], "healthy")

    def check(self, scenario):
        end, kind, causes, evidence = STALLS[scenario]
        with why.staged(scenario) as stall:
            findings = why.findings()
            ordinary = findings if scenario in ONLY_FOR_ROOT else why.findings(reader.AS_NOBODY)
            self.never_healthy()
        for seen in findings, ordinary:
            self.assertEqual([why.chain(finding) for finding in seen], [causes.split()], seen)
        self.assertIn(evidence.format(stray=stall.receiver[2] + 0x800000), str(findings[0]))
        self.assertTrue(findings[0]["remedy"])

        device, _, qpn = getattr(stall, end)
        subject = findings[0]["subject"]
        places = {"qp": ("qp", qpn), "gsi": ("qp", 1), "port": ("port", 1)}
        self.assertEqual(why.place(findings[0]), (device, *places.get(kind, (kind, subject["id"]))))
        if kind not in ("gsi", "port"):
            self.assertEqual(subject["owner"], {"kind": "process", "pid": stall.pid})

    def test_every_scenario_has_a_test(self):
        listed = {line.split()[0] for line in guest.run("stall", "--list").splitlines()}
        self.assertEqual(listed, set(STALLS) | TESTED_APART)

    def test_a_port_that_is_down_is_the_root_of_the_errors_on_it(self):
        with why.staged("port-down") as stall:
            near, *others = why.findings()
            self.never_healthy()
        self.assertEqual(why.chain(near), ["port-down", "gsi-error", "qp-error"])
        self.assertEqual(why.place(near), ("rxe_stall0", "port", 1))
        self.assertEqual(why.place(near["consequences"][1]), stall.sender)
        # The far end of a veth loses its carrier too.
        self.assertEqual([why.chain(other) for other in others], [["port-down"]])

    def test_a_stopped_listener_is_mentioned(self):
        with why.staged("not-accepted") as stall:
            os.kill(stall.pid, signal.SIGSTOP)
            try:
                (finding,) = why.findings()
            finally:
                os.kill(stall.pid, signal.SIGCONT)
        self.assertEqual(finding["cause"], "not-accepted")
        self.assertIn(f"kill -CONT {stall.pid}", str(finding["evidence"]))

    def test_text_gives_the_root_first_and_exits_with_1(self):
        done = reader.attempt("why", "--from", "/no/such/file")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        with why.staged("no-receive") as stall:
            done = reader.attempt("why")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(
            done.stdout,
            rf"(?s)\Ano-receive: QP {stall.receiver[2]} on rxe0 has no receive posted\n"
            rf"  owner +stall \(pid {stall.pid}\)\n  evidence .*\n  try .*\n"
            rf"  -> rnr-wait: QP {stall.sender[2]} on rxe0 ",
        )

    def test_a_failed_qp_is_found_without_root_or_our_modules(self):
        with why.staged("bad-lkey") as stall:
            (unprivileged,) = why.findings(under=reader.AS_NOBODY)
            with guest.unloaded("rdma_rxe_info", "rdma_nldev_rs"):
                stock = why.why()
        self.assertIn("its first error was LOC_QP_OP_ERR", unprivileged["evidence"][0])
        self.assertNotIn("0x", str(unprivileged))
        self.assertEqual([why.place(finding) for finding in stock["findings"]], [stall.sender])
        self.assertIn("rdma_rxe_info", " ".join(stock["notes"]))


for name in STALLS:
    setattr(
        Causes,
        f"test_{name.replace('-', '_')}_is_traced_to_its_root",
        lambda self, scenario=name: self.check(scenario),
    )

if __name__ == "__main__":
    ktap.main()
