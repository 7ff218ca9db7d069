// SPDX-License-Identifier: GPL-2.0

//! Files: reading them as people save them, and writing them whole or not at all.

mod atomic;
pub mod history;
mod input;
pub mod json;
mod keep;
mod mistakes;
pub mod replace;
pub mod saved_rdma;
pub mod set;
pub mod snapshot;
mod stream;

pub use atomic::write_atomically;
pub use input::Input;
pub use keep::{Earlier, Keep};
pub use stream::{Stream, SIZE_LIMIT};
