// SPDX-License-Identifier: GPL-2.0

//! What has moved between the two samples.

use crate::model::{Cq, Qp, QpFacts, QpState, QpType, QpView, QueueFacts, View};

const PSN_MASK: u32 = (1 << 24) - 1;
/// A retry moves the send PSN back by at most a window, which must not look like a lap.
pub const STEP_BACK: u32 = PSN_MASK - (1 << 20);

/// A QP as it was listed at one moment, and its facts.
pub type QpReading<'a> = (&'a Qp, &'a QpFacts);

/// The PSN up to which sends have got. Where the driver tells, that is up to the last ACK.
fn send_psn(qp_type: QpType, facts: &QpFacts) -> Option<u32> {
    let acknowledged = facts
        .requester
        .unacked_psn
        .filter(|_| qp_type == QpType::Rc);
    acknowledged.or(facts.requester.next_psn)
}

/// How far a PSN has gone forward.
pub fn distance(before: Option<u32>, now: Option<u32>) -> Option<u32> {
    let distance = now?.wrapping_sub(before?) & PSN_MASK;
    Some(if distance > STEP_BACK { 0 } else { distance })
}

/// Whether the PSNs of the two belong to one run. Connecting sets them to arbitrary values.
fn comparable(before: &Qp, now: &Qp) -> bool {
    let connected = |qp: &Qp| !matches!(qp.state, QpState::Reset | QpState::Init);
    connected(before)
        && connected(now)
        && (before.state == QpState::Rtr) == (now.state == QpState::Rtr)
        && before.remote_qpn == now.remote_qpn
}

fn sent(qp_type: QpType, before: &QpFacts, now: &QpFacts) -> Option<u32> {
    distance(send_psn(qp_type, before), send_psn(qp_type, now))
}

fn received(before: &QpFacts, now: &QpFacts) -> Option<u32> {
    distance(before.responder.expected_psn, now.responder.expected_psn)
}

pub fn packets_sent(before: QpReading, now: QpReading) -> Option<u32> {
    sent(now.0.qp_type, before.1, now.1).filter(|_| comparable(before.0, now.0))
}

/// Packets received in sequence from one moment to the next.
pub fn packets_received(before: QpReading, now: QpReading) -> Option<u32> {
    received(before.1, now.1).filter(|_| comparable(before.0, now.0))
}

/// Whether sends were outstanding in both samples, and none got any further.
pub fn sends_stand_still(qp: QpView) -> Option<bool> {
    let Some(before) = qp.steady() else {
        return Some(false);
    };
    let (old, new) = (&before.send_queue, &qp.now.send_queue);
    if old.depth()? == 0 || new.depth()? == 0 {
        return Some(false);
    }
    let none_completed = old.indexes?.1 == new.indexes?.1;
    Some(none_completed && sent(qp.object.qp_type, before, qp.now)? == 0)
}

/// Whether the QP is known to have taken a request between the samples.
pub fn took_a_request(qp: QpView) -> bool {
    qp.steady().is_some_and(|before| {
        received(before, qp.now) > Some(0) || before.responder.messages != qp.now.responder.messages
    })
}

/// The most completions that its sends, and its receives, can have made between the samples.
pub fn completions_at_most(qp: QpView) -> Option<(u64, u64)> {
    if matches!(qp.state(), QpState::Reset | QpState::Init) {
        return Some((0, 0));
    }
    let before = qp.steady()?;
    let messages = qp.now.responder.messages.zip(before.responder.messages);
    let messages = messages.map(|(now, before)| now.wrapping_sub(before));
    Some((
        sent(qp.object.qp_type, before, qp.now)?.into(),
        messages.or(received(before, qp.now))?.into(),
    ))
}

/// How far PSN `a` is ahead of `b`. PSNs have 24 bits and wrap.
pub fn lead(a: u32, b: u32) -> i32 {
    (a.wrapping_sub(b) << 8) as i32 >> 8
}

/// How many packets `qp` has sent that `peer` has not taken.
pub fn lead_over(qp: QpView, peer: QpView) -> Option<i32> {
    let expected = peer.now.responder.expected_psn?;
    Some(lead(qp.now.requester.next_psn?, expected))
}

/// How much a counter grew between the samples.
pub fn growth(qp: QpView, counter: fn(&QpFacts) -> Option<u64>) -> Option<u64> {
    let now = counter(qp.now)?;
    Some(now.saturating_sub(qp.steady().map_or(Some(now), counter)?))
}

/// Whether packets have left that nothing has acknowledged.
pub fn in_flight(qp_type: QpType, facts: &QpFacts) -> Option<bool> {
    Some(qp_type == QpType::Rc && facts.requester.next_psn? != facts.requester.unacked_psn?)
}

/// Whether nothing was added to a queue or taken from it.
fn is_untouched(before: &QueueFacts, now: &QueueFacts) -> Option<bool> {
    Some(before.indexes? == now.indexes?)
}

/// Whether no receive was there for the QP, or came and went, between the samples.
pub fn has_no_receives(qp: QpView) -> Option<bool> {
    let (before, now) = match qp.srq() {
        Some(srq) => (srq.earlier.map(|(_, facts)| &facts.queue), &srq.now.queue),
        None => (
            qp.steady().map(|facts| &facts.receive_queue),
            &qp.now.receive_queue,
        ),
    };
    let empty = now.indexes.and(now.depth())? == 0;
    let Some(before) = before else {
        return Some(false);
    };
    Some(empty && !took_a_request(qp) && is_untouched(before, now)?)
}

/// The completions that have lain in `cq`, with none added or taken, since the first sample.
pub fn unpolled(cq: View<Cq>) -> Option<u64> {
    let Some((_, before)) = cq.earlier else {
        return Some(0);
    };
    match is_untouched(&before.queue, &cq.now.queue)? {
        true => cq.now.queue.depth(),
        false => Some(0),
    }
}

/// Whether `cq` has had no room since the first sample.
pub fn stays_full(cq: View<Cq>) -> Option<bool> {
    Some(unpolled(cq)? > 0 && cq.now.queue.fill?.is_full())
}

/// What a QP whose sends get no further is doing.
#[derive(Clone, Copy)]
pub enum SendStall {
    NotInRts,
    WaitingOutRnr,
    Unanswered,
    AtReadLimit,
    NeverStarted,
}
