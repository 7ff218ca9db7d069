// SPDX-License-Identifier: GPL-2.0

//! What follows from a [`Window`](crate::model::Window) of facts. Nothing here knows a driver.

pub mod activity;
pub mod counters;
pub mod diff;
pub mod gids;
pub mod handshake;
mod leaks;
pub mod lengths;
pub mod limits;
pub mod past;
pub mod peers;
pub mod polling;
pub mod progress;
pub mod rates;
pub mod select;
pub mod stalls;
pub mod tree;
pub mod usage;
pub mod why;
