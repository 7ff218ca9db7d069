// SPDX-License-Identifier: GPL-2.0

//! What follows from a [`Window`](crate::model::Window) of facts. Nothing here knows a driver.

pub mod activity;
pub mod diff;
pub mod gids;
mod leaks;
pub mod lengths;
pub mod rates;
pub mod stalls;
pub mod tree;
pub mod usage;
