// SPDX-License-Identifier: GPL-2.0

//! The entry of a protection domain.

use crate::{
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    rdma::{
        nldev::Attr,
        Pd,
        Tracked, //
    },
};
use kernel::prelude::*;

impl Kind for Pd {
    type Object = Self;

    const TABLE: Attr = Attr::Pd;
    const ENTRY: Attr = Attr::PdEntry;
    const ID: Attr = Attr::Pdn;
    const HAS_KEYS: bool = true;

    fn pd(pd: &Self) -> Option<u32> {
        Some(pd.id())
    }

    #[inline]
    fn belongs_to(pd: &Self, pid: u32) -> bool {
        #[cfg(CONFIG_INFINIBAND_SHARED_PD)]
        if let Some(sharers) = pd.sharers() {
            return crate::sharers::matches(&sharers, pid);
        }
        owner::matches(pd.owner(), pid)
    }

    fn put(pd: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        if cx.shows_keys {
            out.put_u32(Attr::LocalDmaLkey, pd.local_dma_lkey())?;
            if let Some(key) = pd.unsafe_global_rkey() {
                out.put_u32(Attr::UnsafeGlobalRkey, key)?;
            }
        }
        out.put_u64(Attr::Usecnt, pd.users(), Attr::Pad)?;
        out.put_u32(Attr::Pdn, pd.id())?;

        #[cfg(CONFIG_INFINIBAND_SHARED_PD)]
        if let Some(sharers) = pd.sharers() {
            return crate::sharers::put(out, &sharers, cx.fit);
        }
        if let Some(context) = pd.context() {
            out.put_u32(Attr::Ctxn, context)?;
        }
        owner::put(out, pd.owner())
    }
}
