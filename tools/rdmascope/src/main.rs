// SPDX-License-Identifier: GPL-2.0

//! The `rdmascope` program.

use std::alloc::{GlobalAlloc, Layout, System};
use std::process::ExitCode;

/// The system's allocator, but for one thing: running out is an error with the usual status.
struct ExitWhenExhausted;

#[global_allocator]
static ALLOCATOR: ExitWhenExhausted = ExitWhenExhausted;

#[allow(unsafe_code)]
fn checked(block: *mut u8) -> *mut u8 {
    const MESSAGE: &str = "rdmascope: out of memory; raise the limit (ulimit -v), or take the \
        snapshot of one device at a time, with --device\n";
    if block.is_null() {
        // SAFETY: The pointer and the length are those of `MESSAGE`. Neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(2);
        }
    }
    block
}

#[allow(unsafe_code)]
// SAFETY: Every block comes from `System` and goes back to it.
unsafe impl GlobalAlloc for ExitWhenExhausted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller's promises are those that `System` needs.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `block` came from `System`, and the caller's promises are those that it needs.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` came from `System`, and the caller's promises are those that it needs.
        unsafe { System.dealloc(block, layout) }
    }
}

fn main() -> ExitCode {
    rdmascope::cli::main()
}
