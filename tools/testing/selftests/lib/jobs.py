# SPDX-License-Identifier: GPL-2.0
"""Jobs of three ranks that make trouble when told to: the other end of trouble.h."""

import contextlib
import fcntl
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lib import guest, programs

OPEN_MPI = "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca btl self"
OPEN_MPI_ON_UCX = (
    f"{OPEN_MPI} --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -n 3 ompi_steps"
)
MPICH = "env UCX_RC_VERBS_TX_CQ_MODERATION=0 mpiexec -n 3 mpich_steps"

# It ends the other ranks when one fails. A shell's `wait -n` misses those that have ended already.
_LAUNCHER = """import os, signal, sys, tempfile
place = tempfile.mkdtemp()
command = lambda rank: ["gloo_sum", place, rank, "3", *sys.argv[1:]]
ranks = {os.posix_spawnp("gloo_sum", command(n), os.environ | {"RANK": n}) for n in "012"}
while ranks:
    pid, status = os.wait()
    ranks.remove(pid)
    if status:
        for pid in ranks:
            os.kill(pid, signal.SIGTERM)
        sys.exit(1)"""


def gloo(steps: int = programs.ENDLESS, timeout: int = 200) -> str:
    """The command of a job on Gloo, whose ranks abort after `timeout` seconds of waiting."""
    return f"prlimit --core=0 python3 -S -c {shlex.quote(_LAUNCHER)} {steps} {timeout}"


@dataclass
class Ranks:
    job: programs.Job
    _orders: Path

    @contextlib.contextmanager
    def told(self, what: str, *ranks: int) -> Iterator[Path]:
        """Makes the ranks misbehave for the block. Gives the last one's file, which is locked."""
        with contextlib.ExitStack() as stack:
            for rank in ranks:
                file = stack.enter_context(tempfile.NamedTemporaryFile(dir=self._orders))
                fcntl.flock(file, fcntl.LOCK_EX)
                order = self._orders / f"{what}.{rank}"
                order.symlink_to(file.name)
                stack.callback(order.unlink)
            yield order.resolve()

    @contextlib.contextmanager
    def on_a_hung_disk(self, rank: int) -> Iterator[None]:
        """Makes a rank read from /dev/ram0, at two bytes a second."""
        guest.run("modprobe", "brd")
        root, pid = Path("/sys/fs/cgroup"), str(self.job.pids[rank])
        group, order = root / "hung-disk", self._orders / f"disk.{rank}"
        (root / "cgroup.subtree_control").write_text("+io")
        with contextlib.ExitStack() as stack:
            group.mkdir()
            stack.callback(group.rmdir)
            (group / "cgroup.procs").write_text(pid)
            stack.callback((root / "cgroup.procs").write_text, pid)
            (group / "io.max").write_text("1:0 rbps=2")
            stack.callback((group / "io.max").write_text, "1:0 rbps=max")
            order.symlink_to("/dev/ram0")
            stack.callback(order.unlink)
            yield


@contextlib.contextmanager
def running(command: str) -> Iterator[Ranks]:
    """Runs a job for the block, which begins once every rank has made a step."""

    def start(job: programs.Job, _: int) -> None:
        def ranks() -> list[int]:
            found = sorted(re.findall(r"rank (\d) is pid (\d+)\n", job.output()))
            return [int(pid) for _, pid in found] if len(found) == programs.RANKS else []

        job.start("env", f"TROUBLE={orders}", *shlex.split(command))
        job.pids = job.wait_until(ranks, "the ranks")

    with tempfile.TemporaryDirectory() as orders, programs.running(start) as job:
        try:
            yield Ranks(job, Path(orders))
        finally:
            for pid in job.pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, 9)
