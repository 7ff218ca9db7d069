// SPDX-License-Identifier: GPL-2.0

//! Safe access to rxe's private objects, to its provider hook and to debugfs.
//!
//! rxe's tasks update most of a QP under no lock, and a reader must not slow them down. So each
//! field is read with `read_once!`, and a section is not an atomic snapshot. No pointer is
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
    destroyed::{Destroyed, Process, ProcessKey},
    mr::Mr,
    provider::{Provider, Registration},
    qp::Qp,
    queue::Queue,
    srq::Srq,
};

use crate::{
    bindings,
    rdma::{self, Tracked},
};
use kernel::{container_of, types::ScopeGuard};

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
        // SAFETY: `type_` says what `res` is embedded in. The caller promises the rest.
        unsafe {
            Some(match (*res).type_ {
                rdma::Qp::TYPE => {
                    let qp = container_of!(res, bindings::ib_qp, res);
                    Self::Qp(Qp::new(rdma::Qp::from_raw(qp)))
                }
                rdma::Cq::TYPE => {
                    let cq = container_of!(res, bindings::ib_cq, res);
                    Self::Cq(Cq::new(rdma::Cq::from_raw(cq)))
                }
                rdma::Mr::TYPE => {
                    let mr = container_of!(res, bindings::ib_mr, res);
                    Self::Mr(Mr::new(rdma::Mr::from_raw(mr)))
                }
                rdma::Srq::TYPE => {
                    let srq = container_of!(res, bindings::ib_srq, res);
                    Self::Srq(Srq::new(rdma::Srq::from_raw(srq)))
                }
                _ => return None,
            })
        }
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
