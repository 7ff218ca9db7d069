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
#[cfg(CONFIG_RDMA_RXE_HISTORY)]
#[rustfmt::skip]
mod destroyed;
#[cfg(CONFIG_DEBUG_FS)]
mod device;
mod fault;
mod layout;
mod live;
mod mr;
#[cfg(CONFIG_RDMA_RXE_HISTORY)]
#[rustfmt::skip]
mod notes;
mod provider;
mod qp;
mod queue;
mod srq;

#[cfg(CONFIG_RDMA_RXE_HISTORY)]
pub(crate) use self::destroyed::{
    Destroyed,
    Process,
    ProcessKey, //
};
#[cfg(CONFIG_DEBUG_FS)]
pub(crate) use self::device::RxeDevice;
#[cfg(CONFIG_RDMA_RXE_HISTORY)]
pub(crate) use self::notes::Notes;
pub(crate) use self::{
    cq::Cq,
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

/// A count that C keeps in an `int`, which may dip below zero for a moment.
fn count(value: i32) -> u32 {
    value.try_into().unwrap_or(0)
}
