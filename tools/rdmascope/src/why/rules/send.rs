// SPDX-License-Identifier: GPL-2.0

//! Send queues that hold work and are not moving.

use std::time::Duration;

use super::{answer, receive, ring};
use crate::text::plural;
use crate::why::end::{describe, End, State};
use crate::why::finding::Chain;
use crate::why::scene::Scene;
use crate::why::{Cause, Observation};
use crate::wire::{QpState, TaskState, Waits};

/// The retry limit that rxe never counts down.
pub(super) const FOR_EVER: u8 = 7;

pub(super) fn stuck(scene: &Scene, end: &End) -> Option<Chain> {
    let before = end.unmoved_since()?;
    if end.state() == QpState::ERR || end.sq_rings().and_then(ring::damage).is_some() {
        return None;
    }
    let chain = stall(scene, end, before)?;
    Some(match end.now.requester.waits.contains(Waits::FENCE) {
        true => fence(end).because(Some(chain)),
        false => chain,
    })
}

fn stall(scene: &Scene, end: &End, before: &State) -> Option<Chain> {
    let requester = &end.now.requester;
    let draining = end.state() == QpState::SQD && end.now.in_flight();
    if end.state() != QpState::RTS && !draining {
        return Some(not_rts(end).root());
    }
    // The ACK timer also expires during an RNR wait, so this comes first.
    if requester.waits.contains(Waits::RNR_TIMER)
        || end.growth(|state| state.requester.rnr_naks_received) > 0
    {
        return receive::awaited_by(scene, end);
    }
    // For an instant of each retry nothing is in flight, but then the timeouts tell.
    if timeouts(end) > 0 || (before.in_flight() && end.now.in_flight()) {
        let cause = answer::explain(scene, end, end.oldest_send().map(|wqe| wqe.length));
        return (cause.is_some() || !busy(scene, end)).then(|| unanswered(end).because(cause));
    }
    if requester.waits.contains(Waits::RD_ATOMIC) && requester.max_rd_atomic == 0 {
        return Some(read_limit_zero(end).root());
    }
    let at_rest = |state: &State| {
        let requester = &state.requester;
        !state.in_flight() && requester.task == TaskState::IDLE && requester.waits.0 == 0
    };
    (at_rest(before) && at_rest(&end.now)).then(|| not_started(end).root())
}

fn timeouts(end: &End) -> u64 {
    end.growth(|state| state.requester.timeouts)
}

/// Whether the answer may only be waiting for a CPU. An overloaded host times out too.
fn busy(scene: &Scene, end: &End) -> bool {
    let requester = &end.now.requester;
    let sending = requester.task != TaskState::IDLE || requester.packets_out > 0;
    let answering = |peer: &End| {
        let responder = &peer.now.responder;
        peer.received() || responder.packets_queued > 0 || responder.task != TaskState::IDLE
    };
    requester.packets_queued > 0
        || (sending && timeouts(end) == 0)
        || scene.peer_of(end).is_some_and(answering)
}

/// The time that a QP's `timeout` stands for.
pub(super) fn ack_timeout(end: &End) -> String {
    let time = Duration::from_nanos(4096 << end.now.requester.timeout.min(31));
    format!("{time:.1?}")
}

fn unanswered(end: &End) -> Observation {
    let requester = &end.now.requester;
    let target = end.target_text();
    if requester.timeout == 0 {
        return end
            .observe(
                Cause::TimeoutZero,
                format_args!("has no answer from {target}, and will never retry"),
            )
            .fact(end.backlog())
            .fact(format!(
                "PSN {} is unacknowledged, and a timeout of 0 turns the ACK timer off",
                requester.unacked_psn
            ))
            .remedy(
                "reconnect with a timeout such as 14 (67 ms): with 0, one lost packet stops the \
                 QP for good",
            );
    }

    let limit = match requester.retry_cnt {
        FOR_EVER => "retry_cnt is 7, which on rxe means for ever".into(),
        limit => format!("{} of {limit} retries are left", requester.retries_left),
    };
    end.observe(Cause::NoAnswer, format_args!("has no answer from {target}"))
        .fact(end.backlog())
        .fact(format!(
            "PSN {} is unacknowledged after {} of {}; {limit}",
            requester.unacked_psn,
            plural(requester.timeouts, "timeout"),
            ack_timeout(end),
        ))
        .remedy(answer::REMEDY)
}

fn not_rts(end: &End) -> Observation {
    let state = end.state();
    end.observe(
        Cause::NotRts,
        format_args!("has work to send, but is in {state}"),
    )
    .fact(end.backlog())
    .remedy(match state {
        QpState::SQD | QpState::SQE => "move the QP back to RTS, then post again to wake it",
        _ => {
            "move the QP to RTS before posting, and check what ibv_post_send returns: rxe \
             refuses an early post but leaves it in the queue"
        }
    })
}

fn not_started(end: &End) -> Observation {
    end.observe(Cause::NotStarted, "has work that rxe was never told of")
        .fact(end.backlog())
        .fact("the QP is in RTS, with nothing in flight and nothing to wait for")
        .remedy(
            "post only in RTS: what was posted before stays in the queue until the next post \
             wakes the driver",
        )
}

fn read_limit_zero(end: &End) -> Observation {
    end.observe(Cause::ReadLimitZero, "may not start a read or an atomic")
        .fact("its max_rd_atomic is 0")
        .fact(end.backlog())
        .remedy("connect with max_rd_atomic (rdma_cm's initiator_depth) of at least 1")
}

fn fence(end: &End) -> Observation {
    let next = end.now.requester.sq_next_index;
    let fenced = end.now.sq.entries().find(|entry| entry.wqe.index == next);
    end.observe(Cause::Fence, "holds a fenced request behind the stuck one")
        .facts(fenced.map(|entry| format!("it is {}", describe(&entry.wqe))))
}
