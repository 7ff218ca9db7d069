#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Seeded malformed requests get a listed error or a true answer, and leave nothing behind."""

import collections
import ctypes
import errno
import fcntl
import os
import random
import socket
import struct
import unittest

from lib import ktap, nldev, rxe, verbs
from lib.nldev import Attr, Nldev
from lib.objects import Factory

SEED = int(os.environ.get("SEED", "1"))
EDGES = (0, 1, 2, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 1 << 24 | 1)


def damage(rng, data):
    """Changes a byte, cuts the end off, or usually does neither."""
    data = bytearray(data)
    if data and rng.random() < 0.25:
        data[rng.randrange(len(data))] = rng.choice((0, 1, 4, 0x80, 0xFF, rng.randrange(256)))
    return bytes(data[: rng.randrange(len(data) + 1)] if rng.random() < 0.1 else data)


class Malformed(unittest.TestCase):
    def setUp(self):
        self.rng = random.Random(SEED)
        self.link = self.enterContext(Nldev())
        self.link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 60, 0))
        self.seen = collections.Counter()

    def nldev_request(self, kind, known):
        """A sound request for one object, with attributes added, dropped and resized."""
        rng = self.rng
        items = [(Attr.DEV_INDEX, self.link.index), (kind.id, rng.choice(known))]
        if kind.id == Attr.LQPN:
            items.append((Attr.PORT_INDEX, 1))
        extra = (Attr.PID, Attr.PDN, Attr.PORT_INDEX, Attr.DRIVER_DETAILS, rng.randrange(128))
        for _ in range(rng.randrange(3)):
            items.append((rng.choice(extra), rng.choice((*EDGES, *known, os.getpid()))))
        rng.shuffle(items)
        attributes = (
            nldev.attr(key, value.to_bytes(8, "little")[: rng.choice((4,) * 16 + (0, 1, 3, 8))])
            for key, value in items
            if rng.random() < 0.95
        )
        return damage(rng, b"".join(attributes))

    def test_nldev(self):
        factory = self.enterContext(Factory())
        factory.one_of_each()
        factory.qp(srq=factory.srq())
        truth = {kind: self.link.dump(kind) for kind in nldev.PLAIN + nldev.RAW}
        for kind, entries in truth.items():
            known = [entry[kind.id] for entry in entries]
            detailed = self.link.dump(kind, driver_details=1)
            for _ in range(100):
                request, dump = self.nldev_request(kind, known), self.rng.random() < 0.5
                with self.subTest(kind=kind.name, request=request.hex(), dump=dump):
                    self.check_nldev_answer(kind, request, dump, entries, detailed)
        self.assertEqual({kind: self.link.dump(kind) for kind in truth}, truth)
        self.assertEqual(set(self.seen), {"dump", "get", "EINVAL", "ENOENT"})

    def check_nldev_answer(self, kind, request, dump, plain, detailed):
        self.link.send(kind.command, request, dump=dump)
        try:
            messages = list(self.link.messages())
        except nldev.NetlinkError as error:
            self.seen[errno.errorcode[error.errno]] += 1
            return
        self.seen["dump" if dump else "get"] += 1
        if dump:
            answer = [entry for message in messages for entry in message.table(kind.table)]
            self.assertIn(answer, [[it for it in of if it in answer] for of in (plain, detailed)])
        else:
            self.assertTrue(any(messages[0].data.endswith(entry.data) for entry in detailed))

    def test_the_ring_file(self):
        rng, factory = self.rng, self.enterContext(Factory())
        numbers = [factory.qp().qp_num, factory.qp(srq=factory.srq()).qp_num, 1 << 24 | 1]
        numbers.append(self.link.dump(nldev.SRQ)[-1][Attr.SRQN])
        junk = (*EDGES, 1 << 32, -1, "0x10", "", "\0", "9" * 70)
        with rxe.ring_file() as fd:
            for _ in range(500):
                words = [self.link.index, rng.choice(("sq", "rq", "srq")), rng.choice(numbers)]
                words += rng.choices(EDGES, k=rng.randrange(4))
                if rng.random() < 0.3:
                    words[rng.randrange(len(words))] = rng.choice(junk)
                size = rng.choice((1, 15, 16, 100, 200, 3072, 1 << 20))
                try:
                    os.write(fd, damage(rng, " ".join(map(str, words)).encode()))
                    if page := os.read(fd, size):
                        self.assertEqual(rxe.decode(page)["kind"], rxe.RING)
                        self.seen["page"] += 1
                except OSError as error:
                    self.seen[errno.errorcode[error.errno]] += 1
        listed = {"EINVAL", "ENODEV", "ENOENT", "ENXIO", "ENODATA", "EMSGSIZE"}
        self.assertEqual(set(self.seen), listed | {"page"})

    def test_pd_export_and_import(self):
        before = self.link.dump(nldev.PD)
        with verbs.context() as creator, verbs.context() as caller:
            shared, own = verbs.alloc_pd(creator), verbs.alloc_pd(caller)
            exported = verbs.export_pd(shared)
            self.addCleanup(os.close, exported)
            fds = set(os.listdir("/proc/self/fd"))
            for _ in range(1000):
                self.call_pd_method(verbs.command_fd(caller), verbs.handle(own), exported)
            self.assertEqual(set(os.listdir("/proc/self/fd")), fds)
            tables = [len(pd.table(Attr.CTX)) for pd in self.link.dump(nldev.PD)[-2:]]
        self.assertEqual((self.seen["import"], sorted(tables)), (1, [0, 2]))
        self.assertEqual(self.link.dump(nldev.PD), before)
        listed = {"EINVAL", "EBADF", "EEXIST", "EFAULT", "EPROTONOSUPPORT", "ENOSPC", "ENOENT"}
        self.assertLessEqual(set(self.seen), listed | {"export", "import"})
        self.assertLessEqual({"export", "EBADF", "EEXIST", "EFAULT"}, set(self.seen))

    def call_pd_method(self, command_fd, handle, exported):
        """One ioctl, each of whose fields is usually right."""
        rng = self.rng

        def usually(right, *wrong):
            return right if rng.random() < 0.9 else rng.choice(wrong)

        verbs_ioctl, object_pd, driver_rxe, export, import_ = 0xC0181B01, 1, 14, 1, 2
        method, response = rng.choice((export, import_)), ctypes.c_int64(-1)
        nowhere = (0, 1, (1 << 64) - 1, 1 << 63)
        if method == export:
            fields = [
                (0, 0, usually(handle, 0x7FFF_FFFF, 1 << 32, *nowhere[2:])),
                (1, 4, usually(ctypes.addressof(response), *nowhere)),
            ]
        else:
            fields = [(0, 0, 0), (1, 0, usually(exported, command_fd, 1 << 32, *nowhere))]
        fields = usually(fields, fields[:1], fields[1:], fields[::-1], fields * 2, [])
        attributes = b"".join(
            struct.pack(
                "=4HQ",
                usually(key, 2, 0x1000, 0xFFFF),
                usually(length, 0, 1, 8),
                usually(1, 0, 2, 0xFFFF),
                usually(0, 1),
                data,
            )
            for key, length, data in fields
        )
        header = struct.pack(
            "=4HQ2I", 24 + len(attributes), object_pd, method, len(fields), 0, driver_rxe, 0
        )
        try:
            fcntl.ioctl(command_fd, verbs_ioctl, bytearray(header + attributes))
        except OSError as error:
            self.seen[errno.errorcode[error.errno]] += 1
            return
        self.seen["export" if method == export else "import"] += 1
        if method == export:
            os.close(response.value & 0xFFFF_FFFF)


if __name__ == "__main__":
    ktap.main()
