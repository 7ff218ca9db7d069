// SPDX-License-Identifier: GPL-2.0

//! Messages that find no receive posted.

use super::completion;
use super::send::FOR_EVER;
use crate::model::Srq;
use crate::text::plural;
use crate::why::end::End;
use crate::why::finding::Chain;
use crate::why::scene::{Rings, Scene};
use crate::why::{Cause, Observation, SubjectKind};
use crate::wire::Opcode;

const REMEDY: &str = "post receives before the peer sends, and one more for each that completes";

/// From the receiver's side, which may be the only one in view.
pub(super) fn refusing(receiver: &End) -> Option<Chain> {
    let naks = receiver.growth(|state| state.responder.rnr_naks_sent);
    (naks > 0 && dry(receiver)).then(|| lacking(receiver))
}

/// From the side of a sender that is being told to wait.
pub(super) fn awaited_by(scene: &Scene, sender: &End) -> Option<Chain> {
    let cause = match scene.peer_of(sender) {
        Some(receiver) if dry(receiver) => lacking(receiver),
        // Receives are being posted, and this sender's turn will come.
        Some(receiver) if receiver.site.read_with(&sender.site) => return None,
        _ => return Some(unseen(sender).fact(sender.backlog()).root()),
    };
    let waiting = sender
        .observe(Cause::RnrWait, "waits for its peer to post a receive")
        .fact(sender.backlog())
        .fact(naks_received(sender));
    Some(waiting.because(Some(cause)))
}

/// For a sender that has run out of RNR retries, whatever the receiver has posted since.
pub(super) fn exhausted(scene: &Scene, sender: &End) -> Chain {
    scene
        .peer_of(sender)
        .map_or_else(|| unseen(sender).root(), lacking)
}

/// For a sender that has run out of ordinary retries, which rxe also spends during an RNR wait.
pub(super) fn outlasted(sender: &End, receiver: &End) -> Option<Chain> {
    let requester = &sender.now.requester;
    let refused = requester.rnr_naks_received > 0
        && requester.unacked_psn == receiver.now.responder.expected_psn
        && sender
            .now
            .error
            .and_then(|error| error.opcode)
            .is_some_and(takes_a_receive);
    (refused && dry(receiver)).then(|| lacking(receiver))
}

fn takes_a_receive(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::SEND | Opcode::SEND_WITH_IMM | Opcode::SEND_WITH_INV | Opcode::RDMA_WRITE_WITH_IMM
    )
}

fn srq<'a>(receiver: &End<'a>) -> Option<&'a Srq> {
    receiver.site.now.find(receiver.now.qp.srqn?)
}

fn rings<'a>(receiver: &End<'a>) -> Option<Rings<'a>> {
    match srq(receiver) {
        Some(srq) => receiver.site.srq_rings(srq),
        None => receiver.rq_rings(),
    }
}

/// Whether no receive was there, or came and went, between the samples.
fn dry(receiver: &End) -> bool {
    let empty = |rings: Rings| rings.still() && rings.now.ring.depth == 0;
    !receiver.received() && rings(receiver).is_some_and(empty)
}

fn lacking(receiver: &End) -> Chain {
    let site = &receiver.site;
    let ring = rings(receiver).map(|rings| rings.now.ring);
    let verb = match ring {
        Some(ring) if ring.depth > 0 => "had",
        _ => "has",
    };
    let observation = match srq(receiver) {
        Some(srq) => Observation::new(
            Cause::SrqEmpty,
            site.subject_of(SubjectKind::Srq, srq),
            format_args!("{verb} run dry"),
        )
        .remedy(format!(
            "{REMEDY}; an srq_limit raises an event before the SRQ is empty"
        )),
        None => receiver
            .observe(Cause::NoReceive, format_args!("{verb} no receive posted"))
            .remedy(REMEDY),
    };
    observation
        .facts(ring.map(|ring| format!("{} of {} receives are posted", ring.depth, ring.capacity)))
        .fact(format!(
            "{receiver} has taken {}, and sent {} to {}",
            plural(receiver.now.responder.msn, "message"),
            plural(receiver.now.responder.rnr_naks_sent, "RNR NAK"),
            receiver.target_text()
        ))
        .facts(completion::unpolled(site, receiver.now.qp.recv_cqn))
        .because(completion::full(site, receiver.now.qp.recv_cqn).map(Observation::root))
}

fn unseen(sender: &End) -> Observation {
    let target = sender.target_text();
    sender
        .observe(
            Cause::NoReceive,
            format_args!("finds no receive posted on {target}"),
        )
        .fact(naks_received(sender))
        .remedy(format!("in the peer, {REMEDY}"))
}

fn naks_received(sender: &End) -> String {
    let requester = &sender.now.requester;
    let naks = plural(requester.rnr_naks_received, "RNR NAK");
    match requester.rnr_retry {
        FOR_EVER => format!("it has had {naks}; rnr_retry is 7, so it will wait for ever"),
        limit => format!(
            "it has had {naks}; {} of {limit} RNR retries are left",
            requester.rnr_retries_left
        ),
    }
}
