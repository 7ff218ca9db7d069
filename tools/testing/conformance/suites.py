# SPDX-License-Identifier: GPL-2.0
"""suites.py stock|patched [SUITE...]: runs outside tests in a guest, and prints a result for each.

What the tests themselves print goes to standard error.
"""

import contextlib
import importlib
import os
import random
import re
import signal
import subprocess
import sys
import time
import unittest
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from witness import Witness

from lib import guest

HERE = Path(__file__).parent
SELFTESTS = HERE / "linux/tools/testing/selftests"
ADDRESS, GID_INDEX = "192.0.2.1", "0" if guest.CARDS else "1"
# A client's. With cards, its server is on the other.
CLIENT_DEVICE = guest.CARDS[1] if guest.CARDS else guest.DEVICE
PATIENCE = 300
KSFT_SKIP = 4

WITNESS = Witness()

type Results = Iterator[tuple[str, str]]


def verdict(status: int) -> str:
    return {0: "pass", KSFT_SKIP: "skip"}.get(status, "fail")


def start(*command: str | Path, seconds: int = PATIENCE) -> subprocess.Popen[str]:
    print("$", *command, file=sys.stderr)
    timed = ["timeout", "-k", "5", str(seconds), *map(str, command)]
    return subprocess.Popen(timed, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process: subprocess.Popen[str]) -> tuple[int, str]:
    output = process.communicate()[0]
    print(output, file=sys.stderr)
    return process.returncode, output


def kselftest(name: str, *command: str | Path, seconds: int = PATIENCE) -> Results:
    """The program's own result, and that of each test that it reports."""
    status, output = finish(start(*command, seconds=seconds))
    yield verdict(status), name
    for failed, test, skipped in re.findall(r"^(not )?ok \d+ (.*?)( # SKIP.*)?$", output, re.M):
        yield "fail" if failed else "skip" if skipped else "pass", f"{name}: {test}"


def tcp_listener() -> bool:
    tables = (Path(f"/proc/net/{name}").read_text() for name in ("tcp", "tcp6"))
    return any(re.search(r":4853 0+:0000 0A", table) for table in tables)


def cm_listener() -> bool:
    entries = guest.run("rdma", "resource", "show", "cm_id").splitlines()
    return any("LISTEN" in entry and " pid " in entry for entry in entries)


def pair(server: list[str], client: list[str], listening: Callable[[], bool]) -> str:
    """Gives a second try, because perftest's client can connect between its server's listens."""

    def ready(process: subprocess.Popen[str]) -> bool:
        return process.poll() is not None or listening()

    for _ in range(2):
        first = start(*server)
        guest.wait_until(partial(ready, first), "the server", 2 * PATIENCE)
        status = finish(start(*client))[0]
        if status:
            first.terminate()
        if finish(first)[0] == status == 0:
            return "pass"
    return "fail"


def ends(command: list[str]) -> tuple[list[str], list[str]]:
    return [*command, "-d", guest.DEVICE], [*command, "-d", CLIENT_DEVICE, ADDRESS]


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def wait_after_each_send() -> None:
    """For a test that shrinks a CQ to one entry, which must fail if its sends have completed.

    It does not wait for them. Where rxe's have not, the CQ shrinks and then overruns.
    """
    utils = importlib.import_module("tests.utils")
    send = utils.send

    def send_and_wait(*arguments: object, **named: object) -> None:
        send(*arguments, **named)
        time.sleep(0.5)

    vars(utils)["send"] = send_and_wait


def pyverbs(_stack: str) -> Results:
    sys.path[:0] = [str(HERE), str(HERE / "tests")]
    sys.argv[1:] = ["--dev", guest.DEVICE, "--gid", GID_INDEX]
    module = importlib.import_module("tests")
    module.parser.parse_args()
    for test in cases(unittest.defaultTestLoader.loadTestsFromModule(module)):
        # In a process of its own, a test can hang or crash without ending the run.
        pid = os.fork()
        if pid == 0:
            os.setpgid(0, 0)
            os.dup2(2, 1)
            signal.alarm(PATIENCE)
            # Some choose their flags by chance, and skip if the device lacks one.
            random.seed(test.id())
            if test.id().endswith(".test_resize_cq"):
                wait_after_each_send()
            result = unittest.TestResult()
            unittest.TestSuite([test]).run(result)
            for _, text in result.errors + result.failures + result.skipped:
                print(test.id(), text, file=sys.stderr, flush=True)
            os._exit(1 if not result.wasSuccessful() else KSFT_SKIP if result.skipped else 0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        yield verdict(status), test.id().removeprefix("tests.")


def perftest(_stack: str) -> Results:
    for program in sorted(Path("/usr/bin").glob("ib_*_*")):
        # On InfiniBand rdma_cm needs a subnet administrator, which the cards lack.
        variants = [[]] if guest.CARDS else [[], ["--rdma_cm"]]
        if "send" in program.name:
            variants += [["--connection=UC"], ["--connection=UD"], ["--use-srq"]]
        for options in variants:
            command = [program.name, "-F", "-n", "200", *options]
            if "atomic" not in program.name:
                command += ["-s", "512"]
            listening = cm_listener if "--rdma_cm" in options else tcp_listener
            yield pair(*ends(command), listening), " ".join([program.name, *options])


def examples(_stack: str) -> Results:
    for program in sorted(Path("/usr/bin").glob("ibv_*_pingpong")):
        for options in [], ["--events"]:
            command = [program.name, "-g", GID_INDEX, "-n", "100", *options]
            yield pair(*ends(command), tcp_listener), " ".join([program.name, *options])
    for address in () if guest.CARDS else (ADDRESS, "2001:db8::1"):
        command = ["rping", "-V", "-C", "20", "-a", address]
        yield pair([*command, "-s"], [*command, "-c"], cm_listener), f"rping {address}"


def reload(stack: str) -> None:
    WITNESS.stop()
    guest.run("rdma-stack", stack)
    if stack == "patched":
        WITNESS.start()


def without_links(stack: str) -> None:
    """The kernel's tests make their own devices, and some unload modules."""
    reload(stack)
    guest.run("rdma", "link", "delete", guest.DEVICE)


def rdma(stack: str) -> Results:
    for script in sorted((SELFTESTS / "rdma").glob("*.sh")):
        without_links(stack)
        # With no udev, nothing else would make /dev/net/tun.
        guest.run("modprobe", "tun")
        yield from kselftest(script.name, "bash", script)


def rds(stack: str) -> Results:
    without_links(stack)
    yield from kselftest("getsockopt", SELFTESTS / "net/rds/getsockopt")
    for transport in "tcp", "rdma":
        command = SELFTESTS / "net/rds/rds_run.sh", "-T", transport
        yield from kselftest(f"rds_run.sh {transport}", *command, seconds=900)


def main() -> None:
    stack, *wanted = sys.argv[1:]
    # The kernel's tests make devices of their own.
    known = (pyverbs, perftest, examples) + (() if guest.CARDS else (rdma, rds))
    suites = {suite.__name__: suite for suite in known}
    if unknown := set(wanted) - set(suites):
        sys.exit(f"no such suite: {', '.join(unknown)}. There are: {', '.join(suites)}")
    # Our "lib" would hide that of the kernel's tests.
    del os.environ["PYTHONPATH"]
    if stack == "stock":
        # So that a test's own modprobe finds the unpatched modules too.
        guest.run("mount", "--bind", "/usr/local/stock/lib/modules", "/usr/local/lib/modules")
    for name in wanted or suites:
        reload(stack)
        for result, test in suites[name](stack):
            print(result, name, test)
            WITNESS.ended(result, f"{name} {test}")
    WITNESS.stop()
    for result, test in WITNESS.results() if stack == "patched" else ():
        print(result, "silence", test)


if __name__ == "__main__":
    main()
