// SPDX-License-Identifier: GPL-2.0

//! Send queues that hold work and do not move, and work that its QP does not start.

use super::base::*;
use crate::model::*;
use crate::world::progress::{growth, in_flight, sends_stand_still, SendStall};

family! {
    "cannot-send": examine, explain;

    /// Work sits on a QP that is not in RTS. Soft RoCE refuses a post before RTS, but leaves it in
    /// the queue.
    NOT_RTS = Finding("not-rts", "are not in RTS, and have work to send", before_peer: " to",
        needs: &[Check::SENDS], scenarios: &["not-rts", "drained"],
        tags: &[Tag::MayPass]);

    /// Work that was posted before RTS is still in the queue, and nothing has woken the driver
    /// since.
    NOT_STARTED = Finding("not-started", "have work that was never started", before_peer: " for",
        needs: &[Check::SENDS], scenarios: &["not-started"]);

    /// A read or an atomic meets the requester's `max_rd_atomic`, or the responder's
    /// `max_dest_rd_atomic`, of 0.
    READ_LIMIT_ZERO = Finding("read-limit-zero", "meet a limit of 0 on reads and atomics",
        needs: &[Check::SENDS], scenarios: &["read-limit-zero", "peer-read-limit-zero"]);

    /// A fenced request waits for an earlier one that is stuck. Always a consequence, under the
    /// cause of that stall.
    FENCE = Finding("fence", "hold a fenced request", needs: &[Check::SENDS],
        scenarios: &["fence"]);
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    if let Part::Qp(qp) = part {
        cx.check(Check::SENDS, qp, check(cx, qp));
    }
}

fn explain<'a>(_: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Stalled(qp, SendStall::NotInRts) => Some(not_rts(qp)),
        Question::Stalled(qp, SendStall::AtReadLimit) => Some(may_not_read(qp)),
        Question::Stalled(qp, SendStall::NeverStarted) => Some(not_started(qp)),
        Question::Refusal(qp, error) => {
            (error.fault? == ResponderFault::NoResponderResources).then(|| takes_no_reads(qp))
        }
        _ => None,
    }
}

fn check<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
    if qp.state() == QpState::Err || qp.now.send_queue.depth().ok_or(Fact::QueueContents)? == 0 {
        return Ok(None);
    }
    let still = sends_stand_still(qp).ok_or(Fact::QueueContents)?;
    let Some(before) = qp.steady().filter(|_| still) else {
        return Ok(None);
    };
    // What a damaged ring says of its depth means nothing.
    if qp
        .now
        .send_queue
        .lasting_damage(&before.send_queue)
        .is_some()
    {
        return Ok(None);
    }
    // The port's counters and the peer say what such a QP waits for.
    if !qp.counts_its_retries() && cx.inference.of_qp(qp).is_some() {
        return Ok(None);
    }
    let seen = stall(qp, before)?.and_then(|stall| cx.ask(Question::Stalled(qp, stall)));
    Ok(
        match qp.now.requester.waits.is_some_and(|waits| waits.fence) {
            true => seen.map(|seen| fence(qp).because(seen)),
            false => seen,
        },
    )
}

fn stall(qp: QpView, before: &QpFacts) -> Result<Option<SendStall>, Fact> {
    let requester = &qp.now.requester;
    let in_flight = |facts| in_flight(qp.object.qp_type, facts).ok_or(Fact::Psns);
    let draining = qp.state() == QpState::Sqd && in_flight(qp.now)?;
    if qp.state() != QpState::Rts && !draining {
        return Ok(Some(SendStall::NotInRts));
    }
    let is_rnr_wait = requester.waits.is_some_and(|waits| waits.rnr_timer);
    if !qp.counts_its_retries() && (is_rnr_wait || in_flight(before)? || in_flight(qp.now)?) {
        return Ok(None);
    }
    // The ACK timer can also expire during an RNR wait, so this comes first.
    let naks = || growth(qp, |facts| facts.requester.rnr_naks).ok_or(Fact::Retries);
    if is_rnr_wait || (qp.counts_its_retries() && naks()? > 0) {
        return Ok(Some(SendStall::WaitingOutRnr));
    }
    // For an instant of each retry nothing is in flight, but then the timeouts tell.
    if growth(qp, |facts| facts.requester.timeouts) > Some(0)
        || (in_flight(before)? && in_flight(qp.now)?)
    {
        return Ok(Some(SendStall::Unanswered));
    }
    if requester.waits.ok_or(Fact::RequesterState)?.read_limit && requester.max_rd_atomic == Some(0)
    {
        return Ok(Some(SendStall::AtReadLimit));
    }
    for facts in [before, qp.now] {
        let running = facts.requester.running.ok_or(Fact::RequesterState)?;
        if running || in_flight(facts)? || facts.requester.waits != Some(Waits::default()) {
            return Ok(None);
        }
    }
    Ok(Some(SendStall::NeverStarted))
}

fn not_rts(qp: QpView) -> Observation {
    const EARLY: &str = "move the QP to RTS before posting, and check what ibv_post_send returns";

    let state = qp.state();
    let remedy = match state {
        QpState::Sqd | QpState::Sqe => "move the QP back to RTS, then post again to wake it".into(),
        _ if qp.device.quirks.keeps_refused_posts => format!(
            "{EARLY}: {} refuses an early post but leaves it in the queue",
            qp.device.driver_name()
        ),
        _ => EARLY.into(),
    };
    Observation::new(&NOT_RTS, qp, format!("has work to send, but is in {state}"))
        .with(backlog(qp))
        .remedy(remedy)
}

fn not_started(qp: QpView) -> Observation {
    let predicate = format!(
        "has work that {} was never told of",
        qp.device.driver_name()
    );
    Observation::new(&NOT_STARTED, qp, predicate)
        .with(backlog(qp))
        .with(say!(
            "the QP is in RTS, with nothing in flight and nothing to wait for"
        ))
        .remedy(
            "post only in RTS: what was posted before stays in the queue until the next post \
             wakes the driver",
        )
}

fn may_not_read(qp: QpView) -> Observation {
    Observation::new(&READ_LIMIT_ZERO, qp, "may not start a read or an atomic")
        .with(say!("its max_rd_atomic is 0"))
        .with(backlog(qp))
        .remedy("connect with max_rd_atomic (rdma_cm's initiator_depth) of at least 1")
}

fn takes_no_reads(qp: QpView) -> Observation {
    Observation::new(&READ_LIMIT_ZERO, qp, "takes no reads or atomics")
        .with(say!("its max_dest_rd_atomic is 0"))
        .remedy("connect with max_dest_rd_atomic (rdma_cm's responder_resources) of at least 1")
}

fn fence(qp: QpView) -> Observation {
    Observation::new(&FENCE, qp, "holds a fenced request behind the stuck one").with(
        qp.now
            .requester
            .fenced
            .as_deref()
            .map(|it| say!("it is {}", work(it))),
    )
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn a_fact_that_is_unknown_makes_a_check_blind_and_not_clear() {
        let outcome = when(|s| {
            s.a.send();
            s.a.qp.requester.rnr_naks = None;
        });
        outcome.is(&[]).says(r#""verdict":"incomplete""#);
    }
}
