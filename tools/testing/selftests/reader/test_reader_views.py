#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Limits, rates, stalled owners, GIDs, handshakes and leaks, each beside a healthy look-alike."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, reader
from lib.reader import KIB, MIB, data, table, text

ONE_FRAME = ("top", "--count", 1, "--interval", "100ms")


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def owners(output):
    return {row["owner"].get("pid"): row for row in output["owners"]}


class Limits(unittest.TestCase):
    def test_pinned_memory_is_beside_the_limit_that_binds_it(self):
        limited = ("prlimit", f"--memlock={MIB}")
        bound = self.enterContext(reader.workload("bound", under=limited + reader.AS_NOBODY))
        root = self.enterContext(reader.workload("root", under=limited))
        for work in (bound, root):
            work.order("mr", 1020 * KIB)
        rows = {row["NAME"]: row for row in table(text().split("\n\n")[2])}
        self.assertEqual(
            (rows["bound"]["PINNED"], rows["bound"]["MEMLOCK"]), ("1020.0KiB", "1.0MiB")
        )
        self.assertEqual(rows["root"]["MEMLOCK"], "exempt")
        series = [
            line
            for line in text("metrics").splitlines()
            if line.startswith("rdmascope_owner_memlock")
        ]
        self.assertEqual([int(line.split()[-1]) for line in series], [MIB, 1020 * KIB])

    @guest.ours
    def test_a_devices_limits_are_those_that_verbs_gives(self):
        with guest.holding(mr=3):
            [device] = data(under=reader.AS_NOBODY)["devices"]
        described = guest.run("ibv_devinfo", "-v", "-d", guest.DEVICE)
        for kind in ("pd", "qp", "cq", "mr", "srq"):
            limit = device["limits"][kind]
            self.assertRegex(described, rf"\smax_{kind}:\s+{limit['limit']}\n")
            self.assertEqual(limit["used"], device["objects"][kind])


class Rates(unittest.TestCase):
    @guest.ours
    def test_a_busy_owner_has_bytes_and_a_late_receiver_has_naks(self):
        work = self.enterContext(reader.workload())
        sender, receiver = work.order("pair", 1)
        idle, _ = work.order("pair", 0)
        _, client = self.enterContext(reader.pinging())

        def shows_both():
            frame = data("top", "--count", 1)
            qps = {row["id"]: row for row in frame["queues"] if row["kind"] == "qp"}
            naks = qps[sender]["retry_history"] and qps[receiver]["retry_history"]
            return naks and owners(frame)[client]["sent_bytes_per_second"] and (frame, qps)

        frame, qps = guest.wait_until(shows_both, "bytes and NAKs", 30)
        self.assertEqual(owners(frame)[work.pid]["sent_bytes_per_second"], 0)
        for key in ("sent_bytes_per_second", "received_bytes_per_second"):
            self.assertEqual(
                frame["devices"][0][key], sum(row[key] or 0 for row in frame["owners"])
            )
        self.assertEqual(qps[sender]["retries_per_second"]["rnr_naks_sent"], 0)
        self.assertEqual(qps[receiver]["retries_per_second"]["rnr_naks_received"], 0)
        self.assertEqual(qps[idle]["retry_history"], [])
        shown = text("top", "--count", 1)
        self.assertRegex(shown, rf"\nrping \(pid {client}\) +[1-9]")
        self.assertRegex(shown, rf"QP {receiver} +0 +0 +0 +\d+ rnr +█ ")


class Stalls(unittest.TestCase):
    @guest.ours
    def test_an_owner_is_marked_while_it_leaves_messages_in_its_cq(self):
        work = self.enterContext(reader.workload())
        work.order("mail", 2)
        guest.wait_until(lambda: "2/15" in text("cq", "--pid", work.pid), "the completions", 30)
        for under in ((), reader.AS_NOBODY):
            self.assertEqual(
                owners(data(*ONE_FRAME, under=under))[work.pid]["stalled"], "not_polling"
            )
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "host.json"
        text("snapshot", path, "--interval", "10ms")
        [row] = table(text("cq", "--from", path, "--pid", work.pid))
        self.assertEqual(row["STALLED"], "not-polling")
        work.order("poll", 2)
        self.assertNotIn("STALLED", text(*ONE_FRAME))

    def test_one_sample_shows_a_stopped_owner_and_a_frozen_one(self):
        inside = self.enterContext(reader.cgroup("/cold"))
        self.enterContext(reader.workload("frozen", under=inside))
        stopped = self.enterContext(reader.workload("stopped"))
        self.enterContext(reader.workload("asleep"))
        freeze = Path("/sys/fs/cgroup/cold/cgroup.freeze")
        self.addCleanup(freeze.write_text, "0")
        self.addCleanup(os.kill, stopped.pid, signal.SIGCONT)
        freeze.write_text("1")
        os.kill(stopped.pid, signal.SIGSTOP)

        def marked():
            marks = {row["NAME"]: row.get("STALLED") for row in table(text("ctx"))}
            return marks == {"frozen": "frozen", "stopped": "stopped", "asleep": "-"}

        guest.wait_until(marked, "the marks", 30)


class Addresses(unittest.TestCase):
    def test_ports_names_the_qps_of_each_gid_and_of_one_that_has_gone(self):
        self.enterContext(guest.link("spare", address="198.51.100.1/24"))
        work = self.enterContext(reader.workload(device="spare"))
        qpns = work.order("pair")
        [port] = data("ports", "--device", "spare", under=() if guest.DEBIAN else reader.AS_NOBODY)
        [gid] = [gid for gid in port["gids"] if gid["qps"]]
        self.assertEqual((gid["address"], gid["netdev"]), ("::ffff:198.51.100.1", "spare-net"))
        self.assertEqual(([qp["id"] for qp in gid["qps"]], port["gone_gids"]), (qpns, []))
        [row] = table(text("qp", qpns[0], "--device", "spare"))
        self.assertEqual(row["GID"], str(gid["index"]))

        guest.run("ip", "address", "delete", "198.51.100.1/24", "dev", "spare-net")
        guest.wait_until(lambda: "no longer" in text("ports"), "the GID to go", 30)
        rows = table(text("ports").split("table:\n")[1])
        gone = [(row["ADDRESS"], int(row["QP"])) for row in rows]
        self.assertEqual(gone, [("198.51.100.1", qpn) for qpn in qpns])

    def test_cm_tells_an_unanswered_request_from_a_connection(self):
        def phases(pid):
            return {row["phase"] for row in data("cm", "--pid", pid) if row["state"] == "CONNECT"}

        server, client = self.enterContext(reader.pinging())
        self.assertEqual(phases(client) | phases(server), {"established"})
        os.kill(server, signal.SIGSTOP)
        late = self.enterContext(running("rping", "-c", "-a", "192.0.2.1", "-p", "7471"))
        guest.wait_until(lambda: phases(late.pid) == {"connecting"}, "the request", 30)
        guest.wait_until(lambda: phases(server) == {"connecting", "established"}, "both ids", 30)


class Leaks(unittest.TestCase):
    def test_a_leak_shows_under_churn_and_by_its_length(self):
        leaky = self.enterContext(reader.workload("leaky"))
        steady = self.enterContext(reader.workload("steady"))
        before = Path(self.enterContext(tempfile.TemporaryDirectory())) / "before.json"
        text("snapshot", before, "--interval", "10ms")
        top = self.enterContext(running("rdmascope", "top", "--json", "--interval", "30ms"))
        held = leaked = 0
        for line, churn in zip(
            top.stdout, itertools.islice(itertools.cycle((4, 0, 6, 1)), 400), strict=False
        ):
            rows = owners(json.loads(line))
            self.assertEqual(rows[steady.pid]["growing"], [])
            if rows[leaky.pid]["growing"] == ["mr"]:
                break
            for work in (leaky, steady):
                work.order("free", held)
                if work is leaky:
                    work.order("mr", 5000)
                for _ in range(churn):
                    work.order("mr", 4 * KIB)
            held, leaked = churn, leaked + 1
        else:
            self.fail("the leak never showed")
        top.kill()

        first = data("mr", "--by", "length")[0]
        self.assertEqual((first["name"], first["length"], first["count"]), ("leaky", 5000, leaked))
        done = reader.attempt("diff", before, "--by", "length")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, rf"HOLDER\n5000 +0 +{leaked} +\+{leaked} .* leaky ")


if __name__ == "__main__":
    ktap.main()
