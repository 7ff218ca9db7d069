// SPDX-License-Identifier: GPL-2.0

//! Safe access to rxe's private objects, to its provider hook and to debugfs.
//!
//! rxe's tasks update most of a QP under no lock, and a reader must not slow them down. So each
//! field is read once, and a section is not an atomic snapshot. No pointer is
//! followed unless it is fixed for the object's life or its lock is held.

mod ah;
mod channel;
mod cq;
#[cfg(CONFIG_DEBUG_FS)]
pub(crate) mod debugfs;
mod destroyed;
#[cfg(CONFIG_DEBUG_FS)]
mod device;
mod layout;
mod live;
mod mr;
mod notes;
mod provider;
mod qp;
mod queue;
mod srq;

#[cfg(CONFIG_DEBUG_FS)]
pub(crate) use self::device::RxeDevice;
pub(crate) use self::{
    cq::Cq,
    destroyed::{
        Destroyed,
        Process,
        ProcessKey, //
    },
    mr::Mr,
    provider::{
        Provider,
        Registration, //
    },
    qp::Qp,
    queue::Queue,
    srq::Srq, //
};

use crate::{
    bindings,
    rdma::{
        self,
        Tracked, //
    },
};
use kernel::types::ScopeGuard;

/// An object of an rxe device, which cannot be destroyed during `'a`.
#[derive(Clone, Copy)]
pub(crate) enum Object<'a> {
    Qp(Qp<'a>),
    Cq(Cq<'a>),
    Mr(Mr<'a>),
    Srq(Srq<'a>),
}

impl Object<'_> {
    /// # Safety
    ///
    /// `res` must belong to an rxe device, and be fully created. Nothing may take the object apart
    /// during the lifetime of the result, which a restrack reference ensures.
    unsafe fn from_res(res: *mut bindings::rdma_restrack_entry) -> Option<Self> {
        // SAFETY: By the caller's promise `res` is valid, and its type is fixed.
        Some(match unsafe { (*res).type_ } {
            // SAFETY: That is its type, and the caller promises the rest.
            rdma::Qp::TYPE => Self::Qp(unsafe { Qp::new(rdma::object_of(res)) }),
            // SAFETY: As above.
            rdma::Cq::TYPE => Self::Cq(unsafe { Cq::new(rdma::object_of(res)) }),
            // SAFETY: As above.
            rdma::Mr::TYPE => Self::Mr(unsafe { Mr::new(rdma::object_of(res)) }),
            // SAFETY: As above.
            rdma::Srq::TYPE => Self::Srq(unsafe { Srq::new(rdma::object_of(res)) }),
            _ => return None,
        })
    }
}

/// Runs `work`, which must not sleep, with one of rxe's spinlocks held and interrupts off.
///
/// # Safety
///
/// `lock` must be an initialised spinlock that outlives the call.
unsafe fn locked<R>(lock: *mut bindings::spinlock_t, work: impl FnOnce() -> R) -> R {
    // SAFETY: The caller vouches for `lock`.
    let flags = unsafe { bindings::rxe_lock(lock) };
    // SAFETY: This thread took the lock just above, which gave `flags`.
    let _unlock = ScopeGuard::new(|| unsafe { bindings::rxe_unlock(lock, flags) });
    work()
}

/// A count that C keeps in an `int`, which may dip below zero for a moment.
fn count(value: i32) -> u32 {
    value.try_into().unwrap_or(0)
}
