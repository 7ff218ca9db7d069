// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A model of two ConnectX-5 cards, each with one InfiniBand port on the same subnet.
//!
//! [`Fabric`] is the whole model. It has no thread and no clock of its own, so a test can drive it
//! as a guest does. [`serve`] connects it to QEMU and to the real time.

mod bar;
mod card;
mod control;
mod counters;
mod cq;
mod eq;
mod fabric;
mod field;
mod firmware;
mod key;
mod memory;
mod numbers;
mod packet;
mod pages;
mod pci;
mod port;
mod qp;
mod receives;
mod refusal;
#[cfg(any(test, feature = "fuzz"))]
pub mod rig;
mod server;
mod settings;
mod srq;
#[cfg(test)]
mod tests;
mod umr;

#[allow(dead_code, clippy::all)]
mod ifc {
    use crate::field::Field;
    include!(concat!(env!("OUT_DIR"), "/ifc.rs"));
}

pub use fabric::Fabric;
pub use server::serve;

/// The time since the cards were powered on.
type Time = std::time::Duration;
