// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use super::{
    Cq,
    Pd,
    Tracked, //
};
use crate::bindings::{
    self,
    c_enum,
    read_once, //
};

tracked! {
    /// A shared receive queue.
    Srq, ib_srq, rdma_restrack_type_RDMA_RESTRACK_SRQ
}
hooked!(Srq, fill_res_srq_entry, fill_res_srq_entry_raw);

c_enum! {
    /// The type of an SRQ, `IB_SRQT_*`.
    pub enum SrqType: u32 = ib_srq_type_IB_SRQT_ {
        Basic = BASIC,
        Xrc = XRC,
        TagMatching = TM,
        _ => Other,
    }
}

impl Srq {
    /// The type.
    #[inline]
    pub fn kind(&self) -> SrqType {
        // SAFETY: The SRQ is valid, and its type is fixed.
        SrqType::from_raw(unsafe { (*self.as_raw()).srq_type })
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
        let has_cq = matches!(self.kind(), SrqType::Xrc | SrqType::TagMatching);
        // SAFETY: The SRQ is valid. Those types keep the CQ that they were created on.
        has_cq.then(|| unsafe { Cq::from_raw((*self.as_raw()).ext.cq) }.id())
    }

    /// Whether any QP receives from the SRQ.
    #[inline]
    pub fn is_used(&self) -> bool {
        // SAFETY: The SRQ is valid.
        unsafe { read_once!((*self.as_raw()).usecnt.counter) != 0 }
    }
}
