#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The three modules are independent, and without them the kernel answers as a stock one does."""

import itertools
import os
import subprocess
import unittest

from lib import guest, ktap, nldev, rds
from lib.guest import outcome
from lib.nldev import Attr, Nldev
from lib.objects import Factory


def rds_records():
    with rds.Socket() as probe:
        return bool(probe.records())


class Loading(unittest.TestCase):
    def serving(self, link):
        """The modules whose work shows in the kernel's answers."""
        signs = {
            "rdma_nldev_rs": link.dump(nldev.PD, pid=0xFFFFFFFF) == [],
            "rdma_rxe_info": Attr.DRIVER in link.dump(nldev.QP, driver_details=1)[-1],
            "rds_mr_info": outcome(rds_records) != "ENOPROTOOPT",
        }
        return {module for module, shows in signs.items() if shows}

    def test_in_every_order_with_objects_alive(self):
        with Factory() as factory, Nldev() as link:
            factory.one_of_each()
            for order in itertools.permutations(guest.MODULES):
                loaded = set(order)
                for tool, module in itertools.product(("rmmod", "modprobe"), order):
                    guest.run(tool, module)
                    loaded ^= {module}
                    self.assertEqual(self.serving(link), loaded)

    def test_modprobe_removes_no_device_with_them(self):
        self.addCleanup(guest.run, "modprobe", "-a", *guest.MODULES)
        for module in guest.MODULES:
            guest.run("modprobe", "-r", module)
            self.assertFalse(os.path.exists(f"/sys/module/{module}"))
            self.assertEqual(os.listdir("/sys/class/infiniband"), [guest.DEVICE])

    def test_rxe_stays_while_it_is_described(self):
        with self.assertRaisesRegex(AssertionError, "in use"):
            guest.run("rmmod", "rdma_rxe")

    def test_rxe_is_loaded_for_the_module_that_describes_it(self):
        self.addCleanup(guest.run, "rdma-stack", "patched")
        guest.run("rdma", "link", "delete", guest.DEVICE)
        guest.run("rmmod", "rdma_rxe_info")
        # With lockdep, a socket pins the module until a grace period has passed.
        guest.wait_until(lambda: subprocess.run(["rmmod", "rdma_rxe"], check=False).returncode == 0)
        guest.run("modprobe", "rdma_rxe_info")
        self.assertTrue(os.path.exists("/sys/module/rdma_rxe"))


class Stock(unittest.TestCase):
    def answers(self):
        """What a newly loaded stack, whose ids start afresh, says about one workload."""
        # RDS makes its kernel objects from a work queue, at a time of its choosing.
        guest.run("rmmod", "rds_rdma")
        with guest.link("rxe1"), Factory("rxe1") as factory, Nldev("rxe1") as link:
            factory.one_of_each()
            factory.qp(srq=factory.srq())
            answers = {"rds": outcome(rds_records)}
            for kind in nldev.PLAIN + nldev.RAW:
                entries = outcome(lambda kind=kind: link.dump(kind, pid=1))
                if isinstance(entries, list):
                    # An MR's keys are random.
                    entries = [
                        [
                            (key, key in (Attr.LKEY, Attr.RKEY, Attr.LOCAL_DMA_LKEY) or value)
                            for key, value in entry.items()
                        ]
                        for entry in entries
                    ]
                answers[kind.name] = entries
            return answers

    def test_without_them_the_answers_are_those_of_the_unpatched_modules(self):
        self.addCleanup(guest.run, "rdma-stack", "patched")
        guest.run("rdma-stack", "patched")
        guest.run("rmmod", *guest.MODULES)
        patched = self.answers()
        guest.run("rdma-stack", "stock")
        self.assertFalse(os.path.exists("/sys/module/rdma_nldev_rs"))
        with open("/proc/kallsyms") as symbols:
            self.assertNotIn("rdma_nldev_register_overlay", symbols.read())
        self.assertEqual(patched, self.answers())
        self.assertEqual((patched["rds"], patched["raw qp"]), ("ENOPROTOOPT", "EINVAL"))
        self.assertEqual(len(patched["qp"]), 3)


if __name__ == "__main__":
    ktap.main()
