// SPDX-License-Identifier: GPL-2.0

//! CQs that are full, have overrun, or were polled too far.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Symptom};
use crate::model::{Cq, CqCondition, QpState, SharedQueueFacts, View};
use crate::world::progress::stays_full;

pub fn check<'a>(links: &Links<'a>, cq: View<'a, Cq>) -> Answer<'a> {
    if cq
        .now
        .queue
        .indexes
        .and(cq.now.overruns)
        .ok_or(Fact::QueueContents)?
        > 0
    {
        return Ok(Some(Symptom::Overrun(cq)));
    }
    if cq.now.completions.overtaken == Some(true) {
        return Ok(Some(Symptom::Overtaken(cq)));
    }
    // Nothing more will come to a CQ whose QPs have all finished.
    let stuck = stays_full(cq).ok_or(Fact::QueueContents)?
        && links.users_of(cq).any(|qp| qp.state() != QpState::Err);
    Ok(stuck.then_some(Symptom::Full(cq)))
}

/// Nothing, if its overruns are counted. A CQ that has no QP has nothing to overrun it.
pub fn check_condition(cq: View<Cq>) -> Option<Answer> {
    let is_kernels = cq.object.owner.is_kernel();
    let lapped = |facts: &SharedQueueFacts| facts.condition == Some(CqCondition::Lapped);
    if lapped(cq.now) && !cq.earlier.is_some_and(|(_, before)| lapped(before)) {
        // The card may only have yet to hear of what was polled.
        return Some(Err(Fact::QueueContents));
    }
    match (cq.now.overruns, cq.now.has_overrun()) {
        (Some(_), _) => None,
        (None, Some(failed)) => Some(Ok(failed.then_some(Symptom::Overrun(cq)))),
        (None, None) => (cq.object.users > 0 && !is_kernels).then_some(Err(Fact::CqErrors)),
    }
}
