// SPDX-License-Identifier: GPL-2.0

//! Where a QP that sends to a LID sends. Each subnet counts its LIDs from 1, and a host with several
//! cards can be on several.

use std::collections::HashMap;
use std::net::Ipv6Addr;

use crate::model::{Device, DeviceView, Port, Qp, QpFacts, Reading};

/// The LID and QPN of a QP, and of its peer.
type Route = [(u32, u32); 2];
/// The prefix of a port's GIDs, and its manager's LID. Two subnets can have the same.
type Subnet = (u64, Option<u32>);

fn first_gid(port: &Port) -> Option<Ipv6Addr> {
    Some(port.gid(0)?.address)
}

fn subnet(port: &Port) -> Option<Subnet> {
    Some(((first_gid(port)?.to_bits() >> 64) as u64, port.sm_lid))
}

fn route<'a>(device: &'a Device, qp: &Qp, facts: &QpFacts) -> Option<(&'a Port, Route)> {
    let port = device.port(qp.port?)?;
    let peer = (facts.path.destination_lid?.into(), facts.path.remote_qpn?);
    Some((port, [(port.lid?, qp.id), peer]))
}

/// Gives each such QP the first GID of its own port, and of the one with that LID.
///
/// That is sure if a QP there answers it, or if the LID is its own port's. Otherwise it is presumed,
/// unless two ports in view show that there are several subnets which look alike.
pub fn resolve(devices: &mut [DeviceView]) {
    let (mut answering, mut ports) = (
        HashMap::new(),
        HashMap::<Subnet, Option<HashMap<_, _>>>::new(),
    );
    for Reading { device, facts } in devices.iter().map(|view| &view.now) {
        let qps = device.qps.iter().zip(&facts.qps);
        for (port, route) in qps.filter_map(|(qp, facts)| route(device, qp, facts)) {
            answering
                .entry(route)
                .and_modify(|only| *only = None)
                .or_insert(first_gid(port));
        }
        for port in device.ports.iter().filter(|port| port.is_active()) {
            if let (Some(subnet), Some(lid)) = (subnet(port), port.lid) {
                let by_lid = ports.entry(subnet).or_insert(Some(HashMap::new()));
                by_lid.take_if(|it| it.insert(lid, first_gid(port)).is_some());
            }
        }
    }
    let readings = devices
        .iter_mut()
        .flat_map(|view| view.before.iter_mut().chain([&mut view.now]));
    for Reading { device, facts } in readings.filter(|_| !answering.is_empty()) {
        for (qp, facts) in device.qps.iter().zip(&mut facts.qps) {
            let Some((port, [own, peer])) = route(device, qp, facts) else {
                continue;
            };
            let sure = match own.0 == peer.0 {
                true => first_gid(port),
                false => answering.get(&[peer, own]).copied().flatten(),
            };
            let presumed = || *ports.get(&subnet(port)?)?.as_ref()?.get(&peer.0)?;
            let path = &mut facts.path;
            (path.source, path.destination) = (first_gid(port), sure.or_else(presumed));
            path.is_presumed = sure.is_none() && path.destination.is_some();
        }
    }
}
