// SPDX-License-Identifier: GPL-2.0

//! CQs that are full or have overrun.

use super::failure;
use crate::model::Cq;
use crate::text::plural;
use crate::why::end::End;
use crate::why::finding::Chain;
use crate::why::scene::{record, Scene, Site};
use crate::why::{Cause, Observation, SubjectKind};
use crate::wire::{self, QpState, Queue, Ring};

const REMEDY: &str = "poll the CQ, and size it for every signalled send and every receive that \
    its QPs can have outstanding";

pub(super) fn troubled(scene: &Scene, site: &Site) -> Vec<Chain> {
    let cqs = site.now.cqs.iter();
    cqs.filter_map(|cq| trouble(scene, site, cq.id)).collect()
}

fn trouble(scene: &Scene, site: &Site, cqn: u32) -> Option<Chain> {
    let users = || scene.ends_using_cq(site, cqn);
    let in_use = users().any(|end| end.state() != QpState::ERR);
    let Some(overrun) = overrun(site, cqn) else {
        // Nothing more will come to a CQ whose QPs have all finished.
        return full(site, cqn).filter(|_| in_use).map(Observation::root);
    };

    let overflowed = |end: &End| {
        let cause = end.now.error.and_then(|error| error.cause);
        cause == Some(wire::Cause::CQ_OVERFLOW)
    };
    // A QP that fails for another reason flushes all its work into the CQ at once.
    let flush = match in_use || users().any(overflowed) {
        true => None,
        false => users().find_map(|end| failure::failed(scene, end)),
    };
    Some(overrun.because(flush))
}

fn occupancy(ring: &Ring) -> String {
    format!("it holds {} of {} completions", ring.depth, ring.capacity)
}

pub(super) fn overrun(site: &Site, cqn: u32) -> Option<Observation> {
    let cq: &Cq = site.now.find(cqn)?;
    let record = record(&cq.raw)?;
    let lost = record.get::<wire::Cq>()?.overruns;
    (lost > 0).then(|| {
        let subject = site.subject_of(SubjectKind::Cq, cq);
        Observation::new(Cause::CqOverrun, subject, "has overrun")
            .fact(format!(
                "it was full, and lost {} that will never be polled",
                plural(lost, "completion")
            ))
            .facts(record.ring(Queue::CQ).map(|view| occupancy(&view.ring)))
            .remedy(REMEDY)
    })
}

/// A CQ that has not overrun yet, and has had no room since the first sample.
pub(super) fn full(site: &Site, cqn: u32) -> Option<Observation> {
    let cq: &Cq = site.now.find(cqn)?;
    let rings = site.cq_rings(cq)?;
    let ring = rings.now.ring;
    let stuck = rings.still() && ring.depth > 0 && ring.depth == ring.capacity;
    (stuck && overrun(site, cqn).is_none()).then(|| {
        let subject = site.subject_of(SubjectKind::Cq, cq);
        Observation::new(Cause::CqFull, subject, "is full, and is not being polled")
            .fact(format!(
                "{}, and none was taken in {}; the next will be lost",
                occupancy(&ring),
                site.period()
            ))
            .remedy(REMEDY)
    })
}

/// Evidence that a program has stopped looking at its completions.
pub(super) fn unpolled(site: &Site, cqn: u32) -> Option<String> {
    let rings = site.cq_rings(site.now.find(cqn)?)?;
    let depth = rings.now.ring.depth;
    (depth > 0 && rings.still()).then(|| {
        let completions = plural(depth, "completion");
        format!("CQ {cqn} holds {completions} that its owner has not polled")
    })
}
