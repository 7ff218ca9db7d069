// SPDX-License-Identifier: GPL-2.0

//! What a Linux machine's RDMA stack holds, who owns it, and why a queue has stopped.
//!
//! [`sources`] reads the running kernel into a [`model::Snapshot`], and [`store`] saves and loads
//! one. [`drivers`] turns snapshots into a [`model::Window`] of facts, [`world`] indexes those,
//! [`rules`] and [`diagnosis`] judge them, and [`cli`] prints.
//!
//! The library serves the programs and the tests, and promises nothing: other programs read
//! `--json`.

pub mod cli;
pub mod diagnosis;
pub mod drivers;
mod error;
pub mod look;
pub mod model;
pub mod recorder;
pub mod redact;
pub mod rules;
pub mod sources;
pub mod store;
pub mod text;
pub mod views;
#[path = "../../../rust/wire/mod.rs"]
pub mod wire;
pub mod world;

// The code with which `rdma_rxe_info` reads a ring, of which the reader needs a part.
#[allow(dead_code)]
#[path = "../../../rust/rxe/history/completions.rs"]
mod completions;
#[allow(dead_code)]
#[path = "../../../rust/rxe/ring.rs"]
mod ring;
#[allow(dead_code)]
#[path = "../../../rust/rxe/slot.rs"]
mod slot;

pub use error::{Error, Result};
