# SPDX-License-Identifier: GPL-2.0
"""A test case that stages a fault on its own queues, and asks `rdmascope why` about it."""

import contextlib
import ipaddress
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pyverbs.addr import GID, AHAttr, GlobalRoute

from lib import guest, reader, rxe_case, why

NEAR, FAR = "198.51.100.1", "198.51.100.2"


def mapped(address: str) -> str:
    """The GID of an IPv4 address."""
    return f"::ffff:{address}"


@contextlib.contextmanager
def wire() -> Iterator[None]:
    """Joins two new devices, near and far, by a veth pair whose ends are near-net and far-net."""
    guest.run("ip", "link", "add", "near-net", "type", "veth", "peer", "name", "far-net")
    with contextlib.ExitStack() as undo:
        undo.callback(guest.run, "ip", "link", "delete", "near-net")
        for name, own, other in ("near", NEAR, FAR), ("far", FAR, NEAR):
            netdev = f"{name}-net"
            Path(f"/proc/sys/net/ipv4/conf/{netdev}/accept_local").write_text("1")
            guest.run("ip", "link", "set", netdev, "address", f"02:0:0:0:0:{own[-1]}", "up")
            guest.run("ip", "address", "add", f"{own}/24", "dev", netdev)
            guest.run(
                "ip", "neigh", "add", other, "lladdr", f"02:0:0:0:0:{other[-1]}", "dev", netdev
            )
        for name in "near", "far":
            guest.run("rdma", "link", "add", name, "type", "rxe", "netdev", f"{name}-net")
            undo.callback(guest.run, "rdma", "link", "delete", name)
        yield


@contextlib.contextmanager
def repeating(step: Callable[[], object], pause: float) -> Iterator[None]:
    """Calls `step` again and again in a thread, for the block."""
    done = threading.Event()

    def loop() -> None:
        while not done.wait(pause):
            step()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def words(finding: why.Json) -> str:
    """All that is said of a finding and its consequences."""
    seen = (finding, *finding["consequences"])
    return " | ".join(text for it in seen for text in (it["summary"], *it["evidence"]))


class Case(rxe_case.Case):
    """Its QPs may send to any address."""

    def address(self, source: str, destination: str) -> Any:
        digits = f"{int(ipaddress.IPv6Address(destination)):032x}"
        gid = GID(":".join(digits[at : at + 4] for at in range(0, 32, 4)))
        route = GlobalRoute(gid, sgid_index=self.gid_index(source), hop_limit=64)
        return AHAttr(is_global=1, gr=route, port_num=1)

    def has_gid(self, gid: str) -> bool:
        """The kernel fills the table a moment after an address is added."""
        with contextlib.suppress(ValueError):
            return self.gid_index(gid) >= 0
        return False

    def on(self, device: str) -> "Case":
        """A context, a PD, an MR and a CQ on another device."""
        other = Case()
        self.addCleanup(other.doCleanups)
        other.open(device)
        return other

    def reported(
        self, kind: str, causes: str, *arguments: str, under: Sequence[str] = ()
    ) -> why.Json:
        """Waits until the only report is one of the "findings" or "warnings", with these causes."""
        last: why.Json = {}

        def alone() -> bool:
            last.update(why.why(*arguments, under=under))
            found = [why.chain(it) for it in last["findings"] + last["warnings"]]
            return found == [causes.split()] and last["verdict"] == kind

        try:
            guest.wait_until(alone)
        except AssertionError:
            self.fail(f"{kind} are not just {causes}: {last}")
        report: why.Json = last[kind][0]
        return report

    def reported_to_anyone(self, kind: str, causes: str, *arguments: str) -> str:
        """The same, to an ordinary user as well. Returns the words that root is given."""
        self.reported(kind, causes, *arguments, under=reader.AS_NOBODY)
        return words(self.reported(kind, causes, *arguments))

    def assert_healthy(self, *arguments: str) -> None:
        diagnosis = why.why(*arguments)
        self.assertEqual(diagnosis["verdict"], "healthy", diagnosis)
