// SPDX-License-Identifier: GPL-2.0

//! The entry of a memory region.

use crate::{
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{
        nldev::Attr,
        Mr,
        Tracked, //
    },
};
use kernel::prelude::*;

impl Kind for Mr {
    type Object = Self;

    const TABLE: Attr = Attr::Mr;
    const ENTRY: Attr = Attr::MrEntry;
    const ID: Attr = Attr::Mrn;
    const HAS_KEYS: bool = true;

    fn pd(mr: &Self) -> Option<u32> {
        mr.pd()
    }

    fn put(mr: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        mr.identify(out, cx)?;
        cx.put_driver_attributes(mr, out)
    }
}

impl Identify for Mr {
    #[inline]
    fn identify(&self, out: &mut Writer, cx: &Context<'_>) -> Result {
        if cx.shows_keys {
            out.put_u32(Attr::Rkey, self.rkey())?;
            out.put_u32(Attr::Lkey, self.lkey())?;
        }
        out.put_u64(Attr::Mrlen, self.length(), Attr::Pad)?;
        out.put_u32(Attr::Mrn, self.id())?;
        if let Some(pd) = self.pd() {
            out.put_u32(Attr::Pdn, pd)?;
        }
        owner::put(out, self.owner())
    }
}
