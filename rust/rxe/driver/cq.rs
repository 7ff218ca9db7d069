// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_cq`.

use super::{
    channel,
    count,
    live::{
        field,
        Live, //
    },
    Queue, //
};
use crate::{
    bindings,
    rdma, //
    wire::{
        self,
        ArmState, //
    },
};
use kernel::sync::SpinLockIrq;

/// A CQ.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Cq<'a>(Live<'a, bindings::rxe_cq>);

impl<'a> Cq<'a> {
    /// # Safety
    ///
    /// `cq` must belong to an rxe device.
    pub(super) unsafe fn new(cq: &'a rdma::Cq) -> Self {
        // SAFETY: rxe embeds each of its `ib_cq`s in an `rxe_cq`.
        let raw = unsafe { kernel::container_of!(cq.as_raw(), bindings::rxe_cq, ibcq) };
        // SAFETY: The borrow of `cq` keeps it alive.
        // INVARIANT: It also says that it is fully created.
        Self(unsafe { Live::new(raw) })
    }

    /// Gives the CQ, its ring and its consumer to `work`, which runs under a spinlock.
    pub(crate) fn read<R>(self, work: impl FnOnce(wire::Cq, &Queue<'_>, &Consumer) -> R) -> R {
        let cq = self.0;
        // SAFETY: By the invariant the CQ is alive, and the flag is fixed.
        let kernel = !unsafe { (*cq.as_raw()).is_user };
        let lock = field!(&raw cq.cq_lock);
        // SAFETY: By the invariant the CQ, and so its lock, is initialised and alive.
        let _guard = unsafe { SpinLockIrq::from_raw(lock) }.lock();
        let section = wire::Cq {
            cqn: field!(cq.ibcq.res.id),
            index: field!(cq.elem.index),
            kernel,
            arm_state: arm_state(field!(cq.notify).into()),
            num_wq: count(field!(cq.num_wq.counter)),
            overruns: field!(cq.overruns),
        };
        let queue = field!(cq.queue);
        // SAFETY: A resize swaps the ring under `cq_lock`, beyond which `work` cannot keep it.
        let ring = unsafe { Queue::new(queue, wire::Queue::CQ, None) };
        // INVARIANT: The lock is held until `work` returns.
        work(section, &ring, &Consumer(cq.as_raw()))
    }

    #[cfg(CONFIG_RDMA_RXE_HISTORY)]
    pub(super) fn device(self) -> *mut bindings::ib_device {
        let cq = self.0;
        field!(cq.ibcq.device)
    }

    pub(crate) fn channel(self) -> Option<wire::Channel> {
        let cq = self.0;
        let queue = field!(cq.ibcq.cq_context);
        let has_channel = !field!(cq.ibcq.uobject).is_null() && !queue.is_null();
        // SAFETY: The context of a process's CQ is fixed, and is null or its channel's queue, to
        // which uverbs holds a reference until the CQ has gone.
        has_channel.then(|| channel::describe(unsafe { Live::new(queue.cast()) }))
    }
}

/// What rxe knows of how a CQ is polled.
///
/// # Invariants
///
/// The CQ is alive, and this thread holds its `cq_lock`.
#[cfg_attr(not(CONFIG_RDMA_RXE_HISTORY), expect(dead_code))]
pub(crate) struct Consumer(*mut bindings::rxe_cq);

#[cfg(CONFIG_RDMA_RXE_HISTORY)]
impl Consumer {
    /// Whether it has ever passed the producer, given that the CQ now seems to hold `depth`.
    ///
    /// This is the test that rxe makes at each post. The answer is kept in the same way, because
    /// a consumer that goes on polling wipes out the evidence.
    pub(crate) fn has_overtaken(&self, depth: u32) -> bool {
        let cq = self.0;
        // SAFETY: By the invariant `cq` is alive, and the lock that guards both fields is held.
        unsafe {
            (*cq).overtaken |= depth > (*cq).posted_depth;
            (*cq).overtaken
        }
    }
}

fn arm_state(notify: u32) -> ArmState {
    if notify & bindings::ib_cq_notify_flags_IB_CQ_NEXT_COMP != 0 {
        ArmState::NEXT
    } else if notify & bindings::ib_cq_notify_flags_IB_CQ_SOLICITED != 0 {
        ArmState::SOLICITED
    } else {
        ArmState::UNARMED
    }
}
