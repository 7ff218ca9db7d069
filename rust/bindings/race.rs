// SPDX-License-Identifier: GPL-2.0

//! The one way to read what C code may be writing.

/// Reads a field of a C structure that C may be changing, without making a reference to it.
///
/// `read_once!(place)` is `READ_ONCE()`, and a value wider than a word may be torn.
/// `read_once!(place, Acquire)` is `atomic64_read_acquire()`, for the `counter` of an `atomic64_t`.
///
/// It needs an `unsafe` block, because the place must be valid and aligned.
macro_rules! read_once {
    ($place:expr) => {
        $crate::bindings::race::AnyBits::checked((&raw const $place).read_volatile())
    };
    ($place:expr, Acquire) => {
        kernel::sync::atomic::atomic_load(&raw mut $place, kernel::sync::atomic::Acquire)
    };
}
pub(crate) use read_once;

/// A type of which even a torn read gives a valid value. A `bool` is not one.
pub(crate) trait AnyBits: Sized {
    /// Does nothing, but does not compile for other types.
    #[inline(always)]
    fn checked(self) -> Self {
        self
    }
}

macro_rules! any_bits {
    ($($integer:ty)*) => {
        $(impl AnyBits for $integer {})*
    };
}

any_bits!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
impl<T> AnyBits for *mut T {}
impl<T: AnyBits, const N: usize> AnyBits for [T; N] {}
