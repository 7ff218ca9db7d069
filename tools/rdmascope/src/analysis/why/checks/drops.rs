// SPDX-License-Identifier: GPL-2.0

//! Messages that are dropped with no word to either program.

use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{DropReason, Drops, QpFacts, QpState, QpType, QpView};

fn count(facts: &QpFacts, reason: DropReason) -> u64 {
    let mut counts = facts.drops.iter().flat_map(|drops| &drops.counts);
    counts.find(|it| it.0 == reason).map_or(0, |it| it.1)
}

/// Nothing, of a QP whose drops are not counted and would be no program's silent loss.
pub fn check(qp: QpView) -> Option<Answer> {
    let reliable = !qp.object.qp_type.is_datagram() && qp.object.qp_type != QpType::Uc;
    match (qp.now.traffic, qp.now.drops.as_deref()) {
        (_, Some(drops)) if qp.state() != QpState::Err => Some(Ok(dropping(qp, drops, reliable))),
        (Some(_), _) => Some(CLEAR),
        (None, _) if reliable || qp.object.owner.is_kernel() => None,
        (None, _) => Some(Err(Fact::Counters)),
    }
}

/// What goes on being dropped, or else what the last message met if the next will meet it too.
fn dropping<'a>(qp: QpView<'a>, drops: &Drops, reliable: bool) -> Option<Symptom<'a>> {
    let lately = |reason| {
        let before = qp.earlier.map(|(_, facts)| count(facts, reason));
        before.map_or(0, |before| count(qp.now, reason).saturating_sub(before))
    };
    // A reliable sender tries again, and stalls if that does not help.
    let growing = drops
        .counts
        .iter()
        .map(|&(reason, _)| reason)
        .filter(|&reason| lately(reason) > 0 && (!reliable || reason == DropReason::Checksum))
        .max_by_key(|&reason| lately(reason));
    let standing = drops
        .last
        .filter(|last| !last.delivered_since && !reliable && !qp.object.owner.is_kernel())
        .map(|last| last.reason)
        .filter(|reason| match reason {
            DropReason::Qkey | DropReason::Pkey | DropReason::TooLong | DropReason::Access => true,
            DropReason::PathMtu | DropReason::Oversize => true,
            DropReason::NoReceive => {
                let srq = qp.srq().map(|srq| &srq.now.queue);
                srq.unwrap_or(&qp.now.receive_queue).depth() == Some(0)
            }
            _ => false,
        });
    growing.or(standing).map(|reason| Symptom::Dropping {
        qp,
        reason,
        lately: lately(reason),
    })
}
