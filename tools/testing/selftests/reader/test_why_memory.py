#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Which check an access to memory failed, memory that has gone, and limits that are near."""

import ctypes
import mmap
import resource

from pyverbs import enums as e
from pyverbs.mr import MR
from pyverbs.pd import PD

from lib import guest, ktap, nldev, reader, why_case
from lib.rxe_case import BUFFER, REMOTE

ALL = e.IBV_ACCESS_LOCAL_WRITE | REMOTE
BOTH_FAIL = "qp-error qp-error"


class Accesses(why_case.Case):
    def register(self, access=ALL, pd=None):
        """An MR over the same memory as the test's own, and its id."""
        mr = MR(pd or self.pd, BUFFER, access, address=self.mr.buf)
        return mr, self.newest(nldev.MR)

    def write(self, sge, **target):
        sender, _ = self.pair()
        self.send(sender, 0, sge, opcode=e.IBV_WR_RDMA_WRITE, **target)

    def test_the_last_byte_may_be_used_and_the_next_may_not(self):
        mrn = self.newest(nldev.MR)
        self.write(self.sge(BUFFER - 64, 64), to=BUFFER - 64)
        self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])
        self.assert_healthy()
        self.write(self.sge(BUFFER - 63, 64))
        said = self.reported_to_anyone("findings", "qp-error")
        self.assertIn(f"run 1 byte past the end of MR {mrn}", said)
        self.assertIn(
            f"64 bytes at {self.mr.buf + BUFFER - 63:#x} with lkey {self.mr.lkey:#x}", said
        )

    def test_a_write_past_the_end_is_blamed_on_the_rkey(self):
        self.write(self.sge(0, 64), to=BUFFER - 16)
        said = self.reported_to_anyone("findings", BOTH_FAIL)
        self.assertIn("run 48 bytes past the end", said)
        self.assertIn(f"rkey {self.mr.rkey:#x}", said)

    def test_a_message_may_fill_its_receive_and_no_more(self):
        sender, receiver = self.pair()
        self.receive(receiver, 0, self.sge(0, 64))
        self.send(sender, 0, self.sge(0, 64))
        self.assertEqual(self.completions(2), [e.IBV_WC_SUCCESS] * 2)
        self.assert_healthy()
        self.receive(receiver, 1, self.sge(0, 64))
        self.send(sender, 1, self.sge(0, 65))
        said = self.reported("findings", BOTH_FAIL)["summary"]
        self.assertIn("a message of 65 bytes was longer than its receive of 64", said)

    def test_an_lkey_of_another_pd(self):
        mr, mrn = self.register(pd=PD(self.context))
        self.write((mr.buf, 8, mr.lkey))
        theirs = self.newest(nldev.PD)
        said = self.reported_to_anyone("findings", "qp-error")
        self.assertIn(f"names MR {mrn}, of another PD (PD {theirs}, not PD", said)

    def test_an_rkey_whose_mr_is_gone(self):
        mr, _ = self.register()
        rkey = mr.rkey
        mr.close()
        self.write(self.sge(0, 8), rkey=rkey)
        self.assertIn(f"no MR has rkey {rkey:#x}", self.reported_to_anyone("findings", BOTH_FAIL))

    def test_a_missing_flag_is_known_after_the_mr_is_gone(self):
        mr, mrn = self.register(e.IBV_ACCESS_REMOTE_READ)
        self.write(self.sge(0, 8), rkey=mr.rkey)
        self.assertEqual(self.completions(1), [e.IBV_WC_REM_ACCESS_ERR])
        mr.close()
        said = self.reported_to_anyone("findings", BOTH_FAIL)
        self.assertIn(f"MR {mrn} lacks the access flag remote_write", said)

    def test_a_receive_into_memory_that_may_not_be_written(self):
        mr, mrn = self.register(0)
        sender, receiver = self.pair()
        self.receive(receiver, 0, (mr.buf, 64, mr.lkey))
        self.send(sender, 0, self.sge(0, 8))
        said = self.reported_to_anyone("findings", BOTH_FAIL)
        self.assertIn(f"MR {mrn} lacks the access flag local_write", said)

    def test_an_mr_may_outlive_its_memory_but_not_be_used_then(self):
        memory = mmap.mmap(-1, BUFFER, flags=mmap.MAP_PRIVATE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        mr, mrn = MR(self.pd, BUFFER, ALL, address=address), self.newest(nldev.MR)
        memory.close()
        self.assert_healthy()
        self.write((address, 8, mr.lkey))
        self.assertIn(
            f"has used MR {mrn} after", self.reported_to_anyone("warnings", "unmapped-memory")
        )


class Limits(why_case.Case):
    def test_a_cgroup_that_is_full_and_one_that_is_not(self):
        with (
            reader.cgroup("/job", "hca_object=1000") as inside,
            reader.workload(under=inside) as it,
        ):
            self.assert_healthy()
            with open("/sys/fs/cgroup/job/rdma.current") as current:
                used = current.read().split("hca_object=")[1].split()[0]
            with open("/sys/fs/cgroup/job/rdma.max", "w") as limit:
                limit.write(f"{guest.DEVICE} hca_object={used}")
            said = self.reported_to_anyone("warnings", "cgroup-limit", "--pid", str(it.pid))
        self.assertIn(
            f"cgroup /job on rxe0 has reached the limit in its rdma.max | it has {used}", said
        )

    def test_memlock_binds_only_without_the_capability(self):
        original = resource.getrlimit(resource.RLIMIT_MEMLOCK)
        with open("/proc/self/status") as status:
            pinned = int(status.read().split("VmPin:")[1].split()[0]) * reader.KIB
        self.addCleanup(resource.setrlimit, resource.RLIMIT_MEMLOCK, original)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (pinned, original[1]))
        self.assert_healthy()

        def without_it():
            self.on(guest.DEVICE)
            return why_case.words(self.reported("warnings", "memlock-limit"))

        said = guest.in_child(without_it, uid=guest.NOBODY)
        self.assertIn(f"its memlock limit is {pinned / reader.KIB:.1f}KiB", said)


if __name__ == "__main__":
    ktap.main()
