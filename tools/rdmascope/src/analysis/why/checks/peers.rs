// SPDX-License-Identifier: GPL-2.0

//! Connected QPs that wait, with nothing outstanding, for a peer that is gone.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Symptom, CLEAR};
use crate::model::{QpState, QpType, QpView};
use crate::world::peers::Target;

pub fn check<'a>(links: &Links<'a>, qp: QpView<'a>) -> Answer<'a> {
    let connected = matches!(qp.object.qp_type, QpType::Rc | QpType::Uc)
        && matches!(qp.state(), QpState::Rtr | QpState::Rts);
    if !connected {
        return CLEAR;
    }
    qp.destination().ok_or(Fact::PeerAddress)?;
    let idle = match qp.shows_its_queues() {
        true => qp.now.send_queue.depth().ok_or(Fact::QueueContents)? == 0,
        false => links.inference.of_qp(qp).is_none(),
    };
    match links.peers.target_of(qp) {
        // Only within one snapshot: another may be older than the peer, and nothing here is stuck.
        Target::Missing(device)
            if idle && qp.steady().is_some() && device.was_read_with(qp.device) =>
        {
            Ok(Some(Symptom::PeerMissing(qp, device)))
        }
        _ => CLEAR,
    }
}
