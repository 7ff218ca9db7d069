#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Jobs of Open MPI, Gloo, libfabric and qperf under `rdmascope run`. RUNS repeats the healthy."""

import os
import re
import unittest
from unittest import mock

from lib import jobs, ktap, programs, recorder, why

RUNS = int(os.environ.get("RUNS", "1"))
# Each rank's first act is to send to the other, so their requests for a connection cross.
OVER_LIBFABRIC = (
    f"{jobs.OPEN_MPI} --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm'"
    " -n 2 ompi_steps"
)
# qperf's server tells its port before it listens, so its client must not run in between.
QPERF_SERVER = "taskset -pc 0 $$ >/dev/null; chrt -f 1 qperf >/dev/null &"
QPERF = f"""{QPERF_SERVER} qperf 192.0.2.1 -cm1 -t 1 rc_bw rc_lat; status=$?
    qperf 192.0.2.1 quit; wait; exit $status"""


def disturbed(job, act):
    """Runs `act`, with the pids in $rank0 and so on, once the job is going."""
    return recorder.run(f"""export TROUBLE=$(mktemp -d); log=$(mktemp); {job} >$log 2>&1 & job=$!
        until [ $(grep -c 'is pid' $log) = 3 ]; do kill -0 $job || break; sleep 0.2; done
        eval $(sed -n 's/^rank \\(.\\) is pid /rank\\1=/p' $log)
        {act}; wait $job; status=$?; cat $log; exit $status""")


def rank(diagnosis, seen):
    pid = seen["subject"]["process"]["pid"]
    return int(re.search(rf"rank (\d) is pid {pid}\n", diagnosis["output"])[1])


class Jobs(unittest.TestCase):
    def setUp(self):
        self.enterContext(mock.patch.dict(os.environ, programs.ENVIRONMENT))

    def check_healthy(self, script):
        for _ in range(RUNS):
            status, diagnosis = recorder.run(script)
            self.assertEqual((status, diagnosis["findings"]), (0, []), diagnosis)
            self.assertIsNone(diagnosis["summary"], diagnosis)

    def check_names_rank_1(self, job, signal):
        status, diagnosis = disturbed(job, f"kill -{signal} $rank1")
        self.assertNotEqual(status, 0)
        self.assertTrue(diagnosis["findings"], diagnosis)
        first = diagnosis["findings"][0]
        self.assertEqual((first["cause"], rank(diagnosis, first)), ("peer-died", 1), diagnosis)
        self.assertRegex(first["summary"], rf"was killed by SIG{signal} .*s before")

    def test_healthy_open_mpi(self):
        self.check_healthy(f"{jobs.OPEN_MPI_ON_UCX} 20")

    def test_healthy_libfabric(self):
        self.check_healthy(f"{OVER_LIBFABRIC} 20")

    def test_healthy_gloo(self):
        self.check_healthy(jobs.gloo(20))

    def test_healthy_qperf(self):
        self.check_healthy(QPERF)

    def test_an_open_mpi_rank_that_crashes(self):
        self.check_names_rank_1(jobs.OPEN_MPI_ON_UCX, "SEGV")

    def test_a_libfabric_rank_that_is_killed(self):
        self.check_names_rank_1(OVER_LIBFABRIC.replace("-n 2", "-n 3"), "KILL")

    def test_a_gloo_rank_that_is_killed(self):
        self.check_names_rank_1(jobs.gloo(), "KILL")

    def test_a_qperf_server_that_is_killed(self):
        _, diagnosis = recorder.run(f"""{QPERF_SERVER} server=$!
            qperf 192.0.2.1 -cm1 -t 100 rc_lat & client=$!
            until [ $(rdma res show qp type RC state RTS | wc -l) = 2 ]; do sleep 0.2; done
            worker=$(pgrep -P $server); echo $worker; kill -9 $worker
            sleep 1; kill $client $server; wait; exit 1""")
        self.assertTrue(diagnosis["findings"], diagnosis)
        first = diagnosis["findings"][0]
        self.assertEqual(first["cause"], "peer-died", diagnosis)
        self.assertIn(str(first["subject"]["id"]), diagnosis["output"].split())

    def test_a_job_that_is_cancelled_as_a_whole(self):
        _, diagnosis = disturbed(jobs.gloo(), "kill -9 $rank0 $rank1 $rank2")
        self.assertEqual((diagnosis["findings"], diagnosis["verdict"]), ([], "incomplete"))
        self.assertIn("3 processes used rxe0", diagnosis["summary"])

    def test_ranks_that_time_out_are_named_and_not_blamed(self):
        _, diagnosis = disturbed(jobs.gloo(timeout=12), "touch $TROUBLE/sleep.1")
        self.assertEqual({it["cause"] for it in diagnosis["findings"]}, {"gave-up-waiting"})
        for finding in diagnosis["findings"]:
            self.assertIn(rank(diagnosis, finding), (0, 2))
            self.assertNotIn("peer-died", why.chain(finding))


if __name__ == "__main__":
    ktap.main()
