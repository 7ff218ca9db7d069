#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""On the emulated ConnectX, each stall gets the cause that the manual's table promises."""

import unittest

from lib import connectx, coverage, ktap, why
from lib.depths import Depths  # noqa: F401 - its test runs here

AS_ROOT, AS_USER = coverage.column("mlx5"), coverage.column("mlx5, user")


class Causes(unittest.TestCase):
    def check(self, scenario):
        connectx.zero()
        with why.staged(scenario):
            fresh = why.as_root_and_user()
            with connectx.told("contexts stale"):
                stale = why.as_root_and_user()
        for diagnoses in fresh, stale:
            found = [coverage.entry(it) for it in diagnoses]
            self.assertEqual(found, [AS_ROOT[scenario], AS_USER[scenario]], diagnoses)
            self.assertNotIn("healthy", [it["verdict"] for it in diagnoses])
            self.assertNotRegex(str(diagnoses), "rxe|cannot be decoded")

    def test_an_idle_connection_and_a_closed_one_are_silent(self):
        for scenario in "healthy", "closed":
            connectx.zero()
            with why.staged(scenario):
                for age in "fresh", "stale":
                    with connectx.told(f"contexts {age}"):
                        for it in why.as_root_and_user():
                            self.assertEqual(it["findings"] + it["warnings"], [], (scenario, age))


for name, cause in AS_ROOT.items():
    if cause != coverage.ABSENT:
        setattr(Causes, f"test_{name.replace('-', '_')}", lambda self, name=name: self.check(name))

if __name__ == "__main__":
    ktap.main()
