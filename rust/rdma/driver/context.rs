// SPDX-License-Identifier: GPL-2.0

//! What a device's callbacks work from, and how they find it.

use super::Description;
use crate::bindings;
use kernel::{
    prelude::*,
    str::CString,
    sync::{
        atomic::Atomic,
        Arc, //
    },
};

/// What the callbacks work from.
pub(super) struct Context<T> {
    pub(super) driver: Arc<T>,
    pub(super) description: Description,
    /// The name of each port's netdev.
    pub(super) netdevs: KVec<Option<Arc<CString>>>,
    /// How many counter sets there have been.
    pub(super) sets: Atomic<u32>,
}

/// What `_ib_alloc_device()` is asked for.
#[repr(C)]
pub(super) struct Allocation<T> {
    device: bindings::ib_device,
    pub(super) context: *const Context<T>,
}

impl<T> Context<T> {
    /// # Safety
    ///
    /// `device` must start an [`Allocation<T>`] whose context outlives the device's registration,
    /// and the result may be used only during a callback of that device.
    pub(super) unsafe fn of<'a>(device: *mut bindings::ib_device) -> &'a Self {
        // SAFETY: The device starts its allocation, whose `context` is set before the core knows of
        // it. The context is freed only after unregistering has waited for all callbacks.
        unsafe { &*(*device.cast::<Allocation<T>>()).context }
    }
}
