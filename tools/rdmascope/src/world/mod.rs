// SPDX-License-Identifier: GPL-2.0

//! Hosts, owners, ports, queues and connections, with their facts and their events over time.
//!
//! Nothing here knows where a fact came from, or names a cause.

pub mod access;
pub mod counters;
pub mod destroyed;
pub mod handshake;
mod index;
pub mod inference;
pub mod jobs;
pub mod limits;
pub mod owners;
pub mod peers;
pub mod polling;
pub mod progress;
mod refusals;
pub mod routes;
pub mod select;
pub mod subject;
pub mod timeline;

pub use index::World;
