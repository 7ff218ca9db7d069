// SPDX-License-Identifier: GPL-2.0

//! What the PSNs and the ring of one RC QP say of its sends, when it does not count its own retries.

use super::retries::Counts;
use crate::model::{QpFacts, QpState, QpView, RetryBudget};
use crate::world::counters;
use crate::world::peers::{Peers, Target};
use crate::world::progress::{
    distance, in_flight, lead, lead_over, sends_stand_still, took_a_request,
};

/// Where no window is declared, a greater lead than this is more likely a wrong starting PSN.
const PLAUSIBLE_LEAD: u32 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendProgress {
    /// It got further, or may have.
    Moving,
    /// It stands still, and its peer has all that it sent.
    Settled,
    /// It stands still, which is also what an idle QP does.
    Quiet,
    /// It stands still, and whatever it sent could not be answered.
    Misdirected,
    /// It stands still, with packets that have not been taken.
    Stuck,
}

/// Whether a QP can be `lead` packets ahead of a peer that was given the right PSN.
pub fn is_plausible(qp: QpView, lead: i32) -> bool {
    let window = qp.device.quirks.send_window.unwrap_or(PLAUSIBLE_LEAD);
    u32::try_from(lead).is_ok_and(|lead| lead <= window)
}

/// Whether a count of retries is in use. Which way a card counts is not known.
pub fn is_spending(qp: QpView, retries: fn(&QpFacts) -> Option<RetryBudget>) -> bool {
    let left = |facts| retries(facts)?.left;
    let midway = retries(qp.now).is_some_and(|it| it.left.is_some_and(|n| n != 0 && n != it.limit));
    midway
        || qp
            .steady()
            .is_some_and(|before| left(before) != left(qp.now))
}

/// Whether the QP that `qp` sends to is seen to be in no state to answer it.
pub fn is_misdirected<'a>(peers: &Peers<'a>, qp: QpView<'a>) -> bool {
    match (peers.partner_of(qp), peers.target_of(qp)) {
        (Some(peer), _) => !peer.is_connected(),
        (None, Target::Unknown) => peers.intended_peer_of(qp).is_some(),
        // With its address unknown, another QP may well send back.
        (None, Target::Qp(other)) => !other.is_connected() || other.destination().is_some(),
        (None, Target::Missing(_)) => true,
    }
}

/// Whether its next PSN has grown. A retry moves that back, and no more than that.
pub fn has_advanced(qp: QpView) -> bool {
    let before = qp.steady().and_then(|it| it.requester.next_psn);
    distance(before, qp.now.requester.next_psn) > Some(0)
}

/// `is_alone` tells that nothing else on its port sends, so that the port's retries can be its own.
pub fn of<'a>(peers: &Peers<'a>, qp: QpView<'a>, counts: &Counts, is_alone: bool) -> SendProgress {
    known(peers, qp, counts, is_alone).unwrap_or(SendProgress::Moving)
}

fn known<'a>(
    peers: &Peers<'a>,
    qp: QpView<'a>,
    counts: &Counts,
    is_alone: bool,
) -> Option<SendProgress> {
    let (before, now) = (&qp.steady()?.requester, &qp.now.requester);
    let first = before.next_psn?;
    if before.unacked_psn != now.unacked_psn {
        return None;
    }
    match (qp.now.send_queue.indexes, qp.steady()?.send_queue.indexes) {
        (Some(now), Some(before)) if now.1 != before.1 => return None,
        (Some(_), Some(_))
            if qp.now.send_queue.depth() == Some(0) && qp.now.send_queue.unsignalled == 0 =>
        {
            return Some(SendProgress::Settled)
        }
        _ if sends_stand_still(qp) == Some(true) => {
            return Some(with_work_in_its_ring(peers, qp, counts))
        }
        _ => {}
    }
    let has_advanced = now.next_psn.map(|_| has_advanced(qp))?;
    let is_anchor = |peer: &QpView| {
        let is_sure = qp.device.quirks.loops_back || peers.peer_of(qp).is_some();
        !has_advanced || (is_sure && peer.device.was_read_with(qp.device))
    };
    let peer = peers.partner_of(qp).filter(is_anchor);
    let mut gap = None;
    if let Some((peer, earlier)) = peer.and_then(|peer| Some((peer, peer.steady()?))) {
        if earlier.responder.expected_psn != peer.now.responder.expected_psn {
            return None;
        }
        // The first sample's, since a packet that is only on its way has arrived by the second.
        // Software takes long enough over a retry to be caught going back.
        let retried =
            lead_over(qp, peer).filter(|_| qp.device.quirks.loops_back && counts.retrying());
        gap = peer
            .now
            .responder
            .expected_psn
            .map(|it| lead(first, it))
            .max(retried);
        if gap.is_some_and(|gap| gap > 0 && is_believed(peers, qp, peer, gap, counts)) {
            return Some(SendProgress::Stuck);
        }
    }
    if has_advanced {
        return None;
    }
    Some(match gap {
        _ if shows_it_itself(qp, is_alone && counts.retrying()) => SendProgress::Stuck,
        _ if is_misdirected(peers, qp) => SendProgress::Misdirected,
        Some(0) => SendProgress::Settled,
        _ => SendProgress::Quiet,
    })
}

/// Its ring has held the same work throughout. A card then waits for its peer. Software may also
/// have its own reasons, or lack a CPU.
fn with_work_in_its_ring<'a>(peers: &Peers<'a>, qp: QpView<'a>, counts: &Counts) -> SendProgress {
    let requester = &qp.now.requester;
    let has_sent = |it: &QpFacts| {
        in_flight(qp.object.qp_type, it) == Some(true)
            || it.requester.waits.is_none_or(|it| it.rnr_timer)
    };
    let sending = requester.running == Some(true) || requester.transmitting == Some(true);
    let answering = |peer: QpView| took_a_request(peer) || peer.now.responder.busy == Some(true);
    let may_be_late = requester.responses_queued == Some(true)
        || (sending && !counts.retrying())
        || (peers.peer_of(qp).is_some_and(answering)
            && requester.waits.is_none_or(|it| !it.rnr_timer));
    match (has_sent(qp.now) || qp.steady().is_some_and(has_sent)) && !may_be_late {
        true => SendProgress::Stuck,
        false => SendProgress::Quiet,
    }
}

/// Whether a lead of `gap` over `peer` is one of packets that wait. The two may also be strangers,
/// have been read at different times, or never send in this direction.
fn is_believed<'a>(
    peers: &Peers<'a>,
    qp: QpView<'a>,
    peer: QpView<'a>,
    gap: i32,
    counts: &Counts,
) -> bool {
    let requester = &qp.now.requester;
    let is_known = peers.peer_of(qp).is_some();
    if counts.retrying() {
        return true;
    }
    if !peer.device.was_read_with(qp.device) || !is_plausible(qp, gap) {
        return is_known && requester.timeout == Some(0) && peer.device.was_read_with(qp.device);
    }
    // In software, a host that is short of CPU stands still too, with no timer running either.
    let in_software = qp.device.quirks.loops_back;
    let would_have_timed_out = requester.timeout != Some(0)
        && requester
            .ack_timeout()
            .is_some_and(|it| 3 * it < qp.device.interval());
    let port_is_silent = || {
        qp.object
            .port
            .and_then(|it| counters::packets(qp.device, it))
            == Some(0)
    };
    match is_known {
        true => !(in_software && would_have_timed_out && counts.timeouts.is_some()),
        false => in_software && lead_over(peer, qp) == Some(0) && port_is_silent(),
    }
}

/// A card's indexes may lag and its fields may be misread, so it takes two signs.
fn shows_it_itself(qp: QpView, port_retries: bool) -> bool {
    let throughout =
        |test: &dyn Fn(&QpFacts) -> bool| qp.steady().is_some_and(test) && test(qp.now);
    let unacknowledged = throughout(&|it| in_flight(qp.object.qp_type, it) == Some(true));
    let holds_work =
        qp.state() == QpState::Rts && throughout(&|it| it.send_queue.depth() > Some(0));
    let retrying = port_retries
        || is_spending(qp, |it| it.requester.retries)
        || is_spending(qp, |it| it.requester.rnr_retries);
    [unacknowledged, holds_work, retrying]
        .into_iter()
        .filter(|&yes| yes)
        .count()
        >= 2
}
