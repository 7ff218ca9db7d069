// SPDX-License-Identifier: GPL-2.0

//! The Ethernet around a host's ports.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The MAC address of each network device.
    pub macs: BTreeMap<String, String>,
    /// What ARP has learnt on the network devices that have GIDs, in order of address.
    pub neighbours: Vec<Neighbour>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Neighbour {
    pub address: IpAddr,
    pub netdev: String,
    pub mac: String,
}

impl Network {
    pub fn mac_of(&self, address: IpAddr, netdev: &str) -> Option<&str> {
        let start = self.neighbours.partition_point(|it| it.address < address);
        let mut entries = self.neighbours[start..]
            .iter()
            .take_while(|it| it.address == address);
        Some(&entries.find(|it| it.netdev == netdev)?.mac)
    }
}
