// SPDX-License-Identifier: GPL-2.0

//! Reliable connections that move, but spend their time on back-off or on sending again.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Pace, Symptom, CLEAR};
use crate::model::{QpFacts, QpType, QpView};
use crate::world::progress::{growth, sends_stand_still, took_a_request};

/// One or two in an interval are mishaps, which every connection has.
const REPEATED: u64 = 3;
/// The share of its time that a sender must lose, unless it loses [`NEARLY_ALL`] at one go.
const MUCH_TIME: f64 = 0.2;
const NEARLY_ALL: f64 = 0.75;
/// Going back N, even this share of packets costs a fast link much of its speed.
const MANY_PACKETS: f64 = 0.01;

pub fn check<'a>(links: &Links<'a>, qp: QpView<'a>) -> Answer<'a> {
    if qp.object.qp_type != QpType::Rc || !qp.is_connected() || qp.steady().is_none() {
        return CLEAR;
    }
    let pace = match as_sender(links, qp)? {
        None if links.peers.peer_of(qp).is_none() => as_receiver(qp),
        pace => pace,
    };
    Ok(pace.map(|pace| Symptom::Slow(qp, pace)))
}

fn as_sender<'a>(links: &Links<'a>, qp: QpView<'a>) -> Result<Option<Pace>, Fact> {
    let grew = |counter: fn(&QpFacts) -> Option<u64>| growth(qp, counter);
    let naks = grew(|it| it.requester.rnr_naks).ok_or(Fact::Retries)?;
    let timeouts = grew(|it| it.requester.timeouts).ok_or(Fact::Retries)?;
    let gaps = grew(|it| it.requester.sequence_naks).unwrap_or(0);
    if sends_stand_still(qp) == Some(true) {
        return Ok(None);
    }
    let counters = || {
        Some((
            grew(|it| Some(it.traffic?.packets_sent))?,
            grew(|it| Some(it.traffic?.packets_resent))?,
            grew(|it| Some(it.traffic?.rnr_wait_ns))?,
        ))
    };
    let (sent, resent, waited_ns) = match counters() {
        Some(counters) => counters,
        None if (naks, timeouts, gaps) == (0, 0, 0) => return Ok(None),
        None => return Err(Fact::Counters),
    };
    let of_interval = |ns: f64| (ns / qp.device.interval().as_nanos().max(1) as f64).min(1.0);

    // An RNR NAK also brings sequence NAKs, timeouts and packets sent again, with nothing lost.
    if naks > 0 || waited_ns > 0 {
        let share = of_interval(waited_ns as f64);
        let slow = (naks >= REPEATED && share >= MUCH_TIME) || (naks > 0 && share >= NEARLY_ALL);
        return Ok(slow.then_some(Pace::BackingOff { share, naks }));
    }
    let on_one_device = |peer: QpView| peer.device.position == qp.device.position;
    if qp.device.quirks.loops_back && links.peers.peer_of(qp).is_some_and(on_one_device) {
        // Nothing is lost there: the timeouts are those of an overloaded host.
        return Ok(None);
    }
    let timeout = qp.now.requester.ack_timeout().unwrap_or_default();
    let timed_out = of_interval(timeouts as f64 * timeout.as_nanos() as f64);
    // A lost read response is noticed from the next one, with neither a NAK nor a timeout.
    let recoveries = match timeouts.saturating_add(gaps) {
        0 => resent,
        counted => counted,
    };
    let lossy = recoveries >= REPEATED && resent as f64 >= MANY_PACKETS * sent as f64;
    Ok(
        (resent > 0 && (lossy || timed_out >= MUCH_TIME)).then_some(Pace::Resending {
            sent,
            resent,
            timeouts,
            gaps,
        }),
    )
}

/// With the sender out of view, the NAKs that it is sent tell the same.
fn as_receiver(qp: QpView) -> Option<Pace> {
    let naks = growth(qp, |it| it.responder.rnr_naks)?;
    let gaps = growth(qp, |it| it.responder.sequence_naks)?;
    let (before, now) = (&qp.steady()?.responder, &qp.now.responder);
    let messages = now.messages?.wrapping_sub(before.messages?);
    let often = |count| count >= REPEATED && count as f64 >= MANY_PACKETS * f64::from(messages);
    match took_a_request(qp) {
        true if naks > 0 => often(naks).then_some(Pace::Refusing { naks, messages }),
        true => often(gaps).then_some(Pace::Missing { gaps, messages }),
        false => None,
    }
}
