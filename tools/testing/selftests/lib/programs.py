# SPDX-License-Identifier: GPL-2.0
"""Other people's RDMA programs, each run as a job of several processes on rxe0 or the cards."""

import contextlib
import functools
import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lib import guest

ADDRESS = "192.0.2.1"
ENVIRONMENT = {
    # Processes of one host would otherwise talk through shared memory.
    "UCX_TLS": "rc_mlx5,ud_mlx5" if guest.CARDS else "rc_verbs,ud_verbs",
    "MPIR_CVAR_NOLOCAL": "1",
    # Before 1.19, UCX drops every UD packet that comes over IPv4, except on mlx5.
    "UCX_UD_VERBS_ETH_DGID_CHECK": "n",
    # rxm would ask for a larger CQ than rxe has.
    "FI_UNIVERSE_SIZE": "16",
}
ENDLESS = 1_000_000_000
RANKS = 3

_ports = itertools.count(18700)


def packet_counter() -> Path:
    """The file in which the device counts the packets that it takes."""
    name = "counters/port_rcv_packets" if guest.CARDS else "hw_counters/rcvd_pkts"
    return Path(f"/sys/class/infiniband/{guest.DEVICE}/ports/1/{name}")


class Job:
    """Programs that run together. `pids` are those that use RDMA, the server or rank 0 first."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.pids: list[int] = []
        self._stack = stack
        self._started: list[subprocess.Popen[bytes]] = []
        self._log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        # ucx_perftest takes itself for an MPI rank unless its input is a terminal.
        master, self._terminal = os.openpty()
        stack.callback(os.close, master)
        stack.callback(os.close, self._terminal)

    def start(self, *command: str | int) -> int:
        """Starts a program, and returns its pid."""
        with self._log.open("a") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=self._terminal,
                stdout=log,
                stderr=log,
                env=os.environ | ENVIRONMENT,
            )
        self._started.append(self._stack.enter_context(process))
        self._stack.callback(process.kill)
        return process.pid

    def output(self) -> str:
        """All that the programs have printed."""
        return self._log.read_text()

    def wait_until[T](self, condition: Callable[[], T], what: str) -> T:
        """Waits for something that a job can do only while none of its programs has failed."""

        def checked() -> T:
            if any(statuses := [process.poll() for process in self._started]):
                raise AssertionError(f"the job's statuses are {statuses}:\n{self.output()}")
            return condition()

        return guest.wait_until(checked, what, seconds=600)

    def wait_for_traffic(self, packets: int = 200) -> None:
        """Waits until each process has a connection, and the device has then taken more packets."""
        counter = packet_counter()
        # On the cards, UCX's connections are not listed.
        kind = {} if guest.CARDS else {"type": "RC"}
        self.wait_until(lambda: _owners(state="RTS", **kind) >= set(self.pids), "connections")
        enough = int(counter.read_text()) + packets
        self.wait_until(lambda: int(counter.read_text()) >= enough, "traffic")

    def finish(self) -> None:
        """Waits until every program has succeeded."""
        self.wait_until(lambda: all(it.returncode == 0 for it in self._started), "the job's end")


type Program = Callable[[Job, int], None]


def _owners(**wanted: str) -> set[int]:
    qps = json.loads(guest.run("rdma", "-j", "res", "show", "qp"))
    return {qp["pid"] for qp in qps if "pid" in qp and wanted.items() <= qp.items()}


def _pair(job: Job, port: int, server: list[str | int], client: list[str | int]) -> None:
    def listening() -> bool:
        cm_ids = guest.run("rdma", "res", "show", "cm_id", "src-port", port)
        return bool(guest.run("ss", "-Hltn", f"sport = :{port}")) or "LISTEN" in cm_ids

    job.pids.append(job.start(*server))
    job.wait_until(listening, "the server")
    job.pids.append(job.start(*client))


def across(devices: Sequence[str], *command: str | int) -> Program:
    """A program like rdma-core's ping-pongs, with its server and its client on a device each."""

    def start(job: Job, rounds: int) -> None:
        port = next(_ports)
        server, client = ([*command, "-p", port, "-n", rounds, "-d", it] for it in devices)
        _pair(job, port, server, [*client, ADDRESS])

    return start


across_cards = functools.partial(across, guest.CARDS)


def ucx_perftest(job: Job, rounds: int, test: str = "-t tag_lat") -> None:
    """By default, UCX's tagged ping-pong."""
    port = next(_ports)
    places = [["env", f"UCX_NET_DEVICES={card}:1"] for card in guest.CARDS] or [[], []]
    server, client = ([*place, "ucx_perftest", "-p", str(port)] for place in places)
    _pair(job, port, [*server], [*client, *test.split(), "-w", 1, "-n", rounds, ADDRESS])


def _fi_pingpong(job: Job, rounds: int, provider: str, endpoint: str) -> None:
    port = next(_ports)
    both: list[str | int] = ["fi_pingpong", "-p", provider, "-e", endpoint, "-S", 64, "-I", rounds]
    _pair(job, port, [*both, "-B", port], [*both, "-P", port, ADDRESS])


def fi_verbs(job: Job, rounds: int) -> None:
    """libfabric's ping-pong on a connected endpoint."""
    _fi_pingpong(job, rounds, "verbs", "msg")


def fi_rxm(job: Job, rounds: int) -> None:
    """libfabric's ping-pong on a reliable datagram endpoint."""
    _fi_pingpong(job, rounds, "verbs;ofi_rxm", "rdm")


def rping(job: Job, rounds: int, address: str = ADDRESS) -> None:
    """librdmacm's ping-pong, which sleeps on its CQ."""
    port = next(_ports)
    both: list[str | int] = ["rping", "-a", address, "-p", port, "-V", "-C", rounds]
    _pair(job, port, [*both, "-s"], [*both, "-c"])


def perftest(program: str, *options: str, address: str = ADDRESS) -> Program:
    """One of perftest's programs, on two QPs. Its rounds are seconds."""

    def start(job: Job, rounds: int) -> None:
        port = next(_ports)
        both: list[str | int] = [program, *options, "-F", "-q", 2, "-p", port, "-D", rounds]
        _pair(job, port, both, [*both, address])

    return start


def mpi_sum(job: Job, rounds: int) -> None:
    """Our sample, on MPICH."""

    def ranks() -> list[int]:
        found = sorted(re.findall(r"rank (\d) is pid (\d+)\n", job.output()))
        return [int(pid) for _, pid in found] if len(found) == RANKS else []

    # With unsignalled sends, MPI_Finalize() can wait for ever for a rank that has already gone.
    job.start("env", "UCX_RC_VERBS_TX_CQ_MODERATION=0", "mpiexec", "-n", RANKS, "mpi_sum", rounds)
    job.pids = job.wait_until(ranks, "the ranks")


@contextlib.contextmanager
def running(program: Program, rounds: int = ENDLESS) -> Iterator[Job]:
    """Runs a job for the block. Afterwards, none of its QPs is left."""
    with contextlib.ExitStack() as stack:
        job = Job(stack)
        stack.callback(guest.wait_until, lambda: not _owners() & set(job.pids), "the QPs to go")
        program(job, rounds)
        yield job


@contextlib.contextmanager
def stopped(pid: int) -> Iterator[None]:
    """Stops a process for the block."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    """Holds a process in a frozen cgroup for the block."""
    root = Path("/sys/fs/cgroup")
    group = root / f"frozen-{pid}"
    with contextlib.ExitStack() as stack:
        group.mkdir()
        stack.callback(group.rmdir)
        (group / "cgroup.procs").write_text(str(pid))
        stack.callback((root / "cgroup.procs").write_text, str(pid))
        (group / "cgroup.freeze").write_text("1")
        yield
