// SPDX-License-Identifier: GPL-2.0

//! The numbers behind the tables, `tree`, `top`, `diff` and the metrics. Nothing here knows a cause.

pub mod activity;
pub mod diff;
pub mod gids;
pub mod inactive;
mod leaks;
pub mod lengths;
pub mod odd_hosts;
pub mod rates;
pub mod tree;
pub mod usage;
