// SPDX-License-Identifier: GPL-2.0

//! The entry of a user context.

use crate::{
    index::{Builder, Index},
    kind::{Context, Kind},
    netlink::Writer,
    owner,
    rdma::{nldev::attr, Device, Pd, Resource, Tracked, Ucontext},
};
use kernel::prelude::*;

impl Kind for Ucontext {
    type Object = Self;

    const TABLE: u16 = attr::RES_CTX;
    const ENTRY: u16 = attr::RES_CTX_ENTRY;
    const ID: u16 = attr::RES_CTXN;

    /// A dump filtered by PD follows that PD's sharers, and never visits the other contexts.
    #[inline]
    fn next<'a>(cx: &mut Context<'a>, from: u32) -> Result<Option<Resource<'a, Self>>> {
        let Some(pd) = cx.query.pd else {
            return Ok(cx.find::<Self>(from));
        };
        let (device, pid) = (cx.device, cx.query.pid);
        Ok(Index::cached(cx.index, || index_sharers(device, pd))?
            .members(pd, from)
            .filter_map(|id| device.get::<Self>(id).ok())
            .find(|context| pid.is_none_or(|pid| Self::belongs_to(context, pid))))
    }

    fn put(context: &Self, out: &mut Writer, _: &mut Context<'_>) -> Result {
        if context.is_user() {
            out.put_u32(attr::RES_CTXN, context.id())?;
            owner::put(out, context.owner())?;
        }
        Ok(())
    }
}

fn index_sharers(device: &Device, id: u32) -> Result<Index> {
    let mut index = Builder::default();
    if let Ok(pd) = device.get::<Pd>(id) {
        let count = pd.sharers().count();
        index.reserve(count)?;
        // Oldest first, so only sharers that came after the dump began can be left out.
        for sharer in pd.sharers().iter() {
            if !index.try_add(id, sharer.context()) {
                break;
            }
        }
    }
    Ok(index.finish())
}
