// SPDX-License-Identifier: GPL-2.0

//! Sends that get no further.

use super::*;

fn unanswered(s: &mut Scene) {
    s.a.send();
    s.a.qp.requester.timeouts = Some(5 * s.second);
}

fn starting_from(s: &mut Scene, psn: u32) {
    (s.a.qp.requester.start_psn, s.b.qp.responder.start_psn) = (Some(100), Some(psn));
}

#[test]
fn no_receive() {
    let outcome = when(|s| {
        s.a.send();
        s.b.qp.receive_queue = queue(0);
        (s.a.qp.requester.rnr_naks, s.b.qp.responder.rnr_naks) = (Some(s.second), Some(s.second));
    });
    outcome.is(&["no-receive 6 > rnr-wait 5"]);
}

#[test]
fn a_wrong_psn_is_not_a_lost_reply() {
    for psn in [7, 200] {
        let outcome = when(|s| {
            unanswered(s);
            starting_from(s, psn);
            s.b.qp.responder.expected_psn = Some(psn);
        });
        outcome.is(&["wrong-psn 5 > no-answer 5"]);
    }
}

#[test]
fn without_the_starting_psns_it_is_only_no_answer() {
    let outcome = when(|s| {
        s.a.send();
        s.b.qp.responder.expected_psn = Some(101);
    });
    outcome.is(&["no-answer 5"]);
}

#[test]
fn a_fact_that_is_unknown_makes_a_check_blind_and_not_clear() {
    let outcome = when(|s| {
        s.a.send();
        s.a.qp.requester.rnr_naks = None;
    });
    outcome.is(&[]).says(r#""verdict":"incomplete""#);
}

#[test]
fn the_peers_psn_tells_which_way_packets_are_lost() {
    let stalled = |expected, queued| {
        when(move |s| {
            unanswered(s);
            starting_from(s, 100);
            s.b.qp.responder.expected_psn = Some(expected);
            s.a.qp.requester.responses_queued = Some(queued);
        })
    };
    stalled(101, false)
        .is(&["replies-lost 5 > no-answer 5"])
        .says("requests arrive at QP 6 at 192.0.2.1, and the replies to 192.0.2.1 do not");
    stalled(100, false)
        .is(&["no-answer 5"])
        .says("the requests do not arrive");
    stalled(101, true).is(&[]);
}

#[test]
fn a_gid_that_has_left_its_index_is_the_root_of_a_stall_and_else_a_warning() {
    let moved = |s: &mut Scene| s.a.qp.path.source_index = Some(2);
    when(moved)
        .is(&["!gid-stale 5"])
        .says("GID 192.0.2.1, at index 2, was removed");
    let outcome = when(|s| {
        moved(s);
        unanswered(s);
    });
    outcome.is(&["gid-removed 5 > no-answer 5"]);
    let outcome = when(|s| {
        s.b.qp.path.source_index = Some(0);
        unanswered(s);
    });
    outcome
        .is(&["gid-removed 6 > no-answer 5"])
        .says("index 0 now holds fe80::1");
}

#[test]
fn a_gid_table_that_is_out_of_view_has_lost_nothing() {
    when(|s| s.device.ports[0].gids.clear()).is(&[]);
}

#[test]
fn work_requests_that_were_not_seen_are_not_called_whole() {
    when(|s| s.b.qp.receive_queue.slots_hidden = true)
        .is(&[])
        .says(r#""verdict":"incomplete""#);
}
