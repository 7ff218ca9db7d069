#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""rdma_nldev_rs beside the C code, on what only simulated cards do."""

import contextlib
import errno
import itertools
import unittest

from lib import guest, ktap, nldev, sim, sim_profiles
from lib.nldev import Attr, Attrs, NetlinkError, Nldev, attrs
from lib.parity import ask, compare, entries, survey

KINDS = "qp,cq,mr,srq"
HOOKED = dict(zip((nldev.QP, nldev.CQ, nldev.MR, nldev.SRQ), nldev.RAW, strict=True))
# Besides an ordinary one, those to which nldev gives a meaning.
ERRORS = errno.EIO, errno.EAGAIN, errno.ENOMEM


def setUpModule():
    unittest.enterModuleContext(sim.loaded())


def until_error(link, kind, **request):
    """A dump's entries, and the errno that ended it or 0."""
    found = []
    try:
        for chunk in link.chunks(kind, **request):
            found += chunk
    except NetlinkError as error:
        return found, error.errno
    return found, 0


def error_of(entry):
    return -int.from_bytes(entry.payload(Attr.DRIVER_S32) or b"", "little", signed=True)


@contextlib.contextmanager
def three_of_each(name, *words, **middle):
    """A card whose hooked objects have the ids 0, 1 and 2. Those with id 1 get the settings."""
    with sim.plain(name, named=KINDS, raw=KINDS) as card:
        for kind, number in itertools.product(KINDS.split(","), range(3)):
            label = number if kind == "qp" else number + 1
            card.set(kind, label, "u32.a=1 x64.b=2 text.c=d u32.e=3", raw=b"bytes %d" % number)
            if number == 1:
                settings = {k: v for k, v in middle.items() if kind == "qp" or "query" not in k}
                card.set(kind, label, *words, **settings)
        yield card


class Profiles(unittest.TestCase):
    def test_each(self):
        ids = [0, 1, 2, 0x80, 0x81, 0x101, 0x103, *(p << 24 | n for p in (1, 2) for n in (0, 1))]
        with contextlib.ExitStack() as cards:
            for name, profile in sim_profiles.PROFILES.items():
                cards.enter_context(profile(name))
            answers = compare(lambda: survey(sim_profiles.PROFILES, ids))

        # The survey must have met what this test claims to cover.
        def qps(device, **request):
            return [qp[Attr.LQPN] for qp in entries(answers, device, nldev.QP, **request)]

        self.assertEqual((qps("efa"), qps("efa", details=1)), ([0], [0, 1, 2]))
        self.assertEqual((qps("no_sm"), qps("no_sm", port=2)), ([0, 1, 0, 1], [0, 1]))
        subtypes = [
            qp.payload(Attr.SUBTYPE) for qp in entries(answers, "mlx5", nldev.QP, details=1)
        ]
        self.assertEqual(subtypes[:3], [b"REG_UMR\0", b"DCI\0", None])
        self.assertEqual(answers["mana", "qp", None, "details 0"], ("ENOTSUP", True))
        self.assertEqual(answers["mlx5", "raw srq", None, "details 0"], ("EINVAL", True))
        self.assertEqual(len(entries(answers, "hns", nldev.QP_RAW)[0].payload(Attr.RAW)), 576)

    def test_each_type_and_state(self):
        types = [*range(11), 0xFF, *range(0x1000, 0x100A)]
        with sim_profiles.on_ethernet("sim0", "iwarp", named=KINDS, raw=KINDS) as card:
            card.set("cq", 1, raw=b"")
            for label, kind in enumerate(("basic", "xrc", "tm")):
                card.set("srq", label, type=kind, raw=b"s")
            for n, kind in enumerate(types):
                shared = {"srq": n // 4 % 3} if n > 1 else {}
                card.set("qp", n, type=kind, port=n % 2, state=n % 8, raw=bytes(n), **shared)
                card.set(
                    "qp", n, dest_qp_num=n + 1, rq_psn=n + 2, sq_psn=n + 3, path_mig_state=n % 3
                )
            answers = compare(lambda: survey(["sim0"], range(len(types))))
            with Nldev("sim0") as link:
                raw = {
                    qp[Attr.LQPN]: qp[Attr.TYPE] for qp in link.dump(nldev.QP_RAW, driver_details=1)
                }
        self.assertEqual(len(entries(answers, "sim0", nldev.QP, details=1)), len(types))
        self.assertEqual(raw, {n: min(kind, 0xFF) for n, kind in enumerate(types)})

    def test_an_srq_lists_the_qps_that_c_cannot(self):
        def rows(link):
            return [row[Attr.LQPN] for row in link.get(nldev.SRQ, 0).table(Attr.QP)]

        with sim.plain("sim0") as card, Nldev("sim0") as link:
            card.set("srq", 1)
            for qpn in 0, 5:
                card.set("qp", qpn, srq=1)
            with guest.unloaded("rdma_nldev_rs"):
                self.assertEqual(rows(link), [5])
                card.set("qp", 3, srq=1, type="gsi")
                with guest.fails_with(errno.EMSGSIZE):
                    rows(link)
            self.assertEqual(rows(link), [0, 3, 5])


class Failures(unittest.TestCase):
    def test_are_answered_alike(self):
        settings = {f"query{code}": {"query_error": code} for code in ERRORS}
        for code, half in itertools.product(ERRORS, (0, 1)):
            settings[f"hook{code}-{half}"] = {"named_error": code, "raw_error": code, "half": half}
        settings["slow"] = {"query_delay": 1}
        with contextlib.ExitStack() as cards:
            for name, middle in settings.items():
                cards.enter_context(three_of_each(name, **middle))
            answers = compare(lambda: survey(settings))
        for kind in *HOOKED, *nldev.RAW:
            self.assertEqual(answers["hook5-1", kind.name, None, "details 0"], ("EIO", True))
            self.assertEqual(len(entries(answers, "hook11-1", kind)), 2)

    def test_what_comes_before_an_error_is_delivered(self):
        with three_of_each("sim0", named_error=errno.EIO, half=1), Nldev("sim0") as link:
            for kind in HOOKED:
                found, code = until_error(link, kind)
                self.assertEqual(([entry[kind.id] for entry in found], code), ([0], errno.EIO))

    def test_a_hook_that_writes_nothing(self):
        with three_of_each("sim0", raw="none"), Nldev("sim0") as link:
            self.assertEqual([cq[Attr.CQN] for cq in link.dump(nldev.CQ_RAW)], [0, 2])
            compare(lambda: {"single": ask(link, nldev.CQ_RAW, False, cqn=1)})

    def test_raw_bytes_of_any_size(self):
        # C's dump of an entry that fits no message never ends, so only single requests compare.
        sizes = 0, 1, 1024, 3500, 20_000, 40_000, 70_000
        with sim.plain("sim0", raw="mr") as card, Nldev("sim0", buffer=1 << 15) as link:
            blobs = [bytes(n % 251 for n in range(size)) for size in sizes]
            for label, blob in enumerate(blobs):
                card.set("mr", label, raw=blob)
            single = compare(lambda: {n: ask(link, nldev.MR_RAW, False, mrn=n) for n in range(7)})
            self.assertEqual(
                [single[n][0] == "EMSGSIZE" for n in range(7)], [False] * 4 + [True] * 3
            )

            found, code = until_error(link, nldev.MR_RAW)
            self.assertEqual(
                ([mr.payload(Attr.RAW) for mr in found], code), (blobs[:5], errno.EMSGSIZE)
            )
            errors = [error_of(mr) for mr in link.dump(nldev.MR_RAW, driver_s32=1)]
            self.assertEqual(errors, [0] * 5 + [errno.EMSGSIZE] * 2)

    def test_a_single_request_for_the_largest_raw_bytes_that_c_gives(self):
        with sim.plain("sim0", raw="mr") as card, Nldev("sim0", buffer=1 << 15) as link:
            sizes = range(3600, 3900, 8)
            for label, size in enumerate(sizes):
                card.set("mr", label, raw=bytes(size))
            found = compare(
                lambda: {n: ask(link, nldev.MR_RAW, False, mrn=n) for n in range(len(sizes))}
            )
        self.assertEqual({first == "EMSGSIZE" for first, _ in found.values()}, {False, True})

    def test_named_attributes_that_fit_no_message_are_left_out(self):
        with three_of_each("sim0") as card, Nldev("sim0") as link:
            for _ in range(3):
                card.set("cq", 2, f"text.long={'x' * 3000}")
            self.assertEqual([Attr.DRIVER in cq for cq in link.dump(nldev.CQ)], [True, False, True])
            self.assertNotIn(Attr.DRIVER, link.get(nldev.CQ, 1))
            errors = [error_of(cq) for cq in link.dump(nldev.CQ, driver_s32=1)]
            self.assertEqual(errors, [0, errno.EMSGSIZE, 0])


class GoingOn(unittest.TestCase):
    def test_a_failed_hook_is_reported_in_its_entry_and_hides_nothing(self):
        with three_of_each("sim0") as card, Nldev("sim0") as link:
            whole = {kind: link.dump(kind) for kind in (*HOOKED, *nldev.RAW)}
            for code, (kind, healthy) in itertools.product(
                (*ERRORS, errno.EMSGSIZE), whole.items()
            ):
                name = kind.name.removeprefix("raw ")
                card.set(name, 1 if name == "qp" else 2, named_error=code, raw_error=code, half=1)
                kept = [
                    nldev.attr(key, value)
                    for key, value in healthy[1].items()
                    if key & nldev.NLA_TYPE_MASK not in (Attr.DRIVER, Attr.RAW)
                ]
                failed = Attrs(b"".join(kept) + attrs(driver_s32=-code % 2**32))
                with self.subTest(f"{kind.name}, {errno.errorcode[code]}"):
                    self.assertEqual(
                        link.dump(kind, driver_s32=1), [healthy[0], failed, healthy[2]]
                    )

    def test_a_driver_without_query_qp_still_lists_its_qps(self):
        with sim_profiles.mana("sim0"), Nldev("sim0") as link:
            qps = link.dump(nldev.QP, driver_s32=1)
        found = [(qp[Attr.LQPN], qp[Attr.TYPE], Attr.STATE in qp, error_of(qp)) for qp in qps]
        wanted = (0x101, 2), (0x102, 2), (0x103, 2), (1, 1)
        self.assertEqual(found, [(*qp, False, errno.EOPNOTSUPP) for qp in wanted])

    def test_errors_across_many_messages(self):
        with sim.plain("sim0") as card, Nldev("sim0") as link:
            wanted = {qpn: qpn % 3 and errno.ETIMEDOUT for qpn in range(300)}
            for qpn, code in wanted.items():
                card.write("qp", qpn, query_error=code)
            qps = link.dump(nldev.QP, driver_s32=1)
        self.assertEqual([(qp[Attr.LQPN], error_of(qp)) for qp in qps], list(wanted.items()))

    def test_only_a_dump_that_asks_the_module_goes_on(self):
        with three_of_each("sim0", query_error=errno.EIO) as card, Nldev("sim0") as link:
            self.assertEqual(until_error(link, nldev.QP, driver_s32=1)[1], 0)
            self.assertEqual(card.commands()["query_qp"], 3)
            self.assertEqual(until_error(link, nldev.QP, driver_s32=0)[1], errno.EIO)
            with guest.fails_with(errno.EIO):
                link.get(nldev.QP, 1, driver_s32=1)
            with guest.unloaded("rdma_nldev_rs"):
                self.assertEqual(until_error(link, nldev.QP, driver_s32=1)[1], errno.EIO)


if __name__ == "__main__":
    ktap.main()
