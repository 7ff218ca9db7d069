// SPDX-License-Identifier: GPL-2.0

//! Packets of the wrong size. Small messages pass regardless, so each rule needs a large one.

use crate::why::end::End;
use crate::why::{Cause, Observation, SubjectKind};

/// The UDP header, the base transport header and the ICRC.
const TRANSPORT_BYTES: u32 = 8 + 12 + 4;
const IPV4_BYTES: u32 = 20;
const IPV6_BYTES: u32 = 40;

/// Whether the two ends cut a message of `length` bytes into different packets.
pub(super) fn path(receiver: &End, sender: &End, length: Option<u32>) -> Option<Observation> {
    let (own, other) = (receiver.now.path.path_mtu?, sender.now.path.path_mtu?);
    let matters = length.is_none_or(|length| length > own.min(other));
    (own != other && matters).then(|| {
        receiver
            .observe(Cause::PathMtu, "and its peer have different path MTUs")
            .fact(format!(
                "its path MTU is {own}, and that of {sender} is {other}"
            ))
            .remedy("give both ends one path_mtu: the smaller of the two ports' active MTUs")
    })
}

/// Whether the packets of a message of `length` bytes are too large for either end's netdev.
pub(super) fn netdev(end: &End, peer: Option<&End>, length: Option<u32>) -> Option<Observation> {
    if peer.is_some_and(|peer| peer.site.index == end.site.index) {
        // rxe hands these packets over itself.
        return None;
    }
    let path_mtu = end.now.path.path_mtu?;
    let ip_bytes = match end.target()?.gid.to_ipv4_mapped() {
        Some(_) => IPV4_BYTES,
        None => IPV6_BYTES,
    };
    let packet = length?
        .min(path_mtu)
        .saturating_add(ip_bytes + TRANSPORT_BYTES);

    let netdevs = || {
        let ends = [Some(end), peer].into_iter().flatten();
        ends.filter_map(|end| Some((end, end.now.path.netdev_mtu?)))
    };
    let (narrow, mtu) = netdevs().min_by_key(|&(_, mtu)| mtu)?;
    (packet > mtu).then(|| {
        let port = narrow.now.path.port.into();
        Observation::new(
            Cause::NetdevMtu,
            narrow.site.subject(SubjectKind::Port, port, None),
            "has a netdev MTU too small for the connection",
        )
        .fact(format!(
            "{end} has a path MTU of {path_mtu}, and the request takes packets of {packet} bytes"
        ))
        .facts(
            netdevs().map(|(end, mtu)| format!("the netdev of {} has MTU {mtu}", end.site.name())),
        )
        .remedy(format!(
            "give every netdev and switch on the way the same MTU, or connect with a path_mtu \
             of at most {}",
            narrow.now.path.port_mtu
        ))
    })
}
