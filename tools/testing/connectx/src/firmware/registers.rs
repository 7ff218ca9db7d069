// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The registers that `ACCESS_REG` reaches. An answer is the request, filled in.

use crate::{
    card::Card,
    field::Fields,
    ifc::{access_register_in, access_register_out, pmtu_reg, ppcnt_reg, ptys_reg, pvlc_reg},
    port::MTU,
    refusal::{require, Answer, Refusal},
};

const PMTU: u32 = 0x5003;
const PTYS: u32 = 0x5004;
const PPCNT: u32 = 0x5008;
const PVLC: u32 = 0x500f;
const NODE_DESC: u32 = 0x6001;
const HOST_ENDIANNESS: u32 = 0x7004;
const RESOURCE_DUMP: u32 = 0xc000;

pub const BY_NAME: &[(&str, u32)] = &[
    ("PMTU", PMTU),
    ("PTYS", PTYS),
    ("PPCNT", PPCNT),
    ("PVLC", PVLC),
    ("NODE_DESC", NODE_DESC),
    ("HOST_ENDIANNESS", HOST_ENDIANNESS),
    ("RESOURCE_DUMP", RESOURCE_DUMP),
];

impl Card {
    pub(super) fn access_register(&mut self, command: &[u8], out: &mut [u8]) -> Answer {
        const INFINIBAND_COUNTERS: u32 = 0x20;
        const EDR: u8 = 1 << 5;
        const FOUR_LANES: u8 = 1 << 2;
        let writes = !command.flag(access_register_in::OP_MOD);
        let mut data = command.onward(access_register_in::REGISTER_DATA).to_vec();
        let port = &mut self.hca.port;
        match (command.number(access_register_in::REGISTER_ID), writes) {
            (PMTU, false) => {
                for field in [pmtu_reg::MAX_MTU, pmtu_reg::ADMIN_MTU, pmtu_reg::OPER_MTU] {
                    data.set(field, MTU as u64);
                }
            }
            (PTYS, false) => {
                data.set(ptys_reg::IB_PROTO_OPER, EDR);
                data.set(
                    ptys_reg::IB_LINK_WIDTH_OPER,
                    if port.link.narrow { 1 } else { FOUR_LANES },
                );
            }
            (PPCNT, false) => {
                require(
                    data.number(ppcnt_reg::GRP) == INFINIBAND_COUNTERS,
                    "no such counters",
                )?;
                data.put(ppcnt_reg::COUNTER_SET, &port.counters.errors);
            }
            // Four virtual lanes.
            (PVLC, false) => data.set(pvlc_reg::VL_HW_CAP, 4u8),
            (NODE_DESC, false) => data = port.description.into(),
            (NODE_DESC, true) => {
                port.description = command.array(access_register_in::REGISTER_DATA)
            }
            (HOST_ENDIANNESS, true) => {
                require(data.first() == Some(&0), "the host must be little-endian")?
            }
            (RESOURCE_DUMP, true) => self.dump(&mut data)?,
            _ => return Err(Refusal::parameter("unknown register")),
        }
        out.put(access_register_out::REGISTER_DATA, &data);
        Ok(())
    }
}
