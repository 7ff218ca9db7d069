// SPDX-License-Identifier: GPL-2.0

//! Drops that go on, and drops that are over.

use super::*;

/// `b` is a UD QP that has dropped `count` packets of 256 bytes.
fn dropped(s: &mut Scene, reason: DropReason, count: u64) -> &mut LastDrop {
    s.device
        .qps
        .iter_mut()
        .for_each(|qp| qp.qp_type = QpType::Ud);
    s.b.qp.qkey = Some(0x11);
    let drops = s.b.qp.drops.insert(Box::default());
    drops.counts = vec![(reason, count)];
    drops.last.insert(LastDrop {
        reason,
        delivered_since: false,
        sender_qpn: Some(5),
        qkey: Some(0x11),
        length: Some(256),
        room: None,
        access: None,
    })
}

#[test]
fn another_qkey() {
    when(|s| dropped(s, DropReason::Qkey, 9 + 40 * s.second).qkey = Some(0x12))
        .is(&["!wrong-qkey 6"])
        .says("49 for their Q_Key; 40 in the last 1.0 s")
        .says("had Q_Key 0x12, not 0x11");
}

#[test]
fn the_grh_is_blamed_only_if_the_payload_fits() {
    when(|s| dropped(s, DropReason::TooLong, 1).room = Some(256))
        .is(&["!receive-too-small 6"])
        .says("no room for the 40 bytes of the GRH");
    when(|s| dropped(s, DropReason::TooLong, 1).room = Some(64))
        .is(&["!receive-too-small 6"])
        .says("longer than its receives");
}

#[test]
fn an_old_drop_counts_only_if_the_next_message_would_meet_the_same() {
    when(|s| dropped(s, DropReason::Qkey, 1).delivered_since = true).healthy();
    when(|s| _ = dropped(s, DropReason::State, 1)).healthy();
    when(|s| _ = dropped(s, DropReason::NoReceive, 1)).healthy();
    let outcome = when(|s| {
        dropped(s, DropReason::NoReceive, 1);
        s.b.qp.receive_queue = queue(0);
    });
    outcome.is(&["!dropped 6"]);
}

#[test]
fn a_reliable_connection_makes_up_for_its_drops() {
    let outcome = when(|s| {
        dropped(s, DropReason::State, s.second);
        s.device
            .qps
            .iter_mut()
            .for_each(|qp| qp.qp_type = QpType::Rc);
    });
    outcome.healthy();
}
