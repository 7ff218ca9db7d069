#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""mlx5's and hns's records, built with the kernel's own macros, are decoded or disbelieved."""

import json
import random
import unittest

from lib import cards, guest, ktap, reader, sim, sim_profiles, why
from lib.cards import End
from lib.reader import data, table, text

NAME = "card"
# Each field and its width. Those that a record is checked by are given apart.
FIELDS = {
    ("mlx5", "qp"): """st:8 mtu:3 log_rq_size:4 no_sq:1 log_sq_size:4 grh:1 rlid:16 ack_timeout:5
        src_addr_index:8 retry_count:3 rnr_retry:3 cur_rnr_retry:3 cur_retry_count:3 cqn_snd:24
        next_send_psn:24 last_acked_psn:24 rre:1 rwe:1 rae:1 min_rnr_nak:5 next_rcv_psn:24
        cqn_rcv:24 rq_type:3 hw_sq_wqebb_counter:16 sw_sq_wqebb_counter:16 hw_rq_counter:32
        sw_rq_counter:32""",
    ("mlx5", "cq"): "index:24 status:4 oi:1 consumer_counter:24 producer_counter:24",
    ("mlx5", "mr"): "free:1 a:1 rw:1 rr:1 lw:1 lr:1 mkey_7_0:8 length64:1 start_addr:64",
    (
        "hns",
        "qp",
    ): """sq_shift:4 rq_shift:4 gmv_idx:16 mtu:4 at:5 sq_tx_err:1 sq_rx_err:1 rq_tx_err:1
        rq_rx_err:1 srqn:24 srq_en:1 rre:1 rwe:1 ate:1 rx_cqn:24 min_rnr_time:5 rq_producer_idx:16
        rq_consumer_idx:16 rx_req_epsn:24 sq_producer_idx:16 sq_consumer_idx:16 sq_cur_psn:24
        retry_num_init:3 retry_cnt:3 rx_ack_epsn:24 rnr_num_init:3 rnr_cnt:3 tx_cqn:24
        err_type:7""",
    ("hns", "cq"): "cq_st:2 cqn:24 cq_producer_idx:24 cq_consumer_idx:24",
    ("hns", "mr"): "st:2 atomic_en:1 rr_en:1 rw_en:1 lw_en:1 len:64 va:64",
    ("hns", "srq"): "srq_st:2 limit_wl:16 producer_idx:16 consumer_idx:16",
}
KEY, LENGTH, QPN, PEER, GID = 0x89ABCDEF, 0x9876543210, 0x876543, 0xABCDEF, "2001:db8:1:2:3:4:5:6"
CHECKED = {
    ("mlx5", "qp"): {"index": QPN, "state": 3, "remote_qpn": PEER, "vhca_port_num": 1},
    ("mlx5", "cq"): {"log_cq_size": 17},
    ("mlx5", "mr"): {"index": KEY >> 8, "len": LENGTH},
    ("hns", "qp"): {"qp_st": 3, "dqpn": PEER},
    ("hns", "cq"): {"shift": 17},
    ("hns", "mr"): {"lkey": KEY},
    ("hns", "srq"): {"srqn": PEER, "shift": 9},
}
GIDS = {("mlx5", "qp"): {"rgid_rip": GID}, ("hns", "qp"): {"dgid": GID}}
LISTED = {
    "qp": f"number={QPN} state=rts dest_qp_num={PEER}",
    "cq": f"entries={2**17 - 1} u32.cq_depth={2**17}",
    "mr": f"key={KEY} length={LENGTH}",
    "srq": f"x32.srqn={PEER} x32.wqe_cnt=512",
}


def setUpModule():
    unittest.enterModuleContext(sim.loaded())
    # A probe would see settings that the simulated QPs have only in their records.
    guest.hide_btf()


class Records(unittest.TestCase):
    def shown(self, driver, kind, records):
        """What `raw` makes of each of those, as the records of like objects, and its notes."""
        with sim.plain(NAME, **cards.settings(driver)) as card:
            answers = []
            for record in records:
                listed = LISTED[kind] if not answers else ""
                number = card.set(kind, 2, listed, raw=record)
                done = reader.attempt("-d", NAME, "raw", kind, number, "--json")
                self.assertEqual(done.returncode, 0, done.stderr)
                answers.append((json.loads(done.stdout)[0], done.stderr))
            return answers

    def test_every_field_is_where_the_kernels_headers_put_it(self):
        chance = random.Random(1)
        for key, names in FIELDS.items():
            widths = {name: int(bits) for name, bits in (it.split(":") for it in names.split())}
            first = {name: chance.getrandbits(bits) for name, bits in widths.items()}
            opposite = {name: 2 ** widths[name] - 1 - value for name, value in first.items()}
            others = [{name: chance.getrandbits(n) for name, n in widths.items()} for _ in range(4)]
            cases = [it | CHECKED[key] | GIDS.get(key, {}) for it in (first, opposite, *others)]
            answers = self.shown(*key, [cards.context(*key, **fields) for fields in cases])
            for fields, (shown, _) in zip(cases, answers, strict=True):
                self.assertEqual((shown["format"], shown.get("record")), (key[0], fields))

    def test_a_record_that_disagrees_with_the_list_in_any_checked_field_is_only_bytes(self):
        for key, good in CHECKED.items():
            records = [cards.context(*key, **good | {name: good[name] ^ 1}) for name in good]
            for name, (shown, notes) in zip(good, self.shown(*key, records), strict=True):
                self.assertEqual(shown["format"], "opaque", (key, name))
                self.assertRegex(notes, "is not decoded: its .* where the kernel lists")

    def test_a_dump_that_is_cut_or_holds_an_error_is_only_bytes(self):
        whole = cards.context("mlx5", "qp", **CHECKED["mlx5", "qp"])
        error = whole[:36] + bytes.fromhex("000cfffc") + bytes(12) + b"no\x1b such".ljust(32, b"\0")
        failed = whole[:52] + b"\x03" + whole[53:]
        answers = self.shown("mlx5", "qp", [whole[:-4], whole[:100], bytes(64), error, failed])
        self.assertEqual({shown["format"] for shown, _ in answers}, {"opaque"})
        self.assertIn("the firmware says: no\\u{1b} such", answers[3][1])

    def test_the_list_of_fields_that_linux_6_1_sends_for_hns_is_not_taken_for_a_context(self):
        [(shown, notes)] = self.shown("hns", "qp", [bytes(136)])
        self.assertEqual((shown["format"], notes), ("opaque", ""))


class Facts(unittest.TestCase):
    def test_the_tables_and_top_show_what_the_records_hold(self):
        ends = End(5, 6).sending(), End(6, 5, receives=3, overrun=True)
        for driver in "mlx5", "hns":
            with self.subTest(driver), cards.on_roce(NAME, driver, *ends):
                rows = table(text("-d", NAME, "qp"))
                cells = [(row["SEND"], row["RECEIVE"], row["PEER"]) for row in rows]
                self.assertEqual(cells[0], ("1/128", "1/64", "6@203.0.113.1"))
                self.assertEqual(cells[1], ("0/128", "3/64", "5@203.0.113.1"))
                overruns = [row["OVERRUNS"] for row in table(text("-d", NAME, "cq"))]
                self.assertEqual(overruns, ["no", "yes"])
                frame = data("-d", NAME, "top", "--count", 1, "--interval", "10ms")
                self.assertEqual(frame["queues"][0]["send"], {"depth": 1, "capacity": 128})
                self.assertRegex(text("-d", NAME, "raw", "qp", 5), r"\n  mtu +3\n")

    def test_why_does_not_believe_a_record_of_another_object(self):
        for driver in "mlx5", "hns":
            with self.subTest(driver), cards.on_roce(NAME, driver) as card:
                cards.add(card, driver, End(5, 6, dgid=cards.ELSEWHERE, overrun=True).sending())
                believed = why.why("-d", NAME)
                card.set("qp", 5, dest_qp_num=7)
                wrong = {"mlx5": {"log_cq_size": 3, "status": 9}, "hns": {"shift": 3, "cq_st": 2}}
                card.set("cq", 5, raw=cards.context(driver, "cq", **wrong[driver]))
                doubted = why.why("-d", NAME)
                self.assertEqual(len(believed["findings"]), 2)
                self.assertEqual((doubted["findings"], doubted["verdict"]), ([], "incomplete"))
                self.assertIn("2 raw records cannot be decoded", " ".join(doubted["notes"]))

    def test_named_attributes_give_sizes_and_depths(self):
        named = {
            "bnxt_re": ("u32.sq_max_wqe=100 u32.rq_max_wqe=50", ("?/100", "?/50")),
            "hns": ("x32.sq_wqe_cnt=128 x32.rq_wqe_cnt=64", ("?/128", "?/64")),
            "cxgb4": ("u32.in_use=2 u32.size=9 u32.rqid=1 u32.in_use=5 u32.size=7", ("2/9", "5/7")),
        }
        for driver, (attributes, expected) in named.items():
            with self.subTest(driver), sim.plain(NAME, driver=driver, named="qp") as card:
                card.set("qp", 5, attributes)
                [row] = table(text("-d", NAME, "qp"))
                self.assertEqual((row["SEND"], row["RECEIVE"]), expected)

    def test_every_record_of_the_profiles_passes_its_check(self):
        for driver in "mlx5", "hns":
            with self.subTest(driver), sim_profiles.PROFILES[driver](NAME):
                for kind in "qp", "cq", "mr":
                    self.assertNotIn("not decoded", reader.attempt("-d", NAME, "raw", kind).stderr)


if __name__ == "__main__":
    ktap.main()
