// SPDX-License-Identifier: GPL-2.0

//! Turns the `Named` fields of a record into driver attributes.

use crate::{
    bindings::{self, NLA_F_NESTED},
    netlink::Writer,
    rdma::nldev::attr,
    wire::{FirstError, Queue, RawSection, Record, Ring, Show, Value},
};
use kernel::prelude::*;

const PRINT_HEX: u8 = bindings::rdma_nldev_print_type_RDMA_NLDEV_PRINT_TYPE_HEX as u8;

/// Appends `RDMA_NLDEV_ATTR_DRIVER`, or nothing if it does not fit.
pub(crate) fn put(message: &mut Writer, record: &[u8]) -> Result {
    let record = Record::parse(record).map_err(|_| EINVAL)?;
    let mut table = message.nest(attr::DRIVER | NLA_F_NESTED as u16)?;
    for section in record.sections() {
        let prefix = prefix(&section);
        for (field, value) in section.fields() {
            if field.show == Show::Named {
                put_pair(&mut table, &[prefix, field.name], value)?;
            }
        }
    }
    table.end();
    Ok(())
}

/// The attributes of an object are one flat list, so some names must say which section's they are.
fn prefix(section: &RawSection<'_>) -> &'static str {
    match section.get::<Ring>().map(|ring| ring.queue) {
        Some(Queue::SEND) => "sq_",
        Some(Queue::RECV) => "rq_",
        _ if section.get::<FirstError>().is_some() => "first_error_",
        _ => "",
    }
}

fn put_pair(table: &mut Writer, name: &[&str], value: Value) -> Result {
    // Keys and addresses are never `Named`, and stay out even if one is declared so.
    if matches!(value, Value::Absent | Value::Hex(_) | Value::Gid(_)) {
        return Ok(());
    }
    put_text(table, name)?;
    match value {
        Value::Bool(yes) => table.put_u32(attr::DRIVER_U32, yes.into()),
        Value::U32(number) => table.put_u32(attr::DRIVER_U32, number),
        Value::U64(number) => table.put_u64(attr::DRIVER_U64, number, attr::PAD),
        Value::Flags { bits, .. } => {
            table.put_u8(attr::DRIVER_PRINT_TYPE, PRINT_HEX)?;
            table.put_u32(attr::DRIVER_U32, bits)
        }
        Value::Choice {
            name: Some(name), ..
        } => put_text(table, &[name]),
        _ => put_text(table, &["unknown"]),
    }
}

/// Appends the parts as one string.
fn put_text(table: &mut Writer, parts: &[&str]) -> Result {
    let terminated = parts.iter().map(|part| part.len()).sum::<usize>() + 1;
    table.put_with(attr::DRIVER_STRING, terminated, |mut out| {
        for part in parts {
            let (head, rest) = out.split_at_mut_checked(part.len()).ok_or(EMSGSIZE)?;
            head.copy_from_slice(part.as_bytes());
            out = rest;
        }
        Ok(terminated)
    })
}
