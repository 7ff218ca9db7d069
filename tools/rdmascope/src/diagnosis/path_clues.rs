// SPDX-License-Identifier: GPL-2.0

//! Adds to a finding what the network did with the packets of its connection.

use std::collections::HashMap;
use std::net::IpAddr;

use super::finding::Finding;
use crate::model::{gid_of, CmId, Dropped, ObjectKind, Qp, Snapshot, Window};
use crate::rules::base::{say, Entity, Observation, Sentence, Tag};
use crate::text::plural;

const MOST_DROPS: usize = 2;

type Ends = (IpAddr, IpAddr);

/// The drops of every host in view, by source and destination.
pub struct Drops<'a>(HashMap<Ends, Vec<(&'a Snapshot, &'a Dropped)>>);

impl<'a> Drops<'a> {
    pub fn new(window: &Window<'a>) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for snapshot in window.snapshots {
            for it in snapshot.sample.network.iter().flat_map(|it| &it.drops) {
                all.entry((it.source, it.destination))
                    .or_default()
                    .push((snapshot, it));
            }
        }
        Self(all)
    }

    pub fn add_clues(&self, finding: &mut Finding<'a>) {
        let Some((entity, (from, to))) = finding.observations().take(2).find_map(ends) else {
            return;
        };
        let found = [(from, to), (to, from)].map(|it| self.0.get(&it));
        let found = &found[..if from == to { 1 } else { 2 }];
        let drops = found.iter().flatten().copied().flatten().take(MOST_DROPS);
        let is_named = entity.host_among_several().is_some();
        let said =
            drops.map(|&(snapshot, it)| dropped(it, is_named.then_some(&snapshot.host.name)));
        finding
            .root
            .evidence
            .extend(said.chain(way(entity, from, to)));
    }
}

/// The addresses of a connection that loses packets, or of a request for one.
fn ends<'a>(seen: &Observation<'a>) -> Option<(Entity<'a>, Ends)> {
    let entity = seen.subject.sampled()?;
    let ends = match seen.subject.object_kind()? {
        ObjectKind::Qp if seen.cause.is(Tag::Silence) || seen.is_warning => {
            let path = &entity.device.find::<Qp>(entity.id)?.now.path;
            (
                path.source?.to_canonical(),
                path.destination?.to_canonical(),
            )
        }
        ObjectKind::Cm => {
            let id = entity.device.now.device.find::<CmId>(entity.id)?;
            (id.source?.ip(), id.destination?.ip())
        }
        _ => return None,
    };
    Some((entity, ends))
}

fn dropped<'a>(it: &'a Dropped, host: Option<&'a String>) -> Sentence<'a> {
    let why = match it.reason.as_str() {
        "NETFILTER_DROP" => {
            "a firewall rule matched them, which `nft list ruleset` or `iptables-save` shows"
        }
        "IP_RPFILTER" => "reverse-path filtering expects that source on another netdev (rp_filter)",
        "TC_INGRESS" | "TC_EGRESS" | "XDP" => "a tc or XDP filter matched them",
        "OTHERHOST" => "they were sent to another MAC address",
        "NO_SOCKET" => {
            "nothing takes that port there, as when rdma_rxe has no device in that namespace"
        }
        "PKT_TOO_BIG" => "they are larger than the MTU",
        "IP_INNOROUTES" | "IP_OUTNOROUTES" | "IP_INADDRERRORS" => "there is no route for them",
        other if other.starts_with("NEIGH_") => "the next hop does not answer ARP",
        other if other.starts_with("QDISC_") => {
            "a queueing discipline dropped them, which `tc -s qdisc` shows"
        }
        other if other.ends_with("_CSUM") => "their checksums were wrong",
        _ => "",
    };
    let place = it
        .netdev
        .as_ref()
        .map_or(String::new(), |it| format!(" on {it}"));
    say!(
        "{} dropped {} from {} to {}{place} ({} in {}){}{why}",
        host.map_or("the kernel", String::as_str),
        plural(it.packets, "packet"),
        it.source,
        it.destination,
        it.reason,
        it.function,
        if why.is_empty() { "" } else { ": " }
    )
}

fn way(entity: Entity, from: IpAddr, to: IpAddr) -> Vec<Sentence> {
    let mut gids = entity
        .device
        .now
        .device
        .ports
        .iter()
        .flat_map(|it| &it.gids);
    let netdev = gids
        .find(|it| it.address == gid_of(from))
        .and_then(|it| it.netdev.as_ref());
    let Some((network, netdev)) = entity.device.snapshot.sample.network.as_ref().zip(netdev) else {
        return Vec::new();
    };
    let way = network
        .ways
        .iter()
        .find(|it| (it.source, it.destination) == (from, to));
    let (gateway, is_filtered) = way.map_or((None, false), |it| (it.gateway, it.is_filtered));
    let next = gateway.unwrap_or(to);
    let is_silent = network
        .neighbour(next, netdev)
        .is_some_and(|it| it.mac.is_none());
    let said = [
        gateway.map(|it| say!("its packets leave through {netdev}, by way of the gateway {it}")),
        is_silent.then(|| say!("{next} does not answer ARP or neighbour discovery on {netdev}")),
        is_filtered.then(|| {
            say!(
                "the route to {to} leaves through another netdev than {netdev}, where rp_filter is strict and so \
                 drops what comes from there, ARP included; `sysctl net.ipv4.conf.{netdev}.rp_filter=2` lets it in"
            )
        }),
    ];
    said.into_iter().flatten().collect()
}

#[test]
fn only_the_drops_and_the_way_of_its_own_connection_are_told() {
    use super::scene::*;

    let with = |peer: &'static str, is_stuck: bool| {
        when(move |s| {
            s.part();
            is_stuck.then(|| unanswered(s));
            s.device.ports[0].gids[1].netdev = Some("eth0".into());
            let network = json!({
                "neighbours": [{"address": "192.0.2.254", "netdev": "eth0", "mac": null}],
                "ways": [{"source": "192.0.2.1", "destination": peer, "gateway": "192.0.2.254", "is_filtered": true}],
                "drops": [{
                    "source": peer, "destination": "192.0.2.1", "netdev": "eth0", "packets": 3,
                    "reason": "NETFILTER_DROP", "function": "nf_hook_slow",
                }],
            });
            s.network = from_value(network).unwrap();
        })
    };
    with("192.0.2.9", true)
        .says("dropped 3 packets from 192.0.2.9 to 192.0.2.1 on eth0 (NETFILTER_DROP in nf_hook_slow): a firewall")
        .says("192.0.2.254 does not answer ARP")
        .says("rp_filter is strict");
    let other = with("192.0.2.8", true).is(&["no-answer 5"]).0.to_string();
    assert!(
        !other.contains("dropped") && !other.contains("eth0"),
        "{other}"
    );
    with("192.0.2.9", false).healthy();
}
