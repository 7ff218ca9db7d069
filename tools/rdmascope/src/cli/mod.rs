// SPDX-License-Identifier: GPL-2.0

//! The commands, and what they share.
//!
//! A command is a module with clap's `Args` and a `run` function. It gets a snapshot from
//! its `Source`, has the views work on that, and prints through [`print::Output`].

mod check;
mod diff;
pub(crate) mod events;
mod generate;
mod list;
pub mod metrics;
mod overview;
mod owner;
mod parallel;
mod pasted;
mod ports;
pub mod print;
mod program;
mod progress;
mod raw;
mod rds;
mod record;
mod run;
mod snapshot;
mod source;
pub mod top;
mod tree;
mod values;
mod version;
mod why;
mod wqe;

pub use program::main;
