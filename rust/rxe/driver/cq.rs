// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_cq`.

use super::{channel, count, locked, Queue};
use crate::{
    bindings::{self, read_once},
    rdma,
    wire::{self, ArmState},
};
use core::marker::PhantomData;

/// A CQ.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Cq<'a>(*mut bindings::rxe_cq, PhantomData<&'a ()>);

impl<'a> Cq<'a> {
    /// # Safety
    ///
    /// `cq` must belong to an rxe device.
    pub(super) unsafe fn new(cq: &'a rdma::Cq) -> Self {
        // SAFETY: rxe embeds each of its `ib_cq`s in an `rxe_cq`.
        let raw = unsafe { kernel::container_of!(cq.as_raw(), bindings::rxe_cq, ibcq) };
        // INVARIANT: The borrow of `cq` says so.
        Self(raw, PhantomData)
    }

    /// Gives the CQ, its ring and its consumer to `work`, which runs under a spinlock.
    pub(crate) fn read<R>(self, work: impl FnOnce(wire::Cq, &Queue<'_>, &Consumer) -> R) -> R {
        let cq = self.0;
        // SAFETY: By the invariant `cq` is alive. A resize swaps the ring under `cq_lock`, and
        // `work` cannot keep the `Queue` or the `Consumer` beyond that lock.
        unsafe {
            locked(&raw mut (*cq).cq_lock, || {
                let section = wire::Cq {
                    cqn: read_once!((*cq).ibcq.res.id),
                    index: read_once!((*cq).elem.index),
                    kernel: !(*cq).is_user,
                    arm_state: arm_state(read_once!((*cq).notify).into()),
                    num_wq: count(read_once!((*cq).num_wq.counter)),
                    overruns: read_once!((*cq).overruns),
                };
                let ring = Queue::new((*cq).queue, wire::Queue::CQ, None);
                // INVARIANT: The lock is held until `work` returns.
                work(section, &ring, &Consumer(cq))
            })
        }
    }

    pub(super) fn device(self) -> *mut bindings::ib_device {
        // SAFETY: By the invariant the CQ is alive, and its device is fixed.
        unsafe { (*self.0).ibcq.device }
    }

    pub(crate) fn channel(self) -> Option<wire::Channel> {
        let cq = self.0;
        // SAFETY: By the invariant `cq` is alive. The context of a process's CQ is fixed, and is
        // null or its channel's queue, to which uverbs holds a reference until the CQ has gone.
        unsafe {
            let queue = (*cq).ibcq.cq_context;
            let has_channel = !(*cq).ibcq.uobject.is_null() && !queue.is_null();
            has_channel.then(|| channel::describe(queue.cast()))
        }
    }
}

/// What rxe knows of how a CQ is polled.
///
/// # Invariants
///
/// The CQ is alive, and this thread holds its `cq_lock`.
pub(crate) struct Consumer(*mut bindings::rxe_cq);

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
