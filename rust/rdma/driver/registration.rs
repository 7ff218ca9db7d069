// SPDX-License-Identifier: GPL-2.0

//! Registers a device, and removes it again.

use super::{
    context::{
        Allocation,
        Context, //
    },
    counters,
    device,
    objects,
    Description,
    Link,
    Operations, //
};
use crate::bindings;
use core::ptr::{
    self,
    NonNull, //
};
use kernel::{
    error::to_result,
    prelude::*,
    str::CString,
    sync::{
        atomic::Atomic,
        Arc, //
    },
    types::ScopeGuard, //
};

/// A change that makes the core ask about a port again.
#[derive(Clone, Copy)]
pub enum PortEvent {
    /// It has become active.
    Active,
    /// It is no longer active.
    Error,
    /// Its LID has changed.
    Lid,
    /// Its GID table has changed.
    Gids,
}

/// A registered device. Dropping it cuts off user contexts and waits for calls in progress.
///
/// Each object holds a reference to it, so none is left by then.
///
/// # Invariants
///
/// `device` is registered, and starts an [`Allocation`] that points to `context`.
pub struct Registration<T: Operations> {
    device: NonNull<bindings::ib_device>,
    context: Arc<Context<T>>,
}

// SAFETY: Any thread may unregister a device, and `T` is `Send` and `Sync`.
unsafe impl<T: Operations> Send for Registration<T> {}
// SAFETY: The core does its own locking for all that `&self` can ask of it.
unsafe impl<T: Operations> Sync for Registration<T> {}

impl<T: Operations> Registration<T> {
    /// Registers a device with one port for each of `netdevs`, or fails with `EEXIST` if its name
    /// is in use.
    ///
    /// A netdev is looked up by name in the first network namespace whenever the core asks for it.
    /// So the device never keeps one from being deleted, and is never found by way of one, which is
    /// how the driver that really has [`Description::driver_id`] would take it for its own.
    pub fn new(
        name: &CStr,
        description: Description,
        netdevs: KVec<Option<Arc<CString>>>,
        driver: Arc<T>,
    ) -> Result<Arc<Self>> {
        Description::check_name(name)?;
        description.check()?;
        if !(1..=Description::MAX_PORTS).contains(&netdevs.len())
            || (description.link == Link::Iwarp && netdevs.iter().any(Option::is_none))
        {
            return Err(EINVAL);
        }
        let context = Context {
            driver,
            description,
            netdevs,
            sets: Atomic::new(0),
        };
        let context = Arc::new(context, GFP_KERNEL)?;

        // SAFETY: The size is at least that of a device, and `init_net` is never freed.
        let device = unsafe {
            bindings::_ib_alloc_device(size_of::<Allocation<T>>(), &raw mut bindings::init_net)
        };
        let device = NonNull::new(device).ok_or(ENOMEM)?;
        let raw = device.as_ptr();
        // SAFETY: This runs only if the device has not been registered.
        let unregistered = ScopeGuard::new(|| unsafe { bindings::ib_dealloc_device(raw) });

        // SAFETY: The allocation has that size, and nobody else knows of it yet. It now points to
        // the context, as all of the callbacks require.
        unsafe {
            (*raw.cast::<Allocation<T>>()).context = Arc::as_ptr(&context);
            device::set_up(raw, &context);
            objects::set_up::<T>(raw, &context.description);
            counters::set_up::<T>(raw, &context.description);
        }
        // SAFETY: The device is set up, and the name has no `%`. No DMA device is needed.
        to_result(unsafe {
            bindings::ib_register_device(raw, name.as_char_ptr(), ptr::null_mut())
        })
        .map_err(|error| if error == ENFILE { EEXIST } else { error })?;
        unregistered.dismiss();

        // INVARIANT: It was just registered.
        Ok(Arc::new(Self { device, context }, GFP_KERNEL)?)
    }

    pub(super) fn as_raw(&self) -> *mut bindings::ib_device {
        self.device.as_ptr()
    }

    pub(super) fn has_port(&self, port: u32) -> bool {
        port != 0 && port as usize <= self.context.netdevs.len()
    }

    /// Announces a change, which the core takes in from a work queue.
    pub fn announce(&self, port: u32, event: PortEvent) -> Result {
        if !self.has_port(port) {
            return Err(EINVAL);
        }
        let event = bindings::ib_event {
            device: self.as_raw(),
            element: bindings::ib_event__bindgen_ty_1 { port_num: port },
            event: match event {
                PortEvent::Active => bindings::ib_event_type_IB_EVENT_PORT_ACTIVE,
                PortEvent::Error => bindings::ib_event_type_IB_EVENT_PORT_ERR,
                PortEvent::Lid => bindings::ib_event_type_IB_EVENT_LID_CHANGE,
                PortEvent::Gids => bindings::ib_event_type_IB_EVENT_GID_CHANGE,
            },
        };
        // SAFETY: The device is registered and has that port. The event is copied, and
        // unregistering waits for its work.
        unsafe { bindings::ib_dispatch_event(&event) };
        Ok(())
    }
}

impl<T: Operations> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariants, the device is registered. It has no `dealloc_driver`, so
        // freeing it is up to us.
        unsafe {
            bindings::ib_unregister_device(self.as_raw());
            bindings::ib_dealloc_device(self.as_raw());
        }
    }
}
