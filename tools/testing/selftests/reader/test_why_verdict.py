#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What `why` cannot see on a real kernel, it says, with the step that would help there."""

import os
import unittest

from lib import guest, ktap, reader, why

USER_NAMESPACE = ("unshare", "--user", "--map-root-user")
# A mount namespace in which the kernel has no module to load.
NO_MODULES = (
    *("unshare", "--mount", "sh", "-c"),
    f'mount --bind /dev/null /lib/modules/{os.uname().release}/modules.dep && exec "$@"',
    "sh",
)
NO_PROBES = (
    *("unshare", "--mount", "sh", "-c"),
    '{ [ ! -d /sys/kernel/btf ] || mount -t tmpfs none /sys/kernel/btf; } && exec "$@"',
    "sh",
)


class Verdict(unittest.TestCase):
    def blind(self, *arguments, under=()):
        """Whether the one device's blindness is curable, and the step."""
        diagnosis = why.why(*arguments, under=under)
        self.assertEqual(diagnosis["verdict"], "incomplete")
        strict = reader.attempt("why", "--strict", "-i", "10ms", *arguments, under=under)
        self.assertEqual(strict.returncode, 3)
        (coverage,) = diagnosis["coverage"]
        (curable,) = {spot["curable"] for spot in coverage["blind"]}
        return curable, coverage["step"]

    def test_each_obstacle_gets_its_own_step(self):
        self.enterContext(why.staged("healthy"))
        self.assertEqual(reader.attempt("why", "--strict", "-i", "10ms").returncode, 0)
        self.assertEqual(self.blind(under=reader.AS_NOBODY), (True, "run as root"))
        self.assertEqual(
            self.blind(under=USER_NAMESPACE), (True, "run outside this user namespace")
        )
        with guest.unloaded("rdma_rxe_info"):
            self.assertIn("modprobe rdma_rxe_info", self.blind(under=NO_PROBES)[1])
            self.assertEqual(self.blind(under=NO_MODULES + NO_PROBES), (False, None))

    def test_nothing_cures_a_driver_that_shows_no_queues(self):
        with guest.link("other", "siw"), guest.holding("other", qp=2):
            self.assertEqual(self.blind("--device", "other", under=NO_PROBES), (False, None))
            metrics = reader.text("metrics", "--why", under=NO_PROBES)
        self.assertIn('rdmascope_verdict{verdict="incomplete"} 1', metrics)
        self.assertNotRegex(metrics, r'blind_checks\{curable="true".*\} [1-9]')
        self.assertRegex(metrics, r'blind_checks\{curable="false",device="other"\} [1-9]')

    def test_a_probe_names_peers_without_the_module_where_there_is_btf(self):
        with why.staged("healthy"), guest.unloaded("rdma_rxe_info"):
            peers = [row["peer"] for row in reader.data("qp") if row["peer"]]
        self.assertEqual([bool(peer["address"]) for peer in peers], [not guest.DEBUG] * 2)

    def test_a_filter_gives_each_process_its_own_verdict(self):
        with why.staged("healthy") as well, why.staged("no-receive") as stuck:
            why.findings()
            verdicts = [why.why("--pid", str(it.pid))["verdict"] for it in (well, stuck)]
        self.assertEqual(verdicts, ["healthy", "findings"])

    def test_root_of_a_user_namespace_is_not_told_to_run_as_root(self):
        self.enterContext(why.staged("healthy"))
        for command in ("mr", "qp", "raw", "snapshot"):
            errors = reader.attempt(command, under=USER_NAMESPACE).stderr
            self.assertIn("user namespace", errors)
            self.assertNotIn("run as root", errors)

    def test_a_netdev_in_another_namespace_gets_a_note(self):
        with why.staged("healthy", veth=True):
            outside = reader.attempt("--device", "rxe_stall0")
            inside = reader.attempt("-d", "rxe_stall0", under=("ip", "netns", "exec", "stall0"))
        self.assertIn("the netdev of rxe_stall0 is in another network namespace", outside.stderr)
        self.assertEqual((inside.returncode, inside.stderr), (0, ""))


if __name__ == "__main__":
    ktap.main()
