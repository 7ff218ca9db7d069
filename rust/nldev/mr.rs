// SPDX-License-Identifier: GPL-2.0

//! The entry of a memory region.

use crate::{
    kind::{Context, Kind},
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{nldev::attr, Mr, Tracked},
};
use kernel::prelude::*;

impl Kind for Mr {
    type Object = Self;

    const TABLE: u16 = attr::RES_MR;
    const ENTRY: u16 = attr::RES_MR_ENTRY;
    const ID: u16 = attr::RES_MRN;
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
            out.put_u32(attr::RES_RKEY, self.rkey())?;
            out.put_u32(attr::RES_LKEY, self.lkey())?;
        }
        out.put_u64(attr::RES_MRLEN, self.length(), attr::PAD)?;
        out.put_u32(attr::RES_MRN, self.id())?;
        if let Some(pd) = self.pd() {
            out.put_u32(attr::RES_PDN, pd)?;
        }
        owner::put(out, self.owner())
    }
}
