#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""On a simulated hns card, each fault gets the cause that the manual's table promises."""

import contextlib
import unittest
from dataclasses import replace

from lib import cards, coverage, guest, ktap, reader, sim, why
from lib.cards import ELSEWHERE, End
from lib.sim_raw import ERR, INIT

NAME = "card"
INTERVAL = ("--interval", "300ms")
A, B = End(5, 6), End(6, 5)
RETRYING = A.sending(retries_left=4)
# The QPs as each of stall's faults would leave them.
FAULTS = {
    "no-receive": (A.sending(), replace(B, receives=0)),
    "no-answer": (replace(RETRYING, dgid=ELSEWHERE),),
    "timeout-zero": (A.sending(timeout=0), B),
    "peer-not-ready": (RETRYING, replace(B, state=INIT, peer=0)),
    "wrong-gid": (replace(RETRYING, dgid=ELSEWHERE), B),
    "wrong-qpn": (replace(RETRYING, peer=0x800006), B),
    "wrong-psn": (RETRYING, replace(B, expected_psn=0xC00000)),
    "path-mtu": (A.sending(state=ERR), replace(B, state=ERR, mtu=2)),
    "bad-lkey": (replace(A, state=ERR), B),
    "recv-cq-overrun": (RETRYING, replace(B, state=ERR, overrun=True)),
    "send-cq-overrun": (replace(A, overrun=True), B),
}


def setUpModule():
    unittest.enterModuleContext(sim.loaded())
    # A probe would see settings that the simulated QPs have only in their records.
    guest.hide_btf()


def diagnose(under=()):
    return why.why("-d", NAME, *INTERVAL, under=under)


@contextlib.contextmanager
def staged(driver, ends, counters):
    if driver == "mlx5" and "rnr_nak_retry_err" in counters:
        # An RNR NAK winds its next PSN back, so only its queue tells that it has work.
        ends = [replace(it, next_psn=it.unacked_psn) for it in ends]
    with cards.on_roce(NAME, driver, *ends) as card, contextlib.ExitStack() as stack:
        if counters and driver == "mlx5":
            stack.enter_context(cards.counting(card, **counters))
        yield card


@contextlib.contextmanager
def on_infiniband(driver, name=NAME, **port):
    with sim.Card(name) as card:
        card.write("device", link="ib", **cards.settings(driver))
        card.write("port", 1, gids=f"fe80::{port['lid']:x}", **port)
        card.power()
        card.set("pd", 1)
        yield card


class Causes(unittest.TestCase):
    def test_the_table(self):
        found = {}
        for fault, ends in FAULTS.items():
            with staged("hns", ends, {}):
                diagnosis = diagnose()
            found[fault] = coverage.entry(diagnosis)
            self.assertNotIn("certain", [it["certainty"] for it in diagnosis["findings"]])
        self.assertEqual(found, coverage.column("hns"))

    def test_with_one_end_in_view(self):
        for end, counters in (
            (A.sending(), "rnr_nak_retry_err"),
            (End(5, 6, receives=0), "out_of_buffer"),
        ):
            with staged("mlx5", [replace(end, dgid=ELSEWHERE)], {counters: 5}):
                for under in (), reader.AS_NOBODY:
                    (finding,) = diagnose(under)["findings"]
                    self.assertEqual((finding["cause"], why.place(finding)[2]), ("no-receive", 5))

    def test_idle_connections_are_silent_even_if_the_cards_indexes_lag(self):
        lagging = End(7, 8, dgid=ELSEWHERE, sends=3), End(9, 8, dgid=ELSEWHERE, unacked_psn=400)
        for driver in "mlx5", "hns":
            with staged(driver, (A, replace(B, receives=0), *lagging), {}):
                diagnosis = diagnose()
            self.assertEqual((diagnosis["findings"], diagnosis["warnings"]), ([], []))
            self.assertEqual(diagnosis["verdict"], "incomplete")
            self.assertNotIn("rxe", str(diagnosis))

    def test_a_cause_that_could_not_be_looked_for_has_no_count(self):
        with staged("mlx5", (A, B), {}):
            root, user = (
                reader.text("-d", NAME, "metrics", "--why", under=it)
                for it in ((), reader.AS_NOBODY)
            )
        for cause, expected in {
            "no-receive": (True, True),
            "wrong-gid": (True, False),
            "small-mtu": (True, False),
            "cq-overrun": (True, False),
            "cq-full": (False, False),
        }.items():
            self.assertEqual(tuple(f'"{cause}"}} 0' in it for it in (root, user)), expected, cause)

    def test_ends_on_infiniband_are_paired_by_their_lids(self):
        with on_infiniband("mlx5", lid=3) as near, on_infiniband("mlx5", "far", lid=4) as far:
            cards.add(near, "mlx5", End(5, 5, dgid="::", dlid=4).sending())
            cards.add(far, "mlx5", End(5, 5, dgid="::", dlid=3, receives=0))
            (both,), (alone,) = why.why()["findings"], diagnose()["findings"]
        self.assertEqual((both["cause"], why.place(both)), ("no-receive", ("far", "qp", 5)))
        self.assertIn("no answer from QP 5 at LID 4", alone["summary"])
        self.assertNotIn("UDP", alone["remedy"])

    def test_a_port_with_a_link_and_no_subnet_manager_is_named_though_nothing_uses_it(self):
        with on_infiniband("hns", state="init", lid=0xFFFF) as card:
            (finding,) = diagnose(reader.AS_NOBODY)["findings"]
            card.write("port", 1, state="down", phys_state="polling")
            unplugged = diagnose()
        self.assertEqual(why.chain(finding), ["no-subnet-manager", "port-down"])
        self.assertEqual(unplugged["findings"], [])
        self.assertEqual([it["cause"] for it in unplugged["warnings"]], ["no-port-up"])


if __name__ == "__main__":
    ktap.main()
