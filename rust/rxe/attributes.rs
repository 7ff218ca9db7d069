// SPDX-License-Identifier: GPL-2.0

//! Turns the `Named` fields of a record into driver attributes.

use crate::{
    bindings,
    netlink::Writer,
    rdma::nldev::Attr,
    wire::{
        attribute_prefix,
        Gid,
        Record,
        Ring,
        Show,
        Value, //
    },
};
use core::fmt::Write;
use kernel::{
    prelude::*,
    str::Formatter, //
};

const PRINT_HEX: u8 = bindings::rdma_nldev_print_type_RDMA_NLDEV_PRINT_TYPE_HEX as u8;

/// Appends `RDMA_NLDEV_ATTR_DRIVER`, or nothing if it does not fit.
pub(crate) fn put(message: &mut Writer, record: &[u8]) -> Result {
    let record = Record::parse(record).map_err(|_| EINVAL)?;
    let mut table = message.nest(Attr::Driver)?;
    for section in record.sections() {
        let queue = section.get::<Ring>().map(|ring| ring.queue);
        for (field, value) in section.fields() {
            if field.show == Show::Named {
                let prefix = attribute_prefix(section.id, queue, field.name);
                put_pair(&mut table, prefix, field.name, value)?;
            }
        }
    }
    table.end();
    Ok(())
}

fn put_pair(table: &mut Writer, prefix: &str, name: &str, value: Value) -> Result {
    // Keys and memory addresses are never `Named`.
    if matches!(value, Value::Absent | Value::Hex(_)) {
        return Ok(());
    }
    table.put_joined(Attr::DriverString, prefix, name)?;
    match value {
        Value::Bool(yes) => table.put_u32(Attr::DriverU32, yes.into()),
        Value::U32(number) => table.put_u32(Attr::DriverU32, number),
        Value::U64(number) => table.put_u64(Attr::DriverU64, number, Attr::Pad),
        Value::Flags { bits, .. } => {
            table.put_u8(Attr::DriverPrintType, PRINT_HEX)?;
            table.put_u32(Attr::DriverU32, bits)
        }
        Value::Choice {
            name: Some(name), ..
        } => put_text(table, name),
        Value::Gid(gid) => put_gid(table, gid),
        _ => put_text(table, "unknown"),
    }
}

fn put_gid(table: &mut Writer, gid: Gid) -> Result {
    let mut buffer = [0; "ffff:".len() * 8];
    let mut out = Formatter::new(&mut buffer);
    write!(out, "{gid}")?;
    let length = out.bytes_written();
    let text = buffer.get(..length).ok_or(EINVAL)?;
    put_text(table, core::str::from_utf8(text)?)
}

fn put_text(table: &mut Writer, text: &str) -> Result {
    table.put_joined(Attr::DriverString, "", text)
}
