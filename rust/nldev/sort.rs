// SPDX-License-Identifier: GPL-2.0

//! The kernel's heapsort. Unlike that of `core`, it yields the CPU and does not recurse.
//!
//! C header: [`include/linux/sort.h`](srctree/include/linux/sort.h)

use crate::bindings;
use kernel::prelude::*;

/// Sorts in ascending order. May sleep.
pub(crate) fn sort<T: Ord>(items: &mut [T]) {
    /// # Safety
    ///
    /// Both arguments must point to a `T`.
    unsafe extern "C" fn compare<T: Ord>(a: *const c_void, b: *const c_void) -> c_int {
        // SAFETY: By the caller's promise.
        unsafe { (*a.cast::<T>()).cmp(&*b.cast()) as c_int }
    }

    let (base, len) = (items.as_mut_ptr().cast(), items.len());
    // SAFETY: The slice is ours to reorder, and any value may be moved by copying its bytes.
    // `compare` is called only with its elements, and no answer takes a heapsort out of bounds.
    unsafe { bindings::sort_nonatomic(base, len, size_of::<T>(), Some(compare::<T>), None) }
}
