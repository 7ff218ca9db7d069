# SPDX-License-Identifier: GPL-2.0
"""Whole runs of programs under `why`, where the kernel does not show their queues."""

import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

from lib import programs, reader, why


class Silence(unittest.TestCase):
    def check(self, program: programs.Program, rounds: int, *arguments: str) -> None:
        """Neither root nor an ordinary user gets a finding, from start-up to exit."""
        done = threading.Event()

        def watch(under: tuple[str, ...]) -> list[why.Json]:
            diagnoses = []
            while not done.is_set():
                diagnoses.append(why.why("--interval", "1s", *arguments, under=under))
            return diagnoses

        with ThreadPoolExecutor() as pool:
            watchers = [pool.submit(watch, under) for under in ((), reader.AS_NOBODY)]
            try:
                with programs.running(program, rounds) as job:
                    job.finish()
            finally:
                done.set()
        for watcher in watchers:
            self.assertEqual([it for seen in watcher.result() for it in seen["findings"]], [])
        saw_traffic = ("progress" in str(it["coverage"]) for w in watchers for it in w.result())
        self.assertTrue(any(saw_traffic), "no diagnosis saw a connection")
