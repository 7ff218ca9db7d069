#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The last record of a failed QP or an overrun CQ outlives it, in a bounded list."""

import errno
import functools
import mmap
import os
import signal
import stat
import subprocess
import threading
import time
import types
from pathlib import Path

from pyverbs import enums as e
from pyverbs.mr import MR

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import HERE, THERE, Case

FILE = Path(rxe.FAILED_FILE)
CAPACITY, PER_PROCESS = 256, 16
DEPTH, LONG = 63, 16 << 20


def listed():
    """The entries, and the count of those dropped, decoded from the manual."""
    entries, dropped = rxe.failures(FILE.read_bytes())
    return [destruction | rxe.decode(record) for destruction, record in entries], dropped


def wr_ids():
    entries, dropped = listed()
    return [entry["first_error"]["wr_id"] for entry in entries], dropped


def now():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class Failed(Case):
    # Reading the table for each of hundreds of QPs would be most of the time.
    gid_index = functools.cache(Case.gid_index)

    def setUp(self):
        # A new module starts with an empty list.
        with guest.unloaded("rdma_rxe_info"):
            pass
        super().setUp()

    def failed_qp(self, wr_id):
        qp = self.new_qp()
        self.start(qp, qp.qp_num)
        self.send(qp, wr_id, (self.mr.buf, 24, 0xBAD00))
        self.completions(1)
        return qp

    def in_job(self, work, **where):
        """Runs `work` in a process that opens the device, and exits without closing anything."""

        def job():
            self.open(guest.DEVICE)
            return work()

        # The child must not destroy these when it opens its own.
        _inherited = self.context, self.pd, self.mr, self.cq, self.kept
        return guest.in_child(job, **where)

    def test_a_failed_qp_outlives_its_process(self):
        def work():
            Path("/proc/self/comm").write_text("doomed")
            qp = self.unanswered(timeout=12, retry_cnt=1)
            self.send(qp, 7, self.sge(0, 600), opcode=e.IBV_WR_RDMA_WRITE)
            self.completions(1)
            ticks = int(Path("/proc/self/stat").read_text().split()[21])
            record = self.qp_record(qp)
            os.setresuid(guest.NOBODY, 0, 0)
            return os.getpid(), ticks, record, now()

        pid, ticks, record, alive = self.in_job(work)
        (entry,), dropped = listed()
        self.assert_has(entry, **record)
        self.assert_has(entry["first_error"], status=e.IBV_WC_RETRY_EXC_ERR, wr_id=7, length=600)
        self.assert_has(entry, pid=pid, comm="doomed", uid=guest.NOBODY)
        self.assert_has(entry, device=guest.DEVICE, device_index=self.nl.index)
        self.assertEqual(entry["start_ns"] * os.sysconf("SC_CLK_TCK") // 10**9, ticks)
        self.assertTrue(alive < entry["time_ns"] < now())
        self.assertEqual(dropped, 0)

    def test_an_overrun_cq_outlives_a_process_that_is_killed(self):
        def work():
            cq, _ = self.new_cq(3)
            qp, _ = self.connect(self.new_qp(scq=cq), self.new_qp())
            for _ in range(5):
                self.send(qp, 0, self.sge(0, 8), opcode=e.IBV_WR_RDMA_WRITE)
            self.qp_record(qp, lambda record: not record["sq"]["depth"])
            os.kill(os.getpid(), signal.SIGKILL)

        with self.assertRaises(EOFError):
            self.in_job(work)
        pid, _ = os.wait()
        (entry,), _ = listed()
        self.assert_has(entry, kind=rxe.CQ, pid=pid)
        self.assertEqual((entry["cq"]["overruns"], entry["ring"]["depth"]), (2, 3))

    def test_what_did_not_fail_leaves_nothing(self):
        def work():
            self.exchange(*self.pair(), 3)
            closed = self.unanswered()
            self.send(closed, 1, self.sge(0, 8))
            self.move(closed, e.IBV_QPS_ERR)
            return self.completions(1)

        self.assertEqual(self.in_job(work), [e.IBV_WC_WR_FLUSH_ERR])
        qp = self.failed_qp(5)
        self.assertEqual(listed(), ([], 0))
        qp.close()
        self.assertEqual(wr_ids(), ([5], 0))

    def start_long_writes(self, client, mr):
        """Keeps the peer, whose MR that is, busy for many seconds."""
        source = MR(self.pd, LONG, 0)
        self.kept.append(source)
        whole, offset = (source.buf, LONG, source.lkey), mr.buf - self.mr.buf
        for _ in range(DEPTH):
            self.send(client, 0, whole, opcode=e.IBV_WR_RDMA_WRITE, to=offset, rkey=mr.rkey)

    def server(self, client, on_demand=False):
        """An MR that is newer than its QP, and more receives than a flush has room for."""
        qp = self.new_qp(size=DEPTH, rcq=self.new_cq(3)[0])
        self.start(qp, client.qp_num, ends=(THERE, HERE))
        for wr_id in range(DEPTH):
            self.receive(qp, wr_id, self.sge(0, 8))
        self.kept += [MR(self.pd, 1, 0) for _ in range(20)]
        access = e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE
        mr = (
            self.on_demand_mr(mmap.mmap(-1, LONG), access)
            if on_demand
            else MR(self.pd, LONG, access)
        )
        self.kept.append(mr)
        return qp.qp_num, types.SimpleNamespace(buf=mr.buf, rkey=mr.rkey)

    def assert_only_the_client_is_kept(self, client, earlier=([], 0)):
        """Returns whether the server, which has exited, refused a write of `client`."""
        guest.wait_until(lambda: len(self.nl.dump(nldev.CTX)) == 1, "the server's context to go")
        number, error = client.qp_num, self.section(client, "first_error")
        self.assertEqual(listed(), earlier)
        client.close()
        self.assertEqual([entry["id"] for entry in listed()[0][len(earlier[0]) :]], [number])
        return error["status"] == e.IBV_WC_REM_ACCESS_ERR

    def test_an_exit_that_takes_the_mr_before_the_qp_is_no_failure(self):
        # A write comes between the two only if the client gets a CPU just then.
        refused = []
        for on_demand in [False, True] * 4:
            client, earlier = self.new_qp(size=DEPTH), listed()
            with self.process(functools.partial(self.server, client, on_demand)) as (number, mr):
                self.start(client, number, timeout=20, retry_cnt=0)
                self.start_long_writes(client, mr)
            refused.append(self.assert_only_the_client_is_kept(client, earlier))
        self.assertTrue(any(refused[0::2]) and any(refused[1::2]), refused)

    def test_nor_is_one_that_takes_the_pages_and_leaves_the_context_for_later(self):
        """A page fault that outlives the process does that. Here a child holds the context."""
        client, (heir_input, release) = self.new_qp(size=DEPTH), os.pipe()

        def bequeath():
            subprocess.Popen(["cat"], stdin=heir_input, pass_fds=[self.context.cmd_fd])

        with open(heir_input), open(release, "w"):
            with self.process(lambda: self.server(client, True), bequeath) as (number, mr):
                self.start(client, number, timeout=0)
            self.start_long_writes(client, mr)
            self.section(client, "first_error")
        self.assertTrue(self.assert_only_the_client_is_kept(client))

    def test_nor_is_the_deletion_of_a_busy_link(self):
        with guest.link("busy", address="203.0.113.1/24") as device:
            self.open(device)
            self.address = lambda *_: Case.address(self, *["::ffff:203.0.113.1"] * 2)
            client = self.new_qp(size=DEPTH)
            number, mr = self.server(client)
            self.start(client, number)
            self.start_long_writes(client, mr)
            guest.run("rdma", "link", "delete", device)
        self.assertEqual(listed(), ([], 0))

    def test_the_owner_is_the_process_of_a_thread_that_has_gone(self):
        def work():
            Path("/proc/thread-self/comm").write_text("worker")
            self.failed_qp(1)

        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        guest.wait_until(lambda: not os.path.exists(f"/proc/self/task/{thread.native_id}"))
        self.context.close()
        (entry,), _ = listed()
        self.assert_has(entry, pid=os.getpid(), comm=Path("/proc/self/comm").read_text().strip())

    def test_pids_are_those_of_the_readers_namespace(self):
        def work():
            self.failed_qp(2).close()
            return [entry["pid"] for entry in listed()[0]]

        self.failed_qp(1).close()
        self.assertEqual(self.in_job(work, unshare=os.CLONE_NEWPID), [0, 1])
        outer, inner = (entry["pid"] for entry in listed()[0])
        self.assertEqual(outer, os.getpid())
        self.assertGreater(inner, outer)

    def test_a_flood_pushes_out_only_its_own_and_many_processes_the_oldest(self):
        def flood(first, count):
            self.in_job(lambda: [self.failed_qp(first + n).close() for n in range(count)])

        flood(0, 1)
        flood(1, PER_PROCESS + 4)
        self.assertEqual(wr_ids(), ([0, *range(5, PER_PROCESS + 5)], 4))

        for first in range(1000, 1000 + CAPACITY, PER_PROCESS):
            flood(first, PER_PROCESS)
        self.assertEqual(wr_ids(), (list(range(1000, 1000 + CAPACITY)), PER_PROCESS + 5))

    def test_an_open_file_is_a_copy_and_takes_reads_of_any_size(self):
        self.failed_qp(1).close()
        whole = FILE.read_bytes()
        with FILE.open("rb", buffering=0) as file:
            self.failed_qp(2).close()
            self.assertEqual(b"".join(iter(lambda: file.read(7), b"")), whole)
        self.assertEqual(wr_ids(), ([1, 2], 0))

    def test_a_qp_outlives_its_device(self):
        with guest.link("flap") as device:
            self.open(device)
            qp = self.new_qp()
            mask = e.IBV_QP_PKEY_INDEX | e.IBV_QP_PORT | e.IBV_QP_ACCESS_FLAGS
            self.move(qp, e.IBV_QPS_INIT, mask, port_num=1)
            guest.run("ip", "link", "set", "flap-net", "down")
            self.section(qp, "first_error")
            self.assert_has(self.named(nldev.QP, rxe.GSI_ID), first_error_side="netdev")
            number = qp.qp_num
            self.context.close()
        # The kernel's own QP failed too, and is not kept.
        (entry,), _ = listed()
        self.assert_has(entry, device="flap", id=number)

    def test_it_is_for_root_with_cap_net_admin(self):
        status = FILE.stat()
        self.assertEqual((status.st_uid, stat.S_IMODE(status.st_mode)), (0, 0o400))
        without = "setpriv", "--bounding-set=-net_admin", "cat", FILE
        refusal = subprocess.run(without, capture_output=True, text=True, check=False)
        self.assertIn("Operation not permitted", refusal.stderr)
        contained = guest.in_child(lambda: guest.outcome(listed), unshare=os.CLONE_NEWUSER)
        self.assertEqual(contained, "EPERM")
        with guest.fails_with(errno.EINVAL):
            FILE.write_bytes(b"0")


if __name__ == "__main__":
    ktap.main()
