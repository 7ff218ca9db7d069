// SPDX-License-Identifier: GPL-2.0

//! Ends that were set up differently. Small messages pass any MTU, so those take a large one.

use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::{QpView, RemoteOperation};

pub const PATH_MTU: Cause = Cause {
    id: "path-mtu",
    family: "mismatch",
    of_many: "differ in path MTU",
    before_peer: " from",
    explanation: "The two QPs have different path MTUs, and a message longer than the smaller \
        was sent. It takes both ends in view.",
    scenarios: &["path-mtu"],
};

pub const NETDEV_MTU: Cause = Cause {
    id: "netdev-mtu",
    family: "mismatch",
    of_many: "have a netdev MTU that is too small",
    before_peer: ", on connections with",
    explanation: "The request's packets are larger than the MTU of either end's netdev. It \
        takes both ends in view, unless it is the sender's.",
    scenarios: &["netdev-mtu"],
};

pub const ACCESS_DENIED: Cause = Cause {
    id: "access-denied",
    family: "mismatch",
    of_many: "do not allow the requests",
    before_peer: " of",
    explanation: "The responder's `qp_access_flags` forbid the operation. It takes the \
        responder in view.",
    scenarios: &["access-denied"],
};

/// The UDP header, the base transport header and the ICRC.
const TRANSPORT_BYTES: u32 = 8 + 12 + 4;
const IPV4_BYTES: u32 = 20;
const IPV6_BYTES: u32 = 40;

/// If the two ends cut a message of `length` bytes into different packets.
pub fn path_mtu<'a>(
    receiver: QpView<'a>,
    sender: QpView<'a>,
    length: Option<u32>,
) -> Option<Observation<'a>> {
    let (own, peers) = (receiver.now.path.mtu?, sender.now.path.mtu?);
    let matters = length.is_none_or(|length| length > own.min(peers));
    (own != peers && matters).then(|| {
        Observation::new(&PATH_MTU, receiver, "and its peer have different path MTUs")
            .only_likely_if(length.is_none())
            .with(Evidence::PathMtus {
                own,
                peer: sender.into(),
                peers,
            })
            .remedy("give both ends one path_mtu: the smaller of the two ports' active MTUs")
    })
}

/// If the packets of a message of `length` bytes are too large for either end's netdev.
pub fn netdev_mtu<'a>(
    qp: QpView<'a>,
    peer: Option<QpView<'a>>,
    length: Option<u32>,
) -> Option<Observation<'a>> {
    if qp.device.quirks.loops_back
        && peer.is_some_and(|peer| peer.device.position == qp.device.position)
    {
        return None;
    }
    let path_mtu = qp.now.path.mtu?;
    let ip_bytes = match qp.destination()?.gid.to_ipv4_mapped() {
        Some(_) => IPV4_BYTES,
        None => IPV6_BYTES,
    };
    let bytes = length
        .unwrap_or(path_mtu)
        .min(path_mtu)
        .saturating_add(ip_bytes + TRANSPORT_BYTES);
    let netdevs = || {
        [qp].into_iter()
            .chain(peer)
            .filter_map(|qp| Some((qp, qp.now.path.netdev_mtu?)))
    };
    let (narrow, _) = netdevs()
        .min_by_key(|&(_, mtu)| mtu)
        .filter(|&(_, mtu)| bytes > mtu)?;

    let port = Subject::port(narrow.device, narrow.object.port?);
    let observation = Observation::new(
        &NETDEV_MTU,
        port,
        "has a netdev MTU too small for the connection",
    )
    .only_likely_if(length.is_none())
    .with(Evidence::PacketSize {
        sender: qp.into(),
        path_mtu,
        bytes,
    })
    .remedy(format!(
        "give every netdev and switch on the way the same MTU, or connect with a path_mtu \
             of at most {}",
        narrow.now.path.port_mtu?
    ));
    let mtus = netdevs().map(|(qp, mtu)| Evidence::NetdevMtu(qp.device, mtu));
    Some(mtus.fold(observation, Observation::with))
}

pub fn access_denied(qp: QpView, request: RemoteOperation) -> Observation {
    let flag = match request {
        RemoteOperation::RdmaRead => "IBV_ACCESS_REMOTE_READ",
        RemoteOperation::Atomic => "IBV_ACCESS_REMOTE_ATOMIC",
        RemoteOperation::Flush => "IBV_ACCESS_FLUSH_GLOBAL or IBV_ACCESS_FLUSH_PERSISTENT",
        _ => "IBV_ACCESS_REMOTE_WRITE",
    };
    Observation::new(
        &ACCESS_DENIED,
        qp,
        format!("does not allow its peer's {request}"),
    )
    .with(qp.now.access.map(Evidence::Access))
    .remedy(format!(
        "add {flag} to the QP's qp_access_flags: the MR's flags are not enough"
    ))
}
