// SPDX-License-Identifier: GPL-2.0

//! The way of a connection: one that does less than its port can, or leads to the wrong NIC.

use super::base::*;
use crate::model::*;

family! {
    "path": examine, explain;

    /// A QP gets no answer, and ARP has given its peer's address the MAC address of another NIC of
    /// the peer's host. Linux answers for all its addresses on every NIC, so that happens where two
    /// are in one subnet. It takes both hosts in view.
    WRONG_NIC = Finding("wrong-nic", "send to another NIC than their peer's", before_peer: " at");

    /// A QP sends from a RoCE v1 GID, and its port has the same address for v2. No router forwards
    /// v1, and ECN does not act on it. GID index 0 is usually such a one.
    ROCE_V1 = Warning("roce-v1", "send from a RoCE v1 GID", before_peer: " to", needs: &[PATHS]);

    /// A RoCE QP's path MTU is below its port's. It is only likely unless the peer is in view,
    /// since the peer's port may allow no more. The kernel does not tell the MTU of an InfiniBand
    /// port.
    SMALL_MTU = Warning("small-mtu", "have a smaller path MTU than they could", before_peer: " to",
        needs: &[PATHS]);
}

const PATHS: Check = Check::own("paths");

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    // Libraries connect a QP to itself to flush or to export memory, and its packets stay in the card.
    if let Part::Qp(qp) = part {
        if qp.sends_to(qp) {
            return;
        }
        cx.check(PATHS, qp, check_gid(qp));
        cx.check(PATHS, qp, check_mtu(cx, qp));
    }
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    let Question::CutOff(qp) = question else {
        return None;
    };
    let netdev_with = |device: &DeviceView<'a>, gid| {
        let mut gids = device.now.device.ports.iter().flat_map(|port| &port.gids);
        gids.find(|it| it.address == gid)?.netdev.as_deref()
    };
    let (source, destination) = qp.now.path.source.zip(qp.now.path.destination)?;
    let (far, address) = (
        cx.peers.only_device_with(destination)?,
        destination.to_canonical(),
    );
    let (own, meant) = (
        netdev_with(qp.device, source)?,
        netdev_with(far, destination)?,
    );
    let learnt = qp
        .device
        .snapshot
        .sample
        .network
        .as_ref()?
        .neighbour(address, own)?
        .mac
        .as_deref()?;
    let macs = &far.snapshot.sample.network.as_ref()?.macs;
    let (other, _) = macs.iter().find(|it| it.1 == learnt)?;
    (macs.get(meant)? != learnt).then(|| {
        let predicate =
            say!("sends its packets for {address} to {other}, and that address is {meant}'s");
        Observation::new(&WRONG_NIC, qp, predicate)
            .with(say!(
                "ARP on {own} has {learnt} for {address}, which is the MAC address of {other}"
            ))
            .remedy(say!(
                "on the peer's host, run `sysctl net.ipv4.conf.all.arp_ignore=1 \
                 net.ipv4.conf.all.arp_announce=2`; then here `ip neigh flush {address}`"
            ))
    })
}

/// Nothing, unless `qp` is connected over RoCE and the type of its GID is known.
fn check_gid(qp: QpView) -> Option<Answer> {
    let port = qp
        .port()
        .filter(|port| port.lid.is_none() && qp.is_connected())?;
    let own = port.gid(qp.now.path.source_index?)?;
    // A card that has only v1 leaves no choice.
    let is_v2 = |gid: &&Gid| gid.address == own.address && gid.is_roce_v2() == Some(true);
    let better = match own.is_roce_v2()? {
        true => None,
        false => port.gids.iter().find(is_v2),
    };
    Some(Ok(better.map(|better| {
        let (v1, v2, address) = (own.index, better.index, own.address.to_canonical());
        Observation::new(
            &ROCE_V1,
            qp,
            "sends from a RoCE v1 GID, which is not routed",
        )
        .with(say!(
            "GID index {v1} is {address} for RoCE v1, and index {v2} the same for v2"
        ))
        .remedy(say!(
            "connect both ends from a v2 GID: here that is index {v2}"
        ))
    })))
}

/// Nothing, unless `qp` is connected and its port's MTU is known.
fn check_mtu<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Option<Answer<'a>> {
    let path = &qp.now.path;
    let (mtu, own) = path.mtu.zip(path.port_mtu).filter(|_| qp.is_connected())?;
    let peers = cx.peers.peer_of(qp).and_then(|peer| peer.now.path.port_mtu);
    let largest = peers.map_or(own, |peers| peers.min(own));
    Some(Ok((mtu < largest).then(|| {
        let predicate = say!("has a path MTU of {mtu}, and could have {largest}");
        Observation::new(&SMALL_MTU, qp, predicate)
            .only_likely_if(peers.is_none())
            .with(say!("its netdev's MTU gives its port one of {own}"))
            .remedy(
                "connect with the smaller of the two ports' active MTUs, if the switches allow it",
            )
    })))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn the_mac_of_another_nic_explains_silence_and_a_routers_does_not() {
        let with_learnt = |mac: &'static str, is_silent: bool| {
            when(move |s| {
                is_silent.then(|| unanswered(s));
                s.device.ports[0].gids[1].netdev = Some("eth0".into());
                let neighbour = json!({"address": "192.0.2.1", "netdev": "eth0", "mac": mac});
                let network =
                    json!({"macs": {"eth0": "a", "eth1": "b"}, "neighbours": [neighbour]});
                s.network = from_value(network).unwrap();
            })
        };
        with_learnt("b", true)
            .is(&["wrong-nic 5 > no-answer 5"])
            .says("for 192.0.2.1 to eth1, and that address is eth0's");
        with_learnt("a", true).is(&["no-answer 5"]);
        with_learnt("c", true).is(&["no-answer 5"]);
        with_learnt("b", false).healthy();
    }

    #[test]
    fn roce_v1_is_a_warning_only_where_v2_could_be_had() {
        let with_table = |types: [&'static str; 2], lid| {
            when(move |s| {
                let port = &mut s.device.ports[0];
                (port.lid, port.gids[0].address) = (lid, port.gids[1].address);
                for (gid, name) in port.gids.iter_mut().zip(types) {
                    gid.gid_type = Some(name.into());
                }
            })
        };
        with_table(["RoCE v2", "IB/RoCE v1"], None)
            .is(&["!roce-v1 5", "!roce-v1 6"])
            .says("that is index 0");
        with_table(["IB/RoCE v1", "RoCE v2"], None).healthy();
        with_table(["IB/RoCE v1", "IB/RoCE v1"], None).healthy();
        with_table(["RoCE v2", "IB/RoCE v1"], Some(3)).healthy();
    }

    #[test]
    fn a_qp_that_is_its_own_peer_has_no_path() {
        let outcome = when(|s| {
            (s.a.qp.path.mtu, s.a.qp.path.port_mtu) = (Some(512), Some(4096));
            (s.a.qp.path.remote_qpn, s.b.qp.path.remote_qpn) = (Some(5), Some(6));
        });
        outcome.healthy();
    }

    #[test]
    fn a_small_mtu_is_let_pass_if_the_peers_port_allows_no_more() {
        let with_ports = |peers: u32, apart: bool| {
            when(move |s| {
                (s.a.qp.path.mtu, s.a.qp.path.port_mtu) = (Some(1024), Some(4096));
                s.b.qp.path.port_mtu = Some(peers);
                if apart {
                    s.part();
                }
            })
        };
        with_ports(2048, false)
            .is(&["!small-mtu 5"])
            .says("could have 2048");
        with_ports(1024, false).healthy();
        with_ports(1024, true).is(&["!small-mtu? 5"]);
    }
}
