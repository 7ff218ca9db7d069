#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The debugfs file reads any slot of a ring, and says why when it cannot."""

import ctypes
import errno
import os

from pyverbs import enums as e
from pyverbs.srq import SrqAttr

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import Case

RING_BYTES, WQE_BYTES, SGE_BYTES = 16 + 39, 86, 21


class RingFile(Case):
    def setUp(self):
        super().setUp()
        self.qp = self.unanswered()
        self.sges = [self.sge(n, n + 1) for n in range(3)]
        for wr_id in 10, 11, 12:
            self.receive(self.qp, wr_id, *self.sges)

    def rq(self, *range_):
        return self.query("rq", self.qp.qp_num, *range_)

    def test_an_index_wraps_and_no_slot_comes_twice(self):
        def indexes(*range_):
            return [slot["index"] for slot in rxe.slots(self.rq(*range_))]

        self.assertEqual([x["wr_id"] for x in rxe.slots(self.rq(8 * 1000 + 2))], [12])
        self.assertEqual(indexes(2**32 - 1, 3), [7, 0, 1])
        self.assertEqual(indexes(5, 2**32 - 1), [5, 6, 7, 0, 1, 2, 3, 4])
        self.assertEqual(indexes(5, 0), [])

    def test_a_read_is_clamped_to_the_buffer_and_says_when_it_cut(self):
        for fit in range(4):
            size = RING_BYTES + WQE_BYTES + fit * SGE_BYTES
            pages = rxe.pages(self.rq(0, 3), size + SGE_BYTES - 1)
            self.assertEqual([len(page) for page in pages], [size] * 3)
            record = rxe.decode(pages[1])
            self.assert_has(record, kind=rxe.RING, id=self.qp.qp_num)
            (slot,) = record["ring"]["wqes"]
            self.assert_has(slot, wr_id=11, num_sge=3, sges=self.sges[:fit], cut=fit < 3)

    def test_a_failed_read_loses_nothing(self):
        with rxe.ring_file(self.rq(1)) as fd:
            for size in 1, RING_BYTES + WQE_BYTES - 1:
                with guest.fails_with(errno.EMSGSIZE):
                    os.read(fd, size)
            libc = ctypes.CDLL(None, use_errno=True)
            self.assertEqual((libc.read(fd, None, 4096), ctypes.get_errno()), (-1, errno.EFAULT))
            self.assertEqual(rxe.decode(os.read(fd, 4096))["ring"]["wqes"][0]["wr_id"], 11)
            self.assertEqual(os.read(fd, 4096), b"")

    def test_each_open_file_has_its_own_position(self):
        one = RING_BYTES + WQE_BYTES + 3 * SGE_BYTES
        with rxe.ring_file(self.rq(0, 2)) as a, rxe.ring_file(self.rq(1, 2)) as b:
            pages = [rxe.decode(os.read(fd, one)) for fd in (a, b, a, b)]
        self.assertEqual([p["ring"]["wqes"][0]["wr_id"] for p in pages], [10, 11, 11, 12])

    def test_a_large_ring_comes_whole_in_pages(self):
        srq, srqn = self.new_srq(size=1000)
        for wr_id in range(300):
            self.receive(srq, wr_id, self.sge(0, 1))
        slots = rxe.slots(self.query("srq", srqn), 1 << 20)
        self.assertEqual([slot["index"] for slot in slots], list(range(1024)))
        self.assertEqual([slot["wr_id"] for slot in slots], [*range(300), *[None] * 724])
        self.assertEqual({slot["slot"] for slot in slots[300:]}, {rxe.UNUSED})

    def test_a_resize_ends_a_query_rather_than_repeat_slots(self):
        srq, srqn = self.new_srq(size=63)
        with rxe.ring_file(self.query("srq", srqn)) as fd:
            os.read(fd, 1024)
            srq.modify(SrqAttr(max_wr=7), e.IBV_SRQ_MAX_WR)
            with guest.fails_with(errno.ESTALE):
                os.read(fd, 1024)
        self.assertEqual(len(rxe.slots(self.query("srq", srqn))), 8)

    def test_a_drained_queue_is_an_error_but_its_ring_can_still_be_paged(self):
        self.send(self.qp, 77, *self.sges)
        self.move(self.qp, e.IBV_QPS_ERR)
        self.completions(4)
        with guest.fails_with(errno.ENODATA):
            rxe.pages(self.rq(0))
        first = rxe.slots(self.query("sq", self.qp.qp_num))[0]
        self.assert_has(first, slot=rxe.RETIRED, wr_id=77, num_sge=3, sges=[])

    def test_a_query_for_what_is_not_there_names_the_cause(self):
        srq, _ = self.new_srq()
        for code, query in [
            (errno.ENXIO, self.query("rq", self.new_qp(srq=srq).qp_num)),
            (errno.ENODATA, self.query("rq", self.new_qp(size=0).qp_num)),
            (errno.ENOENT, self.query("sq", 999999)),
            (errno.ENOENT, self.query("srq", 999999)),
            (errno.ENODEV, "999999 sq 1"),
            (errno.EINVAL, self.query("cq", self.cqn)),
            (errno.EINVAL, self.rq(0, 1, 2)),
            (errno.EINVAL, self.rq() + " " * 64),
            (errno.EINVAL, "\xff"),
        ]:
            with self.subTest(query), rxe.ring_file(self.rq()) as fd:
                with guest.fails_with(code):
                    os.write(fd, query.encode())
                with guest.fails_with(errno.EINVAL):
                    os.read(fd, 4096)

    def test_another_drivers_device_is_refused(self):
        with guest.link("other", "siw") as device, nldev.Nldev(device) as other:
            with guest.fails_with(errno.ENODEV):
                rxe.pages(f"{other.index} sq 1")

    def test_an_open_file_holds_neither_the_queue_nor_the_device(self):
        with rxe.ring_file(self.rq()) as fd:
            self.qp.close()
            with guest.fails_with(errno.ENOENT):
                os.read(fd, 4096)
            with guest.link("brief") as device, nldev.Nldev(device) as brief:
                os.write(fd, f"{brief.index} rq 1".encode())
            with guest.fails_with(errno.ENODEV):
                os.read(fd, 4096)

    def test_an_open_file_holds_the_module(self):
        with rxe.ring_file(), self.assertRaisesRegex(AssertionError, "in use"):
            guest.run("rmmod", "rdma_rxe_info")


if __name__ == "__main__":
    ktap.main()
