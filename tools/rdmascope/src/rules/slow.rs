// SPDX-License-Identifier: GPL-2.0

//! Connections that move, but spend their time on back-off or on sending again.

use super::base::*;
use crate::model::*;
use crate::text::plural;
use crate::world::inference::RetryKind;
use crate::world::progress::{growth, sends_stand_still, took_a_request};

family! {
    "slow": examine;

    /// A sender spends a fifth or more of its time in RNR back-off, because its peer posts receives
    /// after the messages come. The subject is the sender, or the receiver if only that is in view.
    LATE_RECEIVES = Warning("late-receives", "are held up by late receives",
        needs: &[Check::SENDS, Check::PROGRESS]);

    /// A QP repeatedly sends 1% or more of its packets again, or spends a fifth of its time waiting
    /// for the ACK timer. Sequence NAKs prove that requests are lost. Without them it is only
    /// likely, since a reply that is late looks like one that is lost.
    PACKET_LOSS = Warning("packet-loss", "lose packets", before_peer: " on connections with",
        needs: &[Check::SENDS, Check::PROGRESS]);
}

/// One or two in an interval are mishaps, which every connection has.
const REPEATED: u64 = 3;
/// The share of its time that a sender must lose, unless it loses [`NEARLY_ALL`] at one go.
const MUCH_TIME: f64 = 0.2;
const NEARLY_ALL: f64 = 0.75;
/// Going back N, even this share of packets costs a fast link much of its speed.
const MANY_PACKETS: f64 = 0.01;

const POST_SOONER: &str =
    "in the receiver, keep more receives posted, and post each again as soon \
    as it completes; a smaller min_rnr_timer there shortens each wait";

const FIND_THE_LOSS: &str =
    "look for drops and errors on the links and switches in that direction \
    (`ip -s link`, `tc -s qdisc`, `ethtool -S`), and check PFC and ECN";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => cx.check(Check::PACE, qp, check(cx, qp)),
        Part::Port(device, port) => {
            let retries = cx.inference.of_port(device, port.number).flatten();
            if let Some(retries) = retries.filter(|it| it.suspects.is_empty()) {
                let seen = somewhere_on(Entity::port(device, port.number), retries.kind);
                cx.observe_on_port(device, port.number, retries, seen);
            }
        }
        _ => {}
    }
}

fn check<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
    if qp.object.qp_type != QpType::Rc || !qp.is_connected() || qp.steady().is_none() {
        return Ok(None);
    }
    Ok(match as_sender(cx, qp)? {
        None if cx.peers.peer_of(qp).is_none() => as_receiver(qp),
        seen => seen,
    })
}

fn as_sender<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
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
        return Ok(slow.then(|| backing_off(qp, cx.peers.peer_of(qp), share, naks)));
    }
    let on_one_device = |peer: QpView| peer.device.position == qp.device.position;
    if qp.device.quirks.loops_back && cx.peers.peer_of(qp).is_some_and(on_one_device) {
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
    let is_slow = resent > 0 && (lossy || timed_out >= MUCH_TIME);
    Ok(is_slow.then(|| resending(qp, cx.peers.peer_of(qp), [sent, resent, timeouts, gaps])))
}

/// With the sender out of view, the NAKs that it is sent tell the same.
fn as_receiver(qp: QpView) -> Option<Observation> {
    let naks = growth(qp, |it| it.responder.rnr_naks)?;
    let gaps = growth(qp, |it| it.responder.sequence_naks)?;
    let (before, now) = (&qp.steady()?.responder, &qp.now.responder);
    let messages = now.messages?.wrapping_sub(before.messages?);
    let (cause, predicate, remedy, count, kind) = match naks {
        0 => (
            &PACKET_LOSS,
            "loses packets on their way from",
            FIND_THE_LOSS,
            gaps,
            "sequence NAK",
        ),
        _ => (
            &LATE_RECEIVES,
            "posts receives late for",
            POST_SOONER,
            naks,
            "RNR NAK",
        ),
    };
    let is_often = count >= REPEATED && count as f64 >= MANY_PACKETS * f64::from(messages);
    (is_often && took_a_request(qp)).then(|| {
        let (time, took) = (seconds(qp.device.interval()), plural(messages, "message"));
        Observation::new(cause, qp, say!("{predicate} {}", Destination::of(qp)))
            .with(say!(
                "in {time} it took {took}, and sent {}",
                plural(count, kind)
            ))
            .remedy(remedy)
    })
}

/// A share in whole percent, or in tenths where that would hide much of it.
fn percent(share: f64) -> String {
    let digits = usize::from(share < 0.095);
    format!("{:.digits$}%", share * 100.0)
}

fn backing_off<'a>(
    qp: QpView<'a>,
    peer: Option<QpView<'a>>,
    share: f64,
    naks: u64,
) -> Observation<'a> {
    let (share, other) = (percent(share), Destination::of(qp));
    let predicate = say!("spends {share} of its time waiting for {other} to post receives");
    Observation::new(&LATE_RECEIVES, qp, predicate)
        .with(say!(
            "{qp} had {} in {}",
            plural(naks, "RNR NAK"),
            seconds(qp.device.interval())
        ))
        .with(peer.map(peer_is))
        .remedy(POST_SOONER)
}

/// The counts are of the time between the samples, and `gaps` are sequence NAKs.
fn resending<'a>(
    qp: QpView<'a>,
    peer: Option<QpView<'a>>,
    [sent, resent, timeouts, gaps]: [u64; 4],
) -> Observation<'a> {
    let other = Destination::of(qp);
    let repeated =
        peer.and_then(|peer| Some((peer, growth(peer, |it| Some(it.traffic?.duplicates))?)));
    // The two ends are not read at one instant, so their counts differ a little.
    let direction = match (gaps, repeated.map(|(_, count)| count >= resent.div_ceil(2))) {
        (1.., _) | (_, Some(false)) => say!("requests are lost on the way to {other}"),
        (0, Some(true)) => say!("the replies from {other} are lost or late"),
        (0, None) => say!("packets to or from {other} are lost"),
    };
    let share = percent(resent as f64 / sent.max(resent) as f64);
    let (time, naks) = (seconds(qp.device.interval()), plural(gaps, "sequence NAK"));
    let predicate = say!("has sent again {share} of its packets: {direction}");
    Observation::new(&PACKET_LOSS, qp, predicate)
        .only_likely_if(gaps == 0)
        .with(say!(
            "it sent {}, {resent} of them for a second time or more",
            plural(sent, "packet")
        ))
        .with(say!(
            "in {time} it had {naks} and {}",
            plural(timeouts, "timeout")
        ))
        .with(
            repeated
                .filter(|it| it.1 > 0)
                .map(|(peer, count)| duplicates(peer, count)),
        )
        .remedy(FIND_THE_LOSS)
}

/// The subject is a port where only its counters tell.
fn somewhere_on(port: Entity, kind: RetryKind) -> Observation {
    let (cause, predicate, remedy) = match kind {
        RetryKind::Refused => (
            &LATE_RECEIVES,
            "has QPs whose peers post receives late, or not at all",
            POST_SOONER,
        ),
        RetryKind::Refusing => (
            &LATE_RECEIVES,
            "has QPs that post receives late, or not at all",
            POST_SOONER,
        ),
        RetryKind::Unanswered => (
            &PACKET_LOSS,
            "has QPs whose packets are lost, or get no answer",
            FIND_THE_LOSS,
        ),
    };
    Observation::new(cause, port, predicate).remedy(remedy)
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    fn backing_off(s: &mut Scene, naks: u64, percent: u64) {
        s.carry(20);
        s.a.qp.requester.rnr_naks = Some(naks * s.second);
        s.b.qp.responder.rnr_naks = Some(naks * s.second);
        let traffic = s.a.qp.traffic.as_mut().unwrap();
        traffic.rnr_wait_ns = percent * SECOND / 100 * s.second;
        (traffic.packets_sent, traffic.packets_resent) = (60 * s.second, 40 * s.second);
    }

    /// The sender sends 1,000 packets in all.
    fn resending(s: &mut Scene, resent: u64, gaps: u64, timeouts: u64) {
        s.carry(100);
        s.a.qp.requester.sequence_naks = Some(gaps * s.second);
        s.b.qp.responder.sequence_naks = Some(gaps * s.second);
        s.a.qp.requester.timeouts = Some(timeouts * s.second);
        let traffic = s.a.qp.traffic.as_mut().unwrap();
        (traffic.packets_sent, traffic.packets_resent) = (1000 * s.second, resent * s.second);
    }

    #[test]
    fn time_in_back_off_is_a_warning_if_there_is_much_of_it() {
        when(|s| backing_off(s, 10, 82))
            .is(&["!late-receives 5"])
            .says("spends 82% of its time waiting for QP 6 at 192.0.2.1");
        when(|s| backing_off(s, 1, 95)).is(&["!late-receives 5"]);
        when(|s| backing_off(s, 1, 65)).healthy();
        when(|s| backing_off(s, 10, 1)).healthy();
    }

    #[test]
    fn loss_has_a_share_and_a_direction() {
        when(|s| resending(s, 300, 20, 2))
            .is(&["!packet-loss 5"])
            .says("sent again 30% of its packets: requests are lost on the way to QP 6");
        let replies = when(|s| {
            resending(s, 25, 0, 5);
            s.b.qp.traffic.as_mut().unwrap().duplicates = 25 * s.second;
        });
        replies
            .is(&["!packet-loss? 5"])
            .says("2.5% of its packets: the replies from QP 6");
    }

    #[test]
    fn one_lost_packet_or_old_losses_are_no_warning() {
        when(|s| resending(s, 128, 1, 0)).healthy();
        when(|s| resending(s, 5, 5, 0)).healthy();
        let old = when(|s| {
            s.carry(100);
            s.a.qp.requester.sequence_naks = Some(500);
            s.a.qp.traffic.as_mut().unwrap().packets_resent = 9000;
        });
        old.healthy();
    }

    #[test]
    fn nothing_is_lost_inside_a_device_that_loops_back() {
        let quirks = Quirks {
            loops_back: true,
            ..Quirks::NONE
        };
        when_with(quirks, &OwnerFilter::default(), |s| resending(s, 300, 0, 9)).healthy();
    }

    #[test]
    fn a_receiver_alone_tells_of_both() {
        let alone = |edit: fn(&mut Scene)| {
            when(move |s| {
                edit(s);
                s.a = idle(5, 6);
                s.part();
            })
        };
        alone(|s| backing_off(s, 10, 82)).is(&["!late-receives 6"]);
        alone(|s| resending(s, 300, 20, 2))
            .is(&["!packet-loss 6"])
            .says("on their way from QP 5");
        alone(|s| resending(s, 128, 1, 0)).healthy();
    }

    #[test]
    fn retries_without_counters_make_it_blind() {
        let outcome = when(|s| {
            resending(s, 300, 20, 2);
            s.a.qp.traffic = None;
        });
        outcome.is(&[]).says(r#""verdict":"incomplete""#);
    }
}
