// SPDX-License-Identifier: GPL-2.0

//! Files: reading them as people save them, and writing them whole or not at all.

mod atomic;
mod input;
pub mod json;
pub mod snapshot;

pub use atomic::write_atomically;
pub use input::{Input, SIZE_LIMIT};
