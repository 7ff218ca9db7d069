# SPDX-License-Identifier: GPL-2.0
"""Changes to the guest that undo themselves, and ways to run things in it."""

import contextlib
import ctypes
import errno
import functools
import os
import pickle
import re
import subprocess
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

# The emulated cards, if the guest has them. It then has no rxe0.
CARDS = ("mlx5_0", "mlx5_1") if os.path.exists("/run/host/has-cards") else ()
DEVICE = CARDS[0] if CARDS else "rxe0"
MODULES = ("rdma_nldev_rs", "rdma_rxe_info", "rds_mr_info")
NOBODY = 65534
DEBUG = os.path.exists("/sys/kernel/debug/kmemleak")
_RELEASE = os.uname().release
# The series of a Debian kernel that has nothing of ours, as "6.12", or else None.
DEBIAN = (re.findall(r"^\d+\.\d+(?=.*\d-amd64$)", _RELEASE) or [None])[0]
if os.path.isdir(f"/lib/modules/{_RELEASE}/updates"):
    DEBIAN = None


@functools.cache
def has_module(name: str) -> bool:
    """Whether this kernel has it. Debian's lack ours, and one with a part of the series some."""
    return f"/{name}.ko" in Path(f"/lib/modules/{_RELEASE}/modules.dep").read_text()


def only_if[T](is_for_this_guest: bool) -> Callable[[T], T]:
    """Marks a test, or a class of them, as one that only some guests have."""

    def mark(test: T) -> T:
        if not is_for_this_guest:
            setattr(test, "is_for_another_kernel", True)  # noqa: B010 - T has no such attribute
        return test

    return mark


def needs[T](module: str) -> Callable[[T], T]:
    """Marks one that is only for kernels that have the module."""
    return only_if(has_module(module))


def ours[T](test: T) -> T:
    """Marks one that is not for Debian's kernels."""
    return needs("rdma_nldev_rs")(test)


def run(*command: str | int) -> str:
    """Returns the output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise AssertionError(f"{command} exited with {done.returncode}: {done.stderr}")
    return done.stdout


def outcome[T](ask: Callable[[], T]) -> T | str:
    """What a call returns, or the name of the errno that it fails with."""
    try:
        return ask()
    except OSError as error:
        return errno.errorcode[error.errno or 0]


@contextlib.contextmanager
def fails_with(code: int) -> Iterator[None]:
    """The block must raise an OSError with that errno."""
    found = "no error"
    try:
        yield
    except OSError as error:
        found = errno.errorcode[error.errno or 0]
    if found != errno.errorcode[code]:
        raise AssertionError(f"{found}, not {errno.errorcode[code]}")


def wait_until[T](condition: Callable[[], T], what: str = "a condition", seconds: int = 120) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.05)
    return value


def leaked_memory() -> str:
    """kmemleak's report. A kernel without it has nothing to say."""
    kmemleak = Path("/sys/kernel/debug/kmemleak")
    if not kmemleak.exists():
        return ""
    # It reports only what is five seconds old and has not changed between two scans.
    time.sleep(5)
    for _ in range(2):
        kmemleak.write_text("scan")
    return kmemleak.read_text()


@contextlib.contextmanager
def unloaded(*modules: str) -> Iterator[None]:
    """Runs the block without those modules, which this kernel may not even have."""
    modules = tuple(filter(has_module, modules))
    if not modules:
        yield
        return
    run("rmmod", *modules)
    try:
        yield
    finally:
        run("modprobe", "-a", *modules)


@contextlib.contextmanager
def stock_stack() -> Iterator[None]:
    """Runs the block on the unpatched modules, with a new rxe0 before it and after."""
    run("rdma-stack", "stock")
    try:
        yield
    finally:
        run("rdma-stack", "patched")


def hide_btf() -> None:
    """Keeps the reader from loading probes, when this process runs it from now on."""
    if os.path.exists("/sys/kernel/btf"):
        os.unshare(os.CLONE_NEWNS)
        run("mount", "-t", "tmpfs", "none", "/sys/kernel/btf")


@contextlib.contextmanager
def link(name: str, driver: str = "rxe", address: str | None = None) -> Iterator[str]:
    """Makes an RDMA device on a dummy netdev of its own. The block may delete the device."""
    netdev = f"{name}-net"
    run("ip", "link", "add", netdev, "up", "type", "dummy")
    try:
        if address:
            run("ip", "address", "add", address, "dev", netdev)
        run("rdma", "link", "add", name, "type", driver, "netdev", netdev)
        yield name
    finally:
        if os.path.exists(f"/sys/class/infiniband/{name}"):
            run("rdma", "link", "delete", name)
        run("ip", "link", "delete", netdev)


@contextlib.contextmanager
def holding(device: str = DEVICE, under: Sequence[str] = (), /, **counts: int) -> Iterator[int]:
    """Runs hold_objects with those counts, behind `under`, for the block, and gives its pid."""
    command = [*under, "hold_objects", device, *(f"{kind}={n}" for kind, n in counts.items())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if process.stdout is None or process.stdout.readline() != b"ready\n":
            raise AssertionError(f"{command} failed")
        yield process.pid


def pinned_pages() -> int:
    """How many pages all processes have pinned."""
    Path("/proc/sys/vm/stat_refresh").write_text("1")
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters["nr_foll_pin_acquired"]) - int(counters["nr_foll_pin_released"])


def has_warned() -> bool:
    """Whether the kernel has printed a warning since it booted."""
    return bool(int(Path("/proc/sys/kernel/tainted").read_text()) & 1 << 9)


def in_child[T](work: Callable[[], T], *, unshare: int = 0, uid: int | None = None) -> T:
    """Returns what `work` returns in a child process with those new namespaces and that user.

    With CLONE_NEWUSER the child is root in its namespace, and `uid` outside it.
    """

    def child() -> T:
        if uid is not None:
            os.setgroups([])
            os.setgid(uid)
            os.setuid(uid)
        os.unshare(unshare)
        if unshare & os.CLONE_NEWUSER:
            pr_set_dumpable = 4  # Changing the user gave /proc/self to root.
            ctypes.CDLL(None).prctl(pr_set_dumpable, 1, 0, 0, 0)
            with open("/proc/self/uid_map", "w") as uid_map:
                uid_map.write(f"0 {uid or 0} 1")
        return in_child(work) if unshare & os.CLONE_NEWPID else work()

    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            with open(writer, "wb") as pipe:
                try:
                    pipe.write(pickle.dumps((True, child())))
                except BaseException:  # noqa: BLE001 - the parent raises it
                    pipe.write(pickle.dumps((False, traceback.format_exc())))
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answers:
        answer: tuple[bool, T] = pickle.load(answers)
    succeeded, value = answer
    os.waitpid(pid, 0)
    if not succeeded:
        raise AssertionError(f"in the child:\n{value}")
    return value
