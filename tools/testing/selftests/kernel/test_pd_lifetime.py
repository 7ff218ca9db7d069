#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A shared PD lives until its last context lets go, however and in whatever order they do."""

import errno
import functools
import itertools
import os
import signal

from lib import guest, ktap, nldev, pd, pd_case
from lib.nldev import Attr

WAYS = {
    "release": lambda handle: handle.release(),
    "close": lambda handle: handle.context.close(),
    "kill": lambda handle: handle.process.kill(),
}


class Lifetime(pd_case.Case):
    def leave_in_turn(self, order, ways):
        fd, handles = self.share(len(order))
        staying = list(handles)
        for index, way in zip(order, ways, strict=True):
            self.assert_held_by(self.only_pd(), staying)
            WAYS[way](handles[index])
            staying.remove(handles[index])
        self.assertEqual(self.user_pds(), {})
        for handle in handles:
            handle.process.exit()

    def test_two_sharers_leave_in_either_order_and_any_way(self):
        for order in itertools.permutations(range(2)):
            for ways in itertools.product(WAYS, repeat=2):
                with self.subTest(order=order, ways=ways):
                    self.leave_in_turn(order, ways)

    def test_three_sharers_leave_in_any_order(self):
        for order in itertools.permutations(range(3)):
            with self.subTest(order=order):
                self.leave_in_turn(order, WAYS)

    def test_an_importer_can_export_after_the_creator_has_died(self):
        fd, (creator, importer) = self.share(2)
        creator.process.kill()
        by_old_descriptor = self.context().import_(fd)
        by_new_descriptor = self.context().import_(self.export(importer))
        self.assert_held_by(self.only_pd(), [importer, by_old_descriptor, by_new_descriptor])

    def test_a_context_that_comes_back_is_the_newest(self):
        fd, (creator, importer) = self.share(2)
        creator.release()
        self.assert_held_by(self.only_pd(), [importer])
        again = creator.context.import_(fd)
        self.assert_held_by(self.only_pd(), [importer, again])

    def test_closing_the_descriptor_leaves_the_sharers(self):
        creator = self.context().alloc()
        fd = creator.export()
        importer = self.context().import_(fd)
        os.close(fd)
        self.assert_held_by(self.only_pd(), [creator, importer])

    def test_removing_the_device_takes_every_hold(self):
        for creator_opens_first in (True, False):
            with (
                self.subTest(creator_opens_first=creator_opens_first),
                guest.link("rxe_pd", address="198.51.100.1/24") as device,
                pd_case.dumping(device),
                nldev.Nldev(device) as client,
            ):
                # The kernel sweeps contexts in the order in which they were opened.
                contexts = [self.context(client=client) for _ in range(3)]
                if not creator_opens_first:
                    contexts.reverse()
                creator = contexts[0].alloc()
                fd = self.export(creator)
                handles = [creator, *(context.import_(fd) for context in contexts[1:])]
                for handle, kind in itertools.product(handles, ("mr", "qp", "srq", "mw")):
                    handle.create(kind)

                guest.run("rdma", "link", "delete", device)

                with guest.fails_with(errno.EIO):
                    creator.export()
                with guest.fails_with(errno.EIO):
                    contexts[1].import_(fd)
                with guest.fails_with(errno.ESTALE):
                    self.context().import_(fd)
                for handle, leave in zip(handles, WAYS.values(), strict=True):
                    leave(handle)


class LifetimeInC(Lifetime):
    rust = False


class Holds(pd_case.Case):
    def test_only_a_contexts_own_objects_keep_it_from_letting_go(self):
        for kind in pd.KINDS:
            with self.subTest(kind):
                fd, (creator, importer) = self.share(2)
                theirs, ours = importer.create(kind), creator.create(kind)
                with guest.fails_with(errno.EBUSY):
                    creator.release()
                self.assert_held_by(self.only_pd(), [creator, importer])
                ours.destroy()
                creator.release()
                with guest.fails_with(errno.EBUSY):
                    importer.release()
                theirs.destroy()
                importer.process.call("dealloc_pd", importer.address)
                self.assertEqual(self.user_pds(), {})

    def test_objects_made_through_the_other_interface_hold_too(self):
        """libibverbs makes MRs with a write() command, and QPs and SRQs with a method."""
        for kind in ("mr", "qp", "srq"):
            with self.subTest(kind):
                fd, (creator, importer) = self.share(2)
                importer.process.call(f"raw_create_{kind}", importer.address, 1)
                with guest.fails_with(errno.EBUSY):
                    importer.release()
                importer.process.kill()
                creator.release()

    def test_a_failed_creation_holds_nothing(self):
        fd, (creator, importer) = self.share(2)
        for kind in ("qp", "srq"):
            with guest.fails_with(errno.EINVAL):
                importer.process.call(f"raw_create_{kind}", importer.address, 2**31)
        with guest.fails_with(errno.EINVAL):
            importer.create("mw", 3)
        importer.release()
        self.assert_held_by(self.only_pd(), [creator])

    def test_an_mr_takes_its_hold_along_to_another_pd(self):
        fd, (creator, importer) = self.share(2)
        private = importer.context.alloc()
        mr = private.create("mr")
        for _ in range(2):
            mr.call("raw_move_mr", importer.address)
        private.release()
        with guest.fails_with(errno.EBUSY):
            importer.release()
        mr.call("raw_move_mr", importer.context.alloc().address)
        importer.release()

    def test_an_import_that_races_the_last_release_wins_or_is_stale(self):
        first, second = self.context(), self.context()
        for turn in range(100):
            creator = first.alloc()
            fd = creator.export()
            starts = [
                functools.partial(first.process.start, "release", creator.address),
                functools.partial(second.process.start, "import", second.address, fd=fd),
            ]
            for start in starts if turn % 2 else reversed(starts):
                start()
            os.close(fd)
            first.process.finish()
            try:
                imported = pd.Handle(second, second.process.finish()[0])
            except OSError as error:
                self.assertEqual(error.errno, errno.ESTALE)
            else:
                self.assert_held_by(self.only_pd(), [imported])
                imported.release()
            self.assertEqual(self.user_pds(), {})

    def test_sharers_that_die_together_leave_the_survivor(self):
        fd, (*doomed, survivor) = self.share(9)
        for handle in [*doomed, survivor]:
            for kind in pd.KINDS:
                handle.create(kind)
        for handle in doomed:
            os.kill(handle.process.pid, signal.SIGKILL)
        for handle in doomed:
            handle.process.exit()
        self.assert_held_by(self.only_pd(), [survivor])
        self.assertEqual(self.only_pd()[Attr.USECNT], len(pd.KINDS))


if __name__ == "__main__":
    ktap.main()
