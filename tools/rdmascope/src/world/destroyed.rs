// SPDX-License-Identifier: GPL-2.0

//! Which of the failed objects that went at different times bear on each other's failure.

use crate::model::{CompletionStatus, ObjectKind, Qp, ResponderFault, Window};
use crate::world::peers::Peers;

/// Each QP of a window on one device, with an object that may be why it failed.
///
/// A CQ goes only with the QPs that its overflow failed. Beside any other, it would seem to have
/// been overrun by that QP's flush, since the healthy QPs that used it are not in view.
pub fn related<'a>(window: &'a Window<'a>) -> Vec<[(ObjectKind, u32); 2]> {
    let (peers, mut pairs) = (Peers::new(window), Vec::new());
    for qp in window.all::<Qp>() {
        let Some(own) = &qp.now.first_error else {
            continue;
        };
        let cq = qp
            .now
            .receive_cq
            .filter(|_| own.fault == Some(ResponderFault::CqOverflow));
        // A peer that gave up first had no answer, and nothing later is the reason for that.
        let peer = peers.peer_of(qp).filter(|&peer| {
            let gave_up = CompletionStatus::RetryExcErr;
            qp.sends_to(peer)
                && peer.now.first_error.as_ref().is_some_and(|it| {
                    it.status != gave_up && (own.status != gave_up || it.time_ns <= own.time_ns)
                })
        });
        let causes = [
            cq.map(|id| (ObjectKind::Cq, id)),
            peer.map(|it| (ObjectKind::Qp, it.object.id)),
        ];
        pairs.extend(
            causes
                .into_iter()
                .flatten()
                .map(|it| [(ObjectKind::Qp, qp.object.id), it]),
        );
    }
    pairs
}
