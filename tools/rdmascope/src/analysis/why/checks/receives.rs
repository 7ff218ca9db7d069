// SPDX-License-Identifier: GPL-2.0

//! QPs that turn their peer away for want of a receive. This side may be the only one in view.

use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{QpType, QpView};
use crate::world::progress::{growth, has_no_receives};

pub fn check(qp: QpView) -> Answer {
    if qp.object.qp_type.is_datagram() || qp.object.qp_type == QpType::Uc {
        return CLEAR;
    }
    let refusing = growth(qp, |facts| facts.responder.rnr_naks).ok_or(Fact::Retries)? > 0
        && has_no_receives(qp).ok_or(Fact::QueueContents)?;
    Ok(refusing.then_some(Symptom::Refusing(qp)))
}
