// SPDX-License-Identifier: GPL-2.0

//! The Ethernet around a host's ports.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Network {
    /// The MAC address of each network device.
    pub macs: BTreeMap<String, String>,
    /// The neighbours of the network devices that have GIDs, in order of address.
    pub neighbours: Vec<Neighbour>,
    /// Those of the connections' ways that do not lead straight to the peer and back.
    pub ways: Vec<Way>,
    /// What the kernel dropped of software devices' packets between the samples.
    pub drops: Vec<Dropped>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Neighbour {
    pub address: IpAddr,
    pub netdev: String,
    /// None, while it does not answer.
    pub mac: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Way {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub gateway: Option<IpAddr>,
    /// Whether reverse-path filtering expects the destination's packets on another netdev.
    pub is_filtered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub source: IpAddr,
    pub destination: IpAddr,
    pub netdev: Option<String>,
    /// The kernel's name for it, as `NETFILTER_DROP`, and the function that dropped them.
    pub reason: String,
    pub function: String,
    pub packets: u64,
}

impl Network {
    pub fn neighbour(&self, address: IpAddr, netdev: &str) -> Option<&Neighbour> {
        let start = self.neighbours.partition_point(|it| it.address < address);
        let mut entries = self.neighbours[start..]
            .iter()
            .take_while(|it| it.address == address);
        entries.find(|it| it.netdev == netdev)
    }
}
