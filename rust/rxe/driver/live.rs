// SPDX-License-Identifier: GPL-2.0

//! A C structure that stays allocated while C goes on changing it.

use core::marker::PhantomData;

/// A pointer whose fields [`field!`] may read.
///
/// # Invariants
///
/// It points to an initialised `T` that is not freed during `'a`.
pub(super) struct Live<'a, T>(*mut T, PhantomData<&'a ()>);

impl<T> Live<'_, T> {
    /// # Safety
    ///
    /// `raw` must meet the type's invariants.
    pub(super) unsafe fn new(raw: *mut T) -> Self {
        // INVARIANT: By the caller's promise.
        Self(raw, PhantomData)
    }

    pub(super) fn as_raw(self) -> *mut T {
        self.0
    }
}

impl<T> Clone for Live<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Live<'_, T> {}

/// `field!(qp.attr.qkey)` reads a field of a [`Live`] once. `field!(&raw qp.lock)` points to it.
macro_rules! field {
    ($live:ident . $($path:tt).+) => {{
        let raw = $crate::driver::live::Live::as_raw($live);
        // SAFETY: By the invariants `raw` is valid, and a path of fields follows no raw pointer.
        unsafe { $crate::bindings::read_once!((*raw).$($path).+) }
    }};
    (&raw $live:ident . $($path:ident).+) => {{
        let raw = $crate::driver::live::Live::as_raw($live);
        // SAFETY: By the invariants `raw` is valid, and a path of names follows no raw pointer.
        unsafe { &raw mut (*raw).$($path).+ }
    }};
}
pub(super) use field;
