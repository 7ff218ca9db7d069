// SPDX-License-Identifier: GPL-2.0

//! What one process can reach of a host's RDMA devices, from its own namespaces.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// It is read only for `rdmascope check`, and never stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub pid: u32,
    /// By the name of their device. A device that user space cannot open has none.
    pub nodes: BTreeMap<String, Node>,
    /// That of rdma_cm, if its module is loaded.
    pub cm_node: Option<Node>,
    /// The providers that its libibverbs would load, as `mlx5`.
    pub providers: BTreeSet<String>,
    /// The addresses of its network namespace.
    pub addresses: BTreeSet<IpAddr>,
    /// The way to the address that the user gave.
    pub route: Option<Route>,
}

/// A character device under `/dev/infiniband`.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub path: String,
    /// Why it cannot be opened.
    pub errno: Option<i32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub peer: IpAddr,
    /// The address that the kernel would send from, or its errno.
    pub source: Result<LocalAddress, i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalAddress {
    pub address: IpAddr,
    /// The network device that has it, if one is in the reader's sight.
    pub netdev: Option<String>,
    /// The RDMA device of that, if it is IPoIB's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
}

/// Whether the library that is called `provider` serves the kernel's `driver`.
pub fn serves(provider: &str, driver: &str) -> bool {
    let driver = driver.trim_start_matches("ib_").trim_end_matches("_core");
    provider.starts_with(driver) || (provider, driver) == ("ipathverbs", "qib")
}
