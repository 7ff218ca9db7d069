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
        Owner,
        Pd,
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

impl Kind for Pd {
    type Object = Self;

    const TABLE: Attr = Attr::Pd;
    const ENTRY: Attr = Attr::PdEntry;
    const ID: Attr = Attr::Pdn;
    const HAS_KEYS: bool = true;

    fn pd(pd: &Self) -> Option<u32> {
        Some(pd.id())
    }

    /// A PD belongs to each sharer, and is without an owner only when all have exited.
    #[inline]
    fn belongs_to(pd: &Self, pid: u32) -> bool {
        let sharers = pd.sharers();
        let mut matches = sharers
            .iter()
            .map(|sharer| owner::matches(Owner::User(sharer.creator()), pid));
        if pid == owner::EXITED {
            sharers.count() > 0 && matches.all(|exited| exited)
        } else {
            matches.any(|is_match| is_match)
        }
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

        let sharers = pd.sharers();
        let Some(oldest) = sharers.iter().next() else {
            return owner::put(out, pd.owner());
        };
        out.put_u32(Attr::Ctxn, oldest.context())?;
        owner::put_pid(out, sharers.iter().find_map(|s| owner::pid(s.creator())))?;

        if sharers.count() > 1 {
            CONTEXTS.put(
                out,
                cx.fit,
                || sharers.count(),
                sharers.iter(),
                |out, sharer| {
                    out.put_u32(Attr::Ctxn, sharer.context())?;
                    owner::put_pid(out, owner::pid(sharer.creator()))
                },
            )?;
        }
        Ok(())
    }
}
