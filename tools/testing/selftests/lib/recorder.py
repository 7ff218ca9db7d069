# SPDX-License-Identifier: GPL-2.0
"""Running `rdmascope record` and `rdmascope run`, and reading what they keep."""

import contextlib
import datetime
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lib import reader, why
from lib.why import Json


def now() -> str:
    """This moment, for --since."""
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def refused(*arguments: object) -> tuple[int, str]:
    """The pid of a run of refused_calls, and the first line that it printed."""
    command = ["refused_calls", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.communicate()[0]
    if process.returncode not in (0, 1):
        raise AssertionError(f"{command} exited with {process.returncode}")
    return process.pid, output.partition("\n")[0]


@dataclass
class Recorder:
    """A recorder that was ready."""

    process: subprocess.Popen[str]
    directory: str

    def events(self, *arguments: object) -> list[Json]:
        """Its events up to now."""
        lines = reader.text("events", "--json", "--history", self.directory, *arguments)
        return [json.loads(line) for line in lines.splitlines()]

    def why(self, since: str, *arguments: object) -> Json:
        """The diagnosis of its history and of the present."""
        options = "--history", self.directory, "--since", since, "--interval", "100ms"
        done = reader.attempt("why", "--json", *options, *arguments)
        diagnosis: Json = json.loads(done.stdout or "{}")
        if not diagnosis or not why.has_status(diagnosis, done.returncode):
            raise AssertionError(f"why exited with {done.returncode}: {done.stdout}{done.stderr}")
        return diagnosis


@contextlib.contextmanager
def recording(
    *arguments: str, directory: str | None = None, under: Sequence[str] = ()
) -> Iterator[Recorder]:
    """Records for the block, into a new directory unless one is given."""
    with contextlib.ExitStack() as stack:
        directory = directory or stack.enter_context(tempfile.TemporaryDirectory())
        command = [*under, "rdmascope", "record", "--history", directory, *arguments]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(process.terminate)
        if not process.stdout or not process.stdout.readline():
            raise AssertionError(f"the recorder exited with {process.wait()}")
        yield Recorder(process, directory)


def run(script: str, *options: str, under: Sequence[str] = ()) -> tuple[int, Json]:
    """The exit status of a shell script under `rdmascope run`, and the diagnosis."""
    limited = "timeout", "--signal=KILL", "240", "bash", "-c"
    done = reader.attempt(
        "run", "--json", *options, "--", *limited, f"exec 2>&1; {script}", under=under
    )
    try:
        diagnosis: Json = json.loads(done.stderr)
    except ValueError as error:
        raise AssertionError(f"{done.stdout}{done.stderr}") from error
    return done.returncode, diagnosis | {"output": done.stdout}
