# SPDX-License-Identifier: GPL-2.0
"""Two rxe devices in one network namespace, whose packets cross a veth."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lib import guest

NEAR, FAR = "198.51.100.1", "198.51.100.2"
# With these rules a packet for either address leaves on the wire, unless it has come from there.
_RULES = (
    "pref 10 iif near lookup local",
    "pref 11 iif far lookup local",
    f"pref 100 to {FAR} lookup 101",
    f"pref 101 to {NEAR} lookup 102",
    "pref 1000 lookup local",
)


def _ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextlib.contextmanager
def wired() -> Iterator[None]:
    """Makes rxe_near and rxe_far, on the netdevs near and far."""
    with contextlib.ExitStack() as stack:
        _ip("link add near address 02:00:00:00:00:01 type veth peer far address 02:00:00:00:00:02")
        stack.callback(_ip, "link delete near")
        for side, own, other, n in ("near", NEAR, FAR, 1), ("far", FAR, NEAR, 2):
            Path(f"/proc/sys/net/ipv4/conf/{side}/accept_local").write_text("1")
            Path(f"/proc/sys/net/ipv6/conf/{side}/disable_ipv6").write_text("1")
            _ip(
                f"address add {own}/24 dev {side}",
                f"link set {side} up",
                f"neighbour add {other} lladdr 02:00:00:00:00:0{3 - n} dev {side}",
                f"route add {other} dev {side} src {own} table 10{n}",
            )
        _ip(*(f"rule add {it}" for it in _RULES), "rule delete pref 0")
        stack.callback(_ip, "rule add pref 0 lookup local", *(f"rule delete {it}" for it in _RULES))
        for side in "near", "far":
            guest.run("rdma", "link", "add", f"rxe_{side}", "type", "rxe", "netdev", side)
            stack.callback(guest.run, "rdma", "link", "delete", f"rxe_{side}")
        yield


@contextlib.contextmanager
def cut(side: str = "near") -> Iterator[None]:
    """Loses every packet that one side sends."""
    guest.run("tc", "qdisc", "add", "dev", side, "root", "netem", "loss", "100%")
    try:
        yield
    finally:
        guest.run("tc", "qdisc", "delete", "dev", side, "root")
