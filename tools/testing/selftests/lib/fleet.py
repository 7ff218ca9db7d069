# SPDX-License-Identifier: GPL-2.0
"""Large snapshots, made by repeating the objects of a small real one."""

import ipaddress
import json
from pathlib import Path
from typing import Any

type Json = dict[str, Any]

SAMPLES = ("earlier", "sample")
FIRST_ID = 100
# In a QP's record: the header, the "qp" section, and the type, length and port of "path".
ADDRESSES_AT = 16 + 4 + 39 + 4 + 1


def _address(host: int) -> ipaddress.IPv6Address:
    return ipaddress.IPv6Address("2001:db8::") + host + 1


def _connected(qp: Json, number: int, host: int, peer: int, peer_number: int) -> Json:
    """A copy of the QP with that number, on that host, connected to that peer."""
    present = b"\x01"
    addresses = present.join(
        (b"", _address(host).packed, _address(peer).packed, peer_number.to_bytes(4, "little"))
    ).hex()
    start = 2 * ADDRESSES_AT
    raw = qp["raw"][:start] + addresses + qp["raw"][start + len(addresses) :]
    return {**qp, "id": number, "remote_qpn": peer_number, "raw": raw}


def _with(template: Json, device: Json, name: str) -> Json:
    """The template under another name, with those keys in each sample's device."""
    samples = {
        key: {**template[key], "devices": [{**template[key]["devices"][0], **device}]}
        for key in SAMPLES
    }
    return {**template, "host": {**template["host"], "name": name, "boot_id": name}, **samples}


def _first(template: Json, kind: str, **keys: object) -> Json:
    """A process's first object of a kind that has those values."""
    objects: list[Json] = template["sample"]["devices"][0][kind]
    return next(it for it in objects if "pid" in it["owner"] and keys.items() <= it.items())


def _idle_qp(template: Json) -> Json:
    """Both samples get the same copy, in which outstanding sends would look stuck."""
    qps: list[Json] = template["sample"]["devices"][0]["qps"]
    return next(it for it in qps if it["remote_qpn"] and not it["driver"]["sq_depth"])


def _save(snapshot: Json, path: Path) -> None:
    path.write_text(json.dumps(snapshot, separators=(",", ":")))


def one_host(template: Json, count: int, path: Path) -> None:
    """Saves a host with that many MRs and that many QPs, connected in pairs."""
    qp, mr = _idle_qp(template), _first(template, "mrs")
    numbers = range(FIRST_ID, FIRST_ID + count)
    qps = [_connected(qp, number, 0, 0, number ^ 1) for number in numbers]
    _save(_with(template, {"qps": qps, "mrs": [{**mr, "id": n} for n in numbers]}, "host"), path)


def many_hosts(template: Json, hosts: int, qps_each: int, directory: Path) -> None:
    """Saves hosts that are connected in pairs, each with a request that its listener ignores."""
    qp = _idle_qp(template)
    listener = _first(template, "cm_ids", state="LISTEN")
    numbers = range(FIRST_ID, FIRST_ID + qps_each)
    for host in range(hosts):
        peer = host ^ 1
        here, there = (f"[{_address(it)}]" for it in (host, peer))
        connecting = {**listener, "state": "CONNECT"}
        cm_ids = [
            {**listener, "id": 0, "source": f"{here}:7000"},
            {**connecting, "id": 1, "source": f"{here}:7000", "destination": f"{there}:9"},
            {**connecting, "id": 2, "source": f"{here}:9", "destination": f"{there}:7000"},
        ]
        qps = [_connected(qp, number, host, peer, number) for number in numbers]
        device = {"qps": qps, "cm_ids": cm_ids, "rings": []}
        _save(_with(template, device, f"host{host}"), directory / f"host{host}.json")
