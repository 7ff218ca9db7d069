#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Each way for an export or import to fail has its own errno and changes nothing."""

import contextlib
import errno
import os
import resource
from pathlib import Path

from lib import guest, ktap, nldev, pd, pd_case

CGROUPS = Path("/sys/fs/cgroup")


class Errors(pd_case.Case):
    def setUp(self):
        super().setUp()
        self.group = CGROUPS / "test_pd"
        control = CGROUPS / "cgroup.subtree_control"
        if "rdma" not in control.read_text():
            control.write_text("+rdma")
            self.addCleanup(control.write_text, "-rdma")
        self.group.mkdir()
        self.addCleanup(self.group.rmdir)
        self.fd, (self.creator,) = self.share(1)
        self.caller = self.process()
        (self.group / "cgroup.procs").write_text(str(self.caller.pid))

    def state(self):
        self.caller.call("sync")
        return (
            self.user_pds(),
            (self.group / "rdma.current").read_text(),
            sorted(os.listdir(f"/proc/{self.caller.pid}/fd")),
        )

    @contextlib.contextmanager
    def refused(self, code):
        before = self.state()
        with guest.fails_with(code):
            yield
        self.assertEqual(self.state(), before)

    def context_on(self, driver):
        device = self.enterContext(guest.link(f"{driver}_pd", driver))
        self.addCleanup(self.caller.exit)
        return self.context(self.caller, self.enterContext(nldev.Nldev(device)))

    def charged_objects(self):
        lines = (self.group / "rdma.current").read_text().splitlines()
        (line,) = (line for line in lines if line.startswith(f"{guest.DEVICE} "))
        return int(dict(field.split("=") for field in line.split()[1:])["hca_object"])

    def test_a_descriptor_of_the_wrong_kind_is_ebadf(self):
        context = self.context(self.caller)
        others = {
            "file": os.open("/dev/null", os.O_RDONLY),
            "anonymous inode": os.eventfd(0),
            "uverbs": os.open(next(Path("/dev/infiniband").glob("uverbs*")), os.O_RDWR),
        }
        for fd in others.values():
            self.addCleanup(os.close, fd)
        for name, fd in {**others, "not open": None}.items():
            with self.subTest(name), self.refused(errno.EBADF):
                context.import_(fd)

    def test_another_device_is_exdev(self):
        context = self.context_on("rxe")
        with self.refused(errno.EXDEV):
            context.import_(self.fd)

    def test_a_dead_pd_is_estale_even_when_a_new_one_has_its_handle(self):
        context = self.context(self.caller)
        self.creator.release()
        self.assertEqual(self.user_pds(), {})
        self.export(self.creator.context.alloc())
        with self.refused(errno.ESTALE):
            context.import_(self.fd)

    def test_a_second_import_is_eexist_through_any_descriptor(self):
        context = self.context(self.caller)
        imported = context.import_(self.fd)
        for fd in (self.fd, self.export(self.creator), self.export(imported)):
            with self.refused(errno.EEXIST):
                context.import_(fd)

    def test_an_import_by_the_creator_is_eexist(self):
        with self.refused(errno.EEXIST):
            self.creator.context.import_(self.fd)

    def test_a_driver_that_has_not_opted_in_is_eopnotsupp(self):
        context = self.context_on("siw")
        handle = context.alloc()
        attempts = {
            "library export": handle.export,
            "library import": lambda: context.import_(self.fd),
            "kernel export": lambda: self.caller.call("raw_export", handle.address, True),
            "kernel import": lambda: self.caller.call("raw_import", context.address, fd=self.fd),
        }
        for name, attempt in attempts.items():
            with self.subTest(name), self.refused(errno.EOPNOTSUPP):
                attempt()
        handle.release()

    def test_an_exhausted_cgroup_is_eagain(self):
        context = self.context(self.caller)
        (self.group / "rdma.max").write_text(f"{guest.DEVICE} hca_object=1")
        private = context.alloc()
        with self.refused(errno.EAGAIN):
            context.import_(self.fd)
        private.release()
        imported = context.import_(self.fd)
        self.assert_held_by(self.only_pd(), [self.creator, imported])

    def test_the_importers_cgroup_pays_for_its_hold_and_its_objects(self):
        imported = self.context(self.caller).import_(self.fd)
        self.assertEqual(self.charged_objects(), 1)
        for kind in pd.KINDS:
            self.creator.create(kind)
            made = imported.create(kind)
            self.assertEqual(self.charged_objects(), 3 if kind == "qp" else 2, kind)
            made.destroy()
        imported.release()
        self.assertEqual(self.charged_objects(), 0)

    def test_an_export_that_cannot_answer_leaks_no_descriptor(self):
        handle = self.context(self.caller).alloc()
        with self.refused(errno.EFAULT):
            self.caller.call("raw_export", handle.address, False, True)

    def test_an_export_without_a_free_descriptor_is_emfile(self):
        handle = self.context(self.caller).alloc()
        resource.prlimit(self.caller.pid, resource.RLIMIT_NOFILE, (1, 1))
        with self.refused(errno.EMFILE):
            handle.export()


if __name__ == "__main__":
    ktap.main()
