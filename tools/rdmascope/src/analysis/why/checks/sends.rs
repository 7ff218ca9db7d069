// SPDX-License-Identifier: GPL-2.0

//! Send queues that hold work and are not moving.

use crate::analysis::why::symptom::{Answer, Fact, Stall, Symptom, CLEAR};
use crate::model::{QpFacts, QpState, QpView, Waits};
use crate::world::progress::{growth, in_flight, sends_stand_still};

pub fn check(qp: QpView) -> Answer {
    if qp.state() == QpState::Err || qp.now.send_queue.depth().ok_or(Fact::QueueContents)? == 0 {
        return CLEAR;
    }
    let still = sends_stand_still(qp).ok_or(Fact::QueueContents)?;
    let Some(before) = qp.steady().filter(|_| still) else {
        return CLEAR;
    };
    // What a damaged ring says of its depth means nothing.
    if qp
        .now
        .send_queue
        .lasting_damage(&before.send_queue)
        .is_some()
    {
        return CLEAR;
    }
    Ok(stall(qp, before)?.map(|stall| Symptom::Stalled(qp, stall)))
}

fn stall(qp: QpView, before: &QpFacts) -> Result<Option<Stall>, Fact> {
    let requester = &qp.now.requester;
    let in_flight = |facts| in_flight(qp.object.qp_type, facts).ok_or(Fact::Psns);
    let draining = qp.state() == QpState::Sqd && in_flight(qp.now)?;
    if qp.state() != QpState::Rts && !draining {
        return Ok(Some(Stall::NotInRts));
    }
    // The ACK timer can also expire during an RNR wait, so this comes first.
    if requester.waits.is_some_and(|waits| waits.rnr_timer)
        || growth(qp, |facts| facts.requester.rnr_naks).ok_or(Fact::Retries)? > 0
    {
        return Ok(Some(Stall::WaitingOutRnr));
    }
    // For an instant of each retry nothing is in flight, but then the timeouts tell.
    if growth(qp, |facts| facts.requester.timeouts) > Some(0)
        || (in_flight(before)? && in_flight(qp.now)?)
    {
        return Ok(Some(Stall::Unanswered));
    }
    if requester.waits.ok_or(Fact::RequesterState)?.read_limit && requester.max_rd_atomic == Some(0)
    {
        return Ok(Some(Stall::AtReadLimit));
    }
    for facts in [before, qp.now] {
        let running = facts.requester.running.ok_or(Fact::RequesterState)?;
        if running || in_flight(facts)? || facts.requester.waits != Some(Waits::default()) {
            return Ok(None);
        }
    }
    Ok(Some(Stall::NeverStarted))
}
