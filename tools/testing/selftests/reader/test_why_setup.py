#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Connections that are never made, and servers that rightly wait."""

import subprocess

from pyverbs import cm_enums as cm
from pyverbs import enums as e
from pyverbs.cmid import CMID, AddrInfo, CMEvent, CMEventChannel, ConnParam
from pyverbs.qp import QPCap, QPInitAttr

from lib import guest, ktap, why, why_case

SERVER, PORT = "192.0.2.1", "7480"


class Side:
    """One end of an rdma_cm connection."""

    def __init__(self, test):
        self.channel = CMEventChannel()
        self.id = CMID(creator=self.channel, port_space=cm.RDMA_PS_TCP)
        self.ids = [self.id]
        test.addCleanup(lambda: [it.close() for it in self.ids[::-1]])

    def next_event(self):
        event = CMEvent(self.channel)
        kind = event.event_type
        if kind == cm.RDMA_CM_EVENT_CONNECT_REQUEST:
            self.id = CMID(creator=event, listen_id=self.id)
            self.ids.append(self.id)
        event.ack_cm_event()
        return kind

    def add_qp(self):
        self.id.create_qp(QPInitAttr(qp_type=e.IBV_QPT_RC, cap=QPCap(4, 4), sq_sig_all=1))

    def resolve(self, to, source=None):
        self.id.resolve_addr(
            AddrInfo(src=source, dst=to, dst_service=PORT, port_space=cm.RDMA_PS_TCP)
        )
        return self.next_event()

    def request(self, to):
        self.resolve(to)
        self.id.resolve_route()
        self.next_event()
        self.add_qp()
        self.id.connect(ConnParam(retry=7, rnr_retry=7))


class Setup(why_case.Case):
    def connected(self, rnr_retry):
        client, server = Side(self), Side(self)
        where = {"src": SERVER, "src_service": PORT, "flags": cm.RAI_PASSIVE}
        server.id.bind_addr(AddrInfo(port_space=cm.RDMA_PS_TCP, **where))
        server.id.listen()
        client.request(SERVER)
        server.next_event()
        server.add_qp()
        server.id.accept(ConnParam(rnr_retry=rnr_retry))
        events = client.next_event(), server.next_event()
        self.assertEqual(events, (cm.RDMA_CM_EVENT_ESTABLISHED,) * 2)
        return client

    def test_a_rejection_is_a_finding_until_a_later_attempt_succeeds(self):
        client = Side(self)
        client.request(SERVER)
        self.assertEqual(client.next_event(), cm.RDMA_CM_EVENT_REJECTED)
        said = self.reported_to_anyone("findings", "rejected")
        self.assertIn(f"nothing listens on {SERVER}:{PORT}", said)
        self.assertEqual(why.why()["notes"], [])
        with guest.unloaded("rdma_rxe_info"):
            self.reported("findings", "rejected")
        self.connected(rnr_retry=7)
        self.assert_healthy()

    def test_rnr_retry_0_is_traced_to_the_peers_parameters(self):
        client = self.connected(rnr_retry=0)
        self.assert_healthy()
        mr = client.id.reg_msgs(8)
        self.addCleanup(mr.close)
        client.id.post_send(mr)
        self.assertEqual(client.id.get_send_comp().status, e.IBV_WC_RNR_RETRY_EXC_ERR)
        said = self.reported_to_anyone("findings", "no-receive qp-error")
        self.assertIn("rnr_retry is 0, which came from its peer", said)

    def test_a_silent_host_and_a_missing_one(self):
        self.enterContext(why_case.wire())
        silent = ("198.51.100.8", "lladdr", "02:0:0:0:0:8", "dev", "near-net")
        guest.run("ip", "neigh", "add", *silent)
        command = ["rping", "-c", "-I", why_case.NEAR, "-a", silent[0], "-p", PORT]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as rping:
            try:
                said = self.reported_to_anyone("warnings", "connecting")
            finally:
                rping.kill()
        self.assertIn(f"is connecting to {silent[0]}:{PORT}, and has had no answer", said)

        event = Side(self).resolve("198.51.100.9", source=why_case.NEAR)
        self.assertEqual(event, cm.RDMA_CM_EVENT_ADDR_ERROR)
        self.assertIn("198.51.100.9", self.reported_to_anyone("findings", "address-unresolved"))

    def test_a_qp_may_stay_in_init_only_while_its_owner_waits_for_a_client(self):
        command = ["ibv_rc_pingpong", "-d", guest.DEVICE, "-g", "1", "-p", PORT]
        server = self.enterContext(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self.addCleanup(server.kill)
        guest.wait_until(lambda: guest.run("ss", "-Hltn", f"sport = :{PORT}"), "the server")
        qp = self.new_qp()
        self.start(qp, 0, until=e.IBV_QPS_INIT)
        self.assert_healthy()
        warning = self.reported("warnings", "unconnected", "--interval", "2s")
        self.assertEqual(why.place(warning), (guest.DEVICE, "qp", qp.qp_num))


if __name__ == "__main__":
    ktap.main()
