// SPDX-License-Identifier: GPL-2.0

//! States that look like stalls, and are not.

use super::{finds, given, refused, retrying};
use rdmascope::model::{CmId, CmState, Owner, PortSpace, PortState};
use rdmascope::wire::{QpState, QpType, SlotState, TaskState, Waits};

#[test]
fn an_idle_pair_is_healthy_even_without_receives() {
    finds(given(|w| w.b.qp().rq.depth = 0), &[]);
}

#[test]
fn work_posted_between_the_samples_has_had_no_time() {
    finds(given(|_| {}).then(|w| w.a.qp().send(64)), &[]);
}

#[test]
fn one_acknowledged_packet_of_a_long_message_is_progress() {
    let story = retrying(|w| w.a.qp().requester.next_psn += 100);
    finds(story.then(|w| w.a.qp().requester.unacked_psn += 1), &[]);
}

#[test]
fn a_datagram_ring_that_has_gone_exactly_round_is_progress() {
    let story = given(|w| {
        w.a.qp().qp.qp_type = QpType::UD;
        w.a.qp().post(64);
    });
    finds(story.then(|w| w.a.qp().requester.next_psn += 32), &[]);
}

#[test]
fn timeouts_are_let_pass_while_packets_wait_for_a_cpu() {
    finds(retrying(|w| w.b.qp().responder.packets_queued = 9), &[]);
    finds(retrying(|w| w.a.qp().requester.packets_queued = 9), &[]);
    let story = retrying(|_| {}).then(|w| w.b.qp().responder.expected_psn += 1);
    finds(story, &[]);
}

#[test]
fn a_sender_that_waits_for_a_cpu_or_the_netdev_is_busy() {
    let story = given(|w| {
        w.a.qp().post(64);
        w.a.qp().requester.task = TaskState::BUSY;
    });
    finds(story, &[]);
    let story = given(|w| {
        w.a.qp().send(64);
        w.a.qp().requester.packets_out = 65;
        w.a.qp().requester.waits = Waits::SKB;
    });
    finds(story, &[]);
}

#[test]
fn an_srq_that_others_are_draining_as_it_fills_is_busy() {
    let story = refused(|w| w.b.qp().qp.srqn = Some(0)).then(|w| {
        w.b.srq.producer_index += 3;
        w.b.srq.consumer_index += 3;
    });
    finds(story, &[]);
}

#[test]
fn a_full_cq_that_is_being_polled_or_is_finished_with_is_no_fault() {
    let full = || given(|w| w.b.cq.depth = w.b.cq.capacity);
    finds(full(), &["cq-full b/0"]);
    finds(full().then(|w| w.b.cq.consumer_index += 1), &[]);
    finds(full().then(|w| w.b.qp().qp.state = QpState::ERR), &[]);
}

#[test]
fn a_connection_that_is_being_made_or_ended_is_no_fault() {
    finds(given(|_| {}).then(|w| w.b.qps.clear()), &[]);
    let story = given(|w| {
        w.a.qp().qp.state = QpState::ERR;
        w.b.qps.clear();
    });
    finds(story, &[]);
    let story = given(|w| {
        w.a.qp().post(64);
        w.a.qp().qp.state = QpState::INIT;
    });
    finds(story.then(|w| w.a.qp().qp.state = QpState::RTR), &[]);
}

#[test]
fn a_port_that_nobody_uses_may_be_down() {
    let story = given(|w| {
        w.a.qps.clear();
        w.b.qps.clear();
        w.b.add_gsi();
        w.b.port = PortState::Down;
    });
    finds(story, &[]);
}

#[test]
fn a_slot_caught_half_written_is_not_malformed() {
    let story = given(|_| {}).then(|w| {
        w.a.qp().post(64);
        w.a.qp().sends[0].slot = SlotState::MALFORMED;
    });
    finds(story, &[]);
}

#[test]
fn a_request_must_wait_through_both_samples() {
    let id = |id, state, source: &str, destination: &str| CmId {
        id,
        owner: Owner::Process { pid: 2 },
        port: Some(1),
        state,
        port_space: PortSpace::Tcp,
        qpn: None,
        source: source.parse().ok(),
        destination: destination.parse().ok(),
        driver: Default::default(),
    };
    let listener = id(0, CmState::Listen, "0.0.0.0:7000", "");
    let request = id(1, CmState::Connect, "192.0.2.2:7000", "192.0.2.1:40000");

    let waiting = || given(|w| w.b.cm_ids = vec![listener.clone(), request.clone()]);
    finds(waiting(), &["not-accepted b/0"]);
    finds(waiting().then(|w| w.b.cm_ids[1].qpn = Some(17)), &[]);
    let listening = given(|w| w.b.cm_ids.push(listener.clone()));
    finds(listening.then(|w| w.b.cm_ids.push(request.clone())), &[]);
}
