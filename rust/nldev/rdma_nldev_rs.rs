// SPDX-License-Identifier: GPL-2.0

//! Answers nldev's resource requests (`rdma res show`) for any RDMA device.
//!
//! Each kind of object says in its own file how it is reported. [`get`] and [`dump`] serve all
//! kinds alike. For how the answers differ from those of the C code, see the manual's
//! `nldev.rst`.

#![deny(unsafe_code)]

include!(env!("RUST_MOD_BINDINGS"));

#[allow(unsafe_code)]
#[path = "../netlink/mod.rs"]
pub mod netlink;
#[allow(unsafe_code)]
#[path = "../rdma/mod.rs"]
pub mod rdma;
#[allow(unsafe_code)]
mod sort;

#[forbid(unsafe_code)]
mod cm_id;
#[forbid(unsafe_code)]
mod commands;
#[forbid(unsafe_code)]
mod counter;
#[forbid(unsafe_code)]
mod cq;
#[forbid(unsafe_code)]
mod ctx;
#[forbid(unsafe_code)]
mod dump;
#[forbid(unsafe_code)]
mod get;
#[forbid(unsafe_code)]
mod index;
#[forbid(unsafe_code)]
mod kind;
#[forbid(unsafe_code)]
mod mr;
#[forbid(unsafe_code)]
mod owner;
#[forbid(unsafe_code)]
mod pd;
#[forbid(unsafe_code)]
mod qp;
#[forbid(unsafe_code)]
mod query;
#[forbid(unsafe_code)]
mod raw;
#[cfg(CONFIG_INFINIBAND_SHARED_PD)]
#[forbid(unsafe_code)]
mod sharers;
#[forbid(unsafe_code)]
mod srq;
#[forbid(unsafe_code)]
mod table;

#[cfg(CONFIG_KUNIT = "y")]
mod tests;
#[cfg(CONFIG_KUNIT = "y")]
#[allow(unsafe_code)]
#[path = "../rdma/tests.rs"]
mod wrapper_tests;

#[cfg(CONFIG_KUNIT = "y")]
include!(env!("RUST_DOCTESTS"));

module_nldev_overlay! {
    overlay: commands::Commands,
    name: "rdma_nldev_rs",
    description: "RDMA resource reports over netlink",
    license: "GPL",
}
