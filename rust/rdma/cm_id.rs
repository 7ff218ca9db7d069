// SPDX-License-Identifier: GPL-2.0

//! The connection manager's ids.
//!
//! C header: [`include/rdma/rdma_cm.h`](srctree/include/rdma/rdma_cm.h)

use super::{
    Hook,
    Hooked,
    QpType, //
};
use crate::{
    bindings::{
        self,
        c_enum,
        read_once, //
    },
    netlink::Writer, //
};
use kernel::{
    error::to_result,
    prelude::*, //
};

tracked! {
    /// An rdma_cm id that is bound to a device.
    CmId, rdma_id_private, rdma_restrack_type_RDMA_RESTRACK_CM_ID
}

c_enum! {
    /// How far an id has come, `RDMA_CM_*`.
    pub enum CmState: u32 = rdma_cm_state_RDMA_CM_ {
        Idle = IDLE,
        AddrQuery = ADDR_QUERY,
        AddrResolved = ADDR_RESOLVED,
        RouteQuery = ROUTE_QUERY,
        RouteResolved = ROUTE_RESOLVED,
        Connect = CONNECT,
        Disconnect = DISCONNECT,
        AddrBound = ADDR_BOUND,
        Listen = LISTEN,
        DeviceRemoval = DEVICE_REMOVAL,
        Destroying = DESTROYING,
        _ => Other,
    }
}

/// The bytes of a `struct sockaddr_storage`.
pub type Address = [u8; size_of::<bindings::__kernel_sockaddr_storage>()];

impl CmId {
    /// The port, once the id has been given one.
    #[inline]
    pub fn port(&self) -> Option<u32> {
        // SAFETY: The id is valid. Resolving an address changes the value.
        let port = unsafe { read_once!((*self.as_raw()).id.port_num) };
        (port != 0).then_some(port)
    }

    /// The number and the type of the QP that the id connects, once it has one.
    #[inline]
    pub fn qp(&self) -> Option<(u32, QpType)> {
        let id = self.as_raw();
        // SAFETY: The id is valid. Connecting changes the number, and the type is fixed.
        let (number, kind) = unsafe { (read_once!((*id).qp_num), (*id).id.qp_type) };
        (number != 0).then(|| (number, QpType::from_raw(kind)))
    }

    /// The port space, as an `enum rdma_ucm_port_space`.
    #[inline]
    pub fn port_space(&self) -> u32 {
        // SAFETY: The id is valid, and its port space is fixed.
        unsafe { (*self.as_raw()).id.ps }
    }

    /// The state.
    #[inline]
    pub fn state(&self) -> CmState {
        // SAFETY: The id is valid.
        CmState::from_raw(unsafe { read_once!((*self.as_raw()).state) })
    }

    /// Copies this end's address. One that is just being set may be torn.
    #[inline]
    pub fn source(&self, out: &mut Address) {
        // SAFETY: The id is valid, and the address is inside it.
        unsafe { copy_address(out, &raw const (*self.as_raw()).id.route.addr.src_addr) }
    }

    /// Copies the peer's address. One that is just being set may be torn.
    #[inline]
    pub fn destination(&self, out: &mut Address) {
        // SAFETY: The id is valid, and the address is inside it.
        unsafe { copy_address(out, &raw const (*self.as_raw()).id.route.addr.dst_addr) }
    }
}

/// # Safety
///
/// `from` must be valid, though it may be changing.
#[inline]
unsafe fn copy_address(out: &mut Address, from: *const bindings::__kernel_sockaddr_storage) {
    let words = from.cast::<usize>();
    for (index, chunk) in out.chunks_exact_mut(size_of::<usize>()).enumerate() {
        // SAFETY: The structure is aligned as a pointer is, and is as long as `out`.
        chunk.copy_from_slice(&unsafe { read_once!(*words.add(index)) }.to_ne_bytes());
    }
}

impl Hooked for CmId {
    #[inline]
    fn ask_driver(&self, hook: Hook, writer: &mut Writer) -> Option<Result> {
        // SAFETY: The id is valid.
        let id = unsafe { &raw mut (*self.as_raw()).id };
        let hook = match hook {
            // SAFETY: An id keeps its device while it is tracked, and this hook never changes.
            Hook::Named => unsafe { (*(*id).device).ops.fill_res_cm_id_entry }?,
            Hook::Raw => return None,
        };
        // SAFETY: The hook takes a live id of its own device, and appends attributes. Like
        // nldev, this trusts it to guard what it reaches through the id.
        Some(to_result(unsafe { hook(writer.as_raw(), id) }))
    }
}
