// SPDX-License-Identifier: GPL-2.0

//! The kernel's heapsort. Unlike that of `core`, it yields the CPU and does not recurse.
//!
//! C header: [`include/linux/sort.h`](srctree/include/linux/sort.h)

use crate::bindings;
use kernel::prelude::*;

/// Sorts in ascending order. May sleep.
pub(crate) fn sort(numbers: &mut [u64]) {
    /// # Safety
    ///
    /// Both arguments must point to a `u64`.
    unsafe extern "C" fn compare(a: *const c_void, b: *const c_void) -> c_int {
        // SAFETY: By the caller's promise.
        unsafe { (*a.cast::<u64>()).cmp(&*b.cast()) as c_int }
    }

    let (base, len) = (numbers.as_mut_ptr().cast(), numbers.len());
    // SAFETY: The slice is ours to reorder, and `compare` is called only with its elements.
    unsafe { bindings::sort_nonatomic(base, len, size_of::<u64>(), Some(compare), None) }
}
