#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Who holds a shared PD, as netlink, stock rdma and rdmascope tell it."""

import json
import os
from pathlib import Path

from lib import guest, ktap, nldev, pd, pd_case, reader
from lib.nldev import Attr


def stock_pds():
    listing = json.loads(guest.run("rdma", "-j", "res", "show", "pd", "dev", guest.DEVICE))
    return {entry["pdn"]: entry for entry in listing}


def rdmascope_pd(pdn):
    """The contexts and pids that rdmascope lists as the PD's sharers."""
    rows = reader.data("pd")
    (row,) = (row for row in rows if row["id"] == pdn)
    return [(sharer["context"], sharer["owner"]["pid"]) for sharer in row["sharers"]]


class Report(pd_case.Case):
    def test_each_reader_names_the_sharers_oldest_first(self):
        fd, handles = self.share(3)
        pdn = self.only_pd()[Attr.PDN]
        while len(handles) > 1:
            holders = [(self.ctxn[handle.context], handle.process.pid) for handle in handles]
            self.assert_held_by(self.only_pd(), handles)
            self.assert_held_by(self.client.get(nldev.PD, pdn), handles)
            stock = stock_pds()[pdn]
            self.assertEqual((stock["ctxn"], stock["pid"]), holders[0])
            self.assertEqual(rdmascope_pd(pdn), holders if self.rust else [])
            handles.pop(0).process.kill()
        self.assert_held_by(self.client.get(nldev.PD, pdn), handles)

    def test_the_pid_passes_over_a_holder_that_has_exited(self):
        context = self.context()
        creator = context.alloc()
        importer = self.context().import_(self.export(creator))
        # A child keeps the context open.
        self.addCleanup(context.process.fork().exit)
        context.process.kill()
        guest.wait_until(
            lambda: not os.path.exists(f"/proc/{context.process.pid}"), "the process to be reaped"
        )

        entry = self.only_pd()
        self.assertEqual(entry[Attr.CTXN], self.ctxn[context])
        self.assertEqual(entry[Attr.PID], importer.process.pid)
        pids = [sharer.get(Attr.PID) for sharer in entry.table(Attr.CTX)]
        self.assertEqual(pids, [None, importer.process.pid] if self.rust else [])

    def test_the_pid_is_a_living_sharers_after_the_creating_thread_has_exited(self):
        context = self.context()
        creator = pd.Handle(context, context.process.call("thread alloc_pd", context.address)[0])
        importer = self.context().import_(self.export(creator))
        # Rust falls back on a thread's process. C knows only threads.
        expected = (creator if self.rust else importer).process.pid
        guest.wait_until(lambda: self.only_pd()[Attr.PID] == expected, f"pid {expected}")

    def test_a_reader_in_a_pid_namespace_sees_only_its_own_sharer(self):
        fd, (creator,) = self.share(1)
        pdn = self.only_pd()[Attr.PDN]

        def import_and_look():
            with nldev.Nldev() as client, pd.parent(client.index) as process:
                process.open(client.index).import_(fd)
                return process.pid, client.get(nldev.PD, pdn)

        inner_pid, entry = guest.in_child(import_and_look, unshare=os.CLONE_NEWPID)
        self.assertEqual(entry[Attr.CTXN], self.ctxn[creator.context])
        self.assertEqual(entry[Attr.PID], inner_pid)
        pids = [sharer.get(Attr.PID) for sharer in entry.table(Attr.CTX)]
        self.assertEqual(pids, [None, inner_pid] if self.rust else [])

    def test_objects_belong_to_the_process_that_made_them(self):
        fd, handles = self.share(3)
        pdn = self.only_pd()[Attr.PDN]
        for handle in handles:
            for kind in pd.KINDS:
                handle.create(kind)
        while handles:
            expected = sorted((pdn, handle.process.pid) for handle in handles)
            for kind in (nldev.MR, nldev.QP, nldev.SRQ):
                self.assertEqual(self.owners(kind), expected, kind.name)
            # MWs and AHs have no entries of their own, but they are counted.
            self.assertEqual(self.only_pd()[Attr.USECNT], len(handles) * len(pd.KINDS))
            handles.pop(0).process.kill()

    def test_fdinfo_names_the_pd_while_it_lives(self):
        fd, (creator,) = self.share(1)
        info = Path(f"/proc/self/fdinfo/{fd}")
        pdn = self.only_pd()[Attr.PDN]
        self.assertIn(f"dev_index:\t{self.client.index}\npdn:\t{pdn}\n", info.read_text())
        creator.release()
        self.assertNotIn("pdn:", info.read_text())


class ReportInC(Report):
    rust = False


class Crowd(pd_case.Case):
    def test_a_thousand_sharers_hide_no_pd_and_are_all_shown(self):
        bystander = self.context()
        bystander.alloc()
        fd, (creator,) = self.share(1)
        bystander.alloc()
        before, pdn, after = self.user_pds()
        for _ in range(9):
            self.process().call("crowd", self.client.index, 111, fd=fd)
        contexts = [(entry[Attr.CTXN], entry[Attr.PID]) for entry in self.client.dump(nldev.CTX)]
        holders = [holder for holder in contexts if holder[0] != self.ctxn[bystander]]
        self.assertEqual((len(holders), len({pid for _, pid in holders})), (1000, 10))

        for entry in (self.user_pds()[pdn], self.client.get(nldev.PD, pdn)):
            table = [(sharer[Attr.CTXN], sharer[Attr.PID]) for sharer in entry.table(Attr.CTX)]
            self.assertEqual(entry[Attr.SUMMARY_ENTRY_CURR], 1000)
            self.assertGreater(len(table), 100)
            self.assertEqual(table, holders[: len(table)])
        filtered = self.client.dump(nldev.CTX, pdn=pdn)
        self.assertEqual([(entry[Attr.CTXN], entry[Attr.PID]) for entry in filtered], holders)
        self.assertEqual(rdmascope_pd(pdn), holders)

        with_rust = stock_pds()
        self.assertLessEqual({before, pdn, after}, set(with_rust))
        self.assertEqual(with_rust[pdn]["pid"], creator.process.pid)
        with self.without_rust():
            self.assertEqual(stock_pds(), with_rust)


if __name__ == "__main__":
    ktap.main()
