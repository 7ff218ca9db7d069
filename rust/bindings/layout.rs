// SPDX-License-Identifier: GPL-2.0

//! Layout checks for the structures that come from the kernel crate.
//!
//! bindgen checks each structure that it generates for a module, but the kernel crate's bindings
//! are made without such checks. So whatever Rust reads or writes in one of those is named twice:
//! with a macro of `layout.h` in the module's C file, and with [`same_layout!`].

/// Fails the build unless Rust and C agree.
///
/// `name { field, ... }` compares the offset and the width of each field, as given to
/// `RUST_FIELD()`. A field of an anonymous member is written `field = path.to.field`. `name` alone
/// compares the size of the whole, as given to `RUST_SIZE()`.
macro_rules! same_layout {
    ($name:ident) => {
        const _: () = kernel::macros::paste! {
            assert!(size_of::<bindings::$name>() == bindings::[<RUST_SIZE_ $name>])
        };
    };
    ($name:ident { $($field:ident $(= $($path:ident).+)?),+ $(,)? }) => {
        $($crate::bindings::layout::same_layout!(@ $name $field $($($path).+)?);)+
    };
    (@ $name:ident $field:ident) => {
        $crate::bindings::layout::same_layout!(@ $name $field $field);
    };
    (@ $name:ident $field:ident $($path:ident).+) => {
        const _: () = kernel::macros::paste! {{
            let whole = core::mem::MaybeUninit::<bindings::$name>::uninit();
            // SAFETY: The field is inside `whole`, and is not read.
            let field = unsafe { &raw const (*whole.as_ptr()).$($path).+ };
            let offset = core::mem::offset_of!(bindings::$name, $($path).+);
            let width = $crate::bindings::layout::width(field);
            assert!(offset == bindings::[<RUST_OFFSET_ $name _ $field>]);
            assert!(width == bindings::[<RUST_WIDTH_ $name _ $field>]);
        }};
    };
}
pub(crate) use same_layout;

pub(crate) const fn width<T>(_field: *const T) -> usize {
    size_of::<T>()
}
