# SPDX-License-Identifier: GPL-2.0
"""A test for kernels whose queues only the probe shows."""

import re
import unittest

from lib import reader, why


class Depths(unittest.TestCase):
    def test_top_and_the_metrics_have_the_sends_that_wait(self) -> None:
        with why.staged("no-receive") as stall:
            frame = reader.text("top", "--count", 1, "--interval", "100ms")
            metrics = reader.text("metrics")
        device, _, qpn = stall.sender
        backlog = re.search(rf"{device} +QP {qpn} +RTS +([1-9]\d*)/\d+ ", frame)
        self.assertTrue(backlog, frame)
        series = f'rdmascope_queue_entries{{device="{device}",queue="send"}}'
        self.assertIn(f"{series} {backlog and backlog[1]}\n", metrics)
