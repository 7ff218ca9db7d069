// SPDX-License-Identifier: GPL-2.0

//! Rings that the kernel found malformed.

use crate::why::end::End;
use crate::why::finding::Chain;
use crate::why::scene::{Rings, Site};
use crate::why::{Cause, Observation, Subject, SubjectKind};
use crate::wire::{RingState, RingView, SlotState};

/// What is wrong with a ring in both samples. In one alone, a slot may have been half written.
pub(super) fn damage(rings: Rings) -> Option<String> {
    let queue = rings.now.ring.queue;
    let header = |view: RingView| view.ring.ring_state == RingState::MALFORMED;
    if header(rings.before) && header(rings.now) {
        return Some(format!(
            "the header of its {queue} ring has been overwritten"
        ));
    }
    let index = bad_slots(rings.now).find(|&now| bad_slots(rings.before).any(|old| old == now))?;
    Some(format!(
        "slot {index} of its {queue} ring holds no valid work request"
    ))
}

fn bad_slots(view: RingView<'_>) -> impl Iterator<Item = u32> + '_ {
    let slots = view.entries().map(|entry| entry.wqe);
    slots.filter_map(|wqe| (wqe.slot == SlotState::MALFORMED).then_some(wqe.index))
}

fn malformed(subject: Subject, evidence: Vec<String>) -> Chain {
    Observation::new(Cause::MalformedRing, subject, "has a malformed ring")
        .facts(evidence)
        .remedy(
            "look for a stray write in the owner, which has the ring mapped (AddressSanitizer, \
             valgrind), and for threads that post without the library's lock",
        )
        .root()
}

pub(super) fn of_qp(end: &End) -> Option<Chain> {
    let rings = [end.sq_rings(), end.rq_rings()].into_iter().flatten();
    let evidence: Vec<String> = rings.filter_map(damage).collect();
    (!evidence.is_empty()).then(|| malformed(end.subject(), evidence))
}

pub(super) fn of_shared_queues(site: &Site) -> Vec<Chain> {
    let cqs = site.now.cqs.iter().filter_map(|cq| {
        let evidence = vec![damage(site.cq_rings(cq)?)?];
        Some(malformed(site.subject_of(SubjectKind::Cq, cq), evidence))
    });
    let srqs = site.now.srqs.iter().filter_map(|srq| {
        let evidence = vec![damage(site.srq_rings(srq)?)?];
        Some(malformed(site.subject_of(SubjectKind::Srq, srq), evidence))
    });
    cqs.chain(srqs).collect()
}
