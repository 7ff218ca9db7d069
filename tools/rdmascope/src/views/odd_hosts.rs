// SPDX-License-Identifier: GPL-2.0

//! The hosts whose devices are set up differently from most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::{Device, Port, Snapshot};

#[derive(Debug, PartialEq, Serialize)]
pub struct Oddity<'a> {
    pub host: &'a str,
    /// As `the firmware of mlx5_0`.
    pub what: String,
    pub value: String,
    pub usual: String,
    /// How many hosts have the usual value.
    pub usual_hosts: usize,
}

/// The lowest index of a routable RoCE v2 GID, which is what a job is given for all its hosts.
fn gid_index(port: &Port) -> Option<u32> {
    let gids = port.gids.iter().filter(|it| it.is_roce_v2() == Some(true));
    let routable = gids.filter(|it| !it.address.is_unicast_link_local());
    let best = routable.min_by_key(|it| (it.address.to_canonical().is_ipv6(), it.index));
    best.map(|it| it.index)
}

/// What is compared of `device`, where it is known.
fn settings(device: &Device) -> Vec<(String, Option<String>)> {
    let name = &device.name;
    let mut all = vec![(format!("the firmware of {name}"), device.firmware.clone())];
    for (kind, charge) in &device.limits {
        all.push((
            format!("the limit on {kind}s of {name}"),
            charge.limit.map(|it| it.to_string()),
        ));
    }
    for port in &device.ports {
        let of = |what| format!("the {what} of {name}/{}", port.number);
        let mtu = port.netdev.as_ref().and_then(|it| it.mtu);
        let is_roce = port.gids.iter().any(|it| it.netdev.is_some());
        all.extend([
            (of("state"), Some(port.state.to_string())),
            (of("rate"), port.rate.clone().filter(|_| port.is_active())),
            (of("MTU"), mtu.map(|it| it.to_string())),
            (
                of("GID index"),
                is_roce.then(|| gid_index(port).map_or("none".into(), |it| it.to_string())),
            ),
        ]);
    }
    all
}

pub fn find(snapshots: &[Snapshot]) -> Vec<Oddity<'_>> {
    let devices = snapshots.iter().flat_map(|it| &it.sample.devices);
    let names = BTreeSet::from_iter(devices.map(|it| &it.name));
    let mut hosts_with = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for Snapshot { host, sample, .. } in snapshots {
        let presence = names.iter().map(|&name| {
            let value = sample.device(name).map_or("absent", |_| "present");
            (name.clone(), Some(value.into()))
        });
        for (what, value) in presence.chain(sample.devices.iter().flat_map(settings)) {
            if let Some(value) = value {
                hosts_with
                    .entry(what)
                    .or_default()
                    .entry(value)
                    .or_default()
                    .push(host.name.as_str());
            }
        }
    }
    let mut oddities = Vec::new();
    for (what, values) in hosts_with {
        let mut values = Vec::from_iter(values);
        values.sort_by_key(|it| Reverse(it.1.len()));
        let (usual, most) = &values[0];
        for (value, hosts) in &values[1..] {
            oddities.extend(hosts.iter().map(|&host| Oddity {
                host,
                what: what.clone(),
                value: value.clone(),
                usual: usual.clone(),
                usual_hosts: most.len(),
            }));
        }
    }
    oddities.sort_by_key(|it| it.host);
    oddities
}
