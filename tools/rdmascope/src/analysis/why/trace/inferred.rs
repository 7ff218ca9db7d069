// SPDX-License-Identifier: GPL-2.0

//! From what PSNs and counters suggest, and from a QP in ERR with no first error, to a likely cause.

use super::{completions, connection, port};
use crate::analysis::why::causes::{failed, mismatch, no_answer, no_receive, slow};
use crate::analysis::why::evidence::{Evidence, OfInference};
use crate::analysis::why::finding::{Chain, Observation};
use crate::analysis::why::inference::{is_plausible, OfPort, OfQp, Trouble};
use crate::analysis::why::links::Links;
use crate::analysis::why::Subject;
use crate::model::{Cq, DeviceView, PortEvent, QpState, QpType, QpView, ENDLESS_RNR_RETRY};
use crate::world::counters::{self, Count};
use crate::world::progress::{in_flight, lead_over};

fn said(evidence: OfInference, holds: bool) -> Option<Evidence> {
    holds.then_some(Evidence::Inferred(evidence))
}

/// Adds how far `qp` is ahead of its peer.
fn with_lead<'a>(links: &Links<'a>, qp: QpView<'a>, seen: Observation<'a>) -> Observation<'a> {
    let presumed = links.peers.presumed_peer_of(qp).map(Into::into);
    seen.with(
        links
            .peers
            .partner_of(qp)
            .and_then(|peer| Evidence::lead(qp, peer)),
    )
    .with(
        presumed
            .map(OfInference::PresumedPeer)
            .map(Evidence::Inferred),
    )
}

pub fn stall<'a>(links: &Links<'a>, qp: QpView<'a>) -> Option<Chain<'a>> {
    let &OfQp {
        trouble,
        count,
        by_elimination,
    } = links.inference.of_qp(qp)?;
    let grew = qp
        .object
        .port
        .zip(count)
        .map(|(port, count)| Evidence::grew(qp.device, port, count));
    let with_counts = |seen: Observation<'a>| {
        let has_fill = qp
            .now
            .send_queue
            .fill
            .or(qp.now.receive_queue.fill)
            .is_some();
        seen.with(grew)
            .with(said(OfInference::OnlyCandidate, by_elimination))
            .with(said(OfInference::CardsCounts, has_fill))
    };
    let requester = &qp.now.requester;
    let psns = requester.unacked_psn.zip(requester.next_psn);
    let unacknowledged = psns.and_then(|(unacked, next)| {
        said(
            OfInference::Unacknowledged { unacked, next },
            in_flight(QpType::Rc, qp.now)?,
        )
    });
    let of_sender = |seen| with_counts(with_lead(links, qp, seen).with(unacknowledged));

    let chain = match (trouble, links.peers.partner_of(qp)) {
        (Trouble::Refusing, _) => with_counts(no_receive::at_receiver(qp)).root(),
        (Trouble::Refused, None) => of_sender(no_receive::at_sender(qp)).root(),
        (Trouble::Refused, Some(peer)) => {
            let lack = no_receive::at_receiver(peer).with(refusals(peer).or(grew));
            let lack = lack.with(Some(Evidence::PeerIs(qp.into())));
            of_sender(no_receive::rnr_wait(qp)).because(Some(lack.root()))
        }
        (Trouble::Unanswered, _) => {
            of_sender(no_answer::unanswered(qp)).because(silence(links, qp))
        }
    };
    Some(chain.only_likely())
}

fn refusals(receiver: QpView) -> Option<Evidence> {
    let port = receiver.object.port?;
    let count = counters::grown(receiver.device, port, PortEvent::NoReceive, 1)?;
    Some(Evidence::grew(receiver.device, port, count))
}

/// Why `qp` gets no answer, if the cause is in view.
fn silence<'a>(links: &Links<'a>, qp: QpView<'a>) -> Option<Chain<'a>> {
    let peer = links.peers.partner_of(qp);
    if let Some(peer) =
        peer.filter(|peer| peer.state() == QpState::Err && peer.now.has_failed.is_none())
    {
        return port::outage_under(qp).or_else(|| Some(failure(links, peer)));
    }
    port::outage_under(qp)
        .or_else(|| connection::silence(links, qp, None))
        .or_else(|| {
            let peer = peer.filter(|peer| peer.device.was_read_with(qp.device))?;
            let lead = lead_over(qp, peer)?;
            // A card's next PSN goes back for a retry, to before what its peer has executed.
            let is_wrong = !is_plausible(qp, lead.abs());
            is_wrong.then(|| with_lead(links, qp, no_answer::out_of_step(qp)).root())
        })
}

pub fn on_port<'a>(links: &Links<'a>, device: &'a DeviceView<'a>, port: u32) -> Option<Chain<'a>> {
    let OfPort {
        trouble,
        count,
        suspects,
    } = links.inference.of_port(device, port)??;
    let subject = Subject::port(device, port);
    let seen = match trouble {
        _ if suspects.is_empty() => slow::somewhere_on(subject, *trouble),
        Trouble::Unanswered => no_answer::somewhere_on(subject),
        _ => no_receive::somewhere_on(subject, *trouble == Trouble::Refusing),
    };
    let first = std::array::from_fn(|nth| Some(suspects.get(nth)?.object.id));
    let seen = seen.with(Evidence::grew(device, port, *count)).with(said(
        OfInference::Suspects(suspects.len(), first),
        !suspects.is_empty(),
    ));
    Some(
        seen.only_likely_if(true)
            .because(port::outage(device, port)),
    )
}

/// For a QP in ERR or SQE whose first error is not known.
pub fn failure<'a>(links: &Links<'a>, qp: QpView<'a>) -> Chain<'a> {
    let overrun = || {
        let mut cqs = qp.cqs().filter_map(|id| qp.device.find::<Cq>(id));
        cqs.find_map(|cq| completions::overrun(cq, None))
    };
    let outside = port::outage_under(qp).or_else(overrun);
    let is_open = outside.is_none() && qp.state() == QpState::Err && qp.now.has_failed.is_none();
    let guess = is_open.then(|| guess(links, qp)).flatten();
    guess.map_or_else(
        || failed::unexplained(qp).because(outside),
        Chain::only_likely,
    )
}

fn guess<'a>(links: &Links<'a>, qp: QpView<'a>) -> Option<Chain<'a>> {
    let peer = links.peers.partner_of(qp);
    let is_ahead = |a, b| lead_over(a, b).is_some_and(|lead| lead > 0);
    if let Some(peer) = peer.filter(|peer| peer.state() == QpState::Err) {
        match (is_ahead(qp, peer), is_ahead(peer, qp)) {
            (false, true) => return Some(refusal(qp, peer)),
            (true, false) => {
                let failed = with_lead(links, qp, failed::unexplained(qp));
                return Some(failed.because(Some(refusal(peer, qp))));
            }
            // Two QPs that gave up on each other share a cause, and neither is it.
            _ => return gave_up(links, qp, None),
        }
    }
    if let Some(narrow) = mismatch::netdev_mtu(qp, links.peers.peer_of(qp), None) {
        return Some(failed::unexplained(qp).because(Some(narrow.root())));
    }
    // A QP whose peer has all that it sent was waiting for nothing.
    peer.is_none_or(|peer| is_ahead(qp, peer))
        .then(|| gave_up(links, qp, silence(links, qp)))?
}

/// Both are in ERR, and `responder` has not executed what `requester` sent.
fn refusal<'a>(responder: QpView<'a>, requester: QpView<'a>) -> Chain<'a> {
    let takes_no_reads = responder.now.responder.max_dest_rd_atomic == Some(0);
    failed::unexplained(responder)
        .with(responder.now.access.map(Evidence::Access))
        .with(said(OfInference::TakesNoReads, takes_no_reads))
        .because(mismatch::path_mtu(responder, requester, None).map(Observation::root))
}

/// Nothing, unless running out of retries is the one kind of failure that fits both the QP's
/// limits and what its port has ever counted. `cause` is why it would have had no answer.
fn gave_up<'a>(links: &Links<'a>, qp: QpView<'a>, cause: Option<Chain<'a>>) -> Option<Chain<'a>> {
    let (port, requester) = (qp.object.port?, &qp.now.requester);
    let ever = |event| counters::of(qp.device, port, event).filter(|count| count.total > 0);
    let [retry_cnt, rnr_retry] =
        [requester.retries, requester.rnr_retries].map(|it| Some(it?.limit));
    let is_endless = retry_cnt.is_some() && retry_cnt == qp.device.quirks.endless_retry_count;
    let timed_out = ever(PortEvent::GaveUp).filter(|_| !is_endless && requester.timeout != Some(0));
    let refused = ever(PortEvent::GaveUpOnRnr)
        .filter(|_| rnr_retry != Some(ENDLESS_RNR_RETRY) && cause.is_none());
    // A peer that refuses a request fails too, so one in view that works has not.
    let peer = links.peers.partner_of(qp);
    let denied = ever(PortEvent::Refused)
        .filter(|_| cause.is_none() && !peer.is_some_and(|it| it.is_connected()));

    let limits = retry_cnt
        .zip(rnr_retry)
        .map(|(retry_cnt, rnr_retry)| OfInference::RetryLimits {
            retry_cnt,
            rnr_retry,
        });
    let with_limits = |seen, count: Count<'a>| {
        with_lead(links, qp, seen)
            .with(Evidence::Inferred(OfInference::Ever(count)))
            .with(limits.map(Evidence::Inferred))
    };
    // With no peer to agree, a count that older failures have added to proves nothing of this one.
    let fits = |count: Count| {
        let is_recent = count.total <= links.inference.failed_on(qp.device, port);
        qp.object.qp_type == QpType::Rc && (is_recent || peer.is_some() || cause.is_some())
    };
    match (timed_out, refused, denied) {
        (Some(count), None, None) if fits(count) => {
            Some(with_limits(no_answer::retries_exhausted(qp, None), count).because(cause))
        }
        (None, Some(count), None) if fits(count) => {
            let lack = peer.map_or_else(|| no_receive::at_sender(qp), no_receive::at_receiver);
            let lack = lack.with(Evidence::Inferred(OfInference::Ever(count)));
            Some(with_limits(failed::unexplained(qp), count).because(Some(lack.root())))
        }
        _ => None,
    }
}
