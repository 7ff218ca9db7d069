#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdma_nldev_rs answers as the C code does: both are asked about the same objects."""

import contextlib
import os
import random
import struct
import subprocess
import unittest
from unittest import mock

import pyverbs.enums as e
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.qp import QPAttr

from lib import guest, ktap, nldev
from lib.nldev import Attr, Attrs, Nldev, attr, attrs
from lib.objects import Factory, orphans
from lib.parity import answer, compare, differences

DEVICES = {"rxe0": "192.0.2.1", "siw0": "198.51.100.1"}
LISTEN = 8
KINDS = (*nldev.PLAIN, nldev.CM_ID)


def populate(device):
    factory = Factory(device)
    factory.one_of_each()
    factory.qp(on_port=False)
    factory.cq(100)
    factory.cm_id(DEVICES[device])
    factory.cm_id(DEVICES[device]).listen()
    factory.mr(12345, factory.pd())
    # Runs of two and three QPs, and lone ones.
    srqs = [factory.srq(), factory.srq()]
    for which in (0, 0, 1, 0, 1, 1, 1, 0):
        factory.qp(srq=srqs[which])
    if device == "rxe0":
        factory.qp(e.IBV_QPT_UD).to_rts(QPAttr())
        route = GlobalRoute(dgid=factory.context.query_gid(1, 0))
        for kind in (e.IBV_QPT_RC, e.IBV_QPT_UC):
            qp, settings = factory.qp(kind, on_port=False), QPAttr()
            settings.ah_attr = AHAttr(is_global=1, gr=route)
            settings.dest_qp_num, settings.rq_psn, settings.sq_psn = qp.qp_num + 1, 111, 222
            qp.to_rts(settings)
        factory.qp().modify(QPAttr(qp_state=e.IBV_QPS_ERR), e.IBV_QP_STATE)
    return factory


def setUpModule():
    enter = unittest.enterModuleContext
    enter(guest.link("siw0", "siw", "198.51.100.1/24"))
    for device in DEVICES:
        enter(orphans(lambda device=device: populate(device)))
    for device in DEVICES:
        enter(populate(device))
    # More than one message of each.
    enter(guest.holding(pd=200, mr=100, cm_id=30))


def survey():
    """Every plain dump, and every object that they list asked for on its own."""
    answers = {}
    for device in DEVICES:
        with Nldev(device) as link:
            for kind in KINDS:
                asked = [{"driver_details": 1}, {"driver_details": 1, "port_index": 1}]
                # C sends rxe's named attributes unasked.
                is_alike = device != "rxe0" or not guest.has_module("rdma_rxe_info")
                for extra in asked + is_alike * [{}, {"driver_details": 0}]:
                    request = attrs(dev_index=link.index, **extra)
                    answers[device, kind.name, str(extra)] = answer(link, kind, request, True)
                ids = [entry[kind.id] for entry in link.dump(kind)][:40]
                # The GSI QP's id has its port in it.
                for number in [*ids, 1 << 24 | 1]:
                    request = attrs(dev_index=link.index, **kind.port)
                    request += attr(kind.id, struct.pack("=I", number))
                    answers[device, kind.name, number] = answer(link, kind, request, False)
    return answers


def bad_requests(link, kind, dump):
    device, one = attrs(dev_index=link.index), struct.pack("=I", 1)
    plain = next(other for other in KINDS if other.id == kind.id)
    # In a dump request, a PD's number would be a filter, which C does not have.
    key = Attr.CQN if dump and kind.id == Attr.PDN else kind.id
    number = attr(key, struct.pack("=I", link.dump(plain)[-1][kind.id]))
    port = attrs(**kind.port)
    good = device + port + number
    return [
        b"",
        device,
        number,
        device + number,
        device + port + attr(key, b"\xff" * 4),
        attrs(dev_index=0x7FFFFFFF) + port + number,
        *(device + attrs(port_index=n) + number for n in (0, 1, 2, 0xFFFFFFFF)),
        attr(Attr.DEV_INDEX, b"\0") + port + number,
        device + port + attr(kind.id, b""),
        good + attr(Attr.DRIVER_DETAILS, b""),
        good + attr(Attr.DEV_NAME, b"x" * 200),
        good + attr(Attr.CQE, b"\1"),
        good + attr(0x3FFF, one) + attr(0, one),
        good + b"\x02\x00\x01\x00",
        good + b"\xff\x7f\x01\x00" + one,
        attrs(dev_index=0x7FFFFFFF) + good,
        good + attrs(dev_index=0x7FFFFFFF),
        attr(Attr.DEV_INDEX | 0x8000, device[4:] + one) + port + number,
        *(mutate(good, random.Random(seed)) for seed in range(25)),
    ]


def mutate(request, rng):
    data = bytearray(request)
    data[rng.randrange(len(data))] = rng.choice([0, 1, 3, 4, 5, 9, 0x80, 0xFF])
    return bytes(data[: rng.choice([len(data), rng.randrange(len(data))])])


@contextlib.contextmanager
def rping():
    def listeners():
        with Nldev() as link:
            return link.dump(nldev.CM_ID, pid=server.pid)

    with contextlib.ExitStack() as stack:

        def start(side):
            process = stack.enter_context(subprocess.Popen(["rping", side, "-a", "192.0.2.1"]))
            stack.callback(process.kill)
            return process

        server = start("-s")
        guest.wait_until(lambda: [it for it in listeners() if it[Attr.STATE] == LISTEN], "rping")
        start("-c")
        yield


class Parity(unittest.TestCase):
    def entries(self, answers, kind, device="rxe0"):
        return [entry for _, entry in answers[device, kind.name, str({"driver_details": 1})][1]]

    def test_for_root(self):
        answers = compare(survey)
        # The survey must have met what this test claims to cover.
        qps = self.entries(answers, nldev.QP)
        self.assertEqual({qp[Attr.TYPE] for qp in qps}, {1, 2, 3, 4})
        self.assertEqual({qp[Attr.STATE] for qp in qps}, {0, 1, 3, 6})
        for device in DEVICES:
            pds = self.entries(answers, nldev.PD, device)
            living = {Attr.PID in pd for pd in pds if Attr.KERN_NAME not in pd}
            self.assertEqual(living, {True, False})
        self.assertTrue(any(Attr.KERN_NAME in qp for qp in qps))
        self.assertTrue(all(Attr.LKEY in mr for mr in self.entries(answers, nldev.MR)))

    def test_for_the_ids_of_a_connection(self):
        def connected():
            with Nldev() as link:
                return [entry for entry in link.dump(nldev.CM_ID) if Attr.LQPN in entry]

        with rping():
            guest.wait_until(lambda: len(connected()) == 2, "the connection")
            answers = compare(lambda: {"ids": connected()})
        for entry in answers["ids"]:
            self.assertEqual(entry.payload(Attr.DST_ADDR)[4:8], bytes([192, 0, 2, 1]))

    def test_without_the_drivers_details(self):
        with guest.unloaded("rdma_rxe_info"):
            answers = compare(survey)
        self.assertFalse(any(Attr.DRIVER in qp for qp in self.entries(answers, nldev.QP)))

    @guest.needs("rdma_rxe_info")
    def test_rxes_attributes_are_all_that_a_dump_lacks_unless_it_asks(self):
        def without(entry):
            return [item for item in entry.items() if item[0] & nldev.NLA_TYPE_MASK != Attr.DRIVER]

        with Nldev() as link:
            for kind in nldev.PLAIN[2:]:
                asked = link.dump(kind, driver_details=1)
                self.assertTrue(all(Attr.DRIVER in entry for entry in asked))
                for request in {}, {"driver_details": 0}:
                    plain = [list(entry.items()) for entry in link.dump(kind, **request)]
                    self.assertEqual(plain, [without(entry) for entry in asked])

    def test_for_an_ordinary_user(self):
        answers = compare(lambda: guest.in_child(survey, uid=guest.NOBODY))
        self.assertFalse(any(Attr.LKEY in mr for mr in self.entries(answers, nldev.MR)))

    def test_for_root_of_a_user_namespace(self):
        container = os.CLONE_NEWUSER | os.CLONE_NEWNET
        answers = compare(lambda: guest.in_child(survey, unshare=container, uid=guest.NOBODY))
        self.assertFalse(any(Attr.LKEY in mr for mr in self.entries(answers, nldev.MR)))

    def test_inside_a_pid_namespace(self):
        def inside():
            with Factory() as factory:
                factory.one_of_each()
                return compare(survey)

        answers = guest.in_child(inside, unshare=os.CLONE_NEWPID)
        self.assertEqual({pd.get(Attr.PID) for pd in self.entries(answers, nldev.PD)}, {1, None})

    def test_for_malformed_requests(self):
        def ask():
            answers = {}
            with Nldev("siw0") as link:
                for kind in KINDS + nldev.RAW:
                    for dump in (False, True):
                        for request in bad_requests(link, kind, dump):
                            answers[kind.name, request, dump] = answer(link, kind, request, dump)
            return answers

        errors = {result[0] for result in compare(ask).values() if isinstance(result[0], str)}
        self.assertEqual(errors, {"EINVAL", "ENOENT"})

    def test_for_a_qp_on_no_port(self):
        with Factory() as factory, Nldev() as link:
            request = attrs(dev_index=link.index, port_index=1)
            request += attrs(lqpn=factory.qp(on_port=False).qp_num)
            kinds = (nldev.QP, nldev.QP_RAW)
            answers = compare(lambda: {k: answer(link, k, request, False) for k in kinds})
        self.assertEqual({result[0] for result in answers.values()}, {"EAGAIN"})

    def test_raw_requests_are_refused_alike(self):
        def ask():
            with Nldev() as link:
                request = attrs(dev_index=link.index)
                return {kind: answer(link, kind, request, True) for kind in nldev.RAW}

        answers = compare(lambda: guest.in_child(ask, uid=guest.NOBODY))
        self.assertEqual({result[0] for result in answers.values()}, {"EPERM"})
        with guest.unloaded("rdma_rxe_info"):
            self.assertEqual({result[0] for result in compare(ask).values()}, {"EINVAL"})

    @guest.needs("rdma_rxe_info")
    def test_a_raw_entry_is_its_identity_and_then_cs_bytes(self):
        dropped = {Attr.RQPN, Attr.RQ_PSN, Attr.SQ_PSN, Attr.PATH_MIG_STATE, Attr.STATE}
        dropped |= {Attr.DRIVER, Attr.QP | 0x8000}
        with Nldev() as link:
            plain = [link.dump(kind) for kind in (nldev.QP, nldev.CQ, nldev.MR, nldev.SRQ)]
            rust = [link.dump(kind) for kind in nldev.RAW]
            with guest.unloaded("rdma_nldev_rs"):
                c = [link.dump(kind) for kind in nldev.RAW]
        for kind in zip(plain, rust, c, strict=True):
            for whole, ours, theirs in zip(*kind, strict=True):
                identity = [
                    item
                    for item in whole.items()
                    if item[0] not in dropped and item[0] & nldev.NLA_TYPE_MASK != Attr.DRIVER
                ]
                expected = Attrs(b"".join(attr(*item) for item in identity) + theirs.data)
                self.assertEqual(list(differences(expected, ours)), [])
                self.assertIn(Attr.RAW, theirs)

    def test_stock_rdma_prints_the_same(self):
        def ask():
            kinds = [kind.name for kind in KINDS]
            return {kind: guest.run("rdma", "-dd", "res", "show", kind) for kind in kinds}

        self.assertTrue(all(compare(ask).values()))


class Report(unittest.TestCase):
    @mock.patch("lib.parity.INTENDED", set())
    def test_a_difference_is_named_and_only_a_declared_addition_passes(self):
        def found(rust, c):
            return [what for what, _ in differences([(1, Attrs(rust))], [(1, Attrs(c))])]

        plain, more = attrs(mrn=1, pdn=2), attrs(mrn=1, ctxn=3, pdn=2)
        self.assertEqual(found(more, plain), ["only Rust gives CTXN"])
        self.assertEqual(found(attrs(pdn=2, mrn=1), plain), ["the order or the repeats differ"])
        self.assertEqual(found(plain + attrs(pdn=2), plain), ["the order or the repeats differ"])
        byte = attr(Attr.TYPE, b"\1")
        self.assertEqual(found(byte[:-1] + b"\xff", byte), ["the padding differs"])
        with mock.patch("lib.parity.INTENDED", {Attr.CTXN}):
            self.assertEqual(found(more, plain), [])
            self.assertEqual(found(plain, more), ["only C gives CTXN"])
            self.assertEqual(found(attrs(mrn=1, ctxn=4, pdn=2), more), ["CTXN differs"])


if __name__ == "__main__":
    ktap.main()
