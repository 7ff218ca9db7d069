// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_srq`.

use super::{
    count,
    live::{
        field,
        Live, //
    },
    Queue, //
};
use crate::{
    bindings,
    rdma,
    slot::{
        Format,
        Work, //
    },
    wire, //
};
use kernel::sync::SpinLockIrq;

/// An SRQ.
///
/// # Invariants
///
/// It is fully created, and is not destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Srq<'a>(Live<'a, bindings::rxe_srq>);

impl<'a> Srq<'a> {
    /// # Safety
    ///
    /// `srq` must belong to an rxe device.
    pub(super) unsafe fn new(srq: &'a rdma::Srq) -> Self {
        // SAFETY: rxe embeds each of its `ib_srq`s in an `rxe_srq`.
        let raw = unsafe { kernel::container_of!(srq.as_raw(), bindings::rxe_srq, ibsrq) };
        // SAFETY: The borrow of `srq` keeps it alive.
        // INVARIANT: It also says that it is fully created.
        Self(unsafe { Live::new(raw) })
    }

    pub(crate) fn id(self) -> u32 {
        let srq = self.0;
        field!(srq.ibsrq.res.id)
    }

    /// Gives the SRQ and its ring to `work`, which runs under a spinlock.
    pub(crate) fn read<R>(self, work: impl FnOnce(wire::Srq, &Queue<'_>) -> R) -> R {
        let srq = self.0;
        let pd = field!(srq.ibsrq.pd);
        // SAFETY: An SRQ keeps its PD alive.
        let pd = unsafe { Live::new(pd) };
        let lock = field!(&raw srq.rq.consumer_lock);
        // SAFETY: By the invariant the SRQ, and so its lock, is initialised and alive.
        let _guard = unsafe { SpinLockIrq::from_raw(lock) }.lock();
        let section = wire::Srq {
            kernel: field!(srq.ibsrq.uobject).is_null(),
            pdn: field!(pd.res.id),
            limit: count(field!(srq.limit)),
            error: field!(srq.error) != 0,
            num_qp: count(field!(srq.ibsrq.usecnt.counter)),
        };
        let format = Format {
            work: Work::Receive,
            max_sge: count(field!(srq.rq.max_sge)),
            kernel: section.kernel,
        };
        let queue = field!(srq.rq.queue);
        // SAFETY: A resize swaps the ring under this lock, beyond which `work` cannot keep it.
        let ring = unsafe { Queue::new(queue, wire::Queue::SRQ, Some(format)) };
        work(section, &ring)
    }
}
