# SPDX-License-Identifier: GPL-2.0
"""The reader's time on 256 simulated devices, against its time on 32."""

import contextlib
import functools

from lib import bench, cards, reader, sim

FEW, MANY, QPS = 32, 256, 4
COMMANDS = (("metrics",), ("qp",), ("why", "--interval", "10ms"))


def measure() -> list[float]:
    runs = [functools.partial(reader.text, *command) for command in COMMANDS]
    return bench.medians(lambda: [bench.seconds(run) for run in runs], rounds=3)


def main() -> None:
    with sim.loaded(), contextlib.ExitStack() as stack:
        # A cgroup's files have a line for each device.
        inside = stack.enter_context(reader.cgroup("/job", "hca_object=99"))
        stack.enter_context(reader.workload(under=inside))
        times = []
        for number in range(MANY):
            # With no raw hook every record is refused, as by firmware that cannot dump.
            card = stack.enter_context(
                sim.plain(f"vf{number}", **cards.settings("mlx5") | {"raw": ""})
            )
            for qpn in range(2, 2 + QPS):
                card.set("qp", qpn, state="rts")
            if number + 1 in (FEW, MANY):
                times.append(measure())
    bench.heading(f"{MANY} devices; the peer is {FEW}")
    for command, few, many in zip(COMMANDS, *times, strict=True):
        bench.at_most(command[0], many, few, 1.2 * MANY / FEW)


main()
