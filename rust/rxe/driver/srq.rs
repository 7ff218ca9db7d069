// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_srq`.

use super::{count, locked, Queue};
use crate::{
    bindings::{self, read_once},
    rdma,
    slot::{Format, Work},
    wire,
};
use core::marker::PhantomData;

/// An SRQ.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Srq<'a>(*mut bindings::rxe_srq, PhantomData<&'a ()>);

impl<'a> Srq<'a> {
    /// # Safety
    ///
    /// `srq` must belong to an rxe device.
    pub(super) unsafe fn new(srq: &'a rdma::Srq) -> Self {
        // SAFETY: rxe embeds each of its `ib_srq`s in an `rxe_srq`.
        let raw = unsafe { kernel::container_of!(srq.as_raw(), bindings::rxe_srq, ibsrq) };
        // INVARIANT: The borrow of `srq` says so.
        Self(raw, PhantomData)
    }

    pub(crate) fn id(self) -> u32 {
        let srq = self.0;
        // SAFETY: By the invariant `srq` is alive.
        unsafe { read_once!((*srq).ibsrq.res.id) }
    }

    /// Gives the SRQ and its ring to `work`, which runs under a spinlock.
    pub(crate) fn read<R>(self, work: impl FnOnce(wire::Srq, &Queue<'_>) -> R) -> R {
        let srq = self.0;
        // SAFETY: By the invariant `srq` is alive, and it keeps its PD alive. A resize swaps the
        // ring under the consumer lock, and `work` cannot keep the `Queue` beyond that lock.
        unsafe {
            locked(&raw mut (*srq).rq.consumer_lock, || {
                let (pd, queue) = ((*srq).ibsrq.pd, (*srq).rq.queue);
                let section = wire::Srq {
                    kernel: read_once!((*srq).ibsrq.uobject).is_null(),
                    pdn: read_once!((*pd).res.id),
                    limit: count(read_once!((*srq).limit)),
                    error: read_once!((*srq).error) != 0,
                    num_qp: count(read_once!((*srq).ibsrq.usecnt.counter)),
                };
                let format = Format {
                    work: Work::Receive,
                    max_sge: count(read_once!((*srq).rq.max_sge)),
                    kernel: section.kernel,
                };
                work(section, &Queue::new(queue, wire::Queue::SRQ, Some(format)))
            })
        }
    }
}
