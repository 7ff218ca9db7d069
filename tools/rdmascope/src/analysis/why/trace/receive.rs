// SPDX-License-Identifier: GPL-2.0

//! From RNR NAKs to the queue that has no receive.

use super::completions;
use crate::analysis::why::causes::no_receive;
use crate::analysis::why::evidence::Evidence;
use crate::analysis::why::finding::{Chain, Observation};
use crate::analysis::why::links::Links;
use crate::model::{Opcode, QpView};
use crate::world::progress::has_no_receives;

/// A receiver that does not poll does not post either.
pub fn lacking<'a>(links: &Links<'a>, receiver: QpView<'a>) -> Chain<'a> {
    behind_its_cq(links, receiver, no_receive::at_receiver(receiver))
}

fn behind_its_cq<'a>(links: &Links<'a>, receiver: QpView<'a>, lack: Observation<'a>) -> Chain<'a> {
    lack.because(
        receiver
            .receive_cq()
            .and_then(|cq| completions::blocked(links, cq)),
    )
}

/// For a sender that is being told to wait.
pub fn awaited_by<'a>(links: &Links<'a>, sender: QpView<'a>) -> Option<Chain<'a>> {
    let receiver = links.peers.peer_of(sender);
    match (receiver, receiver.and_then(has_no_receives)) {
        (Some(receiver), Some(true)) => {
            Some(no_receive::rnr_wait(sender).because(Some(lacking(links, receiver))))
        }
        // Receives are being posted, and this sender's turn will come.
        (Some(receiver), Some(false)) if receiver.device.was_read_with(sender.device) => None,
        _ => Some(
            no_receive::at_sender(sender)
                .with(Evidence::backlog(sender))
                .root(),
        ),
    }
}

/// For a sender that has run out of RNR retries, whatever the receiver has posted since.
pub fn exhausted<'a>(links: &Links<'a>, sender: QpView<'a>) -> Chain<'a> {
    match links.peers.peer_of(sender) {
        Some(receiver) if receiver.now.responder.rnr_naks.is_some() => lacking(links, receiver),
        _ => no_receive::at_sender(sender).root(),
    }
}

/// For a sender that has run out of ordinary retries, where an RNR wait spends those too.
pub fn outlasted<'a>(
    links: &Links<'a>,
    sender: QpView<'a>,
    receiver: QpView<'a>,
) -> Option<Chain<'a>> {
    let requester = &sender.now.requester;
    let takes_a_receive = matches!(
        sender.now.first_error.as_ref()?.work.opcode?,
        Opcode::Send | Opcode::SendWithImm | Opcode::SendWithInv | Opcode::RdmaWriteWithImm
    );
    let refused = sender.device.quirks.times_out_during_rnr_wait
        && takes_a_receive
        && requester.rnr_naks? > 0
        && requester.unacked_psn? == receiver.now.responder.expected_psn?
        && has_no_receives(receiver)?;
    // The NAKs may have been for an earlier request.
    refused.then(|| {
        behind_its_cq(
            links,
            receiver,
            no_receive::at_receiver(receiver).only_likely_if(true),
        )
    })
}
