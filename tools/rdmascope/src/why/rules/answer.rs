// SPDX-License-Identifier: GPL-2.0

//! Why a QP's packets get no answer.

use super::{device, failure, mtu};
use crate::model;
use crate::why::end::End;
use crate::why::finding::Chain;
use crate::why::pairing::Target;
use crate::why::scene::{Scene, Site};
use crate::why::{Cause, Observation, Subject, SubjectKind};
use crate::wire::{FirstError, QpState, Status};

/// For when [`explain`] finds nothing.
pub(super) const REMEDY: &str = "check that the peer is up and that UDP port 4791 gets through \
    both ways; if the peer is on another host, run `rdmascope snapshot` on both and give each \
    file to `rdmascope why` with --from";

const EXCHANGE: &str = "check what the two programs exchange when they connect";

/// The cause, if it is in view. `length` is that of the request which has no answer.
pub(super) fn explain(scene: &Scene, end: &End, length: Option<u32>) -> Option<Chain> {
    if let Some(down) = device::port_down_under(end) {
        return Some(down.root());
    }
    if let Some(peer) = scene.peer_of(end) {
        return between_peers(scene, end, peer, length);
    }
    if let Some(meant) = scene.suitor_of(end) {
        return Some(misaddressed(end, meant)?.root());
    }
    let cause = match scene.target_of(end) {
        Target::End(other) => stranger(scene, end, other),
        Target::Opaque(site, qp) => opaque(end, &site, qp),
        Target::Missing(site) => Some(destroyed(end, &site)),
        Target::Unknown => mtu::netdev(end, None, length),
    };
    Some(cause?.root())
}

/// The two QPs name each other.
fn between_peers(scene: &Scene, end: &End, peer: &End, length: Option<u32>) -> Option<Chain> {
    // Two QPs that gave up on each other share a cause, and neither is it.
    let gave_up = |error: FirstError| error.status == Status::RETRY_EXC_ERR;
    if peer.state() == QpState::ERR && !peer.now.error.is_some_and(gave_up) {
        return failure::failed(scene, peer).or_else(|| Some(failure::closed(peer).root()));
    }
    if matches!(peer.state(), QpState::RESET | QpState::INIT) {
        return Some(not_ready(end, peer.subject(), peer.qp).root());
    }
    let cause = device::port_down_under(peer)
        .or_else(|| wrong_psn(end, peer))
        .or_else(|| mtu::netdev(end, Some(peer), length))
        .or_else(|| mtu::path(peer, end, length));
    Some(cause?.root())
}

/// `end` sends to `other`, which does not send back.
fn stranger(scene: &Scene, end: &End, other: &End) -> Option<Observation> {
    if other.now.qp.qp_type != end.now.qp.qp_type {
        let qp_type = other.now.qp.qp_type;
        return Some(wrong_qpn(end).fact(format!("{other} is a {qp_type} QP")));
    }
    if matches!(other.state(), QpState::RESET | QpState::INIT) {
        return Some(not_ready(end, other.subject(), other.qp));
    }
    if let Some(third) = scene.peer_of(other) {
        return Some(wrong_qpn(end).fact(format!("{other} is connected to {third}")));
    }
    match end.sends_to(other) {
        true => misaddressed(other, end),
        false => misaddressed(end, other),
    }
}

/// `end` should send to `meant`, and does not.
pub(super) fn misaddressed(end: &End, meant: &End) -> Option<Observation> {
    let (used, right) = (end.target()?, meant.address()?);
    let observation = match used.gid == right.gid {
        true => wrong_qpn(end),
        false => end
            .observe(Cause::WrongGid, "has the wrong GID for its peer")
            .fact(format!("it sends to {used}"))
            .remedy(format!(
                "{EXCHANGE}: ah_attr.grh.dgid must be the GID at the peer's sgid_index"
            )),
    };
    Some(observation.fact(format!(
        "its peer, {meant}, is {right} and sends to {}",
        meant.target_text()
    )))
}

fn wrong_qpn(end: &End) -> Observation {
    end.observe(Cause::WrongQpn, "has the wrong QPN for its peer")
        .fact(format!("it sends to {}", end.target_text()))
        .remedy(format!("{EXCHANGE}: dest_qp_num must be the peer's qp_num"))
}

fn wrong_psn(end: &End, peer: &End) -> Option<Observation> {
    let (requester, responder) = (&end.now.requester, &peer.now.responder);
    let misconfigured = requester.start_psn != responder.start_psn;
    // PSNs have 24 bits and wrap.
    let lead = (responder.expected_psn.wrapping_sub(requester.unacked_psn) << 8) as i32;
    let wrong = match lead.signum() {
        // It waits for a packet that the sender will not go back to.
        -1 => misconfigured || responder.sent_psn_nak,
        // Being ahead also comes of lost ACKs, but not if it has taken nothing.
        1 => misconfigured && responder.expected_psn == responder.start_psn,
        _ => false,
    };
    wrong.then(|| {
        end.observe(Cause::WrongPsn, "sends PSNs that its peer does not expect")
            .fact(format!(
                "it sends PSN {}, and {peer} expects {}",
                requester.unacked_psn, responder.expected_psn
            ))
            .fact(format!(
                "its sq_psn was set to {}, and the peer's rq_psn to {}",
                requester.start_psn, responder.start_psn
            ))
            .remedy(format!(
                "{EXCHANGE}: each end's sq_psn must be the other's rq_psn, and a reset of one \
                 end takes a reset of both"
            ))
    })
}

fn opaque(end: &End, site: &Site, qp: &model::Qp) -> Option<Observation> {
    matches!(qp.state, model::QpState::Reset | model::QpState::Init)
        .then(|| not_ready(end, site.subject_of(SubjectKind::Qp, qp), qp))
}

fn not_ready(sender: &End, subject: Subject, qp: &model::Qp) -> Observation {
    Observation::new(Cause::PeerNotReady, subject, "is not ready to receive")
        .fact(format!(
            "it is in {}, where it drops the packets of {sender}",
            qp.state
        ))
        .remedy("move it to RTR, and make the sender wait for word of that before it posts")
}

fn destroyed(end: &End, site: &Site) -> Observation {
    let requester = &end.now.requester;
    let answered = requester.unacked_psn != requester.start_psn || end.now.responder.msn > 0;
    end.observe(Cause::PeerDestroyed, "sends to a QP that does not exist")
        .fact(absence(end, site))
        .fact(match answered {
            true => "that QP did exist: traffic has passed between the two",
            false => "nothing ever came from that QP, so its number may also be wrong",
        })
        .remedy("find out why the peer exited or destroyed its QP, then reconnect")
}

/// Says that `end`'s peer is not on `site`.
pub(super) fn absence(end: &End, site: &Site) -> String {
    format!(
        "its peer is {}; that address is on {}, which has no such QP",
        end.target_text(),
        site.name()
    )
}
