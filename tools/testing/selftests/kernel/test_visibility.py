#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Each row of "Who sees what", for each kind of reader."""

import contextlib
import os

from pyverbs import enums as e

from lib import guest, ktap, nldev, rds, rxe, verbs
from lib.guest import outcome
from lib.nldev import Attr, Nldev
from lib.rxe_case import QKEY, Case

USER, PID, NET = os.CLONE_NEWUSER, os.CLONE_NEWPID, os.CLONE_NEWNET
WR_ID, IMMEDIATE, PAYLOAD = 0x1122_3344_5566_7788, 0x5A4B_3C2D, b"\xa7" * 4
KEYS = {Attr.LKEY, Attr.RKEY, Attr.LOCAL_DMA_LKEY}


class Visibility(Case):
    """The objects are root's, in the first namespaces. Each test looks at them as one reader."""

    def setUp(self):
        super().setUp()
        self.mr.write(PAYLOAD * 16, 64)
        self.qp, self.srq = self.unanswered(), self.new_srq()
        flags = e.IBV_SEND_INLINE | e.IBV_SEND_SIGNALED
        opcode = e.IBV_WR_SEND_WITH_IMM
        self.send(self.qp, WR_ID, self.sge(0, 64), opcode=opcode, flags=flags, imm=IMMEDIATE)
        self.receive(self.pair(e.IBV_QPT_UD)[0], WR_ID, self.sge(0, 8))
        first, second = (self.enterContext(verbs.context()) for _ in range(2))
        fd = verbs.export_pd(verbs.alloc_pd(first))
        verbs.import_pd(second, fd)
        os.close(fd)
        self.enterContext(rds.Socket("192.0.2.1"))

    def look(self):
        with Nldev(index=self.nl.index) as link, rds.Socket() as probe:
            return {
                "plain": outcome(lambda: {k: link.dump(k, driver_details=1) for k in nldev.PLAIN}),
                "raw": [outcome(lambda kind=kind: link.dump(kind)) for kind in nldev.RAW],
                "one raw": outcome(lambda: link.get(nldev.QP_RAW, self.qp.qp_num)),
                "ring": outcome(lambda: rxe.pages(self.query("sq", self.qp.qp_num))),
                "rds": outcome(lambda: [record.pid for record in probe.records() if record.port]),
            }

    def assert_public_rows(self, view, pid):
        """Identities, owners, sharers and named attributes are there, and hold no secret."""
        for kind, entries in view["plain"].items():
            numbers = [entry[kind.id] for entry in self.nl.dump(kind)]
            self.assertEqual([entry[kind.id] for entry in entries], numbers)
            self.assertEqual({x.get(Attr.PID) for x in entries if Attr.KERN_NAME not in x}, {pid})
        sharers = [
            ctx.get(Attr.PID) for pd in view["plain"][nldev.PD] for ctx in pd.table(Attr.CTX)
        ]
        self.assertEqual(sharers, [pid, pid])
        named = [rxe.named(x) for kind in nldev.PLAIN[2:] for x in view["plain"][kind]]
        self.assertTrue(all(named))
        self.assertFalse([n for entry in named for n in entry if rxe.SECRET_NAME.search(n)])
        public = b"".join(x.data for entries in view["plain"].values() for x in entries)
        for secret in WR_ID, QKEY, IMMEDIATE, self.mr.buf:
            secret = secret.to_bytes(8 if secret >> 32 else 4, "little")
            self.assertFalse(secret in public or secret[::-1] in public, secret)
        self.assertNotIn(PAYLOAD, public)
        self.assertIsNone(rxe.KERNEL_ADDRESS.search(public))

    def keys(self, view):
        return {key for xs in view["plain"].values() for x in xs for key, _ in x.items()} & KEYS

    def assert_administrator(self, view):
        self.assertEqual(self.keys(view), KEYS)
        records = [rxe.raw(entry) for entries in view["raw"] for entry in entries]
        self.assertEqual(rxe.decode(rxe.raw(view["one raw"]))["sq"]["wqes"][0]["wr_id"], WR_ID)
        self.assertEqual(rxe.decode(view["ring"][0])["ring"]["wqes"][0]["imm"], IMMEDIATE)
        for data in records + view["ring"]:
            self.assertNotIn(PAYLOAD, data)
            self.assertIsNone(rxe.KERNEL_ADDRESS.search(data))

    def assert_no_administrator(self, view, ring):
        self.assertEqual(self.keys(view), set())
        self.assertEqual({*view["raw"], view["one raw"]}, {"EPERM"})
        self.assertEqual(view["ring"], ring)

    def test_root(self):
        view = self.look()
        self.assert_public_rows(view, os.getpid())
        self.assert_administrator(view)
        self.assertEqual(view["rds"], [os.getpid()])

    def test_an_ordinary_user(self):
        view = guest.in_child(self.look, uid=guest.NOBODY)
        self.assert_public_rows(view, os.getpid())
        self.assert_no_administrator(view, ring="EACCES")
        self.assertEqual(view["rds"], "EACCES")

    def test_root_of_a_user_namespace(self):
        # The second is the host's root by uid, so that only the capability check stops it.
        for uid, ring in (guest.NOBODY, "EACCES"), (0, "EPERM"):
            view = guest.in_child(self.look, uid=uid, unshare=USER)
            self.assert_public_rows(view, os.getpid())
            self.assert_no_administrator(view, ring)
            self.assertEqual(view["rds"], "EACCES")

    def test_root_of_a_whole_container(self):
        view = guest.in_child(self.look, uid=guest.NOBODY, unshare=USER | PID | NET)
        self.assert_public_rows(view, None)
        self.assert_no_administrator(view, ring="EACCES")
        self.assertEqual(view["rds"], [])

    def test_root_in_a_pid_namespace(self):
        view = guest.in_child(self.look, unshare=PID)
        self.assert_public_rows(view, None)
        self.assert_administrator(view)
        self.assertEqual(view["rds"], [0])

    def test_root_in_a_network_namespace(self):
        view = guest.in_child(self.look, unshare=NET)
        self.assert_public_rows(view, os.getpid())
        self.assert_administrator(view)
        self.assertEqual(view["rds"], [])

    def test_a_network_namespace_that_does_not_share_the_device(self):
        def set_mode(mode):
            # The kernel refuses while a namespace of an earlier test is still being dismantled.
            with contextlib.suppress(AssertionError):
                return guest.run("rdma", "system", "set", "netns", mode) == ""

        guest.wait_until(lambda: set_mode("exclusive"), "exclusive mode")
        self.addCleanup(guest.wait_until, lambda: set_mode("shared"), "shared mode")
        view = guest.in_child(self.look, unshare=NET)
        self.assertEqual({view["plain"], *view["raw"], view["one raw"]}, {"EINVAL"})
        self.assertEqual((view["ring"], view["rds"]), ("ENODEV", []))


if __name__ == "__main__":
    ktap.main()
