# SPDX-License-Identifier: GPL-2.0
"""Stalls staged by the `stall` sample, and what `rdmascope why` makes of them."""

import contextlib
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from lib.guest import CARDS, wait_until
from lib.reader import AS_NOBODY, attempt

INTERVAL = "200ms"

# Says where the queues are, then holds them until its input closes.
_REPORT = """echo $STALL_PID $STALL_SENDER_DEVICE ${STALL_SENDER_QPN:-0} \
    $STALL_RECEIVER_DEVICE ${STALL_RECEIVER_QPN:-0}; exec cat"""

type Json = dict[str, Any]
type Place = tuple[str, str, int]


@dataclass
class Stall:
    """A stall that is holding. Each end is a device, "qp" and a QPN, which is 0 if it has no QP."""

    pid: int
    sender: Place
    receiver: Place


@contextlib.contextmanager
def staged(scenario: str, *, veth: bool = False) -> Iterator[Stall]:
    """Holds a scenario for the block."""
    link = ["--cards"] if CARDS else ["--veth"] if veth else []
    command = ["stall", *link, scenario, "--", "sh", "-c", _REPORT]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        words = process.stdout.readline().split() if process.stdout else []
        if not words:
            raise AssertionError(f"{scenario} was not staged")
        yield Stall(int(words[0]), (words[1], "qp", int(words[2])), (words[3], "qp", int(words[4])))
    if process.returncode:
        raise AssertionError(f"{scenario} exited with {process.returncode}")


def has_status(diagnosis: Json, status: int) -> bool:
    """Whether `why` may exit with `status` after this diagnosis."""
    if diagnosis["verdict"] != "incomplete":
        return status == bool(diagnosis["findings"])
    spots = [spot for device in diagnosis["coverage"] for spot in device["blind"]]
    # With no blind check, it had nothing to look at. With some, that is only in the notes.
    if not spots or any(spot["curable"] for spot in spots):
        return status == 3
    return status == 3 * bool(re.search("passes the filters|had no RDMA", str(diagnosis["notes"])))


def why(*arguments: str, under: Sequence[str] = ()) -> Json:
    """Returns a diagnosis, having checked that the exit status agrees with it."""
    interval = [] if {"--from", "--interval"} & set(arguments) else ["--interval", INTERVAL]
    done = attempt("why", "--json", *interval, *arguments, under=under)
    if done.returncode not in (0, 1, 3):
        raise AssertionError(f"why exited with {done.returncode}: {done.stderr}")
    diagnosis: Json = json.loads(done.stdout)
    if not has_status(diagnosis, done.returncode):
        raise AssertionError(f"why exited with {done.returncode} for {diagnosis}")
    if (diagnosis["verdict"] == "findings") != bool(diagnosis["findings"]):
        raise AssertionError(f"the verdict does not fit {diagnosis}")
    return diagnosis


def as_root_and_user() -> list[Json]:
    """The diagnoses of root and of an ordinary user."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda it: why("--interval", "500ms", under=it), [(), AS_NOBODY]))


def findings(under: Sequence[str] = ()) -> list[Json]:
    """Returns the first findings to be reported. On a slow machine a stall is busy at first."""
    return wait_until(lambda: list(why(under=under)["findings"]), "a finding")


def chain(finding: Json) -> list[str]:
    """Returns a finding's causes, the root first."""
    return [seen["cause"] for seen in (finding, *finding["consequences"])]


def place(seen: Json) -> Place:
    """Returns the device, kind and id of a finding's or a consequence's subject."""
    subject = seen["subject"]
    return subject["device"], subject["kind"], subject["id"]
