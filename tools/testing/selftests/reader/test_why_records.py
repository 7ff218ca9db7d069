#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""`rdmascope raw` and `rdmascope wqe` show the work that was really posted."""

import gzip
import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, reader, why

# What `stall` posts: wr_ids count from here, and in no-receive two sends complete and three wait.
FIRST = 1001
WAITING = [FIRST + 2, FIRST + 3, FIRST + 4]


def column(ring, key):
    return [wqe[key] for wqe in ring["wqes"]]


class Records(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.stall = cls.enterClassContext(why.staged("no-receive"))
        cls.sender, cls.receiver = cls.stall.sender[2], cls.stall.receiver[2]
        cls.directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

    def refused(self, message, *arguments, under=()):
        done = reader.attempt(*arguments, under=under)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertRegex(done.stderr, rf"\A.*{message}.*\n\Z")

    def test_raw_decodes_what_was_set_and_posted(self):
        (raw,) = reader.data("raw", "qp", self.sender)
        self.assertEqual(raw["owner"]["pid"], self.stall.pid)
        record = raw["record"]
        self.assertEqual(record["qp"]["access"], ["local_write", "remote_write", "remote_read"])
        self.assertEqual(record["path"]["dest_qpn"], self.receiver)
        self.assertEqual(record["requester"]["unacked_psn"], 5002)
        self.assertEqual(column(record["rings"][0], "wr_id"), WAITING)

        text = reader.text("raw", "qp", self.sender)
        self.assertRegex(text, rf"\AQP {self.sender} on rxe0, held by stall")
        self.assertRegex(text, r"\n +unacked_psn +5002\n")

    def test_raw_reads_stock_rdma_however_its_output_was_saved(self):
        qps = guest.run("rdma", "-j", "-r", "res", "show", "qp", "link", "rxe0/1")
        cqs = guest.run("rdma", "-j", "-p", "-r", "res", "show", "cq", "dev", "rxe0")
        session = f"root@node:~# rdma -j -r res show qp\n{qps}root@node:~# rdma ...\n{cqs}"
        path = self.directory / "saved"
        results = []
        for content in (
            (qps + cqs).encode(),
            session.replace("\n", "\r\n").encode("utf-16"),
            gzip.compress(session.encode("utf-8-sig")),
        ):
            path.write_bytes(content)
            results.append(reader.data("raw", "--from", path))
        self.assertEqual(results, [results[0]] * 3)

        saved = {(raw["kind"], raw["id"]): raw["record"] for raw in results[0]}
        live = {
            (raw["kind"], raw["id"]) for raw in reader.data("raw") if raw["kind"] in ("qp", "cq")
        }
        self.assertEqual(set(saved), live)
        self.assertEqual(column(saved["qp", self.sender]["rings"][0], "wr_id"), WAITING)

        path.write_text(qps[: len(qps) // 2])
        self.refused("cut off", "raw", "--from", path)

    def test_raw_dumps_another_vendors_record_from_standard_input(self):
        saved = json.dumps([{"ifname": "mlx5_0\x1b", "data": [0, 1, 2, 3, 255]}])
        done = subprocess.run(
            ["rdmascope", "raw", "--from", "-"],
            input=saved,
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(done.stdout, "a record of mlx5_0\\u{1b} (5 bytes)\n  0000  00010203 ff\n")

    def test_wqe_lists_outstanding_work_oldest_first(self):
        send, receive = reader.data("wqe", self.sender)
        self.assertEqual(column(send, "wr_id"), WAITING)
        self.assertEqual(column(send, "opcode"), ["SEND"] * 3)
        self.assertEqual(send["wqes"][0]["sges"][0]["length"], 64)
        self.assertEqual((receive["queue"], receive["wqes"]), ("rq", []))
        text = reader.text("wqe", "sq", self.sender)
        self.assertRegex(text, r"\n2 +\w+ +0x3eb +SEND ")

    def test_wqe_goes_round_the_ring_live_and_in_a_snapshot(self):
        snapshot = self.directory / "snapshot.json"
        reader.text("snapshot", "--interval", "10ms", snapshot)
        for source in ((), ("--from", snapshot)):
            (ring,) = reader.data("wqe", "sq", self.sender, "--all", *source)
            last = ring["capacity"]
            self.assertEqual(column(ring, "index"), list(range(last + 1)))
            (ring,) = reader.data("wqe", "sq", self.sender, "--index", last, "--count", 4, *source)
            self.assertEqual(column(ring, "slot"), ["unused", "retired", "retired", "outstanding"])
            self.assertEqual(column(ring, "wr_id"), [None, FIRST, FIRST + 1, FIRST + 2])

    def test_wqe_lists_more_than_a_raw_record_holds(self):
        (ring,) = reader.data("wqe", "rq", 1)
        self.assertGreater(ring["depth"], 100)
        self.assertEqual(column(ring, "slot"), ["outstanding"] * ring["depth"])

    def test_wqe_follows_a_qp_to_its_srq(self):
        with why.staged("srq-empty") as stall:
            _, srq = reader.data("wqe", stall.receiver[2])
            self.assertEqual((srq["queue"], srq["depth"]), ("srq", 0))
            (ring,) = reader.data("wqe", "srq", srq["id"], "--index", 0, "--count", 2)
            self.assertEqual(column(ring, "wr_id"), [FIRST, FIRST + 1])
            self.refused(f"wqe srq {srq['id']}", "wqe", "rq", stall.receiver[2])

    def test_what_cannot_be_shown_is_one_line_with_its_remedy(self):
        self.refused("no QP 999999", "wqe", 999999)
        self.refused("no record of CQ 999999", "raw", "cq", 999999)
        self.refused("root", "raw", under=reader.AS_NOBODY)
        self.refused("root", "wqe", self.sender, under=reader.AS_NOBODY)
        with guest.unloaded("rdma_rxe_info"):
            self.refused("rdma_rxe_info", "raw")
            if guest.DEBUG:
                self.refused("rdma_rxe_info", "wqe", self.sender)
        with guest.link("rxe_twin"):
            self.refused("--device", "wqe", 1)


if __name__ == "__main__":
    ktap.main()
