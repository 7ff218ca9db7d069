#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Reproducers of faults that a stock nldev has. The C code answers."""

import unittest
from contextlib import ExitStack

from lib import guest, ktap, nldev
from lib.churn import miscounted
from lib.nldev import Attr, NetlinkError, Nldev
from lib.objects import Factory


def setUpModule():
    unittest.enterModuleContext(guest.unloaded("rdma_nldev_rs"))


class Fixes(unittest.TestCase):
    def test_every_lasting_object_appears_once(self):
        for kind in (nldev.PD, nldev.QP, nldev.CM_ID):
            with self.subTest(kind.name):
                self.assertEqual(miscounted(kind), [])

    def test_a_device_that_goes_during_a_dump_hides_no_other(self):
        lasting = ["stays1", "stays2", "stays3"]
        for name, command in (("devices", nldev.GET), ("summaries", nldev.RES_GET)):
            with self.subTest(name), ExitStack() as goes, ExitStack() as stays, Nldev() as link:
                goes.enter_context(guest.link("goes"))
                for device in lasting:
                    stays.enter_context(guest.link(device))
                link.send(command, b"", dump=True)
                listed = []
                for message in link.messages():
                    listed.append(message.payload(Attr.DEV_NAME)[:-1].decode())
                    if listed[-1] == "goes":
                        goes.close()
                self.assertEqual(listed, [guest.DEVICE, "goes", *lasting])

    def test_what_a_driver_leaves_unset_in_a_qp_is_zero(self):
        with guest.link("siw0", "siw"), Factory("siw0") as factory, Nldev("siw0") as link:
            factory.qp(on_port=False)
            (qp,) = link.dump(nldev.QP)
        unset = Attr.RQPN, Attr.RQ_PSN, Attr.SQ_PSN, Attr.PATH_MIG_STATE
        self.assertEqual([qp[key] for key in unset], [0] * 4)

    def test_the_cause_of_an_error_stays_with_its_request(self):
        with Nldev() as link:
            payloads = nldev.attr(Attr.PDN, b"1"), nldev.attrs(dev_index=link.index, pdn=0xFFFFFFFF)
            link.socket.send(b"".join(nldev.request(nldev.PD.command, data) for data in payloads))
            for expected in ("Attribute failed policy validation", None):
                with self.assertRaises(NetlinkError) as caught:
                    next(link.messages())
                self.assertEqual(caught.exception.extack, expected)


if __name__ == "__main__":
    ktap.main()
