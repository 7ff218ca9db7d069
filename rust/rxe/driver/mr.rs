// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_mr`.

use super::count;
use crate::{
    bindings::{self, read_once},
    rdma,
    wire::{self, Access, MrState, MrType},
};
use core::marker::PhantomData;
use kernel::page::PAGE_SHIFT;

/// An MR.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Mr<'a>(*mut bindings::rxe_mr, PhantomData<&'a ()>);

impl<'a> Mr<'a> {
    /// # Safety
    ///
    /// `mr` must belong to an rxe device.
    pub(super) unsafe fn new(mr: &'a rdma::Mr) -> Self {
        // SAFETY: rxe embeds each of its `ib_mr`s in an `rxe_mr`.
        let raw = unsafe { kernel::container_of!(mr.as_raw(), bindings::rxe_mr, ibmr) };
        // INVARIANT: The borrow of `mr` says so.
        Self(raw, PhantomData)
    }

    pub(crate) fn id(self) -> u32 {
        let mr = self.0;
        // SAFETY: By the invariant `mr` is alive.
        unsafe { read_once!((*mr).ibmr.res.id) }
    }

    pub(crate) fn section(self) -> wire::Mr {
        let mr = self.0;
        // SAFETY: By the invariant `mr` is alive. rxe never replaces its `umem`.
        unsafe {
            let mr_type = MrType(read_once!((*mr).ibmr.type_) as u8);
            let user = mr_type == MrType::USER;
            let pages = read_once!((*mr).nbuf);
            // Re-registration can flip the flag, but not the way that the memory is held.
            let mut access = read_once!((*mr).access) as u32 & !Access::ON_DEMAND.0;
            if bindings::is_odp_mr(mr) {
                access |= Access::ON_DEMAND.0;
            }
            wire::Mr {
                mr_type,
                state: MrState(read_once!((*mr).state) as u8),
                access: Access(access),
                lkey: read_once!((*mr).lkey),
                rkey: read_once!((*mr).rkey),
                iova: user.then_some(read_once!((*mr).ibmr.iova)),
                length: read_once!((*mr).ibmr.length),
                // The page table of an on-demand MR is empty.
                pinned_bytes: u64::from(if user { pages } else { 0 }) << PAGE_SHIFT,
                page_shift: read_once!((*mr).page_shift) as u8,
                pages,
                num_mw: count(read_once!((*mr).num_mw.counter)),
            }
        }
    }
}
