// SPDX-License-Identifier: GPL-2.0

//! Reports how many memory regions each RDS socket holds, and whose socket it is.
//!
//! While this module is loaded, `getsockopt(SOL_RDS, RDS_INFO_MRS)` returns one
//! `struct rds_info_mr` for each socket in the caller's network namespace. RDS keeps the counters
//! and checks for `CAP_NET_ADMIN`, so the counts cover a socket's whole life whenever the module
//! was loaded.

#![deny(unsafe_code)]

include!(env!("RUST_MOD_BINDINGS"));

#[forbid(unsafe_code)]
mod report;
#[allow(unsafe_code)]
mod socket;
#[forbid(unsafe_code)]
#[allow(unreachable_pub)]
#[path = "../wire/rds.rs"]
mod wire;

use kernel::prelude::*;

module! {
    type: RdsMrInfo,
    name: "rds_mr_info",
    description: "Per-socket accounting of RDS memory regions",
    license: "GPL",
}

struct RdsMrInfo {
    _registration: socket::Registration<report::MrReport>,
}

impl kernel::Module for RdsMrInfo {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _registration: socket::Registration::new()?,
        })
    }
}
