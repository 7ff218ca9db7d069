#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A process that damages, resizes or destroys its queues cannot upset a reader.

The debug kernel turns any stray access during these tests into a failure of the boot.
"""

import collections
import contextlib
import ctypes
import errno
import itertools
import multiprocessing
import os
import random
import struct

from pyverbs import enums as e
from pyverbs.mr import MR
from pyverbs.srq import SrqAttr

from lib import guest, ktap, nldev, rxe
from lib.rxe_case import Case, mapped_rings, poke

SEED = int(os.environ.get("SEED", "1"))
ROUNDS = int(os.environ.get("ROUNDS", "15"))
# Offsets in struct rxe_queue_buf, and of num_sge in a receive.
LOG2_SIZE, MASK, PRODUCER, CONSUMER, DATA, NUM_SGE = 0, 4, 128, 256, 384, 28


def read_everything(nl, seen):
    """Reads every view of every process's queues, and counts what it finds."""
    for kind in nldev.QP, nldev.CQ, nldev.SRQ:
        for entry in nl.dump(kind, driver_details=1):
            seen["attributes"] += bool(rxe.named(entry))
    for entry in nl.dump(nldev.QP_RAW) + nl.dump(nldev.CQ_RAW) + nl.dump(nldev.SRQ_RAW):
        if nldev.Attr.KERN_NAME in entry:
            continue
        record = rxe.decode(rxe.raw(entry))
        for name in {"sq", "rq", "ring"} & record.keys():
            ring = record[name]
            if max(ring["depth"], ring["producer_index"]) > ring["capacity"]:
                raise AssertionError(f"out of the ring: {ring}")
            seen["malformed rings"] += ring["ring_state"]
            seen[f"capacity {ring['capacity']}"] += 1
        for queue in {"sq", "rq", "srq"} & record.keys():
            try:
                slots = rxe.slots(f"{nl.index} {queue} {record['id']}")
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ESTALE):
                    raise
                continue
            seen["malformed slots"] += sum(slot["slot"] == rxe.MALFORMED for slot in slots)


@contextlib.contextmanager
def reading(read=read_everything):
    """Gives what a reader in another process saw, and an iterator that ends after ROUNDS reads."""
    fork = multiprocessing.get_context("fork")
    rounds, stop, (ours, theirs) = fork.RawValue("i"), fork.RawValue("b"), fork.Pipe()

    def loop():
        seen = collections.Counter()
        with nldev.Nldev() as nl:
            while not stop.value:
                read(nl, seen)
                rounds.value += 1
        theirs.send(seen)

    reader = fork.Process(target=loop)
    reader.start()
    theirs.close()
    seen = collections.Counter()
    try:
        turns = itertools.count()
        yield (
            seen,
            itertools.takewhile(
                lambda n: reader.is_alive() and min(n, rounds.value) < ROUNDS, turns
            ),
        )
        stop.value = 1
        seen.update(ours.recv())
    finally:
        stop.value = 1
        reader.join()


class Hostile(Case):
    def test_each_damaged_word_of_a_header_marks_that_ring_alone(self):
        before = mapped_rings()
        _srq, srqn = self.new_srq()
        ((srq_ring, _),) = mapped_rings() - before
        _cq, cqn = self.new_cq(7)
        ((cq_ring, _),) = (ring for ring in mapped_rings() - before if ring[0] != srq_ring)
        for kind, number, ring in (nldev.SRQ, srqn, srq_ring), (nldev.CQ, cqn, cq_ring):
            for offset in LOG2_SIZE, MASK, PRODUCER, CONSUMER:
                good = ctypes.c_uint32.from_address(ring + offset).value
                poke(ring + offset, 0xFFFF_FFF8)
                self.assert_has(
                    self.named(kind, number), ring_state="malformed", capacity=7, depth=0
                )
                self.assert_has(self.named(nldev.CQ, self.cqn), ring_state="ok")
                poke(ring + offset, good)
                self.assert_has(self.named(kind, number), ring_state="ok")

    def test_a_damaged_slot_is_marked_and_its_neighbours_are_read(self):
        before = mapped_rings()
        srq, srqn = self.new_srq(max_sge=1)
        ((ring, _),) = mapped_rings() - before
        for wr_id in 1, 2, 3:
            self.receive(srq, wr_id, self.sge(0, 8))
        poke(ring + DATA + 64 + NUM_SGE, 2)
        record = self.record(nldev.SRQ_RAW, srqn)["ring"]
        found = [(slot["slot"], slot["wr_id"]) for slot in record["wqes"]]
        self.assertEqual(found, [(rxe.OUTSTANDING, 1), (rxe.MALFORMED, None), (rxe.OUTSTANDING, 3)])
        self.assertEqual(rxe.slots(self.query("srq", srqn, 0, 3)), record["wqes"])

    def test_an_srq_that_is_resized_without_a_mapping_is_not_called_the_kernels(self):
        srq, srqn = self.new_srq()
        # pyverbs hides an SRQ's handle, but handles are given out in order.
        handle = MR(self.pd, 8, 0).handle - 1
        self.receive(srq, 44, self.sge(0, 8))
        modify_srq, no_mapping = 33, 0
        command = modify_srq, 8, 0, handle, e.IBV_SRQ_MAX_WR, 15, 0, no_mapping
        os.write(self.context.cmd_fd, struct.pack("=IHHIIIIQ", *command))
        record = self.record(nldev.SRQ_RAW, srqn)
        self.assertEqual((record["ring"]["capacity"], record["srq"]["kernel"]), (15, 0))
        self.assertEqual(record["ring"]["wqes"][0]["wr_id"], 44)

    def test_random_bytes_over_idle_rings_are_reported_as_malformed(self):
        _srq = self.new_srq()
        self.new_qp(e.IBV_QPT_UD)
        self.start(self.new_qp(max_sge=32), 2)
        rings, rng = sorted(mapped_rings()), random.Random(SEED)
        # Mostly small numbers, so that some of the slots pass for work requests.
        words = [bytes(4)] * 40 + [n.to_bytes(4, "little") for n in range(40)] + [b"\xff" * 4]
        images = [rng.randbytes(32768), b"".join(rng.choices(words, k=8192))]
        with reading() as (seen, turns):
            for _ in turns:
                for start, size in rings:
                    image = rng.choice(images)[4 * rng.randrange(1024) :]
                    ctypes.memmove(start, image, min(size, len(image)))
        self.assertGreater(seen["malformed rings"], 0)
        self.assertGreater(seen["malformed slots"], 0)

    def test_queues_can_be_resized_and_destroyed_under_a_reader(self):
        srq, _ = self.new_srq()
        self.receive(srq, 1, self.sge(0, 8))
        rng = random.Random(SEED)
        with reading() as (seen, turns):
            for _ in turns:
                qp = self.new_qp(size=3)
                doomed, _ = self.new_srq(size=3)
                for _ in range(10):
                    srq.modify(SrqAttr(max_wr=rng.choice((15, 31))), e.IBV_SRQ_MAX_WR)
                    self.cq.resize(rng.choice((63, 127)))
                qp.close()
                doomed.close()
        self.assertTrue(seen["capacity 15"] + seen["capacity 31"])
        self.assertTrue(seen["capacity 63"] + seen["capacity 127"])
        self.assertEqual((seen["malformed rings"], seen["malformed slots"]), (0, 0))

    def test_busy_rings_are_never_called_malformed(self):
        a, b = self.pair()
        with reading() as (seen, turns):
            for _ in turns:
                self.exchange(a, b, 1)
                self.send(
                    a, 0, self.sge(0, 64), opcode=e.IBV_WR_RDMA_WRITE, flags=e.IBV_SEND_INLINE
                )
        self.assertTrue(seen["capacity 7"])
        self.assertEqual((seen["malformed rings"], seen["malformed slots"]), (0, 0))

    def test_the_module_can_go_in_the_middle_of_dumps(self):
        def read(nl, seen):
            seen[bool(rxe.named(nl.dump(nldev.QP, driver_details=1)[0]))] += 1
            try:
                nl.dump(nldev.QP_RAW)
            except OSError as error:
                self.assertEqual(error.errno, errno.EINVAL)

        for _ in range(10):
            self.new_qp()
        with reading(read) as (seen, turns):
            for _ in zip(range(5), turns, strict=False):
                with guest.unloaded("rdma_rxe_info"):
                    pass
        self.assertTrue(seen[False])


if __name__ == "__main__":
    ktap.main()
