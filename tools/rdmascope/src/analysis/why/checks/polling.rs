// SPDX-License-Identifier: GPL-2.0

//! Owners that leave completions in their CQs, or leave their peers waiting.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{Cq, QpView, View};
use crate::world::polling::Neglect;

/// An owner's first unattended CQ stands for all of them.
pub fn check_cq<'a>(links: &Links<'a>, cq: View<'a, Cq>) -> Answer<'a> {
    cq.now.queue.indexes.ok_or(Fact::QueueContents)?;
    let unattended = &links.owners.of(cq.device, &cq.object.owner).unattended;
    match unattended.first().filter(|first| first.cq.is(cq)) {
        Some(first) if first.neglect == Neglect::Unclear => Err(Fact::CompletionKinds),
        Some(first) => Ok(Some(Symptom::Unattended(*first))),
        None => CLEAR,
    }
}

/// A process can be stopped just when it has taken every completion, and owes its peer a message.
pub fn check_qp<'a>(links: &Links<'a>, qp: QpView<'a>) -> Answer<'a> {
    let standing = links.owners.of_qp(qp);
    let missed = standing.conduct.is_halted()
        && standing.unattended.is_empty()
        && standing.connections.is_some_and(|(first, _)| first.is(qp))
        && standing
            .waiting
            .iter()
            .any(|&peer| links.owners.of_qp(peer).expects_something());
    Ok(missed.then_some(Symptom::Missed(qp)))
}
