// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_ah`, which the tracker does not know.

use super::{
    live::{
        field,
        Live, //
    },
    Qp, //
};
use crate::{
    bindings,
    wire::{
        Destination,
        Gid, //
    },
};
use kernel::{
    container_of,
    sync::SpinLockIrq, //
};

/// Where the AH with that number leads, if it belongs to the PD of `qp`.
pub(super) fn destination(qp: Qp<'_>, number: u32) -> Option<Destination> {
    let (rxe, qp) = (qp.rxe(), qp.live());
    let pool = field!(&raw rxe.ah_pool.xa);
    let lock = field!(&raw rxe.ah_pool.lookup_lock);
    // SAFETY: The lock is initialised with the device, which is alive.
    let _guard = unsafe { SpinLockIrq::from_raw(lock) }.lock();
    // SAFETY: The pool is in a device that is alive.
    let element = unsafe { bindings::xa_load(pool, number as usize) };
    let element = element.cast::<bindings::rxe_pool_elem>();
    if element.is_null() {
        return None;
    }
    // SAFETY: The pool holds only complete AHs, and one that is found under its lock outlives that.
    let ah = unsafe { Live::new(container_of!(element, bindings::rxe_ah, elem)) };
    (field!(ah.ibah.pd) == field!(qp.ibqp.pd)).then(|| Destination {
        dgid: Gid(field!(ah.av.grh.dgid.raw)),
        sgid_index: field!(ah.av.grh.sgid_index),
    })
}
