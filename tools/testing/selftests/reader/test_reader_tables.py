#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdmascope's tables and tree say what the workloads did, on any kernel and for any user."""

import json
import subprocess
import unittest

from lib import guest, ktap, reader
from lib.reader import KIB, MIB, data, table, text


class Tables(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.alpha = cls.enterClassContext(reader.workload("alpha"))
        cls.lkeys = {size: cls.alpha.order("mr", size)[0] for size in (8 * KIB, MIB, 900)}
        cls.sender, cls.receiver = cls.alpha.order("pair", 3)
        [cls.on_srq] = cls.alpha.order("srq", 5)
        cls.beta = cls.enterClassContext(reader.workload("beta"))
        cls.beta.order("mr", 64 * KIB)
        if not guest.DEBIAN:
            [cls.importer] = cls.beta.order("import", 128 * KIB)

    def test_every_kind_lists_the_objects_that_stock_rdma_lists(self):
        names = {"ctx": "ctxn", "pd": "pdn", "qp": "lqpn", "cq": "cqn", "mr": "mrn", "srq": "srqn"}
        for kind, key in names.items():
            stock = json.loads(guest.run("rdma", "-j", "res", "show", kind))
            ours = [(row["id"], row["owner"].get("pid")) for row in data(kind)]
            self.assertEqual(ours, sorted((row[key], row.get("pid")) for row in stock), kind)
            self.assertTrue(ours, kind)

    def test_mrs_have_the_lengths_and_keys_that_were_registered(self):
        rows = data("mr", "--pid", self.alpha.pid)
        self.assertEqual({row["length"]: row["lkey"] for row in rows}, self.lkeys)
        self.assertEqual({row["name"] for row in rows}, {"alpha"})

    def test_sizes_sort_by_value_not_by_spelling(self):
        rows = table(text("mr", "--name", "alpha", "--sort", "length", "--reverse"))
        self.assertEqual([row["LENGTH"] for row in rows], ["1.0MiB", "8.0KiB", "900B"])

    def test_a_qps_row_has_its_depth_and_its_peer(self):
        [row] = table(text("qp", hex(self.sender)))
        self.assertEqual((row["STATE"], row["SEND"], row["RECEIVE"]), ("RTS", "3/15", "0/15"))
        self.assertEqual(row["PEER"], f"{self.receiver}@192.0.2.1")
        self.assertEqual(row["PEER-PID"], str(self.alpha.pid))

    def test_an_srq_has_its_depth_and_its_qps(self):
        [row] = table(text("srq"))
        self.assertEqual(row["DEPTH"], "5/15")
        self.assertEqual((row["QPS"], row["QPNS"]), ("1", str(self.on_srq)))

    @guest.ours
    def test_a_shared_pd_is_listed_for_each_sharer(self):
        [pd] = data("pd", "--pid", self.importer)
        sharers = [sharer["owner"]["pid"] for sharer in pd["sharers"]]
        self.assertEqual(sharers, [self.beta.pid, self.importer])
        self.assertIn("is shared by 2 contexts", text("pd", pd["id"]))

    @guest.ours
    def test_the_pd_filter_applies_to_every_kind(self):
        [alpha] = data("pd", "--pid", self.alpha.pid)
        [beta] = data("pd", "--pid", self.beta.pid)

        def owners(kind, pd):
            return [row["owner"]["pid"] for row in data(kind, "--pd", pd["id"])]

        self.assertEqual(owners("mr", beta), [self.beta.pid, self.importer])
        self.assertEqual(owners("ctx", beta), [self.beta.pid, self.importer])
        self.assertEqual(owners("qp", beta), [])
        for kind, count in {"qp": 3, "cq": 1, "srq": 1, "pd": 1}.items():
            self.assertEqual(owners(kind, alpha), [self.alpha.pid] * count, kind)

    @guest.ours
    def test_the_tree_puts_a_shared_pds_mrs_under_those_who_made_them(self):
        roots = {root["owner"].get("pid"): root for root in data("tree")}
        for pid, length in {self.beta.pid: 64 * KIB, self.importer: 128 * KIB}.items():
            [context] = roots[pid]["children"]
            [pd] = [node for node in context["children"] if node["kind"] == "pd"]
            self.assertEqual(pd["contexts"], 2)
            self.assertEqual([mr["length"] for mr in pd["children"]], [length])
        self.assertEqual(text("tree").count("shared by 2 contexts"), 2)

    def test_without_root_it_shows_what_it_may_and_says_what_it_left_out(self):
        done = reader.attempt("mr", "--json", "--pid", self.alpha.pid, under=reader.AS_NOBODY)
        rows = json.loads(done.stdout)
        self.assertEqual({row["length"]: row["lkey"] for row in rows}, dict.fromkeys(self.lkeys))
        self.assertIn("keys are left out: they need CAP_NET_ADMIN", done.stderr)

        done = reader.attempt("qp", self.sender, under=reader.AS_NOBODY)
        [row] = table(done.stdout)
        seen = ("-", str(self.receiver)) if guest.DEBIAN else ("3/15", f"{self.receiver}@192.0.2.1")
        self.assertEqual((row["SEND"], row["PEER"]), seen)
        self.assertIn("raw records are left out: they need CAP_NET_ADMIN", done.stderr)

    @guest.ours
    def test_root_with_every_module_misses_nothing(self):
        for command in ([], ["qp"], ["mr"], ["pd"]):
            done = reader.attempt(*command)
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_without_our_modules_it_filters_for_itself_and_says_what_they_would_add(self):
        with guest.unloaded("rdma_nldev_rs", "rdma_rxe_info"):
            rows = data("mr", "--pid", self.alpha.pid)
            overview = reader.attempt("--pid", self.alpha.pid)
        self.assertEqual({row["length"]: row["lkey"] for row in rows}, self.lkeys)
        [row] = table(overview.stdout.split("\n\n")[2])
        self.assertEqual((row["QP"], row["MR"], row["RINGS"]), ("3", "3", "-"))
        verb = "takes" if guest.DEBIAN else "load"
        self.assertRegex(overview.stderr, f"(?s){verb} rdma_nldev_rs.*{verb} rdma_rxe_info")

    def test_raw_records_reach_their_objects_when_c_serves_them(self):
        with guest.unloaded("rdma_nldev_rs"):
            [row] = data("qp", self.sender)
        self.assertEqual(row["peer"]["address"], "192.0.2.1")

    @guest.ours
    def test_another_drivers_device_is_listed_and_can_be_chosen(self):
        with guest.link("other", "siw"), guest.holding("other", qp=2) as pid:
            [device] = data("--device", "other")["devices"]
            done = reader.attempt("qp", "--device", "other")
            raw = reader.attempt("raw", "qp", "--device", "other")
        self.assertEqual((device["driver"], device["objects"]["qp"]), ("siw", 2))
        self.assertEqual([row["PID"] for row in table(done.stdout)], [str(pid)] * 2)
        self.assertIn("its driver has none", raw.stderr)

    def test_a_mistake_gets_one_line_with_the_cause_and_the_remedy(self):
        for args, line in {
            ("qp", 99999): "there is no QP 99999; `rdmascope qp` lists those that exist",
            ("-d", "mlx5_9"): "no RDMA device is called mlx5_9; choose from rxe0",
        }.items():
            done = reader.attempt(*args)
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertEqual(done.stderr, f"rdmascope: {line}\n")


class Connections(unittest.TestCase):
    def test_cm_ids_give_any_user_both_ends_of_a_connection(self):
        with reader.pinging(port=7471) as (server, client):
            ids = data("cm", under=reader.AS_NOBODY)
            [qp] = data("qp", "--pid", client, under=reader.AS_NOBODY)
        ours = {(row["owner"].get("pid"), row["state"]): row for row in ids}
        listener, connected = ours[server, "LISTEN"], ours[client, "CONNECT"]
        self.assertEqual((listener["source"], listener["destination"]), ("192.0.2.1:7471", None))
        self.assertEqual((connected["destination"], connected["qpn"]), ("192.0.2.1:7471", qp["id"]))
        self.assertEqual(qp["peer"]["qpn"], ours[server, "CONNECT"]["qpn"])
        self.assertEqual(qp["peer"]["owner"], {"kind": "process", "pid": server})


class ManyObjects(unittest.TestCase):
    def test_a_long_list_is_whole_and_a_closed_pipe_ends_it_quietly(self):
        with guest.holding(mr=3000) as pid:
            self.assertEqual(len({row["id"] for row in data("mr", "--pid", pid)}), 3000)
            self.assertIn("2990 more MRs", text("tree"))
            pipeline = ["bash", "-o", "pipefail", "-c", "rdmascope mr | head -1"]
            done = subprocess.run(pipeline, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stderr), (0, ""))


class NoDevice(unittest.TestCase):
    def test_it_says_how_to_make_one_and_metrics_still_report(self):
        guest.run("rdma", "link", "delete", guest.DEVICE)
        self.addCleanup(guest.run, *"rdma link add rxe0 type rxe netdev dummy0".split())
        done = reader.attempt()
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"\Ardmascope: no RDMA device .*rdma link add.*\n\Z")
        self.assertIn("\nrdmascope_devices 0\n", text("metrics"))


if __name__ == "__main__":
    ktap.main()
