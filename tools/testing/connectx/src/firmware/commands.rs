// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What each command does.

use super::{caps, devx};
use crate::{
    card::Card,
    cq::Cq,
    field::{Field, Fields},
    ifc::*,
    qp::Qp,
    refusal::{require, Answer, Refusal},
    srq::Srq,
};

/// Where every command that makes or names an object has its number.
const NUMBER: Field = create_qp_out::QPN;

impl Card {
    pub(super) fn execute(&mut self, command: &[u8], out: &mut [u8]) -> Answer {
        let (opcode, number, hca) = (
            command.number(nop_in::OPCODE),
            command.number(NUMBER),
            &mut self.hca,
        );
        let mut made = |number: Answer<u32>| number.map(|number| out.set(NUMBER, number));
        match opcode {
            op::ALLOC_UAR => made(hca.uars.add(drop))?,
            op::ALLOC_PD => made(hca.pds.add(drop))?,
            op::ALLOC_XRCD => made(hca.xrcds.add(drop))?,
            op::ALLOC_Q_COUNTER => made(
                hca.counters
                    .0
                    .add(|_| [0; query_q_counter_out::SIZE_IN_BYTES]),
            )?,
            op::CREATE_UCTX => made(hca.user_contexts.add(drop))?,
            op::CREATE_UMEM => made(devx::create_umem(command, hca))?,
            op::CREATE_EQ => made(hca.events.create(command))?,
            op::CREATE_CQ => made(Cq::create(command, hca))?,
            op::CREATE_MKEY => made(hca.keys.create(command))?,
            op::CREATE_RMP => made(Srq::create(command, hca))?,
            op::CREATE_XRC_SRQ => made(Srq::create_xrc(command, hca))?,
            op::CREATE_QP => made(Qp::create(command, self))?,

            op::DEALLOC_UAR => hca.uars.remove(number)?,
            op::DEALLOC_PD => hca.pds.remove(number)?,
            op::DEALLOC_XRCD => hca.xrcds.remove(number)?,
            op::DEALLOC_Q_COUNTER => _ = hca.counters.0.remove(number)?,
            op::DESTROY_UCTX => hca.user_contexts.remove(number)?,
            op::DESTROY_UMEM => _ = hca.umems.remove(number)?,
            op::DESTROY_EQ => hca.events.destroy(number)?,
            op::DESTROY_CQ => _ = hca.cqs.remove(number)?,
            op::DESTROY_MKEY => _ = hca.keys.by_index.remove(number)?,
            op::DESTROY_RMP | op::DESTROY_XRC_SRQ => _ = hca.srqs.remove(number)?,
            op::DESTROY_QP => Qp::destroy(number, self)?,

            op::MODIFY_CQ => Cq::resize(command, hca)?,
            op::MODIFY_RMP => {
                let limit = modify_rmp_in::CTX.then(rmpc::WQ).then(wq::LWM);
                require(
                    command.flag(modify_rmp_in::BITMASK.then(rmp_bitmask::LWM)),
                    "only the limit changes",
                )?;
                hca.srqs.get_mut(number)?.limit = command.number(limit);
            }
            op::MODIFY_HCA_VPORT_CONTEXT => hca
                .port
                .announce(command.onward(modify_hca_vport_context_in::HCA_VPORT_CONTEXT)),
            op::ARM_XRC_SRQ => {
                hca.srqs.get_mut(number)?.limit = command.number(arm_xrc_srq_in::LWM)
            }
            op::RST2INIT_QP
            | op::INIT2INIT_QP
            | op::INIT2RTR_QP
            | op::RTR2RTS_QP
            | op::RTS2RTS_QP
            | op::SQERR2RTS_QP
            | op::TO_ERR_QP
            | op::TO_RST_QP => self.with_qp(number, |qp, hca| qp.modify(command, hca))??,

            op::ACCESS_REG => self.access_register(command, out)?,
            // The card needs no pages of the guest's, and its capabilities cannot be changed.
            op::ENABLE_HCA
            | op::DISABLE_HCA
            | op::INIT_HCA
            | op::TEARDOWN_HCA
            | op::SET_ISSI
            | op::SET_HCA_CAP
            | op::QUERY_PAGES
            | op::MANAGE_PAGES
            | op::NOP => {}
            op::QUERY_Q_COUNTER => {
                let set = hca
                    .counters
                    .0
                    .get_mut(command.number(query_q_counter_in::COUNTER_SET_ID))?;
                out.put(nop_out::STATUS, set);
                if command.flag(query_q_counter_in::CLEAR) {
                    set.fill(0);
                }
            }
            op::QUERY_QP | op::QUERY_CQ | op::QUERY_MKEY | op::QUERY_RMP | op::QUERY_XRC_SRQ => {
                self.query_object(opcode, number, out)?
            }
            _ => self.query_card(command, out)?,
        }
        Ok(())
    }

    pub(super) fn query_object(&self, opcode: u32, number: u32, out: &mut [u8]) -> Answer {
        let hca = &self.hca;
        match opcode {
            op::QUERY_QP => out.put(query_qp_out::QPC, &self.qps.get(number)?.context(hca)),
            op::QUERY_CQ => out.put(query_cq_out::CQ_CONTEXT, &hca.cqs.get(number)?.context(hca)),
            op::QUERY_MKEY => out.put(
                query_mkey_out::MEMORY_KEY_MKEY_ENTRY,
                &hca.keys.by_index.get(number)?.context,
            ),
            op::QUERY_RMP => out.put(
                query_rmp_out::RMP_CONTEXT,
                &hca.srqs.get(number)?.context(hca),
            ),
            _ => out.put(
                query_xrc_srq_out::XRC_SRQ_CONTEXT_ENTRY,
                &hca.srqs.get(number)?.context(hca),
            ),
        }
        Ok(())
    }

    fn query_card(&self, command: &[u8], out: &mut [u8]) -> Answer {
        let port = &self.hca.port;
        match command.number(nop_in::OPCODE) {
            op::QUERY_ISSI => out.set(query_issi_out::SUPPORTED_ISSI_DW0, 1u8 << 1),
            op::QUERY_HCA_CAP => {
                for (field, value) in
                    caps::of_kind(command.number(nop_in::OP_MOD) >> 1, &self.hca.settings)
                {
                    out.set(query_hca_cap_out::CAPABILITY.then(field), value);
                }
            }
            op::QUERY_ADAPTER => {
                let field = |field| query_adapter_out::QUERY_ADAPTER_STRUCT.then(field);
                out.set(
                    field(query_adapter_param_block::IEEE_VENDOR_ID),
                    0x0002c9u32,
                );
                out.put(
                    field(query_adapter_param_block::VSD_CONTD_PSID),
                    b"EMULATED",
                );
            }
            op::QUERY_HCA_VPORT_CONTEXT => out.put(
                query_hca_vport_context_out::HCA_VPORT_CONTEXT,
                &port.context(),
            ),
            op::QUERY_HCA_VPORT_GID => {
                out.set(query_hca_vport_gid_out::GIDS_NUM, 1u8);
                out.put(
                    query_hca_vport_gid_out::GID,
                    &port.gid(command.number(query_hca_vport_gid_in::GID_INDEX)),
                );
            }
            op::QUERY_HCA_VPORT_PKEY => {
                let value = port.pkey(command.number(query_hca_vport_pkey_in::PKEY_INDEX));
                out.set(query_hca_vport_pkey_out::PKEY.then(pkey::PKEY), value);
            }
            op::QUERY_VPORT_COUNTER => out.put(nop_out::STATUS, &port.counters.traffic),
            // It has no special keys, and its port is not bonded.
            op::QUERY_SPECIAL_CONTEXTS | op::QUERY_LAG => {}
            _ => return Err(Refusal::UNKNOWN_COMMAND),
        }
        Ok(())
    }
}
