// SPDX-License-Identifier: GPL-2.0

//! The entry of a shared receive queue.

use crate::{
    index::Index,
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{
        nldev::Attr,
        Srq,
        Tracked, //
    },
    table::Table, //
};
use kernel::prelude::*;

const QPS: Table = Table {
    kind: Attr::Qp,
    row: Attr::QpEntry,
    is_flagged: true,
    // For the owner and the driver's attributes.
    leave: 1024,
};

impl Kind for Srq {
    type Object = Self;

    const TABLE: Attr = Attr::Srq;
    const ENTRY: Attr = Attr::SrqEntry;
    const ID: Attr = Attr::Srqn;

    fn pd(srq: &Self) -> Option<u32> {
        srq.pd()
    }

    fn put(srq: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        put_names(srq, out)?;
        put_qps(srq, out, cx)?;
        owner::put(out, srq.owner())?;
        cx.put_driver_attributes(srq, out)
    }
}

impl Identify for Srq {
    fn identify(&self, out: &mut Writer, _: &Context<'_>) -> Result {
        put_names(self, out)?;
        owner::put(out, self.owner())
    }
}

#[inline]
fn put_names(srq: &Srq, out: &mut Writer) -> Result {
    out.put_u32(Attr::Srqn, srq.id())?;
    out.put_u8(Attr::Type, u32::from(srq.kind()) as u8)?;
    if let Some(pd) = srq.pd() {
        out.put_u32(Attr::Pdn, pd)?;
    }
    if let Some(cq) = srq.cq() {
        out.put_u32(Attr::Cqn, cq)?;
    }
    Ok(())
}

fn put_qps(srq: &Srq, out: &mut Writer, cx: &mut Context<'_>) -> Result {
    if !srq.is_used() {
        out.nest(QPS.kind)?.end();
        return Ok(());
    }
    let only = (!cx.is_dump).then(|| srq.id());
    let index = Index::cached(cx.index, || {
        Index::of_qps(cx.device, |qp| {
            let srq = qp
                .srq()
                .filter(|&srq| only.is_none_or(|only| only == srq))?;
            Some((srq as usize, qp.number()))
        })
    })?;
    let qps = index.members(srq.id() as usize, 0);
    let count = qps.len();
    QPS.put(
        out,
        cx.fit,
        || count,
        runs(qps),
        |out, (first, last)| {
            if first == last {
                return out.put_u32(Attr::Lqpn, first);
            }
            out.put_u32(Attr::MinRange, first)?;
            out.put_u32(Attr::MaxRange, last)
        },
    )
}

/// The first and the last of each run of consecutive numbers.
pub(crate) fn runs(numbers: impl Iterator<Item = u32>) -> impl Iterator<Item = (u32, u32)> {
    let mut numbers = numbers.peekable();
    core::iter::from_fn(move || {
        let first = numbers.next()?;
        let mut last = first;
        while let Some(number) = numbers.next_if(|&number| number <= last.saturating_add(1)) {
            last = number;
        }
        Some((first, last))
    })
}
