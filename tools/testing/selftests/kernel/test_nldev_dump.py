#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A dump lists each lasting object once, and ends, whatever happens meanwhile."""

import errno
import itertools
import json
import os
import subprocess
import unittest

from lib import guest, ktap, nldev
from lib.churn import miscounted
from lib.nldev import Attr, NetlinkError, Nldev
from lib.objects import KINDS, Factory


def references():
    with open("/sys/module/rdma_nldev_rs/refcnt") as file:
        return int(file.read())


class Churn(unittest.TestCase):
    def test_every_lasting_object_appears_once(self):
        for kind in KINDS:
            with self.subTest(kind.name):
                self.assertEqual(miscounted(kind), [])

    def test_a_dump_ends_though_objects_are_made_faster_than_it_is_read(self):
        with Factory() as factory, Nldev() as link:
            for _ in range(300):
                factory.pd()
            for messages, chunk in enumerate(link.chunks(nldev.PD)):
                self.assertLess(messages, 10)
                for _ in range(len(chunk) + 1):
                    factory.pd()


class LargeEntries(unittest.TestCase):
    def qps(self, srq):
        numbers = []
        for row in srq.table(Attr.QP):
            first = row.get(Attr.LQPN) or row[Attr.MIN_RANGE]
            numbers += range(first, (row.get(Attr.MAX_RANGE) or first) + 1)
        return numbers

    def test_an_srq_with_scattered_qps_is_cut_and_the_rest_arrives(self):
        with guest.holding(srq=2, srq_qps=500) as pid, Factory() as factory, Nldev() as link:
            small = factory.srq()
            last = factory.qp(srq=small).qp_num
            numbers = [qp[Attr.LQPN] for qp in link.dump(nldev.QP, pid=pid)]

            *large, after = link.dump(nldev.SRQ, driver_details=1)
            self.assertEqual(len(large), 2)
            for i, srq in enumerate(large):
                for entry in (srq, link.get(nldev.SRQ, srq[Attr.SRQN])):
                    listed = self.qps(entry)
                    self.assertGreater(len(listed), 150)
                    self.assertEqual(listed, numbers[i::2][: len(listed)])
                    self.assertEqual(entry[Attr.SUMMARY_ENTRY_CURR], 500)
                    self.assertEqual(entry[Attr.PID], pid)
                    self.assertEqual(Attr.DRIVER in entry, guest.has_module("rdma_rxe_info"))
            self.assertEqual(self.qps(after), [last])
            self.assertNotIn(Attr.SUMMARY_ENTRY_CURR, after)

            shown = json.loads(guest.run("rdma", "-j", "res", "show", "srq"))
            self.assertEqual([srq["pid"] for srq in shown], [pid, pid, os.getpid()])

            # A new socket, whose first message is small because it has yet to receive.
            with Nldev(buffer=32768, index=link.index) as roomy:
                whole = [self.qps(srq) for srq in roomy.dump(nldev.SRQ)]
            self.assertEqual(whole, [numbers[0::2], numbers[1::2], [last]])

    def test_a_buffer_of_any_length_gets_the_same_entries(self):
        def twice(buffer):
            # The second dump's messages start at an address that follows from the length.
            with Nldev(buffer=buffer) as link:
                return [link.dump(kind, driver_details=1) for kind in (nldev.QP, nldev.MR) * 2]

        def compare():
            for buffer in (8193, 8194, 8195):
                self.assertEqual(twice(buffer), twice(8192))

        with guest.holding(qp=30, mr=30):
            compare()
            with guest.unloaded("rdma_nldev_rs"):
                compare()


class Endings(unittest.TestCase):
    def test_removing_the_link_ends_the_dump(self):
        with guest.link("rxe1"), guest.holding("rxe1", pd=500), Nldev("rxe1") as link:
            chunks = link.chunks(nldev.PD)
            next(chunks)
            # This would wait for ever if the dump held the device or a PD.
            guest.run("timeout", 120, "rdma", "link", "delete", "rxe1")
            with self.assertRaises(NetlinkError) as caught:
                list(chunks)
            self.assertEqual(caught.exception.errno, errno.EINVAL)
            self.assertEqual(caught.exception.extack, "There is no such device")
            self.assertEqual(references(), 0)

    def test_an_open_dump_pins_the_module_and_nothing_else(self):
        with Nldev() as link:
            with guest.holding(srq=200, srq_qps=1):
                next(link.chunks(nldev.SRQ))
            with Nldev() as other:
                self.assertEqual(other.dump(nldev.SRQ), [])
            self.assertEqual(references(), 1)
            refused = subprocess.run(["rmmod", "rdma_nldev_rs"], capture_output=True)
            self.assertNotEqual(refused.returncode, 0)
        self.assertEqual(references(), 0)

    @guest.needs("rdma_rxe_info")
    def test_a_drivers_error_ends_the_dump_as_itself(self):
        with guest.holding(mr=300), Nldev() as link:
            chunks = link.chunks(nldev.MR_RAW)
            next(chunks)
            with guest.unloaded("rdma_rxe_info"), self.assertRaises(NetlinkError) as caught:
                list(chunks)
        self.assertEqual(caught.exception.errno, errno.EINVAL)
        self.assertEqual(caught.exception.extack, "The driver gave no raw data")

    @guest.needs("rdma_rxe_info")
    def test_a_driver_that_loses_its_details_does_not_end_the_dump(self):
        with guest.holding(mr=300) as pid, Nldev() as link:
            chunks = link.chunks(nldev.MR, pid=pid, driver_details=1)
            first = next(chunks)
            with guest.unloaded("rdma_rxe_info"):
                entries = [*first, *itertools.chain(*chunks)]
        self.assertEqual(len(entries), 300)
        self.assertIn(Attr.DRIVER, entries[0])
        self.assertNotIn(Attr.DRIVER, entries[-1])

    def test_a_driver_without_raw_hooks_is_named_as_the_cause(self):
        with guest.link("siw0", "siw"), Factory("siw0"), Nldev("siw0") as link:
            number = link.dump(nldev.CQ)[-1][Attr.CQN]
            for ask in (lambda: link.dump(nldev.CQ_RAW), lambda: link.get(nldev.CQ_RAW, number)):
                with self.assertRaisesRegex(NetlinkError, "driver has no raw data") as caught:
                    ask()
                self.assertEqual(caught.exception.errno, errno.EINVAL)


if __name__ == "__main__":
    ktap.main()
