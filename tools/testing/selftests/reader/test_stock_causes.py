#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""On Debian's own kernel, each stall gets the cause that the manual's table promises."""

import unittest

from lib import coverage, guest, ktap, reader, why
from lib.depths import Depths  # noqa: F401 - its test runs here
from test_why_causes import ONLY_FOR_ROOT, STALLS

AS_ROOT = coverage.column(guest.DEBIAN)
AS_USER = coverage.column("stock, user")
if guest.DEBIAN in ("6.1", "6.12"):
    AS_USER["netdev-mtu"] = "retries-exhausted"


def setUpModule():
    # A stock RDS frees its PD from a work queue, and rxe warns if its link has gone by then.
    unittest.enterModuleContext(guest.unloaded("rds_rdma"))


def forget_counts():
    guest.run("rdma", "link", "delete", guest.DEVICE)
    guest.run("rdma", "link", "add", guest.DEVICE, "type", "rxe", "netdev", "dummy0")


class Table(unittest.TestCase):
    def test_it_has_every_fault_with_what_our_kernel_is_tested_to_find(self):
        roots = {name: stall[2].split()[0] for name, stall in STALLS.items()}
        roots["port-down"] = "port-down"
        self.assertEqual(coverage.column("ours"), roots)
        hidden = dict.fromkeys(ONLY_FOR_ROOT, coverage.NOTHING)
        self.assertEqual(coverage.column("ours, user"), roots | hidden)
        self.assertEqual((set(AS_ROOT), set(AS_USER)), (set(roots), set(roots)))
        self.assertGreaterEqual(sum(AS_ROOT[name] == root for name, root in roots.items()), 29)


class Causes(unittest.TestCase):
    def setUp(self):
        forget_counts()

    def check(self, scenario):
        expected = [AS_ROOT[scenario], AS_USER[scenario]]
        if expected[0] == coverage.ABSENT:
            return self.check_absent(scenario)
        with why.staged(scenario) as stall:
            diagnoses = why.as_root_and_user()
        self.assertEqual([coverage.entry(it) for it in diagnoses], expected, diagnoses)
        for diagnosis in diagnoses:
            self.assertIn(diagnosis["verdict"], ("findings", "incomplete"))
            self.assertNotRegex(str(diagnosis), "modprobe|load rdma_")
        if scenario in STALLS and expected[0] == STALLS[scenario][2].split()[0]:
            end, kind, *_ = STALLS[scenario]
            device, _, qpn = getattr(stall, end)
            (found,) = map(why.place, diagnoses[0]["findings"])
            places = {"qp": ("qp", qpn), "gsi": ("qp", 1), "port": ("port", 1)}
            self.assertEqual(found, (device, *places.get(kind, (kind, found[2]))))
        return None

    def check_absent(self, scenario):
        """This rxe does not have the fault: all goes well, or `stall` says that it did."""
        done = reader.attempt("why", "--interval", "500ms", under=("stall", scenario, "--"))
        if done.returncode:
            self.assertIn("does not have this fault", done.stderr)
        else:
            self.assertRegex(done.stdout, "Cannot tell: nothing was found|Nothing is stuck")

    def test_a_conclusion_from_a_counter_is_only_likely_and_names_it(self):
        with why.staged("no-receive"):
            for diagnosis in why.as_root_and_user():
                (finding,) = diagnosis["findings"]
                self.assertEqual(finding["certainty"], "likely")
                self.assertRegex(str(finding), r"send_rnr_err grew by \d+ in .* whole of port 1")

    def test_old_counts_of_other_failures_do_not_give_a_wrong_cause(self):
        for earlier in ("rnr-exhausted", "rnr-timeout"):
            guest.run("stall", earlier, "--", "true")
        with why.staged("bad-lkey"):
            self.assertEqual(
                [coverage.entry(it) for it in why.as_root_and_user()], ["qp-error"] * 2
            )
        with why.staged("rnr-exhausted"):
            self.assertEqual(
                [coverage.entry(it) for it in why.as_root_and_user()], ["no-receive", "qp-error"]
            )

    def test_an_idle_connection_beside_a_stuck_one_is_not_blamed(self):
        with why.staged("healthy"), why.staged("no-receive") as stuck:
            for diagnosis in why.as_root_and_user():
                self.assertEqual(list(map(why.place, diagnosis["findings"])), [stuck.receiver])


for name in AS_ROOT:
    setattr(Causes, f"test_{name.replace('-', '_')}", lambda self, name=name: self.check(name))

if __name__ == "__main__":
    ktap.main()
