// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_mr`.

use super::{
    count,
    live::{
        field,
        Live, //
    },
};
use crate::{
    bindings,
    rdma, //
    wire::{
        self,
        Access,
        MrState,
        MrType, //
    },
};
use kernel::page::PAGE_SHIFT;

/// An MR.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Mr<'a>(Live<'a, bindings::rxe_mr>);

impl<'a> Mr<'a> {
    /// # Safety
    ///
    /// `mr` must belong to an rxe device.
    pub(super) unsafe fn new(mr: &'a rdma::Mr) -> Self {
        // SAFETY: rxe embeds each of its `ib_mr`s in an `rxe_mr`.
        let raw = unsafe { kernel::container_of!(mr.as_raw(), bindings::rxe_mr, ibmr) };
        // SAFETY: The borrow of `mr` keeps it alive.
        // INVARIANT: It also says that it is fully created.
        Self(unsafe { Live::new(raw) })
    }

    pub(crate) fn id(self) -> u32 {
        let mr = self.0;
        field!(mr.ibmr.res.id)
    }

    pub(crate) fn section(self) -> wire::Mr {
        let mr = self.0;
        let mr_type = MrType(field!(mr.ibmr.type_.0) as u8);
        let user = mr_type == MrType::USER;
        let pages = field!(mr.nbuf);
        // Re-registration can flip the flag, but not the way that the memory is held.
        let mut access = field!(mr.access) as u32 & !Access::ON_DEMAND.0;
        // SAFETY: By the invariant the MR is alive. rxe never replaces its `umem`.
        if unsafe { bindings::is_odp_mr(mr.as_raw()) } {
            access |= Access::ON_DEMAND.0;
        }
        wire::Mr {
            mr_type,
            state: MrState(field!(mr.state) as u8),
            access: Access(access),
            lkey: field!(mr.lkey),
            rkey: field!(mr.rkey),
            iova: user.then_some(field!(mr.ibmr.iova)),
            length: field!(mr.ibmr.length),
            // The page table of an on-demand MR is empty.
            pinned_bytes: u64::from(if user { pages } else { 0 }) << PAGE_SHIFT,
            page_shift: field!(mr.page_shift) as u8,
            pages,
            num_mw: count(field!(mr.num_mw.counter)),
        }
    }
}
