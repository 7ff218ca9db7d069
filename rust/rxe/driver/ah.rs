// SPDX-License-Identifier: GPL-2.0

//! Reading a `struct rxe_ah`, which the tracker does not know.

use crate::{
    bindings::{self, read_once},
    wire::{Destination, Gid},
};
use kernel::{container_of, sync::rcu};

/// Where the AH with that number leads, if it belongs to the PD of `qp`.
///
/// # Safety
///
/// `qp` must be alive during the call.
pub(super) unsafe fn destination(qp: *mut bindings::rxe_qp, number: u32) -> Option<Destination> {
    let _rcu = rcu::read_lock();
    // SAFETY: `qp` keeps its device, which is an rxe device, alive. The pool holds only AHs that
    // are complete, and one is freed a grace period after it has left. Its PD is not followed.
    unsafe {
        let rxe = container_of!((*qp).ibqp.device, bindings::rxe_dev, ib_dev);
        let element = bindings::xa_load(&raw mut (*rxe).ah_pool.xa, number as usize);
        if element.is_null() {
            return None;
        }
        let ah = container_of!(
            element.cast::<bindings::rxe_pool_elem>(),
            bindings::rxe_ah,
            elem
        );
        (read_once!((*ah).ibah.pd) == (*qp).ibqp.pd).then(|| Destination {
            dgid: Gid(read_once!((*ah).av.grh.dgid.raw)),
            sgid_index: read_once!((*ah).av.grh.sgid_index),
        })
    }
}
