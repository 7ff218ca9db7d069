#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What keeps a process from RDMA: `check` finds it beforehand, and `run` afterwards."""

import json
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from lib import guest, ktap, reader, recorder

PROGRAM = f"timeout 60 ib_write_bw -d {guest.DEVICE}"
ON_RXE = guest.only_if(not guest.CARDS)


def contained(preparation, namespaces="--mount"):
    """The words that run a command in a container of which `preparation` has made a fault."""
    return "unshare", *namespaces.split(), "sh", "-ec", f'{preparation}; exec "$@"', "sh"


NO_NODES = contained("mount -t tmpfs none /dev/infiniband")
NO_PROVIDERS = contained("for it in /usr/lib/*/libibverbs; do mount -t tmpfs none $it; done")
NO_RIGHTS = (
    *contained(
        "here=$(mktemp -d -p /dev); cp -a /dev/infiniband/* $here; chmod 755 $here;"
        "chmod 600 $here/*; mount --bind $here /dev/infiniband"
    ),
    *reader.AS_NOBODY,
)


def check(*arguments, under=()):
    """The exit status, and the cause of the first device."""
    done = reader.attempt("check", "--json", *arguments, under=under)
    answer = json.loads(done.stdout or "{}")
    if answer.get("usable") != (done.returncode == 0):
        raise AssertionError(f"check exited with {done.returncode}: {done.stdout}{done.stderr}")
    return done.returncode, (answer["devices"][0]["problem"] or {}).get("cause")


def causes(diagnosis, kind="findings"):
    return [it["cause"] for it in diagnosis[kind]]


class Containers(unittest.TestCase):
    def assert_found(self, container, cause, words):
        self.assertEqual(check(under=container), (1, cause))
        line = reader.attempt("check", under=container).stdout.splitlines()[0]
        self.assertRegex(line, f"^{cause}: {guest.DEVICE} .*{words}.*`")
        with subprocess.Popen(
            [*container, "sh", "-c", "echo; exec cat"], stdin=-1, stdout=-1
        ) as it:
            it.stdout.readline()
            self.assertEqual(check("--pid", it.pid), (1, cause))
        _, diagnosis = recorder.run(f"{shlex.join(container)} {PROGRAM}")
        self.assertEqual(causes(diagnosis), [cause], diagnosis)
        self.assertRegex(diagnosis["findings"][0]["summary"], f"^ib_write_bw .*{words}")

    def test_a_healthy_host_for_anyone(self):
        for under in (), reader.AS_NOBODY:
            done = reader.attempt("check", under=under)
            port = "port 1" if guest.CARDS else "port 1, GID index 1 (192.0.2.1)"
            lines = [f"ok: {it}, {port}" for it in guest.CARDS or [guest.DEVICE]]
            self.assertEqual(
                (done.returncode, done.stdout.splitlines(), done.stderr), (0, lines, "")
            )

    def test_no_device_node(self):
        self.assert_found(NO_NODES, "no-device-node", r"/dev/infiniband/uverbs\d+ does not exist")

    @ON_RXE
    def test_no_provider(self):
        self.assert_found(NO_PROVIDERS, "no-provider", "no provider library for rxe")

    @ON_RXE
    def test_no_right_to_the_node(self):
        self.assert_found(NO_RIGHTS, "device-denied", "may not be opened")

    @ON_RXE
    def test_a_job_that_does_without_gets_a_warning_and_one_that_only_looks_nothing(self):
        _, diagnosis = recorder.run(f"{shlex.join(NO_PROVIDERS)} ibv_devices; true")
        self.assertEqual(causes(diagnosis) + causes(diagnosis, "warnings"), ["no-provider"])
        _, diagnosis = recorder.run("ibv_devices; ls /etc/libibverbs.d; rdmascope check")
        self.assertEqual(causes(diagnosis) + causes(diagnosis, "warnings"), [])

    @ON_RXE
    def test_a_network_namespace_with_no_gid(self):
        self.assertEqual(check(under=contained("ip link set lo up", "--net")), (1, "no-own-gid"))

    def test_a_process_that_is_not_there_is_an_error(self):
        done = reader.attempt("check", "--pid", 4_000_000)
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot look into pid 4000000", done.stderr)


@ON_RXE
class Addresses(unittest.TestCase):
    def setUp(self):
        guest.run("ip", "link", "add", "plain0", "type", "dummy")
        self.addCleanup(guest.run, "ip", "link", "delete", "plain0")
        guest.run("ip", "address", "add", "203.0.113.1/24", "dev", "plain0")
        guest.run("ip", "link", "set", "plain0", "up")

    def test_the_route_to_a_peer(self):
        self.assertEqual(
            reader.text("check", "192.0.2.9"), "ok: rxe0, port 1, GID index 1 (192.0.2.1)\n"
        )
        self.assertEqual(check("203.0.113.9"), (1, "not-an-rdma-address"))
        self.assertEqual(check("198.18.0.1"), (1, "peer-unroutable"))

    def test_rping_on_a_plain_nic(self):
        self.assertEqual(check("203.0.113.1"), (1, "not-an-rdma-address"))
        _, diagnosis = recorder.run("rping -s -a 203.0.113.1")
        self.assertEqual(causes(diagnosis), ["not-an-rdma-address"], diagnosis)
        self.assertIn(
            "cannot use 203.0.113.1: plain0 has no RDMA", diagnosis["findings"][0]["summary"]
        )

    def test_an_address_that_this_host_does_not_have(self):
        _, diagnosis = recorder.run("rping -s -a 198.18.0.1 -p 7471")
        self.assertEqual(causes(diagnosis), ["not-own-address"], diagnosis)
        self.assertRegex(str(diagnosis["findings"]), r"rdma_bind_addr failed .*from 198.18.0.1")


@ON_RXE
class Hosts(unittest.TestCase):
    def test_the_one_that_differs_is_listed(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        snapshot = reader.data("snapshot", "--interval", "10ms")

        def save(name):
            snapshot["host"]["name"] = name
            (directory / name).write_text(json.dumps(snapshot))

        save("a"), save("b")
        self.assertEqual(
            reader.text("check", "--from", directory), "No difference among 2 hosts.\n"
        )
        (port,) = snapshot["sample"]["devices"][0]["ports"]
        rate, port["rate"], port["netdev"]["mtu"] = port["rate"], "1 Gb/sec", 9000
        save("c")
        expected = [
            "c: the MTU of rxe0/1 is 9000, and 1500 on 2 other hosts",
            f"c: the rate of rxe0/1 is 1 Gb/sec, and {rate} on 2 other hosts",
        ]
        self.assertEqual(reader.text("check", "--from", directory).splitlines(), expected)
        port["state"] = "DOWN"
        save("c")
        done = reader.attempt("check", "--from", directory)
        self.assertEqual((done.returncode, done.stdout.split("\n")[0]), (1, "c: no port is active"))


if __name__ == "__main__":
    ktap.main()
