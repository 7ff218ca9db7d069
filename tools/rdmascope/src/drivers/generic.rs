// SPDX-License-Identifier: GPL-2.0

//! What the RDMA core tells of any device.

use super::Driver;
use crate::model::{
    gid_of, AccessFlags, CqCondition, Device, DeviceFacts, Path, Port, Qp, QpFacts, QpState,
    QpType, Queried, Quirks, RetryBudget,
};

/// A driver of which nothing more is known.
pub struct Generic;

impl Driver for Generic {
    fn drives(&self, _device: &Device) -> bool {
        true
    }
}

/// The facts in a QP's entry.
pub fn listed(quirks: &Quirks, qp: &Qp) -> QpFacts {
    let mut facts = QpFacts::default();
    // A raw packet QP's query gives only its state.
    if !quirks.stale_psns && qp.qp_type != QpType::RawPacket {
        facts.requester.next_psn = qp.sq_psn;
        facts.responder.expected_psn = qp.rq_psn;
    }
    facts.path.remote_qpn = qp.remote_qpn.filter(|&qpn| qpn != 0);
    let Some(queried) = &qp.queried else {
        return facts;
    };
    (facts.send_cq, facts.receive_cq) = (queried.send_cq, queried.recv_cq);
    facts.srq = queried.srq;
    // What the verbs do not define for this transport and state is left over from the stack.
    if !quirks.answers_only_state && qp.qp_type != QpType::RawPacket {
        facts.send_queue.capacity = Some(queried.max_send_wr).filter(|&size| size > 0);
        facts.receive_queue.capacity = Some(queried.max_recv_wr).filter(|&size| size > 0);
        if facts.path.remote_qpn.is_some() && has_had_a_peer(qp) {
            add_connection(qp, queried, &mut facts);
            facts.path.mtu = facts.path.mtu.filter(|_| !quirks.misreports_mtu);
        }
    }
    facts
}

/// Whether `qp` has been through RTR, if it has a remote QPN.
pub fn has_had_a_peer(qp: &Qp) -> bool {
    matches!(qp.qp_type, QpType::Rc | QpType::Uc)
        && !matches!(qp.state, QpState::Reset | QpState::Init)
}

fn add_connection(qp: &Qp, queried: &Queried, facts: &mut QpFacts) {
    facts.path = Path {
        source: queried.sgid,
        source_index: queried.sgid_index,
        destination: queried.dgid,
        destination_lid: queried.dlid.filter(|_| queried.dgid.is_none()),
        mtu: queried.path_mtu,
        netdev_mtu: queried.netdev_mtu,
        ..facts.path
    };
    facts.access = Some(AccessFlags(queried.access));
    if qp.qp_type == QpType::Rc {
        facts.responder.max_dest_rd_atomic = Some(queried.max_dest_rd_atomic);
        if qp.state != QpState::Rtr {
            let requester = &mut facts.requester;
            requester.timeout = Some(queried.timeout);
            requester.retries = Some(RetryBudget::of(queried.retry_cnt));
            requester.rnr_retries = Some(RetryBudget::of(queried.rnr_retry));
            requester.max_rd_atomic = Some(queried.max_rd_atomic.into());
        }
    }
}

/// Fills what is still unknown from the device's other lists, and from its ports.
pub fn join(device: &Device, quirks: &Quirks, facts: &mut DeviceFacts) {
    add_cm_addresses(device, &mut facts.qps);
    add_srqs(device, &mut facts.qps);
    for (qp, facts) in device.qps.iter().zip(&mut facts.qps) {
        let port = qp.port.and_then(|number| device.port(number));
        if facts.path.remote_qpn.is_some() {
            add_port(port, quirks, &mut facts.path);
        }
    }
    for (cq, facts) in device.cqs.iter().zip(&mut facts.cqs) {
        // The kernel's word outweighs indexes that may lag.
        let stands = |it: &CqCondition| *it != CqCondition::Lapped || cq.raised_error.is_none();
        facts.condition =
            facts
                .condition
                .filter(stands)
                .max(cq.raised_error.map(|yes| match yes {
                    true => CqCondition::RaisedError,
                    false => CqCondition::Sound,
                }));
    }
}

fn add_cm_addresses(device: &Device, qps: &mut [QpFacts]) {
    for id in &device.cm_ids {
        let position = id.qpn.and_then(|qpn| device.position::<Qp>(qpn));
        let (Some(position), Some(from), Some(to)) = (position, id.source, id.destination) else {
            continue;
        };
        let path = &mut qps[position].path;
        let is_unknown = path.destination.is_none() && path.destination_lid.is_none();
        if is_unknown && path.remote_qpn.is_some() {
            (path.source, path.destination) = (Some(gid_of(from.ip())), Some(gid_of(to.ip())));
        }
    }
}

fn add_srqs(device: &Device, qps: &mut [QpFacts]) {
    let ranges = device.srqs.iter().flat_map(|srq| {
        let ranges = srq.qps.iter();
        ranges.map(|&(first, last)| (first, last, srq.id))
    });
    let mut ranges = Vec::from_iter(ranges);
    ranges.sort_unstable();
    for (qp, facts) in device.qps.iter().zip(qps) {
        let below = &ranges[..ranges.partition_point(|range| range.0 <= qp.id)];
        let srq = below.last().filter(|range| qp.id <= range.1);
        facts.srq = facts.srq.or(srq.map(|range| range.2));
    }
}

fn add_port(port: Option<&Port>, quirks: &Quirks, path: &mut Path) {
    if let Some(port) = port {
        let entry = || Some(port.gid(path.source_index?)?.address);
        path.source = path.source.or_else(entry);
        let gid = port.gids.iter().find(|it| Some(it.address) == path.source);
        let netdev_mtu = match (gid.and_then(|it| it.netdev.as_ref()), &port.netdev) {
            // rdma_cm goes by the VLAN that has the address, and not by the netdev under that.
            (Some(upper), own) if own.as_ref().is_none_or(|it| it.name != *upper) => {
                gid.and_then(|it| it.netdev_mtu)
            }
            (_, own) => own.as_ref().and_then(|it| it.mtu),
        };
        // On InfiniBand the netdev is IPoIB's, and carries none of a QP's packets.
        path.netdev_mtu = path
            .netdev_mtu
            .or(netdev_mtu.filter(|_| port.lid.is_none()));
    }
    let largest = || {
        let room = path.netdev_mtu?.checked_sub(quirks.header_room?)?;
        (room >= 256).then(|| 1 << room.min(4096).ilog2())
    };
    path.port_mtu = path.port_mtu.or_else(largest);
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_connection_has_the_mtu_of_the_netdev_that_has_its_address() {
        let mtu = |netdev: &str| {
            let gid = json!({"index": 3, "address": "::ffff:192.0.2.1", "netdev": netdev, "netdev_mtu": 1500});
            let port = json!({
                "number": 1, "state": "ACTIVE", "phys_state": "LINK_UP", "gids": [gid],
                "netdev": {"name": "eth0", "mtu": 9000},
            });
            let mut path = Path {
                source: "::ffff:192.0.2.1".parse().ok(),
                ..Path::default()
            };
            add_port(Some(&from_value(port).unwrap()), &Quirks::NONE, &mut path);
            path.netdev_mtu
        };
        assert_eq!((mtu("eth0.7"), mtu("eth0")), (Some(1500), Some(9000)));
    }
}
