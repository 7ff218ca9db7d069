#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""No one sees a kernel address or a payload byte, and only an administrator sees keys."""

import os
import stat
import subprocess

from pyverbs import enums as e

from lib import guest, ktap, nldev, rds, rxe
from lib.nldev import Attr
from lib.rxe import KERNEL_ADDRESS
from lib.rxe_case import QKEY, Case

PAYLOAD = 0xA7


class Secrets(Case):
    def everything(self):
        """All that the module says about the device: attributes, records, and whole rings."""
        entries = [x for kind in nldev.PLAIN[2:] for x in self.nl.dump(kind, driver_details=1)]
        output = [entry.payload(Attr.DRIVER) for entry in entries]
        for data in [rxe.raw(x) for kind in nldev.RAW for x in self.nl.dump(kind)]:
            output.append(data)
            record = rxe.decode(data)
            for queue in {"sq", "rq", "srq"} & record.keys():
                output += rxe.pages(self.query(queue, record["id"]))
        return output

    def test_the_kernels_own_objects_are_described_without_their_addresses(self):
        self.addCleanup(rds.reload_transport)
        pair = self.enterContext(rds.Pair())
        pair.write(pair.map(), b"data")
        output = self.everything()
        self.assertEqual([data.hex() for data in output if KERNEL_ADDRESS.search(data)], [])

        records = [rxe.decode(data) for data in output if data.startswith(b"RXEI")]
        qps = [r for r in records if "qp" in r]
        self.assertEqual(sorted(r["qp"]["qp_type"] for r in qps), [1, e.IBV_QPT_RC, e.IBV_QPT_RC])
        for record in qps:
            self.assertEqual((record["qp"]["kernel"], record["qp"]["state"]), (1, e.IBV_QPS_RTS))
            oldest = record["rq"]["wqes"][0]
            self.assert_has(oldest, slot=rxe.OUTSTANDING, wr_id=None)
            self.assertEqual({address for address, _, _ in oldest["sges"]}, {None})
        slots = [slot for r in records if r["kind"] == rxe.RING for slot in r["ring"]["wqes"]]
        reg_mr = 32
        self.assertLess({e.IBV_WR_RDMA_WRITE, reg_mr}, {slot["opcode"] for slot in slots})
        self.assertEqual({(x["wr_id"], x["remote_addr"]) for x in slots}, {(None, None)})
        mem_reg = [r["mr"] for r in records if "mr" in r and r["mr"]["mr_type"] == 0]
        self.assertEqual({(mr["iova"], mr["pinned_bytes"]) for mr in mem_reg}, {(None, 0)})

    def test_the_search_for_kernel_addresses_finds_one_that_a_process_posts(self):
        self.receive(self.unanswered(), 0xFFFF_8880_0123_4560, self.sge(0, 8))
        self.assertEqual(len([d for d in self.everything() if KERNEL_ADDRESS.search(d)]), 2)

    def test_inline_data_and_atomic_operands_appear_nowhere(self):
        self.mr.write(bytes([PAYLOAD]) * 4096, 4096)
        operand = int.from_bytes(bytes([PAYLOAD]) * 8)
        inline = e.IBV_SEND_INLINE | e.IBV_SEND_SIGNALED
        for kind in e.IBV_QPT_RC, e.IBV_QPT_UC, e.IBV_QPT_UD:
            a, b = self.pair(kind)
            # Fill every slot with payload, for the later requests to lie on top of.
            for _ in range(8):
                self.receive(b, 0, self.sge(8192, 200))
                self.send(a, 1, self.sge(0, 64), flags=inline, to=b.qp_num)
                self.completions(2)
            self.hold_sends(a)
            self.send(a, 2, self.sge(0, 32), self.sge(32, 32), flags=inline)
            self.send(a, 3, self.sge(0, 8))
            if kind == e.IBV_QPT_RC:
                swap = e.IBV_WR_ATOMIC_CMP_AND_SWP
                self.send(a, 5, self.sge(0, 8), opcode=swap, operands=(operand, operand))
            self.assert_has(self.qp_record(a)["sq"]["wqes"][0], wr_id=2, length=64, num_sge=0)
        run = bytes([PAYLOAD]) * 4
        self.assertEqual([data.hex() for data in self.everything() if run in data], [])

    def test_any_user_gets_the_attributes_and_they_hold_no_secret(self):
        wr_id, imm = 0x1122_3344_5566_7788, 0x0A1B_2C3D
        failed, datagram = self.unanswered(), self.pair(e.IBV_QPT_UD)[0]
        self.receive(datagram, wr_id, self.sge(0, 8))
        self.send(failed, wr_id, (8, 8, 0xBAD00), opcode=e.IBV_WR_SEND_WITH_IMM, imm=imm)
        self.qp_record(failed, lambda r: "first_error" in r)
        _srq = self.new_srq()

        def values():
            with nldev.Nldev() as nl:
                entries = [x for kind in nldev.PLAIN[2:] for x in nl.dump(kind, driver_details=1)]
            return [pair for entry in entries for pair in rxe.named(entry).items()]

        seen = guest.in_child(values, uid=guest.NOBODY)
        self.assertIn(("first_error_status", "LOC_QP_OP_ERR"), seen)
        self.assertEqual([name for name, _ in seen if rxe.SECRET_NAME.search(name)], [])
        self.assertFalse({wr_id, imm, QKEY, self.mr.buf, 0xBAD00} & {value for _, value in seen})

    def test_the_ring_file_is_for_root_with_cap_net_admin(self):
        status = os.stat(rxe.RING_FILE)
        self.assertEqual((status.st_uid, stat.S_IMODE(status.st_mode)), (0, 0o600))
        command = "sh", "-c", f"exec 3<>{rxe.RING_FILE}"
        guest.run(*command)
        without = "setpriv", "--bounding-set=-net_admin", *command
        refusal = subprocess.run(without, capture_output=True, text=True, check=False)
        self.assertIn("Operation not permitted", refusal.stderr)


if __name__ == "__main__":
    ktap.main()
