// SPDX-License-Identifier: GPL-2.0

//! This host's MAC addresses, its neighbours, and the ways that its connections take.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::net::IpAddr;

use super::rtnetlink::Rtnetlink;
use crate::drivers::{self, Basis};
use crate::model::{Device, Neighbour, Network, Sample, Way};
use crate::sources::files::{read_number, read_text};

pub const NETDEVS: &str = "/sys/class/net";
const MOST_NETDEVS: usize = 256;
const MOST_NEIGHBOURS: usize = 1024;
/// Of each device, the ways of this many QPs are looked up.
const MOST_QPS: usize = 1024;
const STRICT: u8 = 1;

/// The sources and destinations of its connections.
fn ends(device: &Device) -> impl Iterator<Item = (IpAddr, IpAddr)> + '_ {
    let (driver, quirks) = (drivers::of(device), drivers::quirks(device));
    let of_qps = device.qps.iter().take(MOST_QPS).filter_map(move |qp| {
        let path = drivers::qp_facts(driver, &quirks, qp, Basis::Lists).path;
        Some((
            path.source?.to_canonical(),
            path.destination?.to_canonical(),
        ))
    });
    let ids = device.cm_ids.iter().take(MOST_QPS);
    of_qps.chain(ids.filter_map(|it| Some((it.source?.ip(), it.destination?.ip()))))
}

/// RDMA keeps to the netdev of its GID, whichever the routes prefer.
fn way(
    kernel: &Rtnetlink,
    (source, destination): (IpAddr, IpAddr),
    netdev: &str,
    index: u32,
) -> Option<Way> {
    let preferred = kernel.route(source, destination, None)?;
    let filter = |of| read_number::<u8>(format!("/proc/sys/net/ipv4/conf/{of}/rp_filter"));
    let (gateway, is_filtered) = match preferred.netdev == Some(index) {
        true => (preferred.gateway, false),
        false => (
            kernel
                .route(source, destination, Some(index))
                .and_then(|it| it.gateway),
            source.is_ipv4() && filter("all").max(filter(netdev)) == Some(STRICT),
        ),
    };
    (gateway.is_some() || is_filtered).then_some(Way {
        source,
        destination,
        gateway,
        is_filtered,
    })
}

/// Nothing, unless a GID of `sample` has a network device.
pub fn read(sample: &Sample) -> Option<Box<Network>> {
    let gids = sample
        .devices
        .iter()
        .flat_map(|it| &it.ports)
        .flat_map(|it| &it.gids);
    let netdevs = HashMap::<_, _>::from_iter(
        gids.filter_map(|it| Some((it.address.to_canonical(), it.netdev.as_ref()?))),
    );
    let used = BTreeSet::from_iter(netdevs.values().copied());
    let index = |name: &String| read_number::<u32>(format!("{NETDEVS}/{name}/ifindex"));
    let by_index = HashMap::<_, _>::from_iter(used.iter().filter_map(|&it| Some((index(it)?, it))));
    let kernel = Rtnetlink::open().ok().filter(|_| !used.is_empty())?;

    let neighbours = kernel.neighbours().filter_map(|(address, index, mac)| {
        Some(Neighbour {
            address,
            netdev: by_index.get(&index)?.to_string(),
            mac: mac
                .map(|it| Vec::from_iter(it.iter().map(|byte| format!("{byte:02x}"))).join(":")),
        })
    });
    let neighbours = neighbours.take(MOST_NEIGHBOURS).collect();

    let ends = BTreeSet::from_iter(sample.devices.iter().flat_map(ends));
    let ways = ends.into_iter().filter_map(|ends| {
        let netdev = *netdevs.get(&ends.0)?;
        way(
            &kernel,
            ends,
            netdev,
            *by_index.iter().find(|it| *it.1 == netdev)?.0,
        )
    });

    let names = fs::read_dir(NETDEVS).ok()?.flatten().take(MOST_NETDEVS);
    let names = names.filter_map(|it| it.file_name().into_string().ok());
    let with_mac = |name| read_text(format!("{NETDEVS}/{name}/address")).map(|mac| (name, mac));
    Some(Box::new(Network {
        macs: names
            .chain(used.into_iter().cloned())
            .filter_map(with_mac)
            .collect(),
        neighbours,
        ways: ways.collect(),
        drops: Vec::new(),
    }))
}
