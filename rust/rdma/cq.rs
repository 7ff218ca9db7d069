// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use crate::bindings::{self, read_once};

tracked! {
    /// A completion queue.
    Cq, ib_cq, rdma_restrack_type_RDMA_RESTRACK_CQ
}
hooked!(Cq, fill_res_cq_entry, fill_res_cq_entry_raw);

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

    /// Where a kernel CQ is polled, as an `enum ib_poll_context`.
    #[inline]
    pub fn poll_context(&self) -> u8 {
        // SAFETY: The CQ is valid, and the value is set when it is created.
        unsafe { (*self.as_raw()).poll_ctx as u8 }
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
        // SAFETY: The CQ is valid. Its user object, and that object's context, are set before it is
        // created and released after it is destroyed. Like nldev, this trusts a driver not to
        // refuse the destroy when the context closes, which is a bug that the core warns of.
        unsafe {
            let uobject = (*self.as_raw()).uobject;
            if uobject.is_null() {
                return None;
            }
            let context = read_once!((*uobject).uevent.uobject.context);
            (!context.is_null()).then(|| (*context).res.id)
        }
    }
}
