#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Sharers work in one PD, gain nothing else, and cannot get in the way of each other's cleanup."""

import errno
import fcntl
import mmap
import os

import foreign_mr
from foreign_mr import WORD
from lib import guest, ktap, pd
from lib.nldev import Attr
from lib.pd import Status

RDMA_VERBS_IOCTL = 0xC0181B01


class OnePd(foreign_mr.Case):
    def two_handles(self):
        return self.share(2)[1]

    def test_the_importers_qp_honours_the_exporters_rkey(self):
        fd, (creator, importer) = self.share(2)
        target = creator.create("mr")
        self.assertEqual(self.write_from_outside(importer, target), Status.SUCCESS)
        self.assertEqual(target.first_word(), WORD)

    def test_a_qp_on_another_pd_does_not(self):
        fd, (creator, importer) = self.share(2)
        target = creator.create("mr")
        status = self.write_from_outside(importer.context.alloc(), target)
        self.assertEqual(status, Status.REM_ACCESS_ERR)
        self.assertEqual(target.first_word(), 0)

    def test_the_importer_sends_from_the_exporters_lkey(self):
        fd, (creator, importer) = self.share(2)
        outsider = self.context().alloc()
        target = outsider.create("mr")
        qp, _ = pd.connect(importer, outsider)
        self.assertEqual(pd.write(qp, creator.create("mr", WORD), target), Status.SUCCESS)
        self.assertEqual(target.first_word(), WORD)

    def test_the_exporters_exit_takes_its_mr_and_nothing_else(self):
        fd, (creator, importer) = self.share(2)
        theirs, ours = creator.create("mr"), importer.create("mr")
        outsider = self.context().alloc()
        source = outsider.create("mr", WORD)
        qp, _ = pd.connect(outsider, importer)
        self.assertEqual(pd.write(qp, source, theirs), Status.SUCCESS)

        creator.process.exit()

        self.assertEqual(pd.write(qp, source, ours), Status.SUCCESS)
        self.assertEqual(ours.first_word(), WORD)
        self.assertEqual(pd.write(qp, source, theirs), Status.REM_ACCESS_ERR)
        self.assertEqual(self.write_from_outside(importer, importer.create("mr")), Status.SUCCESS)

    def test_the_importer_cannot_name_the_exporters_objects(self):
        fd, (creator, importer) = self.share(2)
        mrs = [creator.create("mr") for _ in range(3)]
        for mr in mrs:
            with guest.fails_with(errno.ENOENT):
                importer.process.call("raw_destroy_mr", importer.context.address, mr.handle)
        self.assertEqual(self.only_pd()[Attr.USECNT], 3)
        creator.process.call("raw_destroy_mr", creator.context.address, mrs[0].handle)
        self.assertEqual(self.only_pd()[Attr.USECNT], 2)

    def test_the_descriptor_is_good_for_nothing_but_import(self):
        fd, _ = self.share(1)
        self.assertEqual(os.readlink(f"/proc/self/fd/{fd}"), "anon_inode:[infinibandpd]")
        with guest.fails_with(errno.ENOTTY):
            fcntl.ioctl(fd, RDMA_VERBS_IOCTL, bytes(24))
        with guest.fails_with(errno.EBADF):
            os.write(fd, bytes(8))
        with guest.fails_with(errno.EINVAL):
            os.read(fd, 8)
        with guest.fails_with(errno.ENODEV):
            mmap.mmap(fd, mmap.PAGESIZE, prot=mmap.PROT_READ)

    def test_a_window_over_ones_own_mr_works(self):
        for mw_type in (1, 2):
            with self.subTest(type=mw_type):
                fd, (creator, importer) = self.share(2)
                outsider = self.context().alloc()
                requester, responder = pd.connect(outsider, importer)
                mw, mr = importer.create("mw", mw_type), importer.create("mr")
                self.assertEqual(pd.bind(responder, mw, mr), Status.SUCCESS)
                status = pd.write(requester, outsider.create("mr", WORD), mr, mw.key)
                self.assertEqual((status, mr.first_word()), (Status.SUCCESS, WORD))

    def test_a_bind_that_spans_two_contexts_is_refused(self):
        fd, (other, binder) = self.share(2)
        for mw_type in (1, 2):
            for foreign in ({"mr"}, {"mw"}, {"mr", "mw"}):
                with self.subTest(type=mw_type, foreign=foreign):
                    mw = (other if "mw" in foreign else binder).create("mw", mw_type)
                    mr = (other if "mr" in foreign else binder).create("mr")
                    qp, _ = pd.connect(binder, binder)
                    # rxe completes any request that fails locally as flushed.
                    self.assertEqual(pd.bind(qp, mw, mr), Status.WR_FLUSH_ERR)
                    mr.destroy()
                    qp.destroy()

    def test_only_its_owner_unbinds_a_window(self):
        fd, (owner, other) = self.share(2)
        mw, mr = owner.create("mw", 2), owner.create("mr")
        own_qp, other_qp = pd.connect(owner, other)
        self.assertEqual(pd.bind(own_qp, mw, mr), Status.SUCCESS)
        self.assertEqual(pd.invalidate(other_qp, mw), Status.WR_FLUSH_ERR)
        self.assertEqual(pd.invalidate(own_qp, mw), Status.SUCCESS)


if __name__ == "__main__":
    ktap.main()
