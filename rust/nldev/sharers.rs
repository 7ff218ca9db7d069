// SPDX-License-Identifier: GPL-2.0

//! The owners of a PD that has been exported.

use crate::{
    index::{
        Builder,
        Index, //
    },
    kind::Fit,
    netlink::Writer,
    owner,
    rdma::{
        nldev::Attr,
        Owner,
        Pd,
        Sharers,
        Tracked, //
    },
    table::Table, //
};
use kernel::prelude::*;

const CONTEXTS: Table = Table {
    kind: Attr::Ctx,
    row: Attr::CtxEntry,
    is_flagged: false,
    leave: 0,
};

/// The PD belongs to each sharer, and is without an owner only when all have exited.
#[inline]
pub(crate) fn matches(sharers: &Sharers<'_>, pid: u32) -> bool {
    let mut matches = sharers
        .iter()
        .map(|sharer| owner::matches(Owner::User(sharer.creator()), pid));
    match pid {
        owner::EXITED => matches.all(|exited| exited),
        _ => matches.any(|is_match| is_match),
    }
}

/// Names the oldest context and the oldest process in view, and lists all if there are several.
pub(crate) fn put(out: &mut Writer, sharers: &Sharers<'_>, fit: Fit) -> Result {
    if let Some(oldest) = sharers.iter().next() {
        out.put_u32(Attr::Ctxn, oldest.context())?;
    }
    owner::put_pid(out, sharers.iter().find_map(|s| owner::pid(s.creator())))?;
    if sharers.count() == 1 {
        return Ok(());
    }
    CONTEXTS.put(
        out,
        fit,
        || sharers.count(),
        sharers.iter(),
        |out, sharer| {
            out.put_u32(Attr::Ctxn, sharer.context())?;
            owner::put_pid(out, owner::pid(sharer.creator()))
        },
    )
}

/// The ids of the contexts that hold `pd`, if it has been exported.
pub(crate) fn index(pd: &Pd) -> Result<Option<Index>> {
    let Some(count) = pd.sharers().map(|sharers| sharers.count()) else {
        return Ok(None);
    };
    let mut index = Builder::default();
    index.reserve(count)?;
    // Oldest first, so only sharers that came after the dump began can be left out.
    for sharer in pd.sharers().iter().flat_map(Sharers::iter) {
        if !index.try_add(pd.id() as usize, sharer.context()) {
            break;
        }
    }
    Ok(Some(index.finish()))
}
