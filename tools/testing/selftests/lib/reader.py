# SPDX-License-Identifier: GPL-2.0
"""Running rdmascope, and workloads for it to look at."""

import contextlib
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lib import guest

KIB = 1024
MIB = 1024 * KIB
# Quotes, a backslash, a newline, an escape code and a C1 control, in the 15 bytes of a name.
HOSTILE_NAME = 'a"b\\\n\x1b[31m\x9bc'
HOSTILE_NAME_SHOWN = 'a"b\\\\n\\u{1b}[31m\\u{9b}c'
AS_NOBODY = ("setpriv", f"--reuid={guest.NOBODY}", f"--regid={guest.NOBODY}", "--clear-groups")


def attempt(*args: object, under: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
    """Runs rdmascope, behind the command `under`, whether it succeeds or not."""
    command = [*under, "rdmascope", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def text(*args: object, under: Sequence[str] = ()) -> str:
    """What rdmascope prints. It must succeed."""
    return guest.run(*under, "rdmascope", *map(str, args))


def data(*args: object, under: Sequence[str] = ()) -> Any:
    """What rdmascope prints with --json."""
    return json.loads(text(*args, "--json", under=under))


def table(output: str) -> list[dict[str, str]]:
    """Cuts a table's rows where its headings start, so only an aligned one reads back right."""
    heading, *rows = output.strip("\n").split("\n")
    starts = {match.group(): match.start() for match in re.finditer(r"\S+", heading)}
    spans = list(zip(starts, starts.values(), [*list(starts.values())[1:], None], strict=True))
    return [{name: row[start:end].rstrip() for name, start, end in spans} for row in rows]


class Workload:
    """A running reader_workload. Its source lists the orders."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        [self.pid] = self._answer()

    def order(self, name: str, argument: int = 0) -> list[int]:
        """Gives one order and returns the numbers of its answer."""
        print(name, argument, file=self.process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> list[int]:
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            raise AssertionError("reader_workload has failed")
        return [int(word) for word in line.split()]


@contextlib.contextmanager
def workload(
    name: str = "workload", device: str = guest.DEVICE, under: Sequence[str] = ()
) -> Iterator[Workload]:
    """Runs a workload for the block, and waits until it and its children have let go."""
    command = [*under, "reader_workload", device, name]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield Workload(process)
        finally:
            process.communicate()


@contextlib.contextmanager
def cgroup(path: str, limits: str | None = None) -> Iterator[Sequence[str]]:
    """Makes a cgroup with the rdma controller. Gives the words that run a command in it."""
    directory = Path("/sys/fs/cgroup" + path)
    (directory.parent / "cgroup.subtree_control").write_text("+rdma")
    directory.mkdir()
    try:
        if limits:
            (directory / "rdma.max").write_text(f"{guest.DEVICE} {limits}")
        yield ("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(directory))
    finally:
        events = directory / "cgroup.events"
        guest.wait_until(lambda: "populated 0" in events.read_text(), "the cgroup to empty")
        if limits:
            # Linux 6.12 frees a cgroup that has a limit and leaves it on the device's list.
            (directory / "rdma.max").write_text(f"{guest.DEVICE} hca_handle=max hca_object=max")
        directory.rmdir()


@contextlib.contextmanager
def pinging(port: int = 7471) -> Iterator[tuple[int, int]]:
    """Keeps rping busy from 192.0.2.2 to 192.0.2.1. Gives the server's pid and the client's."""

    def start(*args: str) -> int:
        command = ["rping", "-a", "192.0.2.1", "-p", str(port), *args]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process.pid

    def stock(kind: str, pid: int) -> str:
        return guest.run("rdma", "res", "show", kind, "pid", pid)

    with contextlib.ExitStack() as stack:
        server = start("-s")
        guest.wait_until(lambda: "LISTEN" in stock("cm_id", server), "the listener")
        client = start("-c", "-I", "192.0.2.2")
        guest.wait_until(lambda: "RTS" in stock("qp", client), "the connection")
        yield server, client
