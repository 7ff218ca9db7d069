// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use crate::bindings::{
    self,
    c_enum,
    read_once, //
};

tracked! {
    /// A completion queue.
    Cq, ib_cq, rdma_restrack_type_RDMA_RESTRACK_CQ
}
hooked!(Cq, fill_res_cq_entry, fill_res_cq_entry_raw);

c_enum! {
    /// Where a kernel CQ is polled, `IB_POLL_*`.
    pub enum PollContext: u32 = ib_poll_context_IB_POLL_ {
        Softirq = SOFTIRQ,
        Workqueue = WORKQUEUE,
        UnboundWorkqueue = UNBOUND_WORKQUEUE,
        Direct = DIRECT,
        _ => Other,
    }
}

impl Cq {
    /// How many completions fit.
    #[inline]
    pub fn capacity(&self) -> u32 {
        // SAFETY: The CQ is valid. A resize changes the value.
        unsafe { read_once!((*self.as_raw()).cqe) as u32 }
    }

    /// How many queues report to the CQ.
    #[inline]
    pub fn users(&self) -> u64 {
        // SAFETY: The CQ is valid.
        unsafe { read_once!((*self.as_raw()).usecnt.counter) as u64 }
    }

    /// Where a kernel CQ is polled.
    #[inline]
    pub fn poll_context(&self) -> PollContext {
        // SAFETY: The CQ is valid, and the value is set when it is created.
        PollContext::from_raw(unsafe { (*self.as_raw()).poll_ctx })
    }

    /// Whether interrupt moderation adapts to the load.
    #[inline]
    pub fn has_adaptive_moderation(&self) -> bool {
        // SAFETY: The CQ is valid, and the pointer is not followed.
        !unsafe { read_once!((*self.as_raw()).dim) }.is_null()
    }

    /// The id of a user CQ's context.
    #[inline]
    pub fn context(&self) -> Option<u32> {
        // SAFETY: The CQ is valid, and its user object is fixed.
        let uobject = unsafe { (*self.as_raw()).uobject };
        if uobject.is_null() {
            return None;
        }
        // SAFETY: The user object is released after the CQ is destroyed.
        let context = unsafe { read_once!((*uobject).uevent.uobject.context) };
        // SAFETY: So is its context. Like nldev, this trusts a driver not to refuse the destroy
        // when the context closes, which is a bug that the core warns of.
        (!context.is_null()).then(|| unsafe { (*context).res.id })
    }
}
