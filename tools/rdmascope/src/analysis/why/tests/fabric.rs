// SPDX-License-Identifier: GPL-2.0

//! Links, and the paths that QPs take over them.

use super::*;

const CARD: Quirks = Quirks {
    counters: &[(PortEvent::Paused, "rx_prio*_pause")],
    ..Quirks::NONE
};

#[test]
fn pauses_count_by_their_frames_on_any_priority() {
    let paused = |name: &'static str, growth: u64| {
        when_with(CARD, &OwnerFilter::default(), move |s| {
            let counters = &mut s.device.ports[0].netdev_counters;
            counters.insert("rx_prio0_pause".into(), 1 << 40);
            counters.insert(name.into(), growth * s.second);
        })
    };
    paused("rx_prio3_pause", 100)
        .is(&["!pfc-pauses? 1"])
        .says("rx_prio3_pause grew by 100 in");
    paused("rx_prio3_pause", 99).healthy();
    paused("rx_prio3_pause_duration", 5000).healthy();
}

#[test]
fn a_counter_that_was_cleared_has_not_grown() {
    let outcome = when(|s| {
        let errors = 65535 * (1 - s.second);
        s.device.ports[0]
            .counters
            .insert("symbol_error".into(), errors);
    });
    outcome.healthy();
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
