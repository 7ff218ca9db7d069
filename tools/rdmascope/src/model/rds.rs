// SPDX-License-Identifier: GPL-2.0

//! RDS: which socket holds how many MRs, and the state of the pools that they come from.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// RDS's use of MRs in one network namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rds {
    /// The sockets, oldest first.
    pub sockets: Vec<SocketMrs>,
    /// The pools, if the IB transport is loaded.
    #[serde(default)]
    pub pools: Vec<Pool>,
}

/// One socket's use of MRs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SocketMrs {
    /// The name that its creator had: untrusted text.
    pub program: String,
    /// Its creator, unless that is outside this pid namespace or another task now has the pid.
    pub pid: Option<u32>,
    pub gets: u64,
    pub puts: u64,
    pub in_use: u64,
    /// The bound address, if there is one.
    pub address: Option<IpAddr>,
    /// The bound port, or 0.
    pub port: u16,
    pub tos: u8,
}

/// One size of MR. Each device has a pool of each size, and the counters cover them all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// `8k` for MRs of up to two pages, `1m` for larger ones.
    pub name: String,
    /// The nominal number of MRs: the lowest, if devices differ. The kernel gives it for `1m`
    /// only, and only while a connection is up.
    pub limit: Option<u32>,
    /// How often a request found the pool at its limit and had to flush it.
    pub waits: u64,
    /// How often flushing did not help, and an MR was made beyond the limit.
    pub depleted: u64,
}
