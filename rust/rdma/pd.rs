// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use super::Tracked;
use crate::bindings::{
    self,
    read_once, //
};

tracked! {
    /// A protection domain.
    Pd, ib_pd, rdma_restrack_type_RDMA_RESTRACK_PD
}

impl Pd {
    /// The id of the PD at `raw`, if there is one.
    ///
    /// # Safety
    ///
    /// `raw` must be null or meet the invariants of a [`Pd`] during the call.
    #[inline]
    pub(super) unsafe fn id_at(raw: *mut bindings::ib_pd) -> Option<u32> {
        // SAFETY: By the caller's promise.
        (!raw.is_null()).then(|| unsafe { Self::from_raw(raw) }.id())
    }

    /// The key with which kernel users address memory directly.
    #[inline]
    pub fn local_dma_lkey(&self) -> u32 {
        // SAFETY: The PD is valid. A kernel PD gets its keys after it can be found.
        unsafe { read_once!((*self.as_raw()).local_dma_lkey) }
    }

    /// The key that opens all memory to peers, if the PD has one.
    #[inline]
    pub fn unsafe_global_rkey(&self) -> Option<u32> {
        let pd = self.as_raw();
        // SAFETY: The PD is valid, and its flags are fixed.
        let (flags, key) = unsafe { ((*pd).flags, read_once!((*pd).unsafe_global_rkey)) };
        (flags & bindings::ib_pd_flags_IB_PD_UNSAFE_GLOBAL_RKEY != 0).then_some(key)
    }

    /// The id of a user PD's context.
    #[cfg(not(CONFIG_INFINIBAND_SHARED_PD))]
    #[inline]
    pub fn context(&self) -> Option<u32> {
        // SAFETY: The PD is valid, and its user object is fixed.
        let uobject = unsafe { (*self.as_raw()).uobject };
        if uobject.is_null() {
            return None;
        }
        // SAFETY: The user object is released after the PD is destroyed.
        let context = unsafe { read_once!((*uobject).context) };
        // SAFETY: So is its context, unless the driver refuses the destroy, as for a CQ.
        (!context.is_null()).then(|| unsafe { (*context).res.id })
    }

    /// How many objects use the PD.
    #[inline]
    pub fn users(&self) -> u64 {
        // SAFETY: The PD is valid.
        unsafe { read_once!((*self.as_raw()).usecnt.counter) as u64 }
    }
}
