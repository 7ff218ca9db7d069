// SPDX-License-Identifier: GPL-2.0

//! The other end of each connected QP.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};

use serde::Serialize;

use crate::model::{Device, Owner, Qp, Sample};
use crate::wire;

/// The QP that another one sends to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Peer {
    /// Its QPN.
    pub qpn: u32,
    /// Its GID or IP address, from a raw record or an rdma_cm id.
    pub address: Option<IpAddr>,
    /// Its device, if it is on this host.
    pub device: Option<String>,
    /// Its owner, likewise.
    pub owner: Option<Owner>,
}

/// The peers of a sample's QPs.
pub struct Peers(HashMap<(u32, u32), Peer>);

impl Peers {
    /// Pairs QPs by address and QPN, since QPNs alone repeat across devices.
    pub fn find(sample: &Sample) -> Self {
        let mut connected = Vec::new();
        for device in &sample.devices {
            let routes: HashMap<_, _> = device
                .cm_ids
                .iter()
                .filter_map(|id| Some((id.qpn?, (id.source?.ip(), id.destination?.ip()))))
                .collect();
            for qp in &device.qps {
                if let Some(qpn) = qp.remote_qpn.filter(|&qpn| qpn != 0) {
                    let route = path(qp).or_else(|| routes.get(&qp.id).copied());
                    let route = route.map(|(from, to)| (from.to_canonical(), to.to_canonical()));
                    connected.push((device, qp, qpn, route));
                }
            }
        }
        let by_address: HashMap<_, _> = connected
            .iter()
            .filter_map(|&(device, qp, _, route)| Some(((route?.0, qp.id), (device, qp))))
            .collect();
        let peers = connected.iter().map(|&(device, qp, qpn, route)| {
            let address = route.map(|(_, to)| to);
            let local = address.and_then(|address| by_address.get(&(address, qpn)));
            let peer = Peer {
                qpn,
                address,
                device: local.map(|(device, _)| device.name.clone()),
                owner: local.map(|(_, qp)| qp.owner.clone()),
            };
            ((device.index, qp.id), peer)
        });
        Self(peers.collect())
    }

    /// The peer of `qp`, if it is connected.
    pub fn of(&self, device: &Device, qp: &Qp) -> Option<&Peer> {
        self.0.get(&(device.index, qp.id))
    }
}

/// The local and the remote GID in an rxe record.
fn path(qp: &Qp) -> Option<(IpAddr, IpAddr)> {
    let path: wire::Path = wire::Record::parse(qp.raw.as_ref()?).ok()?.get()?;
    let address = |gid: wire::Gid| Ipv6Addr::from(gid.0).into();
    Some((address(path.sgid?), address(path.dgid?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_qpn_on_the_wrong_device_is_not_the_peer() {
        let device = |index: u32, from: &str, to: &str| {
            let owner = json!({"kind": "process", "pid": 100 + index});
            json!({
                "index": index, "name": format!("rxe{index}"),
                "qps": [{"id": 17, "owner": owner, "type": "RC", "state": "RTS", "remote_qpn": 17}],
                "cm_ids": [{"id": 1, "owner": owner, "state": "CONNECT", "port_space": "TCP",
                            "qpn": 17, "source": from, "destination": to}],
            })
        };
        let devices = [
            device(0, "192.0.2.1:1", "192.0.2.3:1"),
            device(1, "192.0.2.2:1", "192.0.2.99:1"),
            device(2, "192.0.2.3:1", "192.0.2.1:1"),
        ];
        let sample = json!({"time_ns": 0, "monotonic_ns": 0, "devices": devices});
        let sample: Sample = serde_json::from_value(sample).unwrap();
        let peers = Peers::find(&sample);
        let found = sample
            .devices
            .iter()
            .map(|d| peers.of(d, &d.qps[0]).unwrap().device.as_deref());
        assert_eq!(
            found.collect::<Vec<_>>(),
            [Some("rxe2"), None, Some("rxe0")]
        );
    }
}
