// SPDX-License-Identifier: GPL-2.0

//! Kernel objects on a registered device, made and destroyed with the core's verbs.
//!
//! Each holds what it was made on, so they can be dropped in any order.

use super::{
    objects::Slot,
    Operations,
    Registration, //
};
use crate::bindings::{
    self,
    read_once, //
};
use core::ptr::null_mut;
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::Arc,
    ModuleMetadata, //
};

/// Declares the owner of a core object, which `$destroy` frees.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $core:ident, $destroy:ident, $parents:ty) => {
        $(#[$doc])*
        ///
        /// # Invariants
        ///
        /// It owns `raw`, which was created on `parents`.
        pub struct $name<T: Operations> {
            raw: *mut bindings::$core,
            #[allow(dead_code)] // Most are only held.
            parents: $parents,
        }

        // SAFETY: Any thread may destroy an object, and the driver's data is `Send`.
        unsafe impl<T: Operations> Send for $name<T> {}
        // SAFETY: The core does its own locking for all that `&self` can ask of it.
        unsafe impl<T: Operations> Sync for $name<T> {}

        impl<T: Operations> $name<T> {
            /// The number by which nldev knows the object.
            pub fn id(&self) -> u32 {
                // SAFETY: By the invariants the object is valid, and its id is fixed.
                unsafe { (*self.raw).res.id }
            }

            /// The core makes an object even if it has no memory to track it.
            fn tracked(self) -> Result<Self> {
                // SAFETY: By the invariants the object is valid. Only destroying it clears this.
                unsafe { (*self.raw).res.valid }.then_some(self).ok_or(ENOMEM)
            }
        }

        impl<T: Operations> Drop for $name<T> {
            fn drop(&mut self) {
                // SAFETY: By the invariants the object is ours. Whatever was made on it held `self`
                // and so is gone, and the callbacks never refuse: this cannot fail.
                unsafe { bindings::$destroy(self.raw, null_mut()) };
            }
        }
    };
}

/// Adds `is_used`, to the objects that others are made on.
macro_rules! usable {
    ($($name:ident)*) => {$(
        impl<T: Operations> $name<T> {
            /// Whether another object was made on this one.
            pub fn is_used(&self) -> bool {
                // SAFETY: By the invariants the object is valid.
                unsafe { read_once!((*self.raw).usecnt.counter) != 0 }
            }
        }
    )*};
}

/// Adds `data`, to the objects that have driver data.
macro_rules! with_data {
    ($($name:ident)*) => {$(
        impl<T: Operations> $name<T> {
            /// What the driver returned when it accepted the object.
            pub fn data(&self) -> &T::$name {
                // SAFETY: By the invariants the object is valid, and is on a device of `T`.
                unsafe { Slot::data(self.raw) }
            }
        }
    )*};
}

handle! {
    /// A protection domain.
    Pd, ib_pd, ib_dealloc_pd_user, Arc<Registration<T>>
}
handle! {
    /// A completion queue.
    Cq, ib_cq, ib_destroy_cq_user, Arc<Registration<T>>
}
handle! {
    /// A memory region.
    Mr, ib_mr, ib_dereg_mr_user, Arc<Pd<T>>
}
handle! {
    /// A shared receive queue.
    Srq, ib_srq, ib_destroy_srq_user, (Arc<Pd<T>>, SrqType<T>)
}
handle! {
    /// A queue pair.
    Qp, ib_qp, ib_destroy_qp_user, (Arc<Pd<T>>, QpQueues<T>)
}
usable!(Pd Cq Srq);
with_data!(Cq Mr Srq Qp);

/// The name that nldev gives as the objects' owner.
fn owner<T: Operations>() -> *const c_char {
    <T::OwnerModule as ModuleMetadata>::NAME.as_char_ptr()
}

impl<T: Operations> Pd<T> {
    /// Makes a PD.
    pub fn new(device: &Arc<Registration<T>>) -> Result<Self> {
        // SAFETY: The device is registered, and the owner's name is static.
        let raw = unsafe { bindings::__ib_alloc_pd(device.as_raw(), 0, owner::<T>()) };
        let raw = from_err_ptr(raw)?;
        // INVARIANT: It was just created.
        Self {
            raw,
            parents: device.clone(),
        }
        .tracked()
    }

    fn check_device(&self, other: &Arc<Registration<T>>) -> Result {
        Arc::ptr_eq(&self.parents, other)
            .then_some(())
            .ok_or(EINVAL)
    }
}

impl<T: Operations> Cq<T> {
    /// Makes a CQ with room for at least one entry.
    pub fn new(device: &Arc<Registration<T>>, entries: u32) -> Result<Self> {
        if entries == 0 {
            return Err(EINVAL);
        }
        let attr = bindings::ib_cq_init_attr {
            cqe: entries,
            ..Default::default()
        };
        // SAFETY: The device is registered, and the owner's name is static. No handler is needed,
        // since the device raises no event for a CQ.
        let raw = from_err_ptr(unsafe {
            bindings::__ib_create_cq(device.as_raw(), None, None, null_mut(), &attr, owner::<T>())
        })?;
        // INVARIANT: It was just created.
        Self {
            raw,
            parents: device.clone(),
        }
        .tracked()
    }
}

impl<T: Operations> Mr<T> {
    /// Makes an MR.
    pub fn new(pd: &Arc<Pd<T>>) -> Result<Self> {
        let kind = bindings::ib_mr_type::IB_MR_TYPE_MEM_REG;
        // SAFETY: The PD is valid.
        let raw = from_err_ptr(unsafe { bindings::ib_alloc_mr(pd.raw, kind, 1) })?;
        // INVARIANT: It was just created.
        Self {
            raw,
            parents: pd.clone(),
        }
        .tracked()
    }
}

/// The type of an SRQ, with the CQ that it needs.
pub enum SrqType<T: Operations> {
    /// An ordinary one.
    Basic,
    /// One for extended reliable connections.
    Xrc(Arc<Cq<T>>),
    /// One that matches tags.
    TagMatching(Arc<Cq<T>>),
}

impl<T: Operations> Srq<T> {
    /// Makes an SRQ. A CQ must be on the PD's device.
    pub fn new(pd: &Arc<Pd<T>>, kind: SrqType<T>) -> Result<Self> {
        let (srq_type, cq) = match &kind {
            SrqType::Basic => (bindings::ib_srq_type_IB_SRQT_BASIC, None),
            SrqType::Xrc(cq) => (bindings::ib_srq_type_IB_SRQT_XRC, Some(cq)),
            SrqType::TagMatching(cq) => (bindings::ib_srq_type_IB_SRQT_TM, Some(cq)),
        };
        let mut attr = bindings::ib_srq_init_attr {
            srq_type,
            ..Default::default()
        };
        if let Some(cq) = cq {
            pd.check_device(&cq.parents)?;
            attr.ext.cq = cq.raw;
        }
        // SAFETY: The PD is valid, and so is the CQ of a type that has one.
        let raw = from_err_ptr(unsafe {
            bindings::ib_create_srq_user(pd.raw, &mut attr, null_mut(), null_mut())
        })?;
        // INVARIANT: It was just created.
        Self {
            raw,
            parents: (pd.clone(), kind),
        }
        .tracked()
    }
}

/// The queues that a QP uses.
pub struct QpQueues<T: Operations> {
    /// Where sends complete.
    pub send_cq: Arc<Cq<T>>,
    /// Where receives complete.
    pub recv_cq: Arc<Cq<T>>,
    /// Where receives come from, if not from the QP's own queue.
    pub srq: Option<Arc<Srq<T>>>,
}

impl<T: Operations> Qp<T> {
    /// Makes a QP of an `enum ib_qp_type`, on a port or with 0 on none.
    ///
    /// It fails with `EINVAL` if a queue is on another device, or if the driver gives the QP a
    /// number that is in use.
    pub fn new(pd: &Arc<Pd<T>>, qp_type: u32, port: u32, queues: QpQueues<T>) -> Result<Self> {
        pd.check_device(&queues.send_cq.parents)?;
        pd.check_device(&queues.recv_cq.parents)?;
        if let Some(srq) = &queues.srq {
            pd.check_device(&srq.parents.0.parents)?;
        }
        let is_known = matches!(
            qp_type,
            ..bindings::ib_qp_type_IB_QPT_MAX
                | bindings::ib_qp_type_IB_QPT_DRIVER
                | bindings::ib_qp_type_IB_QPT_RESERVED1..=bindings::ib_qp_type_IB_QPT_RESERVED10
        );
        if !is_known || (port != 0 && !pd.parents.has_port(port)) {
            return Err(EINVAL);
        }

        let mut attr = bindings::ib_qp_init_attr {
            qp_type,
            port_num: port,
            send_cq: queues.send_cq.raw,
            recv_cq: queues.recv_cq.raw,
            srq: queues.srq.as_ref().map_or(null_mut(), |srq| srq.raw),
            ..Default::default()
        };
        // SAFETY: The PD and the queues are valid and on one device. The owner's name is static.
        let raw = from_err_ptr(unsafe {
            bindings::ib_create_qp_kernel(pd.raw, &mut attr, owner::<T>())
        })?;
        // SAFETY: The QP is valid, and its number is fixed.
        let mut id = unsafe { (*raw).qp_num };
        if qp_type <= bindings::ib_qp_type_IB_QPT_GSI {
            id |= port << 24;
        }
        // INVARIANT: It was just created.
        let qp = Self {
            raw,
            parents: (pd.clone(), queues),
        };
        qp.tracked().map_err(|error| {
            if has_qp(&pd.parents, id) {
                EINVAL
            } else {
                error
            }
        })
    }

    /// The port, or 0.
    pub fn port(&self) -> u32 {
        // SAFETY: By the invariants the QP is valid. Nothing can modify it.
        unsafe { (*self.raw).port }
    }
}

fn has_qp<T: Operations>(device: &Registration<T>, id: u32) -> bool {
    let kind = bindings::rdma_restrack_type_RDMA_RESTRACK_QP;
    // SAFETY: The device is registered.
    from_err_ptr(unsafe { bindings::rdma_restrack_get_byid(device.as_raw(), kind, id) })
        // SAFETY: An entry that is found comes with a reference.
        .map(|entry| unsafe { bindings::rdma_restrack_put(entry) })
        .is_ok()
}

#[cfg(CONFIG_KUNIT = "y")]
impl<T: Operations> Qp<T> {
    pub(super) fn as_raw(&self) -> *mut bindings::ib_qp {
        self.raw
    }
}
