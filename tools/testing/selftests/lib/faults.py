# SPDX-License-Identifier: GPL-2.0
"""Fails one allocation or user copy of the calling thread, on a kernel with fault injection."""

import contextlib
import errno
import functools
import itertools
import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from lib.nldev import Nldev

DEBUGFS = Path("/sys/kernel/debug")
FAIL_NTH = "/proc/thread-self/fail-nth"
# Netlink reports an error message that it could not allocate as ENOBUFS.
INJECTED = {errno.ENOMEM, errno.ENOBUFS, errno.EFAULT}
KSFT_SKIP = 4


def require() -> None:
    """Skips the whole file on any other kernel."""
    if not os.path.exists(FAIL_NTH):
        print("KTAP version 1\n1..0 # SKIP the kernel has no fault injection")
        sys.exit(KSFT_SKIP)


def set_up() -> None:
    (DEBUGFS / "failslab/ignore-gfp-wait").write_text("N")
    for kind in "failslab", "fail_usercopy":
        (DEBUGFS / kind / "verbose").write_text("0")


def attempt[T](nth: int, work: Callable[[], T]) -> tuple[T | OSError, bool]:
    """What `work` returns or raises when its nth call fails, and whether it got that far."""
    outcome: T | OSError
    with open(FAIL_NTH, "r+b", buffering=0) as knob:
        knob.write(b"%d" % nth)
        try:
            outcome = work()
        except OSError as error:
            outcome = error
        try:
            left = int(os.pread(knob.fileno(), 16, 0))
        except OSError:
            return outcome, False  # The fault met this read instead.
        # The copy of that read may be the last call before the fault.
        with contextlib.suppress(OSError):
            knob.write(b"0")
    return outcome, left == 0


def sweep[T, F](
    work: Callable[[F], T], fixture: Callable[[], contextlib.AbstractContextManager[F]]
) -> Iterator[T | OSError]:
    """The outcome of `work` on a new fixture as each of its calls fails, the faultless one last."""
    for nth in itertools.count(1):
        with fixture() as made:
            outcome, injected = attempt(nth, functools.partial(work, made))
        if isinstance(outcome, OSError) and not (injected and outcome.errno in INJECTED):
            raise AssertionError(f"call {nth}: {outcome!r}")
        yield outcome
        if not injected:
            return


def impatient(index: int) -> Nldev:
    """A socket on which an answer that never comes gives EAGAIN."""
    link = Nldev(index=index)
    link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 30, 0))
    return link
