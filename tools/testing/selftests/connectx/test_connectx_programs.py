#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Other people's programs run between the emulated cards, on Debian's mlx5 driver and library."""

import functools
import os
import unittest
from pathlib import Path

from lib import connectx, guest, ktap, programs
from lib.programs import across_cards
from lib.silence import Silence

PROGRAMS = {
    # With -c, the server checks what it was sent.
    "rc": across_cards("ibv_rc_pingpong", "-c", "-s", 20000),
    "rc_with_events_and_gids": across_cards("ibv_rc_pingpong", "-c", "-e", "-g", 0),
    "ud": across_cards("ibv_ud_pingpong", "-c"),
    "srq": across_cards("ibv_srq_pingpong", "-c"),
    "send": across_cards("ib_send_bw", "-F"),
    "inline_send": across_cards("ib_send_lat", "-F"),
    "write": across_cards("ib_write_bw", "-F"),
    "read": across_cards("ib_read_bw", "-F"),
    "atomic": across_cards("ib_atomic_bw", "-F"),
}
# These make their queues through DEVX.
ON_UCX = {
    "ucx_short": programs.ucx_perftest,
    "ucx_long": functools.partial(programs.ucx_perftest, test="-t tag_bw -s 300000"),
    "mpich": programs.mpi_sum,
}


class Programs(unittest.TestCase):
    def check(self, program, rounds=50):
        before = connectx.commands(guest.DEVICE)
        with programs.running(program, rounds) as job:
            job.finish()
            self.assertNotRegex(job.output(), "invalid data|ERROR")
        made = connectx.commands(guest.DEVICE) - before
        self.assertEqual((made["REFUSED"], made["INIT2RTR_QP"] > 0), (0, True), made)
        self.assertEqual(made["CREATE_UMEM"] > 0, program in ON_UCX.values())

    def test_the_drivers_are_debians(self):
        for module in "mlx5_core", "mlx5_ib":
            self.assertEqual(Path(f"/sys/module/{module}/taint").read_text(), "\n")
        self.assertEqual(sorted(os.listdir("/sys/class/infiniband")), list(guest.CARDS))
        self.assertTrue(all(map(connectx.is_active, guest.CARDS)))

    def test_data_arrives_whole_over_a_link_that_loses_packets(self):
        with connectx.told("loss 0.02"):
            self.check(across_cards("ibv_rc_pingpong", "-c", "-s", 20000), rounds=20)
        counter = Path(f"/sys/class/infiniband/{guest.DEVICE}/ports/1/hw_counters/out_of_sequence")
        self.assertGreater(int(counter.read_text()), 0)


class Watched(Silence):
    def test_sends_of_which_few_are_signalled(self):
        self.check(across_cards("ib_send_bw", "-F", "-s", 4096, "-Q", 50), 20000)

    def test_an_srq_that_comes_round(self):
        self.check(across_cards("ibv_srq_pingpong"), 10000)


for name, program in (PROGRAMS | ON_UCX).items():
    setattr(Programs, f"test_{name}", lambda self, program=program: self.check(program))

if __name__ == "__main__":
    ktap.main()
