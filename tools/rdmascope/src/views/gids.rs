// SPDX-License-Identifier: GPL-2.0

//! Which QPs send from each entry of a port's GID table.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv6Addr;

use crate::model::{DeviceView, Gid, Port, Qp, Topic};

/// A port, and the QPs that are connected through it.
pub struct PortUse<'a> {
    pub port: &'a Port,
    /// Each entry of its table, with its QPs.
    pub gids: Vec<(&'a Gid, Vec<&'a Qp>)>,
    /// The QPs whose entry has left the table, by the index and the address that it had.
    pub gone: BTreeMap<(u32, Option<Ipv6Addr>), Vec<&'a Qp>>,
    /// The QPs whose entry is unknown.
    pub unplaced: Vec<&'a Qp>,
}

/// The ports of `device`, with those of its QPs that are `wanted`.
pub fn by_port<'a>(device: &'a DeviceView<'a>, wanted: impl Fn(&Qp) -> bool) -> Vec<PortUse<'a>> {
    let unused = |port: &'a Port| PortUse {
        port,
        gids: port.gids.iter().map(|gid| (gid, Vec::new())).collect(),
        gone: BTreeMap::new(),
        unplaced: Vec::new(),
    };
    let mut ports: Vec<_> = device.now.device.ports.iter().map(unused).collect();
    let (mut port_at, mut gid_at) = (HashMap::new(), HashMap::new());
    for (position, PortUse { port, .. }) in ports.iter().enumerate() {
        port_at.insert(Some(port.number), position);
        let entries = port.gids.iter().enumerate();
        gid_at.extend(entries.map(|(at, gid)| ((position, gid.index), at)));
    }
    let mut omitted = device.snapshot.omitted.iter();
    let may_be_unread = omitted.any(|omission| omission.topic == Topic::Ports);

    for qp in device.all::<Qp>().filter(|qp| wanted(qp.object)) {
        let Some(&position) = port_at.get(&qp.object.port) else {
            continue;
        };
        let (port, path) = (&mut ports[position], &qp.now.path);
        let is_unread = may_be_unread && port.gids.is_empty();
        let Some(index) = path.source_index.filter(|_| !is_unread).map(u32::from) else {
            port.unplaced.extend(path.remote_qpn.map(|_| qp.object));
            continue;
        };
        match gid_at.get(&(position, index)).map(|&at| &mut port.gids[at]) {
            Some((gid, qps)) if path.source.is_none_or(|own| own == gid.address) => {
                qps.push(qp.object)
            }
            _ => port
                .gone
                .entry((index, path.source))
                .or_default()
                .push(qp.object),
        }
    }
    ports
}
