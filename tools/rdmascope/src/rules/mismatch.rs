// SPDX-License-Identifier: GPL-2.0

//! Ends that were set up differently. Small messages pass any MTU, so those take a large one.

use super::base::*;
use crate::model::*;

family! {
    "mismatch": explain;

    /// The two QPs have different path MTUs, and a message longer than the smaller was sent. It
    /// takes both ends in view.
    PATH_MTU = Finding("path-mtu", "differ in path MTU", before_peer: " from",
        needs: &[Check::ADDRESSES], scenarios: &["path-mtu"]);

    /// The request's packets are larger than the MTU of either end's netdev. It takes both ends in
    /// view, unless it is the sender's.
    NETDEV_MTU = Finding("netdev-mtu", "have a netdev MTU that is too small",
        needs: &[Check::ADDRESSES], scenarios: &["netdev-mtu"]);

    /// The responder's `qp_access_flags` forbid the operation. It takes the responder in view.
    ACCESS_DENIED = Finding("access-denied", "do not allow the requests", before_peer: " of",
        needs: &[Check::SENDS], scenarios: &["access-denied"]);
}

/// The UDP header, the base transport header and the ICRC.
const TRANSPORT_BYTES: u32 = 8 + 12 + 4;
const IPV4_BYTES: u32 = 20;
const IPV6_BYTES: u32 = 40;

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::PacketSize(qp, length) => netdev_mtu(qp, cx.peers.peer_of(qp), length),
        Question::Segmentation(receiver, sender, length) => path_mtu(receiver, sender, length),
        Question::Refusal(qp, error) => match error.fault? {
            ResponderFault::OperationNotAllowed => Some(access_denied(qp, error.request?)),
            ResponderFault::BadLength => {
                let sender = cx.peers.peer_of(qp)?;
                let sent = sender.now.first_error.as_deref();
                path_mtu(qp, sender, sent.and_then(|error| error.work.length))
            }
            _ => None,
        },
        _ => None,
    }
}

/// If the two ends cut a message of `length` bytes into different packets.
fn path_mtu<'a>(
    receiver: QpView<'a>,
    sender: QpView<'a>,
    length: Option<u32>,
) -> Option<Observation<'a>> {
    let (own, peers) = (receiver.now.path.mtu?, sender.now.path.mtu?);
    let matters = length.is_none_or(|length| length > own.min(peers));
    (own != peers && matters).then(|| {
        Observation::new(&PATH_MTU, receiver, "and its peer have different path MTUs")
            .only_likely_if(length.is_none())
            .with(say!(
                "its path MTU is {own}, and that of {sender} is {peers}"
            ))
            .remedy("give both ends one path_mtu: the smaller of the two ports' active MTUs")
    })
}

/// If the packets of a message of `length` bytes are too large for either end's netdev.
fn netdev_mtu<'a>(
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

    let port = Entity::port(narrow.device, narrow.object.port?);
    let observation = Observation::new(
        &NETDEV_MTU,
        port,
        "has a netdev MTU too small for the connection",
    )
    .only_likely_if(length.is_none())
    .with(say!(
        "{qp} has a path MTU of {path_mtu}, and sends packets of {bytes} bytes"
    ))
    .remedy(format!(
        "give every netdev and switch on the way the same MTU, or connect with a path_mtu \
             of at most {}",
        narrow.now.path.port_mtu?
    ));
    let mtus = netdevs().map(|(qp, mtu)| say!("the netdev of {} has MTU {mtu}", qp.device.label));
    Some(mtus.fold(observation, Observation::with))
}

fn access_denied(qp: QpView, request: RemoteOperation) -> Observation {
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
    .with(access_flags(qp))
    .remedy(format!(
        "add {flag} to the QP's qp_access_flags: the MR's flags are not enough"
    ))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn path_mtus_that_differ_matter_only_to_a_message_that_is_longer_than_one() {
        let sending = |length| {
            when(move |s| {
                unanswered(s);
                (s.a.qp.path.mtu, s.b.qp.path.mtu) = (Some(4096), Some(1024));
                let oldest = WorkRequest {
                    length: Some(length),
                    ..WorkRequest::default()
                };
                s.a.qp.requester.oldest = Some(Box::new(oldest));
            })
        };
        sending(1025).is(&["path-mtu 6 > no-answer 5"]);
        sending(1024).is(&["no-answer 5"]);
    }
}
