// SPDX-License-Identifier: GPL-2.0

//! QPs in ERR, but for those that their owner put there, which is how every connection ends.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{QpState, QpType, QpView};
use crate::world::progress::lead_over;

pub fn check<'a>(links: &Links<'a>, qp: QpView<'a>) -> Answer<'a> {
    if qp.state() == QpState::Sqe && !qp.shows_its_queues() {
        return Ok(qp.steady().map(|_| Symptom::InError(qp)));
    }
    // A GSI QP is checked with its port.
    if qp.state() != QpState::Err || qp.object.qp_type == QpType::Gsi {
        return CLEAR;
    }
    if qp
        .now
        .first_error
        .as_ref()
        .is_some_and(|error| error.origin.is_some())
    {
        return Ok(Some(Symptom::Failed(qp)));
    }
    match qp.now.has_failed {
        Some(false) => CLEAR,
        None if links.is_disconnected(qp) || links.was_rejected(qp) => CLEAR,
        // iWARP's clean close leaves the QP in ERR, and its rdma_cm id connected.
        None if qp.device.now.device.is_iwarp() || was_closed_at_rest(links, qp) => {
            Err(Fact::FirstError)
        }
        _ if qp.steady().is_some() => Ok(Some(Symptom::InError(qp))),
        // It may be on its way to being destroyed.
        _ => Err(Fact::FirstError),
    }
}

/// Whether both ends are in ERR, and each has taken all that the other sent.
fn was_closed_at_rest<'a>(links: &Links<'a>, qp: QpView<'a>) -> bool {
    links.peers.partner_of(qp).is_some_and(|peer| {
        peer.state() == QpState::Err
            && (lead_over(qp, peer), lead_over(peer, qp)) == (Some(0), Some(0))
    })
}
