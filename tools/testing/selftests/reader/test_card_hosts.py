#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What real hosts have: queries that fail, hidden queues, containers, and busy firmware."""

import errno
import functools
import json
import os
import re
import tempfile
import unittest

from lib import cards, guest, ktap, programs, reader, sim, sim_profiles, why
from lib.reader import data, table, text
from lib.silence import Silence

NAME = "card"
SIW = "198.18.0.1"
QUICKLY = ("--interval", "10ms")
CONTAINER = (
    "unshare",
    "--net",
    "--mount",
    "sh",
    "-c",
    'mount -t sysfs none /sys && exec "$@"',
    "-",
)


def setUpModule():
    unittest.enterModuleContext(sim.loaded())
    # A probe would see settings that the simulated QPs have only in their records.
    guest.hide_btf()


def series(metrics, name):
    found = re.findall(rf"^rdmascope_{name}({{.*}}) (\d+)$", metrics, re.MULTILINE)
    return {labels: int(value) for labels, value in found}


class Failures(unittest.TestCase):
    def each_kernel(self):
        """Runs a loop's body with rdma_nldev_rs, and with C."""
        yield
        with guest.unloaded("rdma_nldev_rs"):
            yield

    def test_one_qp_that_cannot_be_queried_hides_no_other(self):
        card = self.enterContext(sim.plain(NAME, driver="mlx5", ports=2))
        good = [10, 11, 13, 300, 700]
        for qpn in good:
            card.set("qp", qpn, state="rts", port=1 + qpn % 2)
        card.set("qp", 99, type="gsi", number=1, port=2)
        card.set("qp", 12, query_error=errno.EIO)
        for _ in self.each_kernel():
            done = reader.attempt("qp", "--json")
            listed = {(row["device"], row["id"]) for row in json.loads(done.stdout)}
            self.assertEqual(listed, {(NAME, it) for it in (1, *good)} | {(guest.DEVICE, 1)})
            self.assertIn("card lacks 1 QP: QP 12 cannot be queried: Input/output", done.stderr)
        blind = {it["device"]: str(it["blind"]) for it in why.why(*QUICKLY)["coverage"]}
        self.assertEqual(("lists" in blind[NAME], blind[guest.DEVICE]), (True, "[]"))

    def test_an_rss_qp_is_passed_over_however_far_apart_the_others_are(self):
        card = self.enterContext(sim.plain(NAME, driver="mlx5"))
        card.set("qp", 5, port=0, type="raw_packet", query_error=errno.ENOSYS)
        card.set("qp", 900000, state="rts")
        for _ in self.each_kernel():
            self.assertEqual([row["id"] for row in data("-d", NAME, "qp")], [900000])

    def test_a_driver_with_no_query_gets_a_count_and_no_made_up_states(self):
        with sim_profiles.mana(NAME):
            metrics = text("-d", NAME, "metrics")
            self.assertEqual(len(data("-d", NAME, "mr")), 1)
            diagnosis = why.why("-d", NAME, *QUICKLY)
        qps = '{device="card",kind="qp"}'
        self.assertEqual((series(metrics, "objects")[qps], series(metrics, "qps")), (4, {}))
        self.assertEqual(series(metrics, "unlisted_objects"), {qps: 4})
        self.assertEqual(series(metrics, "omissions")['{topic="objects"}'], 1)
        self.assertEqual(
            list(series(metrics, "port_level")), ['{counter="current_rate",device="card",port="1"}']
        )
        self.assertNotIn("current_rate", str(series(metrics, "port_events_total")))
        self.assertEqual(len(series(metrics, "device_events_total")), 3)
        self.assertEqual(diagnosis["verdict"], "incomplete")
        self.assertFalse(any(spot["curable"] for spot in diagnosis["coverage"][0]["blind"]))

    def test_one_record_that_fails_hides_no_other(self):
        with cards.on_roce(NAME, "hns", cards.End(5, 6), cards.End(6, 5)) as card:
            card.set("qp", 5, raw_error=errno.EIO)
            done = reader.attempt("-d", NAME, "qp")
        self.assertEqual([row["RECEIVE"] for row in table(done.stdout)], ["-", "1/64"])
        self.assertIn("raw records of card's QPs are left out", done.stderr)

    def test_a_port_that_cannot_be_queried_is_said_to_be_so_and_hides_no_other(self):
        with sim.plain(NAME, ports=3) as card:
            card.remove("cq", 1)
            card.write("port", 2, query_error=errno.EIO)
            done = reader.attempt("-d", NAME, "ports", "--json")
            verdict = why.why("-d", NAME, *QUICKLY)["verdict"]
            card.write("port", 2, query_error=0)
            self.assertEqual(why.why("-d", NAME, *QUICKLY)["verdict"], "healthy")
        self.assertEqual(
            ([it["port"] for it in json.loads(done.stdout)], verdict), ([1, 3], "incomplete")
        )
        self.assertIn("port 2 of card cannot be queried: Input/output error", done.stderr)


class Hidden(unittest.TestCase):
    def test_a_drivers_private_qps_are_listed_by_their_subtype(self):
        with sim_profiles.mlx5(NAME):
            types = [row["TYPE"] for row in table(text("-d", NAME, "qp"))]
        self.assertEqual(types, ["GSI", "REG_UMR", "DCI", "RC", "RC", "RC"])

    def test_a_pd_with_no_qp_on_mlx5_makes_the_verdict_incomplete_and_a_context_does_not(self):
        for driver, verdict in ("mlx5", "incomplete"), ("hns", "healthy"):
            with sim.Card(NAME) as card:
                card.write("device", driver=driver)
                card.power()
                with card.context():
                    snapshot = reader.data("snapshot", "-d", NAME, *QUICKLY)
                    self.assertEqual(why.why("-d", NAME, *QUICKLY)["verdict"], "healthy")
            # A process can make no PD on the simulator.
            (device,) = snapshot["sample"]["devices"]
            device["pds"] = [{"id": 99, "owner": device["contexts"][0]["owner"], "users": 0}]
            with tempfile.NamedTemporaryFile("w") as file:
                print(json.dumps(snapshot), file=file, flush=True)
                diagnosis = why.why("--from", file.name)
            self.assertEqual(diagnosis["verdict"], verdict)
            named = re.search(rf"pid {os.getpid()}.*DEVX", " ".join(diagnosis["notes"]))
            self.assertEqual(bool(named), driver == "mlx5")

    def test_exclusive_mode_is_noted(self):
        # A namespace of an earlier test goes away in the background, and holds the mode till then.
        exclusive = ("rdma", "system", "set", "netns", "exclusive")
        guest.wait_until(lambda: os.system(" ".join(exclusive) + " 2>/dev/null") == 0, "the mode")
        try:
            outside, inside = reader.attempt(), reader.attempt(under=CONTAINER)
        finally:
            guest.wait_until(lambda: os.system("rdma system set netns shared 2>/dev/null") == 0)
        for done in outside, inside:
            self.assertIn("RDMA is in exclusive mode", done.stderr)
        self.assertEqual(reader.attempt().stderr, "")

    def test_a_container_gets_the_drivers_counters_and_is_told_what_it_lacks(self):
        with sim.plain(NAME, driver="mlx5", port_counters="out_of_buffer") as card:
            card.write("counters", port=1, out_of_buffer=7)
            done = reader.attempt("-d", NAME, "metrics", under=CONTAINER)
        self.assertEqual(list(series(done.stdout, "port_events_total").values()), [7])
        self.assertIn("counts of link errors and of bytes are left out", done.stderr)

    def test_a_lasting_sqe_is_a_finding(self):
        with sim.plain(NAME) as card:
            card.set("qp", 5, type="ud", state="sqe")
            (finding,) = why.why("-d", NAME, *QUICKLY)["findings"]
        self.assertIn("stays in SQE", finding["summary"])

    def test_top_gives_no_rate_of_psns_that_are_not_live_and_warns_of_laps(self):
        for driver, rate, laps in ("irdma", None, False), ("mlx5", 0, True):
            with sim.plain(NAME, driver=driver, port_counters="port_xmit_packets") as card:
                card.set("qp", 5, state="rts", dest_qp_num=6)
                with cards.counting(card, port_xmit_packets=2**24):
                    frame = data("-d", NAME, "top", "--count", 1, "--interval", "200ms")
            seen = frame["queues"][0]["sent_per_second"], frame["devices"][0]["psns_may_lap"]
            self.assertEqual(seen, (rate, laps))


class Cost(unittest.TestCase):
    QPS, CQS, SRQS = 100, 20, 10

    def commands(self, *arguments):
        self.card.write("commands", 0)
        done = reader.attempt(*arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return self.card.commands()

    def setUp(self):
        self.card = self.enterContext(sim.plain(NAME, ports=2, **cards.settings("hns")))
        for kind, count in {"qp": self.QPS, "cq": self.CQS, "srq": self.SRQS, "mr": 9}.items():
            for label in range(2, count + 2 - (kind == "cq")):
                self.card.set(kind, label, raw=bytes(576 if kind == "qp" else 64))

    def check_counts(self):
        listing = {"query_port": 0, "query_qp": self.QPS, "raw": 0, "counters": 0}
        self.assertEqual(self.commands(), listing | {"query_port": 2})
        self.assertEqual(self.commands("metrics"), listing | {"query_port": 2, "counters": 2})
        self.assertEqual(self.commands("qp"), listing | {"raw": self.QPS})
        self.assertEqual(sum(self.commands("mr").values()), 0)
        raw = 2 * (self.QPS + self.CQS + self.SRQS)
        expected = {"query_port": 4, "query_qp": 2 * self.QPS, "raw": raw, "counters": 4}
        self.assertEqual(self.commands("why", *QUICKLY), expected)

    def test_each_command_asks_the_card_only_for_what_it_needs(self):
        self.check_counts()
        with guest.unloaded("rdma_nldev_rs"):
            self.check_counts()

    def test_qps_and_devices_can_be_left_alone(self):
        self.assertEqual(self.commands("metrics", "--no-qps")["query_qp"], 0)
        self.assertNotRegex(text("metrics", "--no-qps"), r'_qps\{|_objects\{.*kind="qp"')
        self.assertEqual(
            sum(self.commands("why", *QUICKLY, "--exclude-device", "c?r*").values()), 0
        )
        self.assertEqual([it["name"] for it in data("--exclude-device", "rxe0")["devices"]], [NAME])

    def test_records_that_are_not_decoded_are_not_fetched(self):
        with sim.plain("other", driver="bnxt_re", raw="qp,cq") as other:
            other.set("qp", 5, raw=bytes(64))
            why.why(*QUICKLY)
            self.assertEqual(other.commands()["raw"], 0)


class Looking(unittest.TestCase):
    def test_a_job_need_not_make_new_series(self):
        inside = self.enterContext(reader.cgroup("/job7", "hca_object=9"))
        self.enterContext(reader.workload(under=inside))
        metrics = text("metrics", "--no-cgroup-label")
        self.assertNotIn("job7", str(series(metrics, "owner_objects")))
        self.assertIn("job7", str(series(metrics, "cgroup_limit")))

    def test_an_owner_is_named_by_systemds_hierarchy_under_cgroup_v1(self):
        script = (
            "mkdir -p /tmp/v1 && mount -t cgroup -o none,name=systemd none /tmp/v1 && "
            'mkdir -p /tmp/v1/a.service && echo $$ >/tmp/v1/a.service/cgroup.procs && exec "$@"'
        )
        work = self.enterContext(reader.workload(under=("unshare", "-m", "sh", "-c", script, "-")))
        self.assertEqual(data("ctx", "--pid", work.pid)[0]["cgroup"], "/a.service")

    def test_without_btf_it_says_so(self):
        with guest.unloaded("rdma_rxe_info"):
            self.assertIn("this kernel has no BTF", reader.attempt("qp").stderr)

    def test_rds_info_takes_the_flags_of_oracles(self):
        self.assertEqual(guest.run("rds-info", "-n", "-v", "-a"), guest.run("rds-info", "-n"))


class Iwarp(Silence):
    def setUp(self):
        self.enterContext(guest.link("iwarp", "siw", f"{SIW}/24"))

    def test_a_whole_run_of_rping(self):
        self.check(functools.partial(programs.rping, address=SIW), 1000, "-d", "iwarp")

    def test_a_whole_run_of_ib_write_bw(self):
        program = programs.perftest("ib_write_bw", "-R", "-d", "iwarp", address=SIW)
        self.check(program, 6, "-d", "iwarp")

    def test_a_qp_that_its_peer_has_closed_is_a_note(self):
        with sim_profiles.on_ethernet(NAME, "iwarp") as card:
            card.set("cq", 1)
            card.set("qp", 5, state="err")
            diagnosis = why.why("-d", NAME, *QUICKLY)
        self.assertEqual((diagnosis["findings"], diagnosis["verdict"]), ([], "incomplete"))
        self.assertIn("1 QP in ERR", " ".join(diagnosis["notes"]))


if __name__ == "__main__":
    ktap.main()
