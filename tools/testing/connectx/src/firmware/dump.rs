// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The resource dump: an object's context, wrapped in segments and written to the driver's page.
//!
//! The kernel's header has the segments' layouts. Their types, and that a resource's payload is the
//! answer to its query, are as NVIDIA's tools have them.

use super::VERSION;
use crate::{
    card::Card,
    field::{Field, Fields},
    ifc::{
        mkc, op, query_cq_out, query_mkey_out, query_qp_out, resource_dump as request,
        resource_dump_command_segment as command, resource_dump_error_segment as error,
        resource_dump_info_segment as info, resource_dump_menu_record as record,
        resource_dump_menu_segment as menu, resource_dump_resource_segment as resource,
        resource_dump_segment_header as header,
    },
    key::{Access, Span, User, ANY_QP},
    refusal::{require, Answer, Refusal},
};

const COMMAND: u32 = 0xfffa;
const END: u32 = 0xfffb;
const ERROR: u32 = 0xfffc;
const INFO: u32 = 0xfffe;
const MENU: u32 = 0xffff;

/// Each one's name, its type of segment, the query that gives it, and the length of that answer.
const RESOURCES: [(&str, u32, u32, usize); 3] = [
    (
        "PRM_QUERY_QP",
        0x4000,
        op::QUERY_QP,
        query_qp_out::QP_PAS_OR_QPC_EXT_AND_PAS.start(),
    ),
    (
        "PRM_QUERY_CQ",
        0x4020,
        op::QUERY_CQ,
        query_cq_out::SIZE_IN_BYTES,
    ),
    (
        "PRM_QUERY_MKEY",
        0x4030,
        op::QUERY_MKEY,
        query_mkey_out::SIZE_IN_BYTES,
    ),
];

fn segment(kind: u32, size: usize, fields: &[(Field, u32)]) -> Vec<u8> {
    let mut bytes = vec![0; size];
    for &(field, value) in [
        (header::LENGTH_DW, size as u32 / 4),
        (header::SEGMENT_TYPE, kind),
    ]
    .iter()
    .chain(fields)
    {
        bytes.set(field, value);
    }
    bytes
}

fn list_resources() -> Vec<u8> {
    let size = menu::SIZE_IN_BYTES + RESOURCES.len() * record::SIZE_IN_BYTES;
    let mut bytes = segment(
        MENU,
        size,
        &[(menu::NUM_OF_RECORDS, RESOURCES.len() as u32)],
    );
    for (entry, (name, kind, ..)) in bytes[menu::SIZE_IN_BYTES..]
        .chunks_mut(record::SIZE_IN_BYTES)
        .zip(RESOURCES)
    {
        entry.set(record::SEGMENT_TYPE, kind);
        entry.set(record::SUPPORT_INDEX1, true);
        entry.put(record::SEGMENT_NAME, name.as_bytes());
    }
    bytes
}

impl Card {
    fn resource(&self, kind: u32, index: u32) -> Answer<Vec<u8>> {
        let found = RESOURCES.into_iter().find(|resource| resource.1 == kind);
        let (.., query, size) = found.ok_or(Refusal::parameter("no such kind of resource"))?;
        let mut bytes = segment(
            kind,
            resource::SIZE_IN_BYTES + size,
            &[(resource::INDEX1, index)],
        );
        if let Err(refusal) = self.query_object(query, index, &mut bytes[resource::SIZE_IN_BYTES..])
        {
            bytes = segment(
                ERROR,
                error::SIZE_IN_BYTES,
                &[(error::SYNDROME_ID, refusal.status.into())],
            );
            bytes.put(error::ERROR, refusal.reason.as_bytes());
        }
        Ok(bytes)
    }

    pub(super) fn dump(&self, register: &mut [u8]) -> Answer {
        let (kind, index) = (
            register.number(request::SEGMENT_TYPE),
            register.number(request::INDEX1),
        );
        let [major, minor, build] = VERSION;
        let dump = [
            segment(
                INFO,
                info::SIZE_IN_BYTES,
                &[(info::FW_VERSION, (major << 24) | (minor << 16) | build)],
            ),
            segment(
                COMMAND,
                command::SIZE_IN_BYTES,
                &[(command::SEGMENT_CALLED, kind), (command::INDEX1, index)],
            ),
            if kind == MENU {
                list_resources()
            } else {
                self.resource(kind, index)?
            },
            segment(END, header::SIZE_IN_BYTES, &[]),
        ]
        .concat();
        require(
            dump.len() <= register.number(request::SIZE) as usize,
            "too little room for the dump",
        )?;

        let (key, address, keys) = (
            register.number(request::MKEY),
            register.wide(request::ADDRESS),
            &self.hca.keys,
        );
        let user = User {
            pd: keys.by_index.get(key >> 8)?.context.number(mkc::PD),
            qpn: ANY_QP,
        };
        let written = keys.write(
            Span {
                key,
                address,
                length: 0,
            },
            Access::LocalWrite,
            user,
            &dump,
        );
        register.set(request::SIZE, dump.len() as u64);
        written.ok_or(Refusal::parameter("the dump cannot be written there"))
    }
}
