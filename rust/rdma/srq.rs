// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use super::{Cq, Pd, Tracked};
use crate::bindings::{self, read_once};

tracked! {
    /// A shared receive queue.
    Srq, ib_srq, rdma_restrack_type_RDMA_RESTRACK_SRQ
}
hooked!(Srq, fill_res_srq_entry, fill_res_srq_entry_raw);

impl Srq {
    /// The type, as an `enum ib_srq_type`.
    #[inline]
    pub fn kind(&self) -> u8 {
        // SAFETY: The SRQ is valid, and its type is fixed.
        unsafe { (*self.as_raw()).srq_type as u8 }
    }

    /// The id of the PD.
    #[inline]
    pub fn pd(&self) -> Option<u32> {
        // SAFETY: The SRQ is valid, and keeps the PD that it was created on.
        unsafe { Pd::id_at((*self.as_raw()).pd) }
    }

    /// The id of the CQ, which only XRC and tag-matching SRQs have.
    #[inline]
    pub fn cq(&self) -> Option<u32> {
        // SAFETY: The SRQ is valid. Those types keep the CQ that they were created on.
        unsafe {
            let srq = self.as_raw();
            matches!(
                (*srq).srq_type,
                bindings::ib_srq_type_IB_SRQT_XRC | bindings::ib_srq_type_IB_SRQT_TM
            )
            .then(|| Cq::from_raw((*srq).ext.cq).id())
        }
    }

    /// Whether any QP receives from the SRQ.
    #[inline]
    pub fn is_used(&self) -> bool {
        // SAFETY: The SRQ is valid.
        unsafe { read_once!((*self.as_raw()).usecnt.counter) != 0 }
    }
}
