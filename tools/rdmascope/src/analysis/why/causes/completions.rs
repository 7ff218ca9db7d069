// SPDX-License-Identifier: GPL-2.0

//! CQs that are full, have overrun, or were polled too far.

use crate::analysis::why::evidence::{Evidence, OfInference, OfOwner};
use crate::analysis::why::{Cause, Observation};
use crate::model::{Cq, CqCondition, View};
use crate::world::progress::stays_full;

pub const CQ_OVERTAKEN: Cause = Cause {
    id: "cq-overtaken",
    family: "completions",
    of_many: "were polled too far",
    before_peer: ", on connections with",
    explanation: "A CQ's owner has moved the consumer index past the producer's. The CQ then \
        looks full, however large it is, so this can be the root of `cq-overrun` and `cq-full`.",
    scenarios: &[],
};

pub const CQ_OVERRUN: Cause = Cause {
    id: "cq-overrun",
    family: "completions",
    of_many: "have overrun",
    before_peer: ", on connections with",
    explanation: "A CQ has lost completions. On the send side the QP stays in RTS and its \
        owner waits for ever; on the receive side the QP fails. Where only an error \
        of the CQ is known, it is likely: a failed write to it is the other reason for one.",
    scenarios: &["send-cq-overrun", "recv-cq-overrun"],
};

pub const CQ_FULL: Cause = Cause {
    id: "cq-full",
    family: "completions",
    of_many: "are full, and are not being polled",
    before_peer: ", on connections with",
    explanation: "A CQ that live QPs use is full, and nothing was polled between the samples.",
    scenarios: &["cq-full"],
};

pub const REMEDY: &str =
    "poll the CQ, and size it for every signalled send and every receive that \
    its QPs can have outstanding";

pub fn overtaken(cq: View<Cq>) -> Option<Observation> {
    let predicate = "was polled too far: its consumer index went past the producer's";
    cq.now.completions.overtaken?.then(|| {
        Observation::new(&CQ_OVERTAKEN, cq, predicate)
            .with(Evidence::Owner(OfOwner::Overtaken))
            .remedy(
                "call ibv_end_poll only after an ibv_start_poll that succeeded, and do not poll a \
                 single-threaded CQ from two threads or processes; a larger CQ will not help",
            )
    })
}

pub fn overrun(cq: View<Cq>) -> Option<Observation> {
    let condition = cq.now.condition.filter(|_| cq.now.overruns.is_none());
    cq.now.has_overrun().filter(|&yes| yes)?;
    let observation = Observation::new(&CQ_OVERRUN, cq, "has overrun")
        .only_likely_if(condition.is_some_and(|it| it != CqCondition::Overflowed))
        .with(cq.now.overruns.map(Evidence::CompletionsLost))
        .with(condition.map(OfInference::Cq).map(Evidence::Inferred))
        .with(cq.now.queue.fill.map(Evidence::CompletionsHeld));
    Some(observation.remedy(REMEDY))
}

/// Only of a CQ that has not overrun yet.
pub fn full(cq: View<Cq>) -> Option<Observation> {
    let fill = cq.now.queue.fill?;
    (stays_full(cq)? && overrun(cq).is_none()).then(|| {
        Observation::new(&CQ_FULL, cq, "is full, and is not being polled")
            .with(Evidence::NoCompletionTaken(fill, cq.device.interval()))
            .remedy(REMEDY)
    })
}
