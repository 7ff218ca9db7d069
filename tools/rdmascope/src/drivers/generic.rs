// SPDX-License-Identifier: GPL-2.0

//! What the RDMA core tells of any device.

use super::Driver;
use crate::model::{gid_of, Device, Mr, MrFacts, Qp, QpFacts};

/// A driver of which nothing more is known.
pub struct Generic;

impl Driver for Generic {
    fn drives(&self, _device: &Device) -> bool {
        true
    }

    fn mr(&self, mr: &Mr) -> MrFacts {
        MrFacts {
            // Of these drivers only mlx5 pages on demand, and it marks just those MRs.
            on_demand: Some(mr.driver.get("odp").is_some()),
            pinned_bytes: None,
        }
    }
}

/// The facts in a QP's entry.
pub fn listed(qp: &Qp) -> QpFacts {
    let mut facts = QpFacts::default();
    facts.path.remote_qpn = qp.remote_qpn.filter(|&qpn| qpn != 0);
    facts.requester.next_psn = qp.sq_psn;
    facts.responder.expected_psn = qp.rq_psn;
    facts
}

/// Gives the connected QPs that have no address the one of their rdma_cm id.
pub fn add_cm_addresses(device: &Device, qps: &mut [QpFacts]) {
    for id in &device.cm_ids {
        let position = id.qpn.and_then(|qpn| device.position::<Qp>(qpn));
        let (Some(position), Some(from), Some(to)) = (position, id.source, id.destination) else {
            continue;
        };
        let path = &mut qps[position].path;
        if path.destination.is_none() && path.remote_qpn.is_some() {
            (path.source, path.destination) = (Some(gid_of(from.ip())), Some(gid_of(to.ip())));
        }
    }
}
