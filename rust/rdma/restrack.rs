// SPDX-License-Identifier: GPL-2.0

//! What all tracked objects have in common.
//!
//! C header: [`include/rdma/restrack.h`](srctree/include/rdma/restrack.h)

use super::{
    Creator,
    Device,
    Owner, //
};
use crate::{
    bindings,
    netlink::Writer, //
};
use core::{
    marker::PhantomData,
    ops::Deref,
    ptr::NonNull, //
};
use kernel::prelude::*;

/// A kind of object that the core keeps in a device's resource tracker.
///
/// # Safety
///
/// `Self` must transparently wrap, in an `Opaque`, the C structure that is tracked as `TYPE`, whose
/// `struct rdma_restrack_entry` is at `OFFSET`. A `&Self` must mean that the object is fully
/// created and that nothing has begun to take it apart. `KEEPS_NAME` must be true to its word.
pub unsafe trait Tracked: Sized {
    /// The tracker's name for the kind.
    const TYPE: bindings::rdma_restrack_type;
    /// Where the tracker's entry is in the object.
    const OFFSET: usize;
    /// Whether a kernel object goes before the module that it is named after. If not, its
    /// [`Owner`] has no name.
    const KEEPS_NAME: bool = true;

    /// The number that identifies the object among those of its kind on its device.
    #[inline]
    fn id(&self) -> u32 {
        // SAFETY: The entry is valid, and its id is set before the object can be found.
        unsafe { (*entry_of(self)).id }
    }

    /// Whether user space made the object.
    #[inline]
    fn is_user(&self) -> bool {
        // SAFETY: The entry is valid, and the flag is set before the object can be found.
        unsafe { (*entry_of(self)).user }
    }

    /// Who made the object.
    #[inline]
    fn owner(&self) -> Owner<'_> {
        let entry = entry_of(self);
        if self.is_user() {
            // SAFETY: A user object's entry holds its task until the object is destroyed.
            return Owner::User(unsafe { Creator::from_raw((*entry).task) });
        }
        // SAFETY: The entry is valid, and the name is set before the object can be found.
        let name = unsafe { (*entry).kern_name };
        if !Self::KEEPS_NAME || name.is_null() {
            return Owner::Kernel(c"");
        }
        // SAFETY: The name is a string of the module that must destroy the object.
        Owner::Kernel(unsafe { CStr::from_char_ptr(name) })
    }
}

#[inline]
fn entry_of<T: Tracked>(object: &T) -> *mut bindings::rdma_restrack_entry {
    core::ptr::from_ref(object)
        .wrapping_byte_add(T::OFFSET)
        .cast_mut()
        .cast()
}

/// Borrows the object that holds `entry`.
///
/// # Safety
///
/// `entry` must be of type `T::TYPE`, and the destruction of its object must not begin during `'a`.
#[inline]
pub unsafe fn object_of<'a, T: Tracked>(entry: *mut bindings::rdma_restrack_entry) -> &'a T {
    // SAFETY: By the contract of `Tracked`, and the caller's promise.
    unsafe { &*entry.byte_sub(T::OFFSET).cast() }
}

/// The two things that a driver can add to the report of an object.
#[derive(Clone, Copy)]
pub enum Hook {
    /// Attributes with names.
    Named,
    /// Bytes in the driver's own format.
    Raw,
}

/// A kind of object about which a driver may have something to say.
pub trait Hooked {
    /// Lets the driver append its attributes, if it has that hook. May sleep.
    ///
    /// A hook that fails may leave part of its attributes behind.
    fn ask_driver(&self, hook: Hook, writer: &mut Writer) -> Option<Result>;
}

/// A reference to a tracked object.
///
/// Destroying the object waits for it, so hold it briefly and never across a return to user space.
///
/// # Invariants
///
/// It owns a reference to an entry of type `T::TYPE`.
pub struct Resource<'d, T: Tracked> {
    entry: NonNull<bindings::rdma_restrack_entry>,
    _device: PhantomData<(&'d Device, &'d T)>,
}

impl<T: Tracked> Resource<'_, T> {
    /// Takes over a reference.
    ///
    /// # Safety
    ///
    /// `entry` must be null, or of type `T::TYPE` with a reference that the caller gives up.
    #[inline]
    pub(super) unsafe fn from_raw(entry: *mut bindings::rdma_restrack_entry) -> Option<Self> {
        // INVARIANT: By the caller's promise.
        NonNull::new(entry).map(|entry| Self {
            entry,
            _device: PhantomData,
        })
    }
}

impl<T: Tracked> Deref for Resource<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: By the invariants. The core drains the references before it destroys anything.
        unsafe { object_of(self.entry.as_ptr()) }
    }
}

impl<T: Tracked> Drop for Resource<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the invariants, the reference is ours.
        unsafe { bindings::rdma_restrack_put(self.entry.as_ptr()) };
    }
}
