// SPDX-License-Identifier: GPL-2.0

//! Connections that are slow, and those that had a mishap.

use super::*;

fn backing_off(s: &mut Scene, naks: u64, percent: u64) {
    s.carry(20);
    s.a.qp.requester.rnr_naks = Some(naks * s.second);
    s.b.qp.responder.rnr_naks = Some(naks * s.second);
    let traffic = s.a.qp.traffic.as_mut().unwrap();
    traffic.rnr_wait_ns = percent * SECOND / 100 * s.second;
    (traffic.packets_sent, traffic.packets_resent) = (60 * s.second, 40 * s.second);
}

/// Of 1,000 packets.
fn resending(s: &mut Scene, resent: u64, gaps: u64, timeouts: u64) {
    s.carry(100);
    s.a.qp.requester.sequence_naks = Some(gaps * s.second);
    s.b.qp.responder.sequence_naks = Some(gaps * s.second);
    s.a.qp.requester.timeouts = Some(timeouts * s.second);
    let traffic = s.a.qp.traffic.as_mut().unwrap();
    (traffic.packets_sent, traffic.packets_resent) = (1000 * s.second, resent * s.second);
}

#[test]
fn time_in_back_off_is_a_warning_if_there_is_much_of_it() {
    when(|s| backing_off(s, 10, 82))
        .is(&["!late-receives 5"])
        .says("spends 82% of its time waiting for QP 6 at 192.0.2.1");
    when(|s| backing_off(s, 1, 95)).is(&["!late-receives 5"]);
    when(|s| backing_off(s, 1, 65)).healthy();
    when(|s| backing_off(s, 10, 1)).healthy();
}

#[test]
fn loss_has_a_share_and_a_direction() {
    when(|s| resending(s, 300, 20, 2))
        .is(&["!packet-loss 5"])
        .says("sent again 30% of its packets: requests are lost on the way to QP 6");
    let replies = when(|s| {
        resending(s, 25, 0, 5);
        s.b.qp.traffic.as_mut().unwrap().duplicates = 25 * s.second;
    });
    replies
        .is(&["!packet-loss? 5"])
        .says("2.5% of its packets: the replies from QP 6");
}

#[test]
fn one_lost_packet_or_old_losses_are_no_warning() {
    when(|s| resending(s, 128, 1, 0)).healthy();
    when(|s| resending(s, 5, 5, 0)).healthy();
    let old = when(|s| {
        s.carry(100);
        s.a.qp.requester.sequence_naks = Some(500);
        s.a.qp.traffic.as_mut().unwrap().packets_resent = 9000;
    });
    old.healthy();
}

#[test]
fn nothing_is_lost_inside_a_device_that_loops_back() {
    let quirks = Quirks {
        loops_back: true,
        ..Quirks::NONE
    };
    when_with(quirks, &OwnerFilter::default(), |s| resending(s, 300, 0, 9)).healthy();
}

#[test]
fn a_receiver_alone_tells_of_both() {
    let alone = |edit: fn(&mut Scene)| {
        when(move |s| {
            edit(s);
            s.a = idle(5, 6);
            s.part();
        })
    };
    alone(|s| backing_off(s, 10, 82)).is(&["!late-receives 6"]);
    alone(|s| resending(s, 300, 20, 2))
        .is(&["!packet-loss 6"])
        .says("on their way from QP 5");
    alone(|s| resending(s, 128, 1, 0)).healthy();
}

#[test]
fn retries_without_counters_make_it_blind() {
    let outcome = when(|s| {
        resending(s, 300, 20, 2);
        s.a.qp.traffic = None;
    });
    outcome.is(&[]).says(r#""verdict":"incomplete""#);
}
