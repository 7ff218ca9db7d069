#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rxe says which check an access to memory failed, and notices memory that is mapped no more."""

import ctypes
import mmap
import os

from pyverbs import enums as e
from pyverbs.mr import MR, MW, MWBindInfo
from pyverbs.pd import PD
from pyverbs.wr import SendWR

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import BUFFER, REMOTE, Case

CHECKS = "- unknown_key stale_key other_pd other_qp missing_access out_of_range page_fault".split()
LOCAL, READ, WRITE = e.IBV_ACCESS_LOCAL_WRITE, e.IBV_ACCESS_REMOTE_READ, e.IBV_ACCESS_REMOTE_WRITE
NO_MR = dict.fromkeys(("mrn", "mr_pdn", "mr_iova", "mr_length", "mr_access"))
MADV_PAGEOUT = 21


class Memory(Case):
    def new_mr(self, access, pd=None):
        """An MR over the test's buffer, and what a refusal says of it."""
        pdn = self.newest(nldev.PD)
        self.kept.append(mr := MR(pd or self.pd, BUFFER, access, address=self.mr.buf))
        facts = {"mrn": self.newest(nldev.MR), "mr_pdn": pdn, "mr_access": access}
        return mr, facts | {"mr_iova": mr.buf, "mr_length": BUFFER}

    def map(self, access=LOCAL | REMOTE, fd=-1):
        """A mapping, and an MR over it."""
        memory = mmap.mmap(fd, BUFFER, mmap.MAP_PRIVATE if fd < 0 else mmap.MAP_SHARED)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.kept += [memory, mr := MR(self.pd, BUFFER, access, address=address)]
        return memory, mr

    def assert_refused(self, qp, check, **wanted):
        """Both views agree, but that only the record has keys and addresses."""
        refusal = self.section(qp, "refusal")
        self.assert_has(refusal, check=CHECKS.index(check), **{"dropped": 0} | wanted)
        public = {
            f"refusal_{name}": value
            for name, value in (refusal | {"check": check}).items()
            if value is not None and not rxe.SECRET_NAME.search(name)
        }
        named = self.named(nldev.QP, qp.qp_num)
        self.assertEqual({k: v for k, v in named.items() if k.startswith("refusal_")}, public)

    def test_the_sge_that_runs_past_its_mr_is_named(self):
        mr, facts = self.new_mr(LOCAL)
        a, b = self.pair()
        self.receive(b, 0, self.sge(0, 100))
        self.send(a, 0, (mr.buf + BUFFER - 32, 32, mr.lkey))
        self.assertEqual(self.completions(2), [e.IBV_WC_SUCCESS] * 2)
        self.assertNotIn("refusal", self.qp_record(a))

        address = mr.buf + BUFFER - 31
        self.send(a, 0, self.sge(0, 8), (address, 32, mr.lkey))
        access = {"key": mr.lkey, "addr": address, "length": 32, "needs": 0, "remote": 0}
        self.assert_refused(a, "out_of_range", **access, **facts)
        mr.close()
        self.assert_refused(a, "out_of_range", **access, **facts)

        self.move(a, e.IBV_QPS_RESET)
        self.start(a, self.new_qp().qp_num, timeout=8, retry_cnt=0)
        self.send(a, 0, self.sge(0, 8))
        self.assertNotIn("refusal", self.qp_record(a, lambda r: "first_error" in r))

    def test_a_guess_at_another_pds_key_is_not_confirmed_to_any_user(self):
        pdn = self.newest(nldev.PD)
        mr, facts = self.new_mr(LOCAL, PD(self.context))
        for key in mr.lkey, mr.lkey ^ 1:
            self.send(qp := self.unanswered(), 0, (mr.buf, 8, key))
            self.assert_refused(qp, "other_pd", pdn=pdn, key_matches=key == mr.lkey, **facts)

    def test_a_wrong_key_leads_to_no_mr(self):
        self.send(qp := self.unanswered(), 0, (self.mr.buf, 8, self.mr.lkey ^ 1))
        self.assert_refused(qp, "unknown_key", **NO_MR)

    def test_a_receive_and_the_target_of_a_read_need_local_write(self):
        mr, facts = self.new_mr(0)
        a, b = self.pair()
        self.receive(b, 0, (mr.buf, 100, mr.lkey))
        self.send(a, 0, self.sge(0, 8))
        self.assert_refused(b, "missing_access", needs=LOCAL, remote=0, length=100, **facts)
        for opcode in e.IBV_WR_RDMA_READ, e.IBV_WR_ATOMIC_FETCH_AND_ADD:
            a, _ = self.pair()
            self.send(a, 0, (mr.buf, 8, mr.lkey), opcode=opcode)
            self.assert_refused(a, "missing_access", needs=LOCAL, remote=0, **facts)

    def test_a_receive_that_is_only_too_short_is_no_refusal(self):
        a, b = self.pair()
        self.receive(b, 0, self.sge(0, 4))
        self.send(a, 0, self.sge(0, 8))
        self.assertNotIn("refusal", self.qp_record(b, lambda r: "first_error" in r))

    def test_each_remote_operation_says_what_it_needs(self):
        mr, facts = self.new_mr(LOCAL)
        for opcode, needs in (
            (e.IBV_WR_RDMA_WRITE, WRITE),
            (e.IBV_WR_RDMA_READ, READ),
            (e.IBV_WR_ATOMIC_CMP_AND_SWP, e.IBV_ACCESS_REMOTE_ATOMIC),
        ):
            a, b = self.pair()
            self.send(a, 0, self.sge(0, 8), opcode=opcode, to=16, rkey=mr.rkey)
            access = {"key": mr.rkey, "addr": mr.buf + 16, "length": 8, "remote": 1}
            self.assert_refused(b, "missing_access", needs=needs, **access, **facts)
            self.assertNotIn("refusal", self.qp_record(a, lambda r: "first_error" in r))

    def test_a_deregistered_rkey_is_unknown(self):
        mr, _ = self.new_mr(READ)
        rkey = mr.rkey
        mr.close()
        a, b = self.pair()
        self.send(a, 0, self.sge(0, 3000), opcode=e.IBV_WR_RDMA_READ, rkey=rkey)
        self.assert_refused(b, "unknown_key", key=rkey, length=3000, **NO_MR)

    def test_a_window_is_described_and_not_its_mr(self):
        mr, facts = self.new_mr(LOCAL | e.IBV_ACCESS_MW_BIND)
        facts |= {"window": 1, "mr_iova": mr.buf + 64, "mr_length": 128, "mr_access": READ}
        a, b = self.pair()
        with MW(self.pd, e.IBV_MW_TYPE_2) as window:
            bind = SendWR(0, e.IBV_WR_BIND_MW)
            bind.set_bind_wr(window, MWBindInfo(mr, mr.buf + 64, 128, READ))
            b.post_send(bind)
            self.assertEqual(self.completions(1), [e.IBV_WC_SUCCESS])
            for (sender, target), key, check in (
                (self.pair(), bind.rkey, "other_qp"),
                (self.pair(), bind.rkey ^ 1, "stale_key"),
                ((a, b), bind.rkey, "missing_access"),
            ):
                self.send(sender, 0, self.sge(0, 8), opcode=e.IBV_WR_RDMA_WRITE, to=64, rkey=key)
                self.assert_refused(target, check, **facts)

    def test_an_on_demand_page_that_has_gone_is_a_page_fault(self):
        memory, mr = self.map(e.IBV_ACCESS_ON_DEMAND)
        qp = self.unanswered()
        memory.close()
        self.send(qp, 0, (mr.buf, 8, mr.lkey))
        self.assert_refused(qp, "page_fault")
        self.assertNotIn("unmapped", self.qp_record(qp))

    def test_a_refused_uc_write_belongs_to_the_drop(self):
        a, b = self.pair(e.IBV_QPT_UC)
        self.send(a, 0, self.sge(0, 3000), opcode=e.IBV_WR_RDMA_WRITE, to=BUFFER - 2999)
        self.assert_refused(b, "out_of_range", dropped=1, length=3000)
        self.assert_has(self.section(b, "drops"), access=1, sequence=None)
        self.assertNotIn("first_error", self.qp_record(b))

    def test_memory_that_was_unmapped_is_noticed_once_it_is_used(self):
        memory, mr = self.map()
        mrn = self.newest(nldev.MR)
        a, b = self.pair()
        memory.close()
        self.exchange(a, b, 1)
        self.assertNotIn("unmapped", self.qp_record(a) | self.qp_record(b))

        self.receive(b, 0, self.sge(0, 8))
        self.send(a, 0, (mr.buf + 24, 8, mr.lkey))
        self.assertEqual(self.section(a, "unmapped"), {"uses": 1, "mrn": mrn, "addr": mr.buf + 24})
        self.assertNotIn("unmapped", self.qp_record(b))
        for opcode in e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ, e.IBV_WR_ATOMIC_FETCH_AND_ADD:
            self.send(a, 0, self.sge(0, 8), opcode=opcode, to=mr.buf - self.mr.buf, rkey=mr.rkey)
        self.assertEqual(self.completions(5), [e.IBV_WC_SUCCESS] * 5)
        self.assert_has(self.named(nldev.QP, b.qp_num), unmapped_uses=3, unmapped_mrn=mrn)

    def test_memory_that_the_process_still_has_is_not_taken_for_unmapped(self):
        a, b = self.pair()
        with open(os.memfd_create("shared"), "wb") as file:
            file.truncate(BUFFER)
            shared, in_file = self.map(fd=file.fileno())
        shared.madvise(mmap.MADV_DONTNEED)
        _, zero_page = self.map(0)
        forked, in_parent = self.map()
        guest.in_child(lambda: forked.write(b"child"))
        forked.write(b"parent")
        forked.madvise(MADV_PAGEOUT)
        remapped, moved = self.map()
        remapped.resize(256 * BUFFER)
        for mr in in_file, zero_page, in_parent, moved:
            self.send(a, 0, (mr.buf, 8, mr.lkey), opcode=e.IBV_WR_RDMA_WRITE)
        self.assertEqual(self.completions(4), [e.IBV_WC_SUCCESS] * 4)
        self.assertNotIn("unmapped", self.qp_record(a) | self.qp_record(b))

    def test_the_memory_of_a_process_that_has_exited_is_not_taken_for_unmapped(self):
        def use_a_childs_mr():
            def register():
                _, mr = case.map()
                return mr.buf, 8, mr.lkey

            # Nothing can deregister that MR, so it is in a context that ends with this process.
            self.kept.append(case := Memory())
            case.setUp()
            a, _ = case.pair()
            case.send(a, 0, guest.in_child(register), opcode=e.IBV_WR_RDMA_WRITE)
            return case.completions(1), "unmapped" in case.qp_record(a)

        self.assertEqual(guest.in_child(use_a_childs_mr), ([e.IBV_WC_SUCCESS], False))


if __name__ == "__main__":
    ktap.main()
