// SPDX-License-Identifier: GPL-2.0

//! Addresses and memory that have been taken away from under a QP that still works.

use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::QpView;

pub fn check_address(qp: QpView) -> Answer {
    // A QP that sends to a LID has no GID to lose.
    if !qp.is_connected() || qp.now.path.destination_lid.is_some() {
        return CLEAR;
    }
    qp.now.path.source_index.ok_or(Fact::PeerAddress)?;
    Ok(qp.has_lost_its_gid().then_some(Symptom::GidGone(qp)))
}

/// Nothing, if the driver does not watch for it.
pub fn check_memory(qp: QpView) -> Option<Answer> {
    qp.now.traffic?;
    let used = qp.now.unmapped_use.as_deref().filter(|it| it.count > 0);
    Some(Ok(used.map(|used| Symptom::UsedUnmapped(qp, used))))
}
