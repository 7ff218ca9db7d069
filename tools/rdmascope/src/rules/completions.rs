// SPDX-License-Identifier: GPL-2.0

//! CQs that are full, have overrun, or were polled too far.

use super::base::*;
use crate::model::*;
use crate::text::plural;
use crate::world::progress::stays_full;

family! {
    "completions": examine, explain;

    /// A CQ's owner has moved the consumer index past the producer's. The CQ then looks full,
    /// however large it is, so this can be the root of `cq-overrun` and `cq-full`.
    CQ_OVERTAKEN = Finding("cq-overtaken", "were polled too far", needs: &[Check::COMPLETIONS]);

    /// A CQ has lost completions. On the send side the QP stays in RTS and its owner waits for
    /// ever; on the receive side the QP fails. Where only an error of the CQ is known, it is
    /// likely: a failed write to it is the other reason for one.
    CQ_OVERRUN = Finding("cq-overrun", "have overrun",
        needs: &[Check::COMPLETIONS, Check::OVERRUNS], tags: &[Tag::Overrun],
        scenarios: &["send-cq-overrun", "recv-cq-overrun"]);

    /// A CQ that live QPs use is full, and nothing was polled between the samples.
    CQ_FULL = Finding("cq-full", "are full, and are not being polled",
        needs: &[Check::COMPLETIONS], scenarios: &["cq-full"],
        tags: &[Tag::MayPass]);
}

const REMEDY: &str = "poll the CQ, and size it for every signalled send and every receive that \
    its QPs can have outstanding";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Cq(cq) => {
            cx.check(Check::COMPLETIONS, cq, check_ring(cx, cq));
            cx.check(Check::OVERRUNS, cq, check_condition(cx, cq));
        }
        Part::Raised(on, name @ AsyncEvent::CqErr, id) => {
            cx.observe_raised(name, on.object(ObjectKind::Cq, id), |cq| {
                let seen = Observation::new(&CQ_OVERRUN, cq, "has overrun").at(on.at);
                // A failed write to a CQ is the other reason for its error.
                seen.only_likely_if(true).remedy(REMEDY)
            });
        }
        _ => {}
    }
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Overrun(cq) => overrun(cq),
        Question::Unpolled(cq) => unpolled(cx, cq),
        _ => None,
    }
}

fn check_ring<'a>(cx: &Inquiry<'a>, cq: View<'a, Cq>) -> Answer<'a> {
    cq.now.queue.indexes.ok_or(Fact::QueueContents)?;
    if cq.now.overruns > Some(0) {
        return Ok(overrun_or_flushed(cx, cq));
    }
    // Nothing more will come to a CQ whose QPs have all finished.
    let is_stuck = cq.now.completions.overtaken == Some(true)
        || (stays_full(cq).ok_or(Fact::QueueContents)?
            && cx.users_of(cq).any(|qp| qp.state() != QpState::Err));
    Ok(is_stuck.then(|| unpolled(cx, cq)).flatten())
}

/// Nothing, if its overruns are counted. A CQ that has no QP has nothing to overrun it.
fn check_condition<'a>(cx: &Inquiry<'a>, cq: View<'a, Cq>) -> Option<Answer<'a>> {
    let is_kernels = cq.object.owner.is_kernel();
    let lapped = |facts: &SharedQueueFacts| facts.condition == Some(CqCondition::Lapped);
    if lapped(cq.now) && !cq.earlier.is_some_and(|(_, before)| lapped(before)) {
        // The card may only have yet to hear of what was polled.
        return Some(Err(Fact::QueueContents));
    }
    match (cq.now.overruns, cq.now.has_overrun()) {
        (Some(_), _) => None,
        (None, Some(failed)) => Some(Ok(failed.then(|| overrun_or_flushed(cx, cq)).flatten())),
        (None, None) => (cq.object.users > 0 && !is_kernels).then_some(Err(Fact::CqErrors)),
    }
}

/// A QP that fails for another reason flushes all its work into the CQ at once.
fn overrun_or_flushed<'a>(cx: &Inquiry<'a>, cq: View<'a, Cq>) -> Option<Observation<'a>> {
    let failed_otherwise = |qp: QpView| {
        let fault = qp.now.first_error.as_ref().and_then(|error| error.fault);
        qp.state() == QpState::Err && fault != Some(ResponderFault::CqOverflow)
    };
    let seen = overrun(cq)?;
    if seen.edge.is_some() || !cx.users_of(cq).all(failed_otherwise) {
        return Some(seen);
    }
    let mut failed = cx
        .users_of(cq)
        .filter(|qp| qp.now.has_failed != Some(false));
    Some(seen.because(failed.find_map(|qp| cx.ask(Question::Failure(qp)))))
}

fn unpolled<'a>(cx: &Inquiry<'a>, cq: View<'a, Cq>) -> Option<Observation<'a>> {
    let cause = overtaken(cq).or_else(|| cx.ask(Question::OwnerHeld(cq)));
    match full(cq) {
        Some(full) => Some(full.because(cause)),
        None => cause,
    }
}

fn overtaken(cq: View<Cq>) -> Option<Observation> {
    let predicate = "was polled too far: its consumer index went past the producer's";
    cq.now.completions.overtaken?.then(|| {
        Observation::new(&CQ_OVERTAKEN, cq, predicate)
            .with(say!(
                "it seems to hold more completions than it was given, so its owner reads stale \
                 ones, and a new one can find no room"
            ))
            .remedy(
                "call ibv_end_poll only after an ibv_start_poll that succeeded, and do not poll a \
                 single-threaded CQ from two threads or processes; a larger CQ will not help",
            )
    })
}

fn held(Fill { depth, capacity }: Fill) -> Sentence<'static> {
    say!("it holds {depth} of {capacity} completions")
}

fn overrun(cq: View<Cq>) -> Option<Observation> {
    let condition = cq.now.condition.filter(|_| cq.now.overruns.is_none());
    cq.now.has_overrun().filter(|&yes| yes)?;
    let seen = Observation::new(&CQ_OVERRUN, cq, "has overrun")
        .only_likely_if(condition.is_some_and(|it| it != CqCondition::Overflowed))
        .with(cq.now.overruns.map(|lost| {
            say!(
                "it was full, and lost {} that will never be polled",
                plural(lost, "completion")
            )
        }))
        .with(condition.map(|it| say!("{}", describe(it))))
        .with(cq.now.queue.fill.map(held));
    Some(seen.remedy(REMEDY).because(overtaken(cq)))
}

fn describe(condition: CqCondition) -> &'static str {
    match condition {
        CqCondition::Sound => "it works",
        CqCondition::Lapped => {
            "by the card's indexes, which may lag, it was given more completions than it holds"
        }
        CqCondition::Failed => {
            "the card holds it to be in error, as after an overrun or a failed write"
        }
        CqCondition::RaisedError => {
            "its owner was sent the event CQ_ERR, as for an overrun or a failed write"
        }
        CqCondition::Overflowed => "the card gives its status as overflow",
    }
}

/// A CQ that has overrun is not also called full.
fn full(cq: View<Cq>) -> Option<Observation> {
    let fill = cq.now.queue.fill?;
    (stays_full(cq)? && overrun(cq).is_none()).then(|| {
        Observation::new(&CQ_FULL, cq, "is full, and is not being polled")
            .with(say!(
                "{}, and none was taken in {}; the next will be lost",
                held(fill),
                seconds(cq.device.interval())
            ))
            .remedy(REMEDY)
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn a_cq_that_was_polled_too_far_is_told_from_one_that_is_too_small() {
        let full = |overtaken, overruns| {
            when(move |s| {
                s.b.hold(16, 16);
                (s.b.cq.completions.overtaken, s.b.cq.overruns) = (Some(overtaken), Some(overruns));
            })
        };
        full(true, 1).is(&["cq-overtaken 6 > cq-overrun 6"]);
        full(true, 0).is(&["cq-overtaken 6 > cq-full 6"]);
        full(false, 1).is(&["cq-overrun 6"]);
        full(false, 0).is(&["cq-full 6"]);
    }

    #[test]
    fn a_cq_whose_indexes_are_too_far_apart_has_overrun_only_if_they_stay_so() {
        let from = |second| {
            on_a_card(true, move |s| {
                s.a.cq.condition = (s.second >= second).then_some(CqCondition::Lapped)
            })
        };
        from(0).is(&["cq-overrun? 5"]);
        from(1).is(&[]);
    }
}
