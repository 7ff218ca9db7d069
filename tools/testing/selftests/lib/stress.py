# SPDX-License-Identifier: GPL-2.0
"""The Python workers of test_stress.py. They work and count as stress.h describes."""

import ctypes
import errno
import fcntl
import itertools
import os
import random
import time

from lib import guest, pd, rxe, sim_churn
from lib.nldev import Nldev

# The debug kernel is many times slower, and itself reports a task that is stuck.
PATIENCE = 1200 if os.path.exists("/proc/sys/kernel/hung_task_timeout_secs") else 300
ADDRESS = "192.0.2.1"
VISITOR = "visitor"
VISITOR_ADDRESSES = ("203.0.113.1", "203.0.113.2")
OPCODES = (
    *("SEND", "SEND_WITH_IMM", "SEND_WITH_INV", "RDMA_WRITE", "RDMA_WRITE_WITH_IMM", "RDMA_READ"),
    *("ATOMIC_CMP_AND_SWP", "ATOMIC_FETCH_AND_ADD", "ATOMIC_WRITE", "FLUSH"),
    *("BIND_MW", "LOCAL_INV"),
)
KINDS = ("pd", "cq", "srq", "qp", "mr", "mw", "ah")
OPERATIONS = (
    *(f"{verb} {kind}" for kind in KINDS for verb in ("create", "destroy")),
    *("open context", "modify qp", "resize cq", "resize srq"),
    *("import pd", "release pd", "kill sharer", "transfer", "rds map", "rds free"),
    *(f"post {opcode}" for opcode in OPCODES),
    *("complete rc", "complete uc", "complete ud", "prefetch", "outlive owner"),
    *("kill busy process", "kill busy visitor", "rds map on visitor", "kill rds process"),
    *("rds write with old cookie", "rds buffer check", "read failed", "new failure listed"),
    *(f"{verb} cm id" for verb in ("create", "bind", "listen on", "connect", "destroy")),
    *("kill cm process", "cm id loses link", "cm id dump"),
    *("checked dump", "other dump", "filtered dump", "abandoned dump", "single get"),
    *("ring page", "rds report", "link cycle", *(f"reload {name}" for name in guest.MODULES)),
    *sim_churn.OPERATIONS,
)


def count(operation: str) -> None:
    with open(f"counts/{operation}", "ab") as file:
        file.write(b"\0")


def done(operation: str) -> int:
    return os.stat(f"counts/{operation}").st_size


def counts() -> dict[str, int]:
    return {operation: done(operation) for operation in OPERATIONS}


def running() -> bool:
    return not os.path.exists("stop")


def transfer(rng: random.Random, index: int) -> None:
    """Writes and reads one process's memory through the QP of another that shares its PD."""
    with pd.parent(index) as parent:
        while running():
            processes = [parent.fork() for _ in range(3)]
            owner, importer, outsider = (process.open(index) for process in processes)
            shared, outside = owner.alloc(), outsider.alloc()
            fd = shared.export()
            qp, _ = pd.connect(outside, importer.import_(fd))
            os.close(fd)
            word = rng.getrandbits(64)
            source, target = outside.create("mr", word), shared.create("mr")
            copy = outside.create("mr")
            for _ in range(rng.randrange(1, 50)):
                statuses = pd.write(qp, source, target), pd.read(qp, copy, target)
                assert (*statuses, copy.first_word()) == (0, 0, word)
                count("transfer")
            pd.post(qp, pd.Opcode.WRITE, source, target)
            for process in rng.sample(processes, 3):
                process.kill()


def read_failed(rng: random.Random) -> None:
    """Reads the list of failed QPs in pieces, while it grows and its module is reloaded."""
    known: set[bytes] = set()
    while running():
        time.sleep(rng.uniform(0, 1))
        try:
            with open(rxe.FAILED_FILE, "rb", buffering=0) as file:
                data = b"".join(iter(lambda: file.read(rng.randrange(1, 1 << 16)), b""))
        except OSError as error:
            # What debugfs says of a file that is missing, or whose module is going.
            if error.errno not in (errno.ENOENT, errno.ENXIO):
                raise
            continue
        entries, _ = rxe.failures(data)
        records = {record for _, record in entries}
        assert len(records) == len(entries), "a failure is listed twice"
        # Decoding them all each time would starve the other workers.
        for record in records - known:
            assert rxe.decode(record)["kind"] in (rxe.QP, rxe.CQ), record.hex()
            count("new failure listed")
        known = records
        count("read failed")


def rest_after(start: float, rng: random.Random) -> None:
    """Sleeps for longer than the work took, so that even a slow kernel has time for the others."""
    end = time.monotonic() + min(time.monotonic() - start, 10) * rng.uniform(1, 3)
    while running() and time.monotonic() < end:
        time.sleep(0.5)


def wait_for_more(*operations: str) -> None:
    before = {name: done(name) for name in operations}
    end = time.monotonic() + PATIENCE / 4
    while running() and time.monotonic() < end:
        if all(done(name) > before[name] for name in operations):
            return
        time.sleep(1)


def cycle_link(rng: random.Random) -> None:
    """Makes a device, and removes either it or the netdev under it."""
    netdev = f"{VISITOR}-net"
    while running():
        start = time.monotonic()
        guest.run("ip", "link", "add", netdev, "up", "type", "dummy")
        for address in VISITOR_ADDRESSES:
            guest.run("ip", "address", "add", f"{address}/24", "dev", netdev)
        guest.run("rdma", "link", "add", VISITOR, "type", "rxe", "netdev", netdev)
        with Nldev(VISITOR) as link, open("visitor", "r+b", 0) as file:
            file.write(link.index.to_bytes(4, "little"))
        # However slow the kernel is, the link should have been used before it goes.
        wait_for_more("kill busy visitor", "rds map on visitor")
        if done("link cycle"):
            wait_for_more("rds write with old cookie")
        rest_after(start, rng)
        if rng.randrange(2):
            guest.run("rdma", "link", "delete", VISITOR)
        guest.run("ip", "link", "delete", netdev)
        while os.path.exists(f"/sys/class/infiniband/{VISITOR}"):
            time.sleep(0.2)
        count("link cycle")


def cycle_simulator(rng: random.Random) -> None:
    while running():
        start = time.monotonic()
        sim_churn.cycle(rng, count)
        rest_after(start, rng)


def unload(module: str) -> None:
    """Retries while an open dump or ring file pins the module. Starting rmmod would be too slow."""
    libc = ctypes.CDLL(None, use_errno=True)
    while libc.delete_module(module.encode(), os.O_NONBLOCK):
        assert ctypes.get_errno() == errno.EWOULDBLOCK, os.strerror(ctypes.get_errno())
        time.sleep(0.02)


def reload_modules(rng: random.Random) -> None:
    modules = itertools.cycle(guest.MODULES)
    while running():
        start, module = time.monotonic(), next(modules)
        with open("modules") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            unload(module)
            guest.run("modprobe", module)
        count(f"reload {module}")
        rest_after(start, rng)
