#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdma_sim does what it is told, as stock rdma and sysfs see it, and refuses what is bad."""

import concurrent.futures
import contextlib
import ctypes
import errno
import json
import os
import struct
import unittest

from lib import guest, ktap, nldev, sim, sim_profiles, sim_raw
from lib.guest import fails_with
from lib.nldev import Attr, Nldev, attrs
from lib.sim import Card

PORT_GET = 5


def setUpModule():
    unittest.enterModuleContext(sim.loaded())


def rdma(*words):
    return json.loads(guest.run("rdma", "-j", *words))


def resources(option, kind, device):
    return rdma(
        option, "res", "show", kind, *(("link", f"{device}/1") if kind == "qp" else ("dev", device))
    )


def text(path):
    return path.read_text().strip()


class StockRdma(unittest.TestCase):
    def assert_has(self, found, **wanted):
        self.assertEqual(
            {key: found.get(key.replace("_", "-"), found.get(key)) for key in wanted}, wanted
        )

    def test_lists_an_mlx5(self):
        with sim_profiles.mlx5("mlx5_0") as card:
            (link,) = rdma("link", "show", "mlx5_0/1")
            self.assert_has(link, state="ACTIVE", physical_state="LINK_UP", netdev="mlx5_0-net")
            self.assert_has(*rdma("dev", "show", "mlx5_0"), fw="28.39.1002")
            self.assert_has(*rdma("res", "show", "mlx5_0"), pd=1, cq=1, qp=4, mr=2, ctx=1, srq=1)

            qps = {qp["lqpn"]: qp for qp in resources("-dd", "qp", "mlx5_0")}
            self.assert_has(qps[0x101], type="RC", state="RTS", rqpn=0x102, sq_psn=1000)
            self.assert_has(qps[0x103], state="ERR", comm="rdma_sim")
            odp = [mr.get("drv_odp") for mr in resources("-dd", "mr", "mlx5_0")]
            self.assertEqual(odp, [None, "explicit"])
            raw = [bytes(qp["data"]) for qp in resources("-r", "qp", "mlx5_0")]
            self.assertEqual(raw[:3], [sim_raw.mlx5_qp(qp) for qp in sim_profiles.CONNECTIONS])

            card.write("counters", "port=1", out_of_buffer=2**64 - 1)
            (counters,) = rdma("statistic", "show", "link", "mlx5_0/1")
            self.assert_has(counters, out_of_buffer=2**64 - 1, packet_seq_err=0)

    def test_lists_an_hns(self):
        with sim_profiles.hns("hns_0") as card:
            self.assert_has(*rdma("link", "show", "hns_0/1"), state="ACTIVE", netdev="hns_0-net")
            self.assert_has(*resources("-dd", "cq", "hns_0"), cqe=255, drv_cq_depth=256)
            shown = guest.run("rdma", "-dd", "res", "show", "qp", "link", "hns_0/1")
            self.assertEqual(shown.count("drv_sq_wqe_cnt 0x80"), 3, shown)
            for kind, sizes in ("qp", [576] * 3), ("cq", [64]), ("mr", [64]), ("srq", [64]):
                self.assertEqual([len(x["data"]) for x in resources("-r", kind, "hns_0")], sizes)
            card.write("counters", "port=1", rx_err_pkt=5)
            self.assert_has(*rdma("statistic", "show", "link", "hns_0/1"), rx_err_pkt=5, tx_pkt=0)

    def test_lists_ports_without_a_subnet_manager(self):
        with sim_profiles.no_subnet_manager("ib0"):
            (first,), (second,) = (rdma("link", "show", f"ib0/{port}") for port in (1, 2))
        self.assert_has(first, state="INIT", physical_state="LINK_UP", lid=0xFFFF, sm_lid=0)
        self.assert_has(second, state="DOWN", physical_state="POLLING")

    def test_binds_counters_to_a_qp(self):
        def counts(*what):
            return [entry["drops"] for entry in rdma("statistic", *what, "link", "sim0/1")]

        with sim.plain("sim0", port_counters="drops") as card:
            for qpn in 5, 6:
                card.set("qp", qpn)
            guest.run("rdma", "statistic", "qp", "bind", "link", "sim0/1", "lqpn", 5)
            card.write("counters", "qp=5", drops=7)
            card.write("counters", "qp=6", drops=100)
            self.assertEqual((counts("qp", "show"), counts("show")), ([7], [107]))
            card.remove("qp", 5)
            self.assertEqual((counts("qp", "show"), counts("show")), ([], [107]))
            # A set that is still bound goes with the device.
            guest.run("rdma", "statistic", "qp", "bind", "link", "sim0/1", "lqpn", 6)


class Devices(unittest.TestCase):
    def test_256_at_once(self):
        def present():
            return {name for name in os.listdir("/sys/class/infiniband") if "many" in name}

        names = {f"many{n}" for n in range(256)}
        with contextlib.ExitStack() as cards:
            for name in names:
                card = cards.enter_context(Card(name))
                card.write("device", gid_table=1)
                card.power()
            self.assertEqual(present(), names)
            self.assertLessEqual(names, {device["ifname"] for device in rdma("dev")})
        self.assertEqual(present(), set())

    def test_each_link_and_any_driver_id(self):
        for link, driver, node, layer in (
            ("ib", 1, "1: CA", "InfiniBand"),
            ("roce", 12, "1: CA", "Ethernet"),
            ("iwarp", 4, "4: RNIC", "Ethernet"),
            ("other", 1000, "7: unspecified", "Unknown"),
        ):
            with self.subTest(link), sim_profiles.on_ethernet("sim0", link, driver=driver) as card:
                found = text(card.sysfs / "node_type"), text(card.sysfs / "ports/1/link_layer")
                self.assertEqual((*found, card.uverbs()[1]), (node, layer, driver))

    def test_a_netdev_gives_roce_its_gids_and_can_be_deleted_first(self):
        for link in "roce", "iwarp":
            with Card("sim0") as card:
                guest.run("ip", "link", "add", "sim-net", "up", "type", "dummy")
                guest.run("ip", "address", "add", "198.51.100.7/24", "dev", "sim-net")
                card.write("device", link=link)
                card.write("port", 1, netdev="sim-net")
                card.power()
                gids = {text(path) for path in (card.sysfs / "ports/1/gids").iterdir()}
                guest.run("ip", "link", "delete", "sim-net")
                self.assertEqual("0000:" * 5 + "ffff:c633:6407" in gids, link == "roce")

    def test_a_port_changes_while_it_is_on(self):
        with sim.plain("sim0", ports=3) as card, Nldev("sim0") as link:
            card.write("port", 2, state="armed", phys_state=6, lid=9, sm_lid=1, gids="::,fe80::5")
            port = card.sysfs / "ports/2"
            found = [text(port / name) for name in ("state", "phys_state", "lid", "sm_lid")]
            self.assertEqual(found, ["3: ARMED", "6: LinkErrorRecovery", "0x9", "0x1"])
            guest.wait_until(lambda: text(port / "gids/1").endswith(":0005"), "the new GID")
            self.assertEqual(text(card.sysfs / "ports/3/state"), "4: ACTIVE")

            card.write("port", 2, query_error=errno.EIO)
            link.send(PORT_GET, attrs(dev_index=link.index, port_index=2), dump=False)
            with fails_with(errno.EIO):
                next(link.messages())
            card.power(False)
            with fails_with(errno.EIO):
                card.power()

    def test_counters_are_in_sysfs(self):
        with sim.plain("sim0", ports=2, port_counters="a,b", device_counters="c") as card:
            card.write("counters", "port=2", a=1)
            card.write("counters", "port=2", b=2)
            card.write("counters", "device", c=3)
            paths = "ports/1/hw_counters/a", "ports/2/hw_counters/a", "ports/2/hw_counters/b"
            paths += ("hw_counters/c",)
            # The core caches them.
            guest.wait_until(lambda: [text(card.sysfs / path) for path in paths] == list("0123"))

    def test_a_context_can_query_and_make_nothing_and_does_not_hold_the_device(self):
        def command(fd, number, argument, response):
            out = ctypes.create_string_buffer(response)
            header = struct.pack(
                "=IHHQ", number, 4 + len(argument) // 4, response // 4, ctypes.addressof(out)
            )
            os.write(fd, header + argument)
            return out.raw

        query_port, alloc_pd, port_1 = 2, 3, struct.pack("=B7x", 1)
        with sim.plain("sim0") as card, card.context() as fd:
            with Nldev("sim0") as link:
                self.assertEqual([ctx[Attr.PID] for ctx in link.dump(nldev.CTX)], [os.getpid()])
            card.write("port", 1, mtu=512, max_mtu=2048)
            self.assertEqual(command(fd, query_port, port_1, 40)[26:29], bytes([4, 4, 2]))
            with fails_with(errno.EOPNOTSUPP):
                command(fd, alloc_pd, b"", 4)
            card.power(False)
            with fails_with(errno.EIO):
                command(fd, query_port, port_1, 40)

    def test_it_needs_none_of_the_other_modules(self):
        with guest.unloaded(*guest.MODULES), sim.plain("sim0") as card, Nldev("sim0") as link:
            self.assertEqual([cq[Attr.CQN] for cq in link.dump(nldev.CQ)], [card.set("cq", 1)])


class Objects(unittest.TestCase):
    def setUp(self):
        self.card = self.enterContext(sim.plain("sim0", named="qp", raw="qp", port_counters="a"))
        self.link = self.enterContext(Nldev("sim0"))

    def test_a_qp_changes_during_a_dump(self):
        for qpn in range(2, 300):
            self.card.write("qp", qpn, state="init")
        chunks = self.link.chunks(nldev.QP)
        self.assertEqual(next(chunks)[0][Attr.STATE], 1)
        self.card.set("qp", 299, state="sqe", sq_psn=77)
        last = list(chunks)[-1][-1]
        self.assertEqual((last[Attr.LQPN], last[Attr.STATE], last[Attr.SQ_PSN]), (299, 5, 77))

    def test_removing_a_qp_waits_for_a_query_that_sleeps(self):
        self.card.set("qp", 5, query_delay=500, state="rts")
        with concurrent.futures.ThreadPoolExecutor() as pool:
            asking = pool.submit(self.link.get, nldev.QP, 5)
            guest.wait_until(lambda: self.card.commands()["query_qp"], "the query")
            self.card.remove("qp", 5)
            self.assertEqual(asking.result()[Attr.STATE], 3)
        self.assertEqual(self.link.dump(nldev.QP), [])

    def test_firmware_commands_are_counted(self):
        for qpn in 5, 6, 7:
            self.card.set("qp", qpn, "u32.n=1", raw=b"x")
        self.card.write("commands", 0)
        self.link.dump(nldev.QP)
        self.link.get(nldev.QP_RAW, 5)
        for _ in range(2):
            text(self.card.sysfs / "ports/1/lid")
        guest.run("rdma", "statistic", "show", "link", "sim0/1")
        self.assertEqual(
            self.card.commands(), {"query_port": 2, "query_qp": 3, "raw": 1, "counters": 1}
        )

    def test_a_bad_line_changes_nothing(self):
        def everything():
            dumps = [
                self.link.dump(kind, driver_details=1) for kind in (*nldev.PLAIN, nldev.QP_RAW)
            ]
            port = rdma("link", "show", "sim0/1"), rdma("statistic", "show", "link", "sim0/1")
            return dumps, port

        self.card.set("qp", 5, "u32.n=1", raw=b"x")
        before = everything()
        for_any_qp = """
            state=up state=256 sq_psn=-1 sq_psn=0x100000000 sq_psn= sq_psn nothing=1 path_mtu=1500
            raw=abc raw=zz raw+=\u00e9 u16.n=1 u32.=1 u32.n=x text.n= text.n=\0 half=2 dgid=1.2.3.4
            query_error=134 query_delay=10001 \udcff
        """
        bad = [
            ("qp", f"{n} state=rts raw=ff u32.m=2 {w}") for n in (5, 6) for w in for_any_qp.split()
        ]
        for_new = "type=11 type=0x100a port=2 pd=2 cq=2 recv_cq=2 srq=1 number=5 number=0x1000000"
        bad += [("qp", f"6 {word}") for word in (*for_new.split(), "remove")]
        bad += [("qp", line) for line in ("", "x", "5 type=uc", "5 raw=" + "0" * 4090)]
        bad += [
            ("pd", "2 raw=00"),
            ("pd", "1 raw=00"),
            ("cq", "2 entries=0"),
            ("cq", "1 state=rts"),
        ]
        bad += [("cq", "2 entries=0x80000000"), ("srq", "1 cq=1"), ("srq", "1 type=3")]
        for_a_port = "mtu=0", "lmc=8", "lid=0x10000", "sm_lid=0x10000", "gids=" + "::," * 8 + "::"
        bad += [("port", f"1 lid=4 {word}") for word in for_a_port]
        bad += [("port", "0"), ("port", "2"), ("power", "2"), ("power", "0 1"), ("commands", "1")]
        bad += [
            ("counters", line) for line in ("port=1 a=1 b=1", "port=2 a=1", "qp=6", "device a=1")
        ]
        for file, line in bad:
            with self.subTest(f"{file}: {line[:60]!a}"), fails_with(errno.EINVAL):
                self.card.write(file, line)
        for file, line in ("pd", "1 remove"), ("device", "ports=2"), ("port", "1 netdev=lo"):
            with self.subTest(line), fails_with(errno.EBUSY):
                self.card.write(file, line)
        self.assertEqual(everything(), before)

    def test_a_bad_device_is_refused(self):
        bad = """
            driver=14 driver=18 driver=rxe link=usb ports=0 ports=256 gid_table=0 gid_table=257
            named=pd raw=qp, port_counters=a,a port_counters=a/b device_counters=lifespan
        """
        with Card("sim1") as card:
            for word in (*bad.split(), "firmware=" + "9" * 32):
                with self.subTest(word), fails_with(errno.EINVAL):
                    card.write("device", "ports=2 link=roce", word)
            with fails_with(errno.ENODEV):
                card.set("pd", 1)
            card.power()
            self.assertEqual(os.listdir(card.sysfs / "ports"), ["1"])
            self.assertEqual(text(card.sysfs / "ports/1/link_layer"), "InfiniBand")
        for name in "a%s", "a b", "n" * 64:
            with self.subTest(name), fails_with(errno.EINVAL):
                Card(name)
        with Card(guest.DEVICE) as card, fails_with(errno.EEXIST):
            card.power()


if __name__ == "__main__":
    ktap.main()
