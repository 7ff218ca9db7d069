#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Links that fail, are congested or are slow get a warning, and old counts get none."""

import json
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from lib import cards, guest, ktap, reader, sim, why
from lib.cards import End

NAME = "card"
COUNTERS = """port_xmit_wait port_xmit_data port_xmit_packets
    rp_cnp_handled local_ack_timeout_err"""


def setUpModule():
    unittest.enterModuleContext(sim.loaded())
    # A probe would see settings that the simulated QPs have only in their records.
    guest.hide_btf()


def warnings(*arguments, under=()):
    diagnosis = why.why("--interval", "500ms", *arguments, under=under)
    return [warning["cause"] for warning in diagnosis["findings"] + diagnosis["warnings"]]


class Fabric(unittest.TestCase):
    def test_a_count_matters_only_while_it_grows_and_against_the_traffic(self):
        cases = [
            ({"rp_cnp_handled": 100, "port_xmit_packets": 1000}, ["congestion"]),
            ({"rp_cnp_handled": 100, "port_xmit_packets": 10**6}, []),
            ({"port_xmit_wait": 10**5, "port_xmit_data": 10**5}, ["congestion"]),
            ({"port_xmit_wait": 10**5, "port_xmit_data": 10**8}, []),
            ({"local_ack_timeout_err": 20}, ["packet-loss"]),
        ]
        with sim.plain(NAME, driver="mlx5", port_counters=",".join(COUNTERS.split())) as card:
            for steps, expected in cases:
                with cards.counting(card, **steps):
                    self.assertEqual(warnings("-d", NAME, under=reader.AS_NOBODY), expected, steps)
            self.assertEqual(warnings("-d", NAME), [])

    def test_a_carrier_that_was_lost_between_the_samples_is_a_warning_once_it_is_back(self):
        with cards.on_roce(NAME, "hns"):
            command = ["rdmascope", "why", "--json", "-d", NAME, "--interval", "3s"]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                wchan = Path(f"/proc/{process.pid}/wchan")
                guest.wait_until(lambda: "nanosleep" in wchan.read_text(), "the first sample")
                for carrier in "01":
                    Path(f"/sys/class/net/{NAME}-net/carrier").write_text(carrier)
                (warning,) = json.load(process.stdout)["warnings"]
            self.assertEqual(warnings("-d", NAME), [])
        self.assertEqual((warning["cause"], warning["certainty"]), ("link-flapped", "certain"))

    def test_a_netdevs_statistics_are_those_of_ethtool(self):
        guest.run("ip", "link", "add", "near", "up", "type", "veth", "peer", "name", "far")
        self.addCleanup(guest.run, "ip", "link", "delete", "near")
        guest.run("rdma", "link", "add", NAME, "type", "rxe", "netdev", "near")
        self.addCleanup(guest.run, "rdma", "link", "delete", NAME)
        saved = json.loads(
            reader.text("-d", NAME, "snapshot", "-i", "10ms", under=reader.AS_NOBODY)
        )
        counters = saved["sample"]["devices"][0]["ports"][0]["netdev_counters"]
        lines = [
            line.strip().split(": ") for line in guest.run("ethtool", "-S", "near").splitlines()
        ]
        drops = {name: int(value) for name, value in lines[1:] if name.endswith("_drops")}
        self.assertEqual(drops.keys() | {"carrier_down_count", "rx_crc_errors"}, counters.keys())
        self.assertTrue(drops)

    def test_a_pcie_link_below_its_maximum_or_with_new_errors(self):
        self.enterContext(sim.plain(NAME, driver="mlx5"))
        fake = Path(self.enterContext(tempfile.TemporaryDirectory()))
        function = fake / NAME / "device"
        function.mkdir(parents=True)
        script = f'mount --bind {fake} /sys/class/infiniband && exec "$@"'
        on_pcie = ("unshare", "--mount", "sh", "-c", script, "sh")
        for name in "current", "max":
            (function / f"{name}_link_width").write_text("16\n")
            (function / f"{name}_link_speed").write_text("16.0 GT/s PCIe\n")
        errors = function / "aer_dev_correctable"
        errors.write_text("RxErr 1000\nTOTAL_ERR_COR 1000\n")
        self.assertEqual(warnings("-d", NAME, under=on_pcie), [])

        (function / "current_link_width").write_text("8\n")
        (slow,) = why.why("-d", NAME, under=on_pcie)["warnings"]
        self.assertIn("runs x8 at 16 GT/s, and can run x16 at 16 GT/s", slow["evidence"][0])

        def count():
            with errors.open("r+") as file:
                for total in range(1001, 9999):
                    file.seek(len("RxErr 1000\nTOTAL_ERR_COR "))
                    print(total, file=file, flush=True)
                    if done.wait(0.05):
                        break

        done = threading.Event()
        self.addCleanup(done.set)
        threading.Thread(target=count).start()
        self.assertEqual(warnings("-d", NAME, under=on_pcie), ["pcie-errors", "pcie-slow"])

    def test_a_qp_on_a_roce_v1_gid_is_told_the_index_for_v2(self):
        with cards.on_roce(NAME, "mlx5", End(5, 6)) as card:
            cards.add(card, "mlx5", End(6, 5), version="v1")
            (warning,) = why.why("-d", NAME)["warnings"]
            self.assertEqual((warning["cause"], why.place(warning)[2]), ("roce-v1", 6))
            self.assertIn(f"index {cards.gid_index(card, 'v2')}", warning["remedy"])

    def test_a_path_mtu_below_the_ports_is_a_warning_once_the_netdev_has_room_for_more(self):
        with cards.on_roce(NAME, "mlx5", End(5, 6, mtu=4), End(6, 5, mtu=4)):
            for netdev_mtu, expected in (4191, []), (4192, ["small-mtu"] * 2):
                guest.run("ip", "link", "set", f"{NAME}-net", "mtu", netdev_mtu)
                self.assertEqual(warnings("-d", NAME), expected)


if __name__ == "__main__":
    ktap.main()
