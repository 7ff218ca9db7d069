#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The reader lists every device, though a stock kernel's dump can skip one."""

import json
import subprocess
import unittest
from contextlib import ExitStack

from lib import guest, ktap

# Shows each reply, and holds the reader back after the first few.
SLOWLY = "strace -xxs 200 -e trace=recvfrom -e inject=recvfrom:delay_exit=1s:when=1..4".split()


class Devices(unittest.TestCase):
    def test_one_that_goes_while_they_are_listed_hides_no_other(self):
        goes = self.enterContext(ExitStack())
        goes.enter_context(guest.link("goes"))
        lasting = [self.enterContext(guest.link(f"stays{number}")) for number in range(3)]
        command = [*SLOWLY, "rdmascope", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as reader:
            replies = (line.replace("\\x", "") for line in reader.stderr)
            self.assertTrue(any(b"goes".hex() in reply for reply in replies))
            goes.close()
            overview, _ = reader.communicate()
        names = [device["name"] for device in json.loads(overview)["devices"]]
        self.assertEqual(names, [guest.DEVICE, *lasting])


if __name__ == "__main__":
    ktap.main()
