#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Objects are reported with the values and owners that they have, and filters select by them."""

import os
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

from lib import guest, ktap, nldev
from lib.nldev import Attr, Nldev
from lib.objects import KINDS, Factory, orphans


def one_of_each():
    factory = Factory()
    factory.one_of_each()
    factory.cm_id()
    return factory


class Case(unittest.TestCase):
    def setUp(self):
        self.link = self.enterContext(Nldev())

    def ids(self, kind, keep=lambda _: True, **request):
        return [entry[kind.id] for entry in self.link.dump(kind, **request) if keep(entry)]

    def owned(self, kind, pid):
        """The ids that an unfiltered dump gives that owner. There must be some."""
        ids = self.ids(kind, lambda e: e.get(Attr.PID) == pid and Attr.KERN_NAME not in e)
        self.assertTrue(ids, kind.name)
        return ids


class Values(Case):
    def test_entries_hold_what_was_made(self):
        factory = self.enterContext(Factory())
        pd = factory.pd()
        mr, cq, srq = factory.mr(12345, pd), factory.cq(100), factory.srq(pd)
        qp = factory.qp(pd=pd, srq=srq)
        mine = {kind: self.link.dump(kind, pid=os.getpid())[-1] for kind in nldev.PLAIN}

        pdn, ctxn = mine[nldev.PD][Attr.PDN], mine[nldev.CTX][Attr.CTXN]
        expected = {
            nldev.PD: {Attr.USECNT: 3, Attr.CTXN: ctxn},
            nldev.MR: {Attr.MRLEN: 12345, Attr.LKEY: mr.lkey, Attr.RKEY: mr.rkey, Attr.PDN: pdn},
            nldev.CQ: {Attr.CQE: cq.cqe, Attr.USECNT: 0, Attr.CTXN: ctxn},
            nldev.QP: {Attr.LQPN: qp.qp_num, Attr.TYPE: 2, Attr.STATE: 1, Attr.PDN: pdn},
            nldev.SRQ: {Attr.PDN: pdn},
        }
        for kind, values in expected.items():
            for entry in (mine[kind], self.link.get(kind, mine[kind][kind.id])):
                self.assertEqual({key: entry[key] for key in values}, values)
        self.assertEqual([row[Attr.LQPN] for row in mine[nldev.SRQ].table(Attr.QP)], [qp.qp_num])


class Owners(Case):
    def test_the_owner_is_the_thread_and_then_its_process(self):
        with ThreadPoolExecutor(1) as thread:
            self.enterContext(thread.submit(one_of_each).result())
            tid = thread.submit(threading.get_native_id).result()
            made = {kind: self.owned(kind, tid) for kind in KINDS}
            for kind in KINDS:
                self.assertEqual(self.ids(kind, pid=tid), made[kind])
                self.assertEqual(self.ids(kind, pid=os.getpid()), made[kind])

        guest.wait_until(lambda: not os.path.exists(f"/proc/self/task/{tid}"))
        for kind in KINDS:
            self.assertEqual(self.owned(kind, os.getpid()), made[kind])
            self.assertEqual(self.ids(kind, pid=os.getpid()), made[kind])
            self.assertEqual(self.ids(kind, pid=tid), [])

    def test_pid_zero_tells_exited_owners_from_those_outside_the_namespace(self):
        def ask():
            with Nldev() as link:
                return {k: [entry[k.id] for entry in link.dump(k, pid=0)] for k in KINDS}

        with orphans(one_of_each), one_of_each():
            exited = {kind: self.owned(kind, None) for kind in KINDS}
            self.assertEqual(ask(), exited)
            self.assertEqual(guest.in_child(ask, unshare=os.CLONE_NEWPID), exited)


class Filters(Case):
    def test_a_pid_selects_that_process(self):
        with guest.holding(ctx=2, pd=3, cq=4, mr=5, qp=6, srq=7, cm_id=8) as pid, one_of_each():
            for kind in KINDS:
                self.assertEqual(self.ids(kind, pid=pid), self.owned(kind, pid))
                self.assertEqual(self.ids(kind, pid=0xFFFFFFFF), [])

    def test_a_pid_is_that_of_the_readers_namespace(self):
        def ask():
            with Factory(), Nldev() as link:
                return [len(link.dump(nldev.PD, pid=pid)) for pid in (1, outside)]

        with guest.holding(pd=3) as outside:
            self.assertEqual(guest.in_child(ask, unshare=os.CLONE_NEWPID), [1, 0])

    def test_a_pd_selects_what_is_on_it(self):
        with guest.holding(mr=2, qp=2, srq=2) as other, one_of_each():
            entry = self.link.dump(nldev.PD, pid=os.getpid())[0]
            pdn = entry[Attr.PDN]
            for kind in KINDS:
                expected = self.ids(kind, lambda e: e.get(Attr.PDN) == pdn)
                if kind == nldev.CTX:
                    expected = [entry[Attr.CTXN]]
                self.assertEqual(len(expected), kind.id not in (Attr.CQN, Attr.CM_IDN), kind.name)
                self.assertEqual(self.ids(kind, pdn=pdn), expected)
                self.assertEqual(self.ids(kind, pdn=pdn, pid=os.getpid()), expected)
                self.assertEqual(self.ids(kind, pdn=pdn, pid=other), [])
                self.assertEqual(self.ids(kind, pdn=0xFFFFFFFF), [])


if __name__ == "__main__":
    ktap.main()
