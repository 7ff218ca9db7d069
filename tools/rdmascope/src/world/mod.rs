// SPDX-License-Identifier: GPL-2.0

//! What follows from the facts before anything is judged: who is whose peer, and what has moved.

pub mod counters;
pub mod handshake;
pub mod limits;
pub mod peers;
pub mod polling;
pub mod progress;
pub mod select;
