# SPDX-License-Identifier: GPL-2.0
"""Files whose pages come late or never: the other end of slow_files.c."""

import contextlib
import mmap
import os
import select
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from lib import guest


def content(offset: int, length: int) -> bytes:
    """What each of the files holds there."""
    return bytes(n % 251 for n in range(offset, offset + length))


@dataclass(frozen=True)
class SlowFiles:
    directory: str
    _reads: int
    _answers: int

    def wait_for_read(self) -> None:
        """Returns once one more read is being held up."""
        if not select.select([self._reads], [], [], 120)[0]:
            raise AssertionError("nothing reads the file")
        os.read(self._reads, len("read\n"))

    def answer(self, reads: int = 1) -> None:
        """Lets that many reads finish."""
        os.write(self._answers, bytes(reads))

    def answer_soon(self) -> subprocess.Popen[bytes]:
        """Lets one read finish in a second, when the caller may be inside a verb, or gone."""
        return subprocess.Popen(["sh", "-c", "sleep 1; echo"], stdout=self._answers)

    def map(self, length: int) -> mmap.mmap:
        """A private mapping of the file "stuck", in which each fault is a read that is held up."""
        with open(f"{self.directory}/stuck", "rb") as file:
            memory = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_COPY)
        memory.madvise(mmap.MADV_RANDOM)
        return memory


@contextlib.contextmanager
def mounted() -> Iterator[SlowFiles]:
    """At the end of the block, the reads that are still held up fail."""
    guest.run("modprobe", "fuse")
    with tempfile.TemporaryDirectory() as directory:
        command = ["slow_files", directory]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            assert server.stdin and server.stdout
            try:
                guest.wait_until(lambda: os.path.ismount(directory), "the mount")
                yield SlowFiles(directory, server.stdout.fileno(), server.stdin.fileno())
            finally:
                server.kill()
                guest.run("umount", "--lazy", directory)
