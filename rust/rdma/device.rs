// SPDX-License-Identifier: GPL-2.0

//! A registered device, and the search for its objects.

use super::{
    restrack::object_of,
    Resource,
    Tracked, //
};
use crate::bindings;
use core::ptr::NonNull;
use kernel::{
    error::from_err_ptr,
    prelude::*, //
};

const NAME_LEN: usize = bindings::IB_DEVICE_NAME_MAX as usize;

/// A reference that keeps a device registered.
///
/// Removing the device waits for it, so never hold it across a return to user space.
///
/// # Invariants
///
/// It owns a reference of the kind that `ib_device_put()` releases.
pub struct Device(NonNull<bindings::ib_device>);

impl Device {
    /// Takes over a reference.
    ///
    /// # Safety
    ///
    /// `raw` must be null, or come with a reference that `ib_device_put()` may release.
    #[inline]
    pub unsafe fn from_raw(raw: *mut bindings::ib_device) -> Option<Self> {
        // INVARIANT: By the caller's promise.
        NonNull::new(raw).map(Self)
    }

    /// The C device.
    #[inline]
    pub fn as_raw(&self) -> *mut bindings::ib_device {
        self.0.as_ptr()
    }

    /// The number by which netlink requests name the device.
    #[inline]
    pub fn index(&self) -> u32 {
        // SAFETY: By the invariants, the device is registered, so its index is fixed.
        unsafe { (*self.as_raw()).index }
    }

    /// Whether it is soft RoCE.
    #[inline]
    pub fn is_rxe(&self) -> bool {
        // SAFETY: By the invariants, the device is valid. Its driver id never changes.
        unsafe { (*self.as_raw()).ops.driver_id == bindings::rdma_driver_id_RDMA_DRIVER_RXE }
    }

    /// Calls `f` with the device's name.
    #[inline]
    pub fn with_name<R>(&self, f: impl FnOnce(&CStr) -> R) -> R {
        let mut name = [0u8; NAME_LEN];
        // SAFETY: By the invariants, the device is valid. A rename frees the string of
        // `dev_name()` but only overwrites this array, and `sized_strscpy()` tolerates that.
        let copied = unsafe {
            let source = (&raw const (*self.as_raw()).name).cast();
            bindings::sized_strscpy(name.as_mut_ptr(), source, NAME_LEN)
        };
        let name = usize::try_from(copied)
            .ok()
            .and_then(|len| name.get(..=len));
        // SAFETY: `sized_strscpy()` returns the offset of the first zero that it wrote.
        f(name.map_or(c"", |name| unsafe {
            CStr::from_bytes_with_nul_unchecked(name)
        }))
    }

    /// Whether the device has that port.
    pub fn has_port(&self, port: u32) -> bool {
        // SAFETY: By the invariants, the device is valid.
        unsafe { bindings::rdma_is_port_valid(self.as_raw(), port) }
    }

    /// The object with that id, or `ENOENT`.
    pub fn get<T: Tracked>(&self, id: u32) -> Result<Resource<'_, T>> {
        // SAFETY: By the invariants, the device is valid.
        let entry = unsafe { bindings::rdma_restrack_get_byid(self.as_raw(), T::TYPE, id) };
        let entry = from_err_ptr(entry)?;
        // SAFETY: The entry is of the type asked for, and came with a reference.
        unsafe { Resource::from_raw(entry) }.ok_or(ENOENT)
    }

    /// The first object with an id of at least `from` that is `wanted`. May sleep.
    ///
    /// `wanted` runs under the tracker's spinlock, and must neither sleep nor look objects up. The
    /// objects that a driver keeps for itself count only with `driver_details`.
    #[inline]
    pub fn find<T: Tracked, F: FnMut(&T) -> bool>(
        &self,
        from: u32,
        driver_details: bool,
        mut wanted: F,
    ) -> Option<Resource<'_, T>> {
        /// # Safety
        ///
        /// `entry` must be a `T`'s and stay in the tracker during the call, and `wanted` must be
        /// an `F` that nothing else uses meanwhile.
        unsafe extern "C" fn test<T: Tracked, F: FnMut(&T) -> bool>(
            entry: *mut bindings::rdma_restrack_entry,
            wanted: *mut c_void,
        ) -> bool {
            // SAFETY: By the caller's promise. An object leaves the tracker before it is destroyed.
            unsafe { (*wanted.cast::<F>())(object_of(entry)) }
        }

        let (device, data) = (self.as_raw(), (&raw mut wanted).cast());
        // SAFETY: By the invariants, the device is valid. `test` is called only during this call,
        // under the lock of the entries of that type.
        let entry = unsafe {
            bindings::rdma_restrack_find(
                device,
                T::TYPE,
                from,
                driver_details,
                Some(test::<T, F>),
                data,
            )
        };
        // SAFETY: The entry is of the type asked for, and came with a reference.
        unsafe { Resource::from_raw(entry) }
    }
}

impl Drop for Device {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the invariants, the reference is ours.
        unsafe { bindings::ib_device_put(self.as_raw()) }
    }
}
