// SPDX-License-Identifier: GPL-2.0

//! The other end of each connected QP.

use std::collections::HashMap;

pub use rdmascope_internal::analysis::peers::Peer;
use rdmascope_internal::{analysis::peers, drivers};

use crate::model::{Device, Qp, Sample};

/// The peers of a sample's QPs.
pub struct Peers(HashMap<(u32, u32), Peer>);

impl Peers {
    /// Pairs QPs by address and QPN, since QPNs alone repeat across devices.
    pub fn find(sample: &Sample) -> Self {
        let snapshot = sample.alone();
        let window = drivers::listed(&snapshot);
        let peers = peers::Peers::new(&window);
        let found = window.all().filter_map(|qp| {
            let peer = peers.describe(qp)?;
            Some(((qp.device.now.device.index, qp.object.id), peer))
        });
        Self(found.collect())
    }

    /// The peer of `qp`, if it is connected.
    pub fn of(&self, device: &Device, qp: &Qp) -> Option<&Peer> {
        self.0.get(&(device.index, qp.id))
    }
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
