// SPDX-License-Identifier: GPL-2.0

//! The entry of a set of counters (`rdma statistic qp show`).

use crate::{
    index::Index,
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    rdma::{
        nldev::Attr,
        Counter,
        CounterValues,
        Qp,
        Tracked, //
    },
    table::Table, //
};
use kernel::prelude::*;

impl Kind for Counter {
    type Object = Self;

    const TABLE: Attr = Attr::StatCounter;
    const ENTRY: Attr = Attr::StatCounterEntry;
    const ID: Attr = Attr::StatCounterId;
    const PER_PORT: bool = true;

    fn port(counter: &Self) -> Option<u32> {
        Some(counter.port())
    }

    fn put(counter: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        // As in C, the last values stand in for those that the driver cannot get.
        let refreshed = counter.refresh();

        out.put_u32(Attr::PortIndex, counter.port())?;
        out.put_u32(Attr::StatCounterId, counter.id())?;
        out.put_u32(Attr::StatMode, counter.mode().into())?;
        if let Some(kind) = counter.qp_type() {
            out.put_u8(Attr::Type, u32::from(kind) as u8)?;
        }
        if counter.has_one_owner() {
            owner::put(out, counter.owner())?;
        }
        put_qps(counter, out, cx)?;
        put_values(&counter.values(), out)?;
        match refreshed {
            Err(error) if cx.reports(error) => cx.put_driver_error(out, error),
            _ => Ok(()),
        }
    }
}

fn put_qps(counter: &Counter, out: &mut Writer, cx: &mut Context<'_>) -> Result {
    let (device, key) = (cx.device, counter.key());
    let only = (!cx.is_dump).then_some(key);
    let index = Index::cached(cx.index, || {
        Index::of_qps(device, |qp| {
            let key = qp
                .counter()
                .filter(|&key| only.is_none_or(|only| only == key))?;
            Some((key.into(), qp.id()))
        })
    })?;
    // The index may be older than this set, and have the QPs of another that had its key.
    let numbers = || {
        index
            .members(key.into(), 0)
            .filter_map(|id| device.get::<Qp>(id).ok())
            .filter(|qp| qp.counter() == Some(key))
            .map(|qp| qp.number())
    };
    let table = Table {
        kind: Attr::Qp,
        row: Attr::QpEntry,
        is_flagged: true,
        leave: values_len(&counter.values()),
    };
    table.put(
        out,
        cx.fit,
        || numbers().count(),
        numbers(),
        |out, number| out.put_u32(Attr::Lqpn, number),
    )
}

fn put_values(values: &CounterValues<'_>, out: &mut Writer) -> Result {
    let mut table = out.nest(Attr::StatHwcounters)?;
    for (name, value) in values.iter() {
        let mut row = table.nest(Attr::StatHwcounterEntry)?;
        row.put_str(Attr::StatHwcounterEntryName, name)?;
        row.put_u64(Attr::StatHwcounterEntryValue, value, Attr::Pad)?;
        row.end();
    }
    table.end();
    Ok(())
}

/// The most that follows the QPs in an entry.
fn values_len(values: &CounterValues<'_>) -> usize {
    // The table's header and an error; a row's four headers, its value and its name's padding.
    const FIXED: usize = 4 + 8;
    const ROW: usize = 4 * 4 + 8 + 4;
    let rows = values.iter().map(|(name, _)| ROW + name.count_bytes());
    rows.fold(FIXED, usize::saturating_add)
}
