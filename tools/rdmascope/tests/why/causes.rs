// SPDX-License-Identifier: GPL-2.0

//! The root comes first, whichever symptom leads to it.

use super::world::{gid, TestQp, PSN, QPN};
use super::{finds, given, refused, retrying, World};
use rdmascope::model::PortState;
use rdmascope::wire::{Cause, Opcode, QpState, Request, RingState, Side, SlotState, Status, Waits};

#[test]
fn timeouts_during_an_rnr_wait_are_not_a_missing_answer() {
    finds(refused(|_| {}), &["no-receive b/17 > rnr-wait a/17"]);
}

#[test]
fn nor_are_retries_that_ran_out_during_one() {
    let gave_up = |opcode, naks| {
        given(|w| {
            w.a.qp().fail(Side::REQUESTER, Status::RETRY_EXC_ERR).opcode = Some(opcode);
            w.a.qp().requester.rnr_naks_received = naks;
            w.b.qp().rq.depth = 0;
        })
    };
    finds(
        gave_up(Opcode::SEND, 3),
        &["no-receive b/17 > retries-exhausted a/17"],
    );
    finds(gave_up(Opcode::SEND, 0), &["retries-exhausted a/17"]);
    finds(gave_up(Opcode::RDMA_READ, 3), &["retries-exhausted a/17"]);
}

#[test]
fn one_dry_srq_is_one_finding_for_all_its_senders() {
    let story = refused(|w| {
        let (mut sender, mut receiver) = (TestQp::new(1, 18, 2, 18), TestQp::new(2, 18, 1, 18));
        sender.send(64);
        sender.requester.waits = Waits::RNR_TIMER;
        receiver.qp.srqn = Some(0);
        w.b.qp().qp.srqn = Some(0);
        w.a.qps.push(sender);
        w.b.qps.push(receiver);
    });
    finds(story, &["srq-empty b/0 > rnr-wait a/17 > rnr-wait a/18"]);
}

#[test]
fn a_receiver_that_does_not_poll_is_behind_its_lack_of_receives() {
    finds(
        refused(|w| w.b.cq.depth = w.b.cq.capacity),
        &["cq-full b/0 > no-receive b/17 > rnr-wait a/17"],
    );
}

#[test]
fn a_sound_pair_with_no_answer_is_left_at_that() {
    finds(retrying(|_| {}), &["no-answer a/17"]);
    finds(given(|w| w.a.qp().send(64)), &["no-answer a/17"]);
}

#[test]
fn a_timeout_of_zero_is_the_root_only_if_nothing_else_is() {
    let lost = |w: &mut World| {
        w.a.qp().send(64);
        w.a.qp().requester.timeout = 0;
    };
    finds(given(lost), &["timeout-zero a/17"]);
    let story = given(|w| {
        lost(w);
        w.b.qps.clear();
    });
    finds(story, &["peer-destroyed a/17 > timeout-zero a/17"]);
}

#[test]
fn the_end_with_the_wrong_address_is_blamed_even_if_it_is_not_sending() {
    finds(
        retrying(|w| w.b.qp().path.dest_qpn = Some(99)),
        &["wrong-qpn b/17 > no-answer a/17"],
    );
    finds(
        retrying(|w| w.b.qp().path.dgid = Some(gid(9))),
        &["wrong-gid b/17 > no-answer a/17"],
    );
}

#[test]
fn a_qpn_that_belongs_to_another_connection_is_wrong() {
    let story = retrying(|w| {
        w.b.qp().path.dest_qpn = Some(18);
        w.a.qps.push(TestQp::new(1, 18, 2, QPN));
    });
    finds(story, &["wrong-qpn a/17 > no-answer a/17"]);
}

#[test]
fn a_wrong_psn_is_found_on_either_side_and_across_the_wrap() {
    for expected in [PSN - 1, PSN + 1000, 0xff_fff0] {
        let story = retrying(|w| {
            w.b.qp().responder.start_psn = expected;
            w.b.qp().responder.expected_psn = expected;
        });
        finds(story, &["wrong-psn a/17 > no-answer a/17"]);
    }
}

#[test]
fn lost_acknowledgements_are_not_a_wrong_psn() {
    finds(
        retrying(|w| w.b.qp().responder.expected_psn += 1),
        &["replies-lost a/17 > no-answer a/17"],
    );
}

#[test]
fn a_small_netdev_mtu_is_blamed_only_for_packets_that_exceed_it() {
    let sending = |length| {
        retrying(|w| {
            w.a.qp().sends[0].length = length;
            w.b.qp().path.netdev_mtu = Some(1000);
        })
    };
    finds(sending(957), &["netdev-mtu b/1 > no-answer a/17"]);
    finds(sending(956), &["no-answer a/17"]);
}

#[test]
fn different_path_mtus_are_not_blamed_for_a_short_receive() {
    let refusing = |length| {
        given(|w| {
            let error = w.a.qp().fail(Side::REQUESTER, Status::REM_INV_REQ_ERR);
            error.length = Some(length);
            let error = w.b.qp().fail(Side::RESPONDER, Status::REM_INV_REQ_ERR);
            error.cause = Some(Cause::LENGTH);
            w.b.qp().path.path_mtu = Some(512);
        })
    };
    finds(
        refusing(513),
        &["path-mtu b/17 > qp-error b/17 > qp-error a/17"],
    );
    finds(refusing(512), &["qp-error b/17 > qp-error a/17"]);
}

#[test]
fn a_refused_operation_names_the_flag_that_it_needs() {
    let story = given(|w| {
        let error = w.b.qp().fail(Side::RESPONDER, Status::REM_INV_REQ_ERR);
        error.cause = Some(Cause::UNSUPPORTED_OPCODE);
        error.request = Some(Request::ATOMIC);
    });
    let root = &super::diagnose(&[story.one_host()]).unwrap().findings[0].root;
    assert_eq!(root.cause, "access-denied");
    assert!(root.remedy.as_ref().unwrap().contains("REMOTE_ATOMIC"));
}

#[test]
fn two_qps_that_gave_up_on_each_other_do_not_blame_each_other() {
    let story = given(|w| {
        w.a.qp().fail(Side::REQUESTER, Status::RETRY_EXC_ERR);
        w.b.qp().fail(Side::REQUESTER, Status::RETRY_EXC_ERR);
    });
    finds(story, &["retries-exhausted a/17", "retries-exhausted b/17"]);
}

#[test]
fn a_closed_qp_is_a_cause_once_its_peer_sends_to_it() {
    finds(
        retrying(|w| w.b.qp().qp.state = QpState::ERR),
        &["qp-error b/17 > no-answer a/17"],
    );
}

#[test]
fn an_overrun_by_flush_errors_comes_under_the_first_error() {
    let story = given(|w| {
        w.a.qp().fail(Side::REQUESTER, Status::LOC_PROT_ERR);
        w.a.overruns = 1;
    });
    finds(story, &["qp-error a/17 > cq-overrun a/0"]);
}

#[test]
fn a_fence_is_never_the_root() {
    finds(
        refused(|w| w.a.qp().requester.waits = Waits::FENCE),
        &["no-receive b/17 > rnr-wait a/17 > fence a/17"],
    );
}

#[test]
fn a_port_that_is_down_is_the_root_of_all_on_it_and_beyond() {
    let story = retrying(|w| {
        w.b.port = PortState::Down;
        w.b.qp().fail(Side::NETDEV, Status::WR_FLUSH_ERR);
        w.b.add_gsi().fail(Side::NETDEV, Status::WR_FLUSH_ERR);
    });
    finds(
        story,
        &["port-down b/1 > gsi-error b/1 > qp-error b/17 > no-answer a/17"],
    );
}

#[test]
fn a_malformed_ring_is_not_also_called_stuck() {
    finds(
        retrying(|w| w.a.qp().sends[0].slot = SlotState::MALFORMED),
        &["malformed-ring a/17"],
    );
    finds(
        given(|w| w.b.cq.ring_state = RingState::MALFORMED),
        &["malformed-ring b/0"],
    );
}

#[test]
fn the_manual_lists_every_cause() {
    let manual = include_str!("../../../../Documentation/causes.rst");
    // Scripts match on these identifiers, so none may go.
    let released = "port-down gsi-error malformed-ring cq-overrun cq-full path-mtu netdev-mtu \
        access-denied no-receive srq-empty rnr-wait peer-destroyed peer-not-ready \
        wrong-gid wrong-qpn wrong-psn timeout-zero no-answer retries-exhausted \
        not-rts not-started read-limit-zero fence qp-error idle-peer-gone \
        not-accepted connect-wait";
    for cause in released.split(' ') {
        assert!(manual.contains(&format!("\n``{cause}``\n")), "{cause}");
    }
}
