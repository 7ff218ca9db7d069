// SPDX-License-Identifier: GPL-2.0

//! The ports and the GIDs that one process could send from.

use crate::model::{Access, DeviceView, Gid, LocalAddress, Port};

/// A port, and on RoCE the entry of its GID table.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub port: &'a Port,
    pub gid: Option<&'a Gid>,
}

pub fn needs_a_gid(device: &DeviceView, port: &Port) -> bool {
    port.lid.is_none()
        && !device.now.device.is_iwarp()
        && port.gids.iter().any(|it| it.netdev.is_some())
}

/// Whether packets from `source` would leave by this port.
pub fn carries(device: &DeviceView, port: &Port, source: &LocalAddress) -> bool {
    let netdev = port.netdev.as_ref().map(|it| &it.name);
    port.gids
        .iter()
        .any(|it| it.address.to_canonical() == source.address)
        || (!needs_a_gid(device, port) && netdev.is_some() && netdev == source.netdev.as_ref())
        || (netdev.is_none() && source.device.as_ref() == Some(&device.now.device.name))
}

/// The best way for the process to use `device`, and to reach its peer if it has one.
pub fn choose<'a>(device: &DeviceView<'a>, access: &Access) -> Option<Choice<'a>> {
    let source = access.route.as_ref().map(|it| it.source.as_ref().ok());
    let fits =
        |port: &&Port| source.is_none_or(|it| it.is_some_and(|it| carries(device, port, it)));
    let ports = device.now.device.ports.iter().filter(|it| it.is_active());
    ports.filter(fits).find_map(|port| {
        let is_own = |gid: &&Gid| match source.flatten() {
            Some(source) => gid.address.to_canonical() == source.address,
            None => access.addresses.contains(&gid.address.to_canonical()),
        };
        let rank = |gid: &&Gid| {
            let (address, is_v1) = (gid.address, gid.is_roce_v2() == Some(false));
            (
                is_v1,
                address.is_unicast_link_local(),
                address.to_canonical().is_ipv6(),
            )
        };
        let gid = match needs_a_gid(device, port) {
            true => Some(port.gids.iter().filter(is_own).min_by_key(rank)?),
            false => None,
        };
        Some(Choice { port, gid })
    })
}
