// SPDX-License-Identifier: GPL-2.0

//! QPs in ERR, but for those that their owner put there, which is how every connection ends.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{QpState, QpType, QpView};

pub fn check<'a>(links: &Links, qp: QpView<'a>) -> Answer<'a> {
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
        _ if qp.steady().is_some() => Ok(Some(Symptom::InError(qp))),
        // It may be on its way to being destroyed.
        _ => Err(Fact::FirstError),
    }
}
