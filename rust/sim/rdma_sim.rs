// SPDX-License-Identifier: GPL-2.0

//! RDMA devices for tests, which answer as they are told to and move no data.
//!
//! [`configfs`] hands each line that is written to a [`simulator`], which makes the device and its
//! objects. The RDMA core's questions go to the [`card`]. See the manual's `sim.rst`.

#![deny(unsafe_code)]

include!(env!("RUST_MOD_BINDINGS"));

#[allow(unsafe_code)]
#[path = "../rdma/driver/mod.rs"]
pub mod driver;
#[allow(unsafe_code)]
#[path = "../netlink/mod.rs"]
pub mod netlink;

#[forbid(unsafe_code)]
mod answers;
#[forbid(unsafe_code)]
mod card;
#[forbid(unsafe_code)]
mod configfs;
#[forbid(unsafe_code)]
mod device;
#[forbid(unsafe_code)]
mod line;
#[forbid(unsafe_code)]
mod objects;
#[forbid(unsafe_code)]
mod port;
#[forbid(unsafe_code)]
mod simulator;

#[cfg(CONFIG_KUNIT = "y")]
include!(env!("RUST_DOCTESTS"));

use kernel::prelude::*;

module! {
    type: RdmaSim,
    name: "rdma_sim",
    description: "Simulated RDMA devices for tests",
    license: "GPL",
}

#[pin_data]
struct RdmaSim {
    #[pin]
    _subsystem: kernel::configfs::Subsystem<configfs::Root>,
}

impl kernel::InPlaceModule for RdmaSim {
    fn init(_module: &'static ThisModule) -> impl PinInit<Self, Error> {
        try_pin_init!(Self { _subsystem <- configfs::subsystem() })
    }
}
