// SPDX-License-Identifier: GPL-2.0

//! The entry of a user context.

use crate::{
    index::{
        Builder,
        Index, //
    },
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    rdma::{
        nldev::Attr,
        Device,
        Pd,
        Resource,
        Tracked,
        Ucontext, //
    },
};
use kernel::prelude::*;

impl Kind for Ucontext {
    type Object = Self;

    const TABLE: Attr = Attr::Ctx;
    const ENTRY: Attr = Attr::CtxEntry;
    const ID: Attr = Attr::Ctxn;

    /// A dump filtered by PD follows that PD's holders, and never visits the other contexts.
    #[inline]
    fn next<'a>(cx: &mut Context<'a>, from: u32) -> Result<Option<Resource<'a, Self>>> {
        let Some(pd) = cx.query.pd else {
            return Ok(cx.find::<Self>(from));
        };
        let (device, pid) = (cx.device, cx.query.pid);
        Ok(Index::cached(cx.index, || index_holders(device, pd))?
            .members(pd as usize, from)
            .filter_map(|id| device.get::<Self>(id).ok())
            .find(|context| pid.is_none_or(|pid| Self::belongs_to(context, pid))))
    }

    fn put(context: &Self, out: &mut Writer, _: &mut Context<'_>) -> Result {
        if context.is_user() {
            out.put_u32(Attr::Ctxn, context.id())?;
            owner::put(out, context.owner())?;
        }
        Ok(())
    }
}

fn index_holders(device: &Device, id: u32) -> Result<Index> {
    let mut index = Builder::default();
    if let Ok(pd) = device.get::<Pd>(id) {
        #[cfg(CONFIG_INFINIBAND_SHARED_PD)]
        if let Some(sharers) = crate::sharers::index(&pd)? {
            return Ok(sharers);
        }
        if let Some(context) = pd.context() {
            index.reserve(1)?;
            index.try_add(id as usize, context);
        }
    }
    Ok(index.finish())
}
