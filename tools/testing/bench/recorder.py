# SPDX-License-Identifier: GPL-2.0
"""What the recorder costs: on a loop of registrations, when idle, and after a flood of events."""

import os
import resource
import subprocess
import time
from pathlib import Path

from lib import bench, guest, recorder

CYCLES, QPS, IDLE_SECONDS = 5000, 10_000, 300
EVENTS, BURST = 1_000_000, 4000
MB = 1_000_000


def cycles() -> float:
    return float(guest.run("refused_calls", "cycle", CYCLES))


def recorded_cycles() -> float:
    with recorder.recording():
        return cycles()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident(pid: int) -> float:
    """In MB."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / MB


def figure(what: str, value: float, unit: str, limit: float) -> None:
    verdict = "met" if value < limit else "MISSED"
    print(f"{what:<52}{value:>9.2f} {unit:<23}  under {limit:g} {unit}: {verdict}")


def idle() -> None:
    with guest.holding(qp=QPS), recorder.recording() as running:
        pid = running.process.pid
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        figure(f"CPU with {QPS:,} QPs", (cpu_seconds(pid) - before) / IDLE_SECONDS * 100, "%", 1)
        figure(f"memory with {QPS:,} QPs", resident(pid), "MB", 64)


def diagnose(running: recorder.Recorder) -> tuple[float, float]:
    """The CPU seconds and the most MB of `why --since`."""
    command = ["rdmascope", "why", "--since", "1h", "--history", running.directory]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MB


def flood() -> None:
    with recorder.recording("--limit", "1GiB") as running:
        results = []
        for done in range(BURST, EVENTS + 1, BURST):
            # A burst fits the ring, and a reader waits until it is written, so none is lost.
            recorder.refused("flood", BURST)
            guest.run("rdmascope", "pd", "--history", running.directory)
            if done in (EVENTS // 10, EVENTS):
                figure(f"memory after {done:,} events", resident(running.process.pid), "MB", 64)
                results.append(diagnose(running))
    (few, _), (many, memory) = results
    figure(f"memory of why --since on {EVENTS:,} events", memory, "MB", 200)
    bench.at_most("its time; the peer is a tenth of the events", many, few, 12)


def main() -> None:
    bench.heading("The recorder; the peer is no recorder")
    ours, peer = bench.alternate(recorded_cycles, cycles)
    bench.at_most(f"{CYCLES:,} times ibv_reg_mr and ibv_dereg_mr", ours, peer, 1.25)
    idle()
    flood()


main()
