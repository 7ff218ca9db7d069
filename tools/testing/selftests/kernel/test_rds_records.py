#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What RDS_INFO_MRS says of a socket, to whom, and how it fills a buffer."""

import concurrent.futures
import ctypes
import errno
import mmap
import os
import random
import signal
import socket
import struct
import unittest
from ipaddress import IPv6Address

from lib import guest, ktap, rds

SIZE = 55


def records():
    """Every record but that of the socket which asks."""
    with rds.Socket() as probe:
        return probe.records()[:-1]


def refusal(length=0, buffer=0):
    with rds.Socket() as probe:
        return errno.errorcode[-probe.query(rds.INFO_MRS, buffer, length)[0]]


def orphan_socket(name):
    """A descriptor for a socket whose creator has exited, and the pid that it had."""
    ours, theirs = socket.socketpair()
    with ours, theirs:

        def make():
            made = rds.Socket()
            socket.send_fds(theirs, [b"x"], [made.fileno()])

        with rds.program(name, make) as pid:
            return socket.recv_fds(ours, 1, 1)[1][0], pid


def fork_as(pid):
    """Starts an idle process with that pid."""
    sys_clone3 = 435
    wanted = ctypes.c_int(pid)
    # A struct clone_args with exit_signal, set_tid and set_tid_size.
    args = struct.pack("=32xQ24xQQ", signal.SIGCHLD, ctypes.addressof(wanted), 1)
    child = ctypes.PyDLL(None).syscall(sys_clone3, args, ctypes.c_size_t(len(args)))
    if child == 0:
        signal.pause()
        os._exit(0)
    if child < 0:
        raise AssertionError(f"cannot make a process with pid {pid}")
    return child


class Addresses(unittest.TestCase):
    def test_ipv4_is_mapped(self):
        with rds.Socket("192.0.2.1") as bound:
            self.assertEqual(records()[-1][4:], (IPv6Address("::ffff:192.0.2.1"), bound.port, 0))

    def test_ipv6_and_tos_come_with_the_sockets_mrs(self):
        with rds.Pair("2001:db8::1", "2001:db8::2", tos=8) as pair:
            pair.map()
            expected = (1, 0, IPv6Address("2001:db8::1"), pair.owner.port, 8)
            self.assertEqual(records()[-2][2:], expected)

    def test_the_whole_tos_byte_is_kept(self):
        with rds.Socket("192.0.2.1", tos=0xFF):
            self.assertEqual(records()[-1].tos, 0xFF)

    def test_an_unbound_socket_has_no_address(self):
        with rds.Socket():
            self.assertEqual(records()[-1][2:], (0, 0, IPv6Address("::"), 0, 0))


class Owners(unittest.TestCase):
    def test_a_threads_socket_names_the_process(self):
        def make():
            rds.set_name(b"worker")
            return rds.Socket()

        def in_thread():
            return concurrent.futures.ThreadPoolExecutor().submit(make).result()

        with rds.program(b"fifteen-letters", in_thread) as pid:
            self.assertEqual(records()[-1][:2], (pid, b"fifteen-letters"))

    def test_a_short_name_shows_nothing_of_an_earlier_one(self):
        def make():
            rds.set_name(b"a")
            return rds.Socket()

        with rds.program(b"a-longer-name", make):
            self.assertEqual(records()[-1].comm, b"a")

    def test_a_record_outlives_its_creator(self):
        fd, pid = orphan_socket(b"creator")
        self.addCleanup(os.close, fd)
        self.assertEqual(records()[-1][:2], (pid, b"creator"))

    def test_a_reused_pid_is_never_blamed(self):
        fd, pid = orphan_socket(b"creator")
        self.addCleanup(os.close, fd)
        heir = fork_as(pid)
        self.addCleanup(os.waitpid, heir, 0)
        self.addCleanup(os.kill, heir, signal.SIGKILL)
        self.assertEqual(heir, pid)
        self.assertEqual(records()[-1][:2], (0, b"creator"))

    def test_pids_are_those_of_the_readers_namespace(self):
        def inside():
            rds.set_name(b"inner")
            with rds.Socket():
                return [record[:2] for record in records()[-2:]]

        with rds.program(b"outer", rds.Socket):
            seen = guest.in_child(inside, unshare=os.CLONE_NEWPID)
        self.assertEqual(seen, [(0, b"outer"), (1, b"inner")])

    def test_a_containers_process_has_its_outer_pid_outside(self):
        def start():
            os.unshare(os.CLONE_NEWPID)
            with rds.program(b"inner", rds.Socket) as pid:
                return records()[-1].pid, pid

        reported, pid = guest.in_child(start)
        self.assertEqual(reported, pid)


class Access(unittest.TestCase):
    def test_only_the_readers_network_namespace_is_listed(self):
        def contained():
            os.unshare(os.CLONE_NEWNET)
            return rds.Socket()

        with rds.Socket() as ours, rds.program(b"contained", contained):
            self.assertEqual({record.pid for record in ours.records()}, {os.getpid()})
            self.assertEqual(guest.in_child(records, unshare=os.CLONE_NEWNET), [])

    def test_an_ordinary_user_is_refused_and_learns_no_length(self):
        def ask():
            with rds.Socket() as probe:
                return probe.query(rds.INFO_MRS, 0, 0)

        self.assertEqual(guest.in_child(ask, uid=guest.NOBODY), (-errno.EACCES, 0))

    def test_the_capability_must_cover_the_sockets_namespace(self):
        user, net = os.CLONE_NEWUSER, os.CLONE_NEWNET
        self.assertEqual(guest.in_child(refusal, uid=guest.NOBODY, unshare=user), "EACCES")
        self.assertEqual(guest.in_child(records, uid=guest.NOBODY, unshare=user | net), [])

    def test_the_capability_is_the_callers_and_not_the_creators(self):
        with rds.Socket() as roots:
            result = guest.in_child(lambda: roots.query(rds.INFO_MRS, 0, 0), uid=guest.NOBODY)
        self.assertEqual(result[0], -errno.EACCES)

    def test_without_the_module_the_option_does_not_exist_for_anyone(self):
        with guest.unloaded("rds_mr_info"):
            self.assertEqual(refusal(), "ENOPROTOOPT")
            self.assertEqual(refusal(length=SIZE, buffer=8), "ENOPROTOOPT")
            self.assertEqual(guest.in_child(refusal, uid=guest.NOBODY), "ENOPROTOOPT")


class Buffers(unittest.TestCase):
    """A hundred records, which span two pages."""

    def setUp(self):
        sockets = [self.enterContext(rds.Socket("127.0.0.1", transport=None)) for _ in range(100)]
        self.probe = sockets[0]
        self.reply = self.probe.info(rds.INFO_MRS)
        self.assertEqual([r.port for r in rds.decode(self.reply)], [s.port for s in sockets])

    def check(self, offset, length):
        needed = len(self.reply)
        memory = mmap.mmap(-1, 4 * rds.PAGE)
        memory.write(b"\xa5" * len(memory))
        result = self.probe.query(rds.INFO_MRS, rds.address_of(memory) + offset, length)

        self.assertEqual(result, (SIZE if length >= needed else -errno.ENOSPC, needed))
        if length >= needed:
            self.assertEqual(memory[offset : offset + needed], self.reply)
        outside = memory[:offset] + memory[offset + min(length, needed) :]
        self.assertEqual(outside.strip(b"\xa5"), b"", f"{length} bytes at {offset}")

    def test_lengths_around_a_record_and_around_the_reply(self):
        needed = len(self.reply)
        for length in (0, 1, SIZE - 1, SIZE, SIZE + 1, needed - 1, needed, needed + 1):
            self.check(0, length)
            self.check(2 * rds.PAGE - length, length)

    def test_a_page_boundary_at_every_byte_of_a_record(self):
        for offset in range(rds.PAGE - SIZE, rds.PAGE + 1):
            self.check(offset, len(self.reply))

    def test_random_alignments_and_lengths(self):
        chance = random.Random(10018)
        for _ in range(100):
            self.check(chance.randrange(rds.PAGE), chance.randrange(2 * len(self.reply)))

    def test_a_bad_buffer_or_length_is_an_error(self):
        self.assertEqual(refusal(length=SIZE, buffer=8), "EFAULT")
        self.assertEqual(refusal(length=-1), "EINVAL")


if __name__ == "__main__":
    ktap.main()
