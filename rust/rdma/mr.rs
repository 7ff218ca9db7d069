// SPDX-License-Identifier: GPL-2.0

//! Memory regions.

use super::{
    Pd,
    Tracked, //
};
use crate::bindings::{
    self,
    read_once, //
};

tracked! {
    /// A memory region.
    Mr, ib_mr, rdma_restrack_type_RDMA_RESTRACK_MR
}
hooked!(Mr, fill_res_mr_entry, fill_res_mr_entry_raw);

impl Mr {
    /// The key with which local work requests name the region.
    #[inline]
    pub fn lkey(&self) -> u32 {
        // SAFETY: The MR is valid. Fast registration changes the value.
        unsafe { read_once!((*self.as_raw()).lkey) }
    }

    /// The key with which peers name the region.
    #[inline]
    pub fn rkey(&self) -> u32 {
        // SAFETY: The MR is valid. Fast registration changes the value.
        unsafe { read_once!((*self.as_raw()).rkey) }
    }

    /// The length in bytes.
    #[inline]
    pub fn length(&self) -> u64 {
        // SAFETY: The MR is valid. Registering it again changes the value.
        unsafe { read_once!((*self.as_raw()).length) }
    }

    /// The id of a user MR's PD.
    #[inline]
    pub fn pd(&self) -> Option<u32> {
        if !self.is_user() {
            return None;
        }
        // SAFETY: The MR is valid. Moving it to another PD takes it out of the tracker and drains
        // the references to it before the old PD is let go.
        unsafe { Pd::id_at(read_once!((*self.as_raw()).pd)) }
    }
}
