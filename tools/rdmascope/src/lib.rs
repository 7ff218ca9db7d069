// SPDX-License-Identifier: GPL-2.0

//! What a Linux machine's RDMA stack holds, who owns it, and why a queue has stopped.
//!
//! [`collect`] reads the running kernel into a [`model::Snapshot`], and [`file`] saves and loads
//! one. Everything else is a function of a snapshot, so it gives the same answer on any machine.
//! Only [`print`] writes to the terminal.

pub mod activity;
pub mod collect;
pub mod diff;
mod error;
pub mod file;
pub mod metrics;
pub mod model;
pub mod peer;
pub mod print;
pub mod queues;
pub mod raw;
pub mod rds;
pub mod select;
pub mod text;
pub mod tree;
pub mod usage;
pub mod why;
#[path = "../../../rust/wire/mod.rs"]
pub mod wire;
pub mod wqe;

pub use error::{Error, Result};
