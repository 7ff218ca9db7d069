// SPDX-License-Identifier: GPL-2.0

//! The RDMA core's devices and the objects that it tracks.
//!
//! C header: [`include/rdma/ib_verbs.h`](srctree/include/rdma/ib_verbs.h)

/// Declares the wrapper of a tracked object. Any items after the names go into its [`Tracked`].
macro_rules! tracked {
    ($(#[$doc:meta])* $name:ident, $raw:ident, $kind:ident $(, $($overrides:item)+)?) => {
        $(#[$doc])*
        ///
        /// # Invariants
        ///
        /// The object is fully created, and nothing takes it apart while it is borrowed.
        /// So its device, and the objects that it was created on, are valid too.
        #[repr(transparent)]
        pub struct $name(kernel::types::Opaque<bindings::$raw>);

        impl $name {
            /// Borrows an object.
            ///
            /// # Safety
            ///
            /// `raw` must meet the type's invariants for `'a`.
            #[inline]
            pub unsafe fn from_raw<'a>(raw: *mut bindings::$raw) -> &'a Self {
                // SAFETY: `Self` is transparent, and the caller promises the rest.
                unsafe { &*raw.cast() }
            }

            /// The C object.
            #[inline]
            pub fn as_raw(&self) -> *mut bindings::$raw {
                self.0.get()
            }
        }

        // SAFETY: The core tracks this structure under this type, through its `res` field.
        unsafe impl super::Tracked for $name {
            const TYPE: bindings::rdma_restrack_type = bindings::$kind;
            const OFFSET: usize = core::mem::offset_of!(bindings::$raw, res);
            $($($overrides)+)?
        }
    };
}

/// Implements [`Hooked`] with two members of `struct ib_device_ops`.
macro_rules! hooked {
    ($name:ident, $named:ident, $raw:ident) => {
        impl super::Hooked for $name {
            #[inline]
            fn ask_driver(
                &self,
                hook: super::Hook,
                writer: &mut crate::netlink::Writer,
            ) -> Option<kernel::error::Result> {
                // SAFETY: By the invariants, the device is valid. These two hooks never change.
                // `ops` is not borrowed, as `ib_register_device()` may write its `dealloc_driver`.
                let hook = unsafe {
                    let device = (*self.as_raw()).device;
                    match hook {
                        super::Hook::Named => (*device).ops.$named,
                        super::Hook::Raw => (*device).ops.$raw,
                    }
                }?;
                // SAFETY: The hook takes a live object of its own device, and appends attributes.
                Some(kernel::error::to_result(unsafe {
                    hook(writer.as_raw(), self.as_raw())
                }))
            }
        }
    };
}

mod cm_id;
mod counter;
mod cq;
mod device;
mod layout;
mod mr;
pub mod nldev;
mod owner;
mod pd;
mod protocol;
mod qp;
mod restrack;
#[cfg(CONFIG_INFINIBAND_SHARED_PD)]
mod sharers;
mod srq;
mod ucontext;

pub use cm_id::{
    Address,
    CmId,
    CmState, //
};
pub use counter::{
    Counter,
    CounterKey,
    CounterMode,
    CounterValues, //
};
pub use cq::{
    Cq,
    PollContext, //
};
pub use device::Device;
pub use mr::Mr;
pub use owner::{
    Creator,
    Owner, //
};
pub use pd::Pd;
pub use qp::{
    MigrationState,
    Qp,
    QpAttributes,
    QpState,
    QpType, //
};
pub use restrack::{
    object_of,
    Hook,
    Hooked,
    Resource,
    Tracked, //
};
#[cfg(CONFIG_INFINIBAND_SHARED_PD)]
pub use sharers::{
    Sharer,
    Sharers, //
};
pub use srq::{
    Srq,
    SrqType, //
};
pub use ucontext::Ucontext;
