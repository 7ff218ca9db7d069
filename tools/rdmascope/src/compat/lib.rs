// SPDX-License-Identifier: GPL-2.0

//! What a Linux machine's RDMA stack holds, who owns it, and why a queue has stopped.
//!
//! [`collect`] reads the running kernel into a [`model::Snapshot`], and [`mod@file`] saves and loads
//! one. Everything else is a function of a snapshot, so it gives the same answer on any machine.
//! Only [`mod@print`] writes to the terminal.
//!
//! A program may build these structs field by field and match these enums in full, so they never
//! change. Each function converts to the types of `rdmascope_internal`, which do, and back.

pub mod activity;
pub mod collect;
mod convert;
pub mod diff;
pub mod file;
pub mod metrics;
pub mod model;
pub mod peer;
pub mod print;
pub mod queues;
pub mod raw;
pub mod select;
pub mod tree;
pub mod usage;
pub mod why;
pub mod wqe;

pub use rdmascope_internal::{wire, Error, Result};

/// RDS: which socket holds how many MRs, and the state of the pools that they come from.
pub mod rds {
    pub use rdmascope_internal::collect::rds::{stock, Info};
    pub use rdmascope_internal::model::{Pool, Rds, SocketMrs};
}

/// Turning values, and text that others chose, into text that is safe to show.
pub mod text {
    pub use rdmascope_internal::text::{is_active, plural, safe, size};
}
