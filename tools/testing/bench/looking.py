# SPDX-License-Identifier: GPL-2.0
"""What a look costs: as the QPs grow tenfold, to a job's throughput, and to other system calls."""

import os
import resource
import statistics
import subprocess
import threading
import time
from pathlib import Path

from lib import bench, guest, programs, reader, recorder

FEW, MANY = 1000, 10_000
WINDOWS, WINDOW_SECONDS = 8, 6
JOB_CPU, READER_CPU = "0", "1"
INTERVAL = 0.1
LOOK = ("rdmascope", "why", "--interval", "1s")
# Starts a process as often as the looks do, and knows nothing of RDMA.
OTHER_WORK = ("python3", "-c", "import time; sum(range(10**6)); time.sleep(1)")


def look() -> float:
    return bench.seconds(lambda: reader.attempt("why", "--interval", f"{INTERVAL}s")) - INTERVAL


def growth() -> None:
    times = []
    for count in FEW, MANY:
        with guest.holding(connected=count):
            times.append(statistics.median(look() for _ in range(3)))
    bench.heading(f"A look at {MANY:,} connected QPs; the peer is one at {FEW:,}")
    bench.at_most("rdmascope why, without its interval", times[1], times[0], 12)


def seconds_per_packet(neighbour: tuple[str, ...]) -> float:
    """The job's time, while the other CPU runs that command again and again."""

    def watch() -> None:
        while neighbour and not done.is_set():
            command = ["taskset", "-c", READER_CPU, *neighbour]
            subprocess.run(command, capture_output=True, check=False)

    done, counter = threading.Event(), programs.packet_counter()
    watcher = threading.Thread(target=watch)
    watcher.start()
    before, began = int(counter.read_text()), time.perf_counter()
    time.sleep(WINDOW_SECONDS)
    result = (time.perf_counter() - began) / (int(counter.read_text()) - before)
    done.set()
    watcher.join()
    return result


def throughput() -> None:
    """The job has a CPU of its own. It has a rank, so that its threads are watched too."""
    Path("/sys/devices/virtual/workqueue/cpumask").write_text("1")
    writes: tuple[str, ...] = (
        "env",
        "RANK=0",
        "taskset",
        "-c",
        JOB_CPU,
        "ib_write_bw",
        "-F",
        "-s",
        "4096",
    )
    writes += ("-t", "4", "--run_infinitely")
    devices = guest.CARDS or (guest.DEVICE,) * 2
    with programs.running(programs.across(devices, *writes), 1000) as job:
        counter = programs.packet_counter()
        enough = int(counter.read_text()) + 1000
        job.wait_until(lambda: int(counter.read_text()) > enough, "traffic")
        times: dict[tuple[str, ...], list[float]] = {(): [], LOOK: [], OTHER_WORK: []}
        for window in range(WINDOWS):
            for neighbour in list(times)[:: -1 if window % 2 else 1]:
                times[neighbour].append(seconds_per_packet(neighbour))
    bench.heading("A packet of ib_write_bw under one look after another; the limit is 2 deviations")
    for name, peer in ("an idle CPU", times[()]), ("other work on that CPU", times[OTHER_WORK]):
        noise = statistics.stdev(peer) / statistics.mean(peer)
        medians = statistics.median(times[LOOK]), statistics.median(peer)
        bench.at_most(f"against {name}", *medians, round(1 + 2 * noise, 2))


def system_calls() -> float:
    """A process that does nothing else."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        ["dd", "if=/dev/zero", f"of={os.devnull}", "bs=1", "count=300000", "status=none"],
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def recorded_system_calls() -> float:
    with recorder.recording():
        return system_calls()


def main() -> None:
    if guest.DEBIAN != "5.10":
        growth()
        throughput()
    bench.heading("One-byte reads and writes with no RDMA; the peer is no recorder")
    ours, peer = bench.alternate(recorded_system_calls, system_calls, rounds=9)
    bench.at_most("dd", ours, peer, 1.02)


main()
