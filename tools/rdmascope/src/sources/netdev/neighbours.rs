// SPDX-License-Identifier: GPL-2.0

//! The MAC addresses of this host, and those that it has learnt of others.

use std::collections::HashSet;
use std::fs;

use crate::model::{Neighbour, Network, Sample};
use crate::sources::files::read_text;

pub const NETDEVS: &str = "/sys/class/net";

const MOST_NETDEVS: usize = 256;
const MOST_NEIGHBOURS: usize = 1024;
const UNRESOLVED: &str = "00:00:00:00:00:00";

fn parse(line: &str) -> Option<Neighbour> {
    let words = Vec::from_iter(line.split_whitespace());
    let &[address, _, _, mac, _, netdev] = words.as_slice() else {
        return None;
    };
    Some(Neighbour {
        address: address.parse().ok().filter(|_| mac != UNRESOLVED)?,
        netdev: netdev.into(),
        mac: mac.into(),
    })
}

/// Nothing, unless a GID of `sample` has a network device.
pub fn read(sample: &Sample) -> Option<Box<Network>> {
    let ports = sample.devices.iter().flat_map(|device| &device.ports);
    let gids = ports.flat_map(|port| &port.gids);
    let used = HashSet::<_>::from_iter(gids.filter_map(|gid| gid.netdev.as_ref()));
    let table = read_text("/proc/net/arp").filter(|_| !used.is_empty())?;
    let neighbours = table
        .lines()
        .filter_map(parse)
        .filter(|it| used.contains(&it.netdev));
    let mut neighbours = Vec::from_iter(neighbours.take(MOST_NEIGHBOURS));
    neighbours.sort_unstable();

    let names = fs::read_dir(NETDEVS).ok()?.flatten().take(MOST_NETDEVS);
    let names = names.filter_map(|it| it.file_name().into_string().ok());
    let with_mac = |name| read_text(format!("{NETDEVS}/{name}/address")).map(|mac| (name, mac));
    let macs = names
        .chain(used.into_iter().cloned())
        .filter_map(with_mac)
        .collect();
    Some(Box::new(Network { macs, neighbours }))
}
