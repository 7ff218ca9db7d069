// SPDX-License-Identifier: GPL-2.0

//! The kernel crate's bindings, extended by those generated for this module.

#![allow(
    clippy::all,
    clippy::as_underscore,
    clippy::cast_lossless,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn,
    unused_imports,
    unused_macros
)]

pub(crate) mod enums;
pub(crate) mod layout;
pub(crate) mod race;

pub(crate) use self::{
    enums::c_enum,
    layout::same_layout,
    race::read_once, //
};
pub use kernel::bindings::*;
use kernel::ffi;

type __kernel_size_t = usize;
type __kernel_ssize_t = isize;
type __kernel_ptrdiff_t = isize;

include!(env!("RUST_BINDINGS"));
