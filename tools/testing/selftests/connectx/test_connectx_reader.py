#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The modules and the reader, on objects of the real mlx5 driver."""

import json
import unittest

from lib import connectx, guest, ktap, nldev, reader, recorder, why
from lib.nldev import Attr
from lib.parity import compare, entries, survey
from lib.reader import data, table, text

CARD = guest.DEVICE


class Dumps(unittest.TestCase):
    def test_rusts_equal_cs(self):
        with why.staged("healthy") as stall, guest.holding(qp=3, mr=3, srq=2):
            qpns = [0, 1, stall.sender[2], stall.receiver[2]]
            answers = compare(lambda: survey(guest.CARDS, qpns))
        for kind in nldev.QP_RAW, nldev.CQ_RAW, nldev.MR_RAW:
            records = [it.payload(Attr.RAW) for it in entries(answers, CARD, kind)]
            self.assertGreaterEqual(sum(len(it or b"") > 64 for it in records), 2, kind.name)
        subtypes = [it.payload(Attr.SUBTYPE) for it in entries(answers, CARD, nldev.QP, details=1)]
        self.assertIn(b"REG_UMR\0", subtypes)

    def test_every_record_is_decoded(self):
        with why.staged("healthy") as stall:
            for kind in "qp", "cq", "mr":
                done = reader.attempt("raw", kind, "--json")
                self.assertNotIn("not decoded", done.stderr)
                formats = [it["format"] for it in json.loads(done.stdout)]
                self.assertGreaterEqual(formats.count("mlx5"), 2, kind)
            [qp] = data("-d", stall.sender[0], "raw", "qp", stall.sender[2])
        expected = {"remote_qpn": stall.receiver[2], "state": 3, "retry_count": 7}
        self.assertEqual({name: qp["record"][name] for name in expected}, expected)


class Rings(unittest.TestCase):
    def test_the_table_has_the_depths_and_the_peers(self):
        with why.staged("no-receive") as stall:
            rows = {it["DEVICE"][:6]: it for it in table(text("qp", "--pid", stall.pid))}
        sender, receiver = rows[stall.sender[0]], rows[stall.receiver[0]]
        self.assertRegex(f"{sender['SEND']} {receiver['RECEIVE']}", r"^[1-9]\d*/\d+ 0/\d+$")
        self.assertRegex(sender["PEER"], f"^{stall.receiver[2]}\\b")

    def test_wqe_lists_the_request_that_waits(self):
        with why.staged("no-receive") as stall:
            listed = text("-d", stall.sender[0], "wqe", stall.sender[2])
        self.assertRegex(listed, r"SEND .* 64\b")

    def test_a_failed_completion_names_the_request_and_the_syndrome(self):
        with why.staged("bad-lkey") as stall:
            (finding,) = why.findings()
        self.assertEqual(why.place(finding), stall.sender)
        self.assertRegex(str(finding), "LOC_PROT_ERR.*SEND of 64 bytes")


class Costs(unittest.TestCase):
    # For each QP and each CQ. `top` takes two samples for its first frame.
    MANUAL = (
        ("", 1, 0),
        ("metrics", 1, 0),
        ("metrics --no-qps", 0, 0),
        ("qp", 2, 0),
        ("top --count 1 --interval 10ms", 4, 2),
        ("why --interval 10ms", 4, 2),
    )

    def commands(self, command):
        before = connectx.commands(CARD)
        reader.attempt("-d", CARD, *command.split())
        made = connectx.commands(CARD) - before
        # The driver asks about the port by itself, and caches its counters.
        return sum(made[it] for it in ("QUERY_QP", "QUERY_CQ", "QUERY_MKEY", "RESOURCE_DUMP"))

    def costs(self):
        return [self.commands(command) for command, _, _ in self.MANUAL]

    def test_they_are_those_of_the_manual(self):
        self.enterContext(why.staged("healthy"))
        self.enterContext(guest.holding(cq=1))
        base = self.costs()
        with guest.holding(cq=1):
            with_cq = self.costs()
        with why.staged("healthy"):
            with_both = self.costs()
        found = zip(self.MANUAL, base, with_cq, with_both, strict=True)
        costs = tuple((row[0], both - cq, cq - none) for row, none, cq, both in found)
        self.assertEqual(costs, self.MANUAL)


class Watching(unittest.TestCase):
    def test_the_recorder_explains_a_job_that_has_gone(self):
        with recorder.recording() as record:
            since = recorder.now()
            guest.run("stall", "--cards", "bad-rkey", "--", "true")
            diagnosis = record.why(since)
        self.assertEqual({it["cause"] for it in diagnosis["findings"]}, {"qp-error"})

    def test_the_metrics_have_the_cards_counters_and_the_finding(self):
        with why.staged("no-receive"):
            metrics = text("metrics", "--why")
        self.assertRegex(metrics, r'"out_of_buffer".*\} [1-9]')
        self.assertRegex(metrics, r'"no-receive"\} 1')


if __name__ == "__main__":
    ktap.main()
