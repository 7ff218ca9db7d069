// SPDX-License-Identifier: GPL-2.0

//! Why a QP failed, and why one gets no answer. Either can be the cause of the other.

use super::{completions, port, receive};
use crate::analysis::why::causes::{cannot_send, failed, mismatch, no_answer, taken_away};
use crate::analysis::why::evidence::{Evidence, OfSetup};
use crate::analysis::why::finding::{Chain, Observation};
use crate::analysis::why::links::Links;
use crate::model::{
    CompletionStatus as Status, ErrorOrigin, FirstError, QpState, QpType, QpView, ResponderFault,
};
use crate::world::peers::Target;

/// Nothing, unless `qp` is in ERR for an error whose origin is known.
pub fn failure<'a>(links: &Links<'a>, qp: QpView<'a>) -> Option<Chain<'a>> {
    if qp.state() != QpState::Err {
        return None;
    }
    if qp.object.qp_type == QpType::Gsi {
        return port::outage_under(qp);
    }
    let error = qp.now.first_error.as_deref()?;
    Some(match error.origin? {
        ErrorOrigin::Requester => as_requester(links, qp, error),
        ErrorOrigin::Responder => as_responder(links, qp, error),
        ErrorOrigin::Link => failed::with_its_link(qp, error).because(port::outage_under(qp)),
    })
}

fn as_requester<'a>(links: &Links<'a>, qp: QpView<'a>, error: &'a FirstError) -> Chain<'a> {
    let peer = links.peers.peer_of(qp);
    let cause = match error.status {
        Status::RetryExcErr => {
            let cause = silence(links, qp, error.work.length)
                .or_else(|| receive::outlasted(links, qp, peer?));
            return on_the_way(
                links,
                qp,
                no_answer::retries_exhausted(qp, Some(error)),
                cause,
            );
        }
        Status::RnrRetryExcErr => {
            let none_given = qp.now.requester.rnr_retries.is_some_and(|it| it.limit == 0);
            let by_peer = none_given && links.cm_id_of(qp).is_some();
            return failed::with(qp, error)
                .with(by_peer.then_some(Evidence::Setup(OfSetup::RnrRetryFromPeer)))
                .because(Some(receive::exhausted(links, qp)));
        }
        _ if error.access.is_some() => None,
        Status::RemInvReqErr | Status::RemAccessErr | Status::RemOpErr => peer.and_then(|peer| {
            let refusal = peer.now.first_error.as_deref()?;
            (refusal.origin? == ErrorOrigin::Responder).then(|| as_responder(links, peer, refusal))
        }),
        status if qp.device.quirks.unsendable_status == Some(status) => port::down_under(qp)
            .or_else(|| taken_away::gid_removed(qp))
            .or_else(|| mismatch::netdev_mtu(qp, peer, error.work.length))
            .map(Observation::root),
        _ => None,
    };
    failed::with(qp, error).because(cause)
}

fn as_responder<'a>(links: &Links<'a>, qp: QpView<'a>, error: &'a FirstError) -> Chain<'a> {
    if error.fault == Some(ResponderFault::CqOverflow) {
        let overrun = qp
            .receive_cq()
            .and_then(|cq| completions::overrun(cq, None));
        return failed::with(qp, error).because(overrun);
    }
    let cause = error.fault.and_then(|fault| match fault {
        ResponderFault::OperationNotAllowed => Some(mismatch::access_denied(qp, error.request?)),
        ResponderFault::NoResponderResources => Some(cannot_send::takes_no_reads(qp)),
        ResponderFault::BadLength => {
            let sender = links.peers.peer_of(qp)?;
            let length = sender
                .now
                .first_error
                .as_ref()
                .and_then(|error| error.work.length);
            mismatch::path_mtu(qp, sender, length)
        }
        _ => None,
    });
    let sent = || links.peers.peer_of(qp)?.now.first_error.as_deref();
    let too_long = sent().and_then(|sent| failed::too_long(qp, error, sent));
    let failure = too_long.unwrap_or_else(|| failed::with(qp, error));
    failure.because(cause.map(Observation::root))
}

/// Gives `unanswered`, said of `qp`, its `cause`. With none, says which way packets are lost.
pub fn on_the_way<'a>(
    links: &Links<'a>,
    qp: QpView<'a>,
    unanswered: Observation<'a>,
    cause: Option<Chain<'a>>,
) -> Chain<'a> {
    let peer = links
        .peers
        .peer_of(qp)
        .filter(|peer| peer.steady().is_some());
    let Some(peer) = peer.filter(|_| cause.is_none()) else {
        return unanswered.because(cause);
    };
    match no_answer::replies_lost(qp, peer) {
        Some(lost) => unanswered.because(Some(lost.root())),
        None => no_answer::requests_lost(unanswered, qp, peer).root(),
    }
}

/// Why `qp` gets no answer to a request of `length` bytes, if the cause is in view.
pub fn silence<'a>(links: &Links<'a>, qp: QpView<'a>, length: Option<u32>) -> Option<Chain<'a>> {
    if let Some(own) = port::down_under(qp).or_else(|| taken_away::gid_removed(qp)) {
        return Some(own.root());
    }
    if let Some(peer) = links.peers.peer_of(qp) {
        return between_peers(links, qp, peer, length);
    }
    let cause = match (links.peers.intended_peer_of(qp), links.peers.target_of(qp)) {
        (Some(intended), _) => no_answer::misaddressed(qp, intended),
        (None, Target::Qp(other)) => from_a_stranger(links, qp, other),
        (None, Target::Missing(device)) => Some(no_answer::peer_destroyed(qp, device)),
        (None, Target::Unknown) => mismatch::netdev_mtu(qp, None, length),
    };
    Some(cause?.root())
}

/// The two QPs name each other.
fn between_peers<'a>(
    links: &Links<'a>,
    qp: QpView<'a>,
    peer: QpView<'a>,
    length: Option<u32>,
) -> Option<Chain<'a>> {
    // Two QPs that gave up on each other share a cause, and neither is it.
    let gave_up = peer
        .now
        .first_error
        .as_ref()
        .is_some_and(|error| error.status == Status::RetryExcErr);
    if peer.state() == QpState::Err && !gave_up {
        let closed = || (peer.now.has_failed == Some(false)).then(|| failed::closed(peer).root());
        return failure(links, peer).or_else(closed);
    }
    let cause = no_answer::peer_not_ready(qp, peer)
        .or_else(|| port::down_under(peer))
        .or_else(|| taken_away::gid_removed(peer))
        .or_else(|| no_answer::wrong_psn(qp, peer))
        .or_else(|| mismatch::netdev_mtu(qp, Some(peer), length))
        .or_else(|| mismatch::path_mtu(peer, qp, length));
    Some(cause?.root())
}

/// `qp` sends to `other`, which is not known to send back.
fn from_a_stranger<'a>(
    links: &Links<'a>,
    qp: QpView<'a>,
    other: QpView<'a>,
) -> Option<Observation<'a>> {
    let (own_type, qp_type) = (qp.object.qp_type, other.object.qp_type);
    if qp_type != own_type && (own_type, qp_type) != (QpType::XrcIni, QpType::XrcTgt) {
        return Some(no_answer::wrong_qpn(qp).with(Evidence::OfOtherType(other.into(), qp_type)));
    }
    if let Some(unready) = no_answer::peer_not_ready(qp, other) {
        return Some(unready);
    }
    if let Some(third) = links.peers.peer_of(other) {
        return Some(
            no_answer::wrong_qpn(qp).with(Evidence::ConnectedTo(other.into(), third.into())),
        );
    }
    match qp.sends_to(other) {
        true => no_answer::misaddressed(other, qp),
        false => no_answer::misaddressed(qp, other),
    }
}
