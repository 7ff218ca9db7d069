// SPDX-License-Identifier: GPL-2.0

//! The entry of a shared receive queue.

use crate::{
    index::{Builder, Index},
    kind::{Context, Kind},
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{nldev::attr, Device, Qp, Srq, Tracked},
    table::Table,
};
use kernel::prelude::*;

const NLA_F_NESTED: u16 = 1 << 15;

const QPS: Table = Table {
    kind: attr::RES_QP | NLA_F_NESTED,
    row: attr::RES_QP_ENTRY | NLA_F_NESTED,
    // For the owner and the driver's attributes.
    leave: 1024,
};

impl Kind for Srq {
    type Object = Self;

    const TABLE: u16 = attr::RES_SRQ;
    const ENTRY: u16 = attr::RES_SRQ_ENTRY;
    const ID: u16 = attr::RES_SRQN;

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
    out.put_u32(attr::RES_SRQN, srq.id())?;
    out.put_u8(attr::RES_TYPE, srq.kind())?;
    if let Some(pd) = srq.pd() {
        out.put_u32(attr::RES_PDN, pd)?;
    }
    if let Some(cq) = srq.cq() {
        out.put_u32(attr::RES_CQN, cq)?;
    }
    Ok(())
}

fn put_qps(srq: &Srq, out: &mut Writer, cx: &mut Context<'_>) -> Result {
    if !srq.is_used() {
        out.nest(QPS.kind)?.end();
        return Ok(());
    }
    let only = (!cx.is_dump).then(|| srq.id());
    let qps = Index::cached(cx.index, || index_qps(cx.device, only))?.members(srq.id(), 0);
    QPS.put(out, cx.fit, qps.len(), runs(qps), |out, (first, last)| {
        if first == last {
            return out.put_u32(attr::RES_LQPN, first);
        }
        out.put_u32(attr::MIN_RANGE, first)?;
        out.put_u32(attr::MAX_RANGE, last)
    })
}

/// Indexes the QPs of every SRQ, or of `only` one. Nothing leads from an SRQ to its QPs, so this
/// takes a walk over all QPs, which a dump makes only once.
fn index_qps(device: &Device, only: Option<u32>) -> Result<Index> {
    let mut index = Builder::default();
    let mut from = 0;
    // The search runs under a spinlock, so it stops at the QP for which the index must grow.
    while let Some(qp) = device.find(from, true, |qp: &Qp| {
        qp.srq()
            .filter(|&srq| only.is_none_or(|only| only == srq))
            .is_some_and(|srq| !index.try_add(srq, qp.number()))
    }) {
        from = qp.id();
        drop(qp);
        index.reserve(64)?;
    }
    Ok(index.finish())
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
