// SPDX-License-Identifier: GPL-2.0

//! CQs that are full or have overrun.

use crate::analysis::progress::stays_full;
use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::{Cause, Observation};
use crate::model::{Cq, View};

pub const CQ_OVERRUN: Cause = Cause {
    id: "cq-overrun",
    family: "completions",
    of_many: "have overrun",
    before_peer: ", on connections with",
    explanation: "A CQ has lost completions. On the send side the QP stays in RTS and its \
        owner waits for ever; on the receive side the QP fails.",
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

const REMEDY: &str = "poll the CQ, and size it for every signalled send and every receive that \
    its QPs can have outstanding";

pub fn overrun(cq: View<Cq>) -> Option<Observation> {
    let lost = cq.now.overruns.filter(|&lost| lost > 0)?;
    let observation = Observation::new(&CQ_OVERRUN, cq, "has overrun")
        .with(Evidence::CompletionsLost(lost))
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
