// SPDX-License-Identifier: GPL-2.0

//! Connections that move, but far more slowly than they could.

use crate::analysis::why::evidence::{percent, Destination, Evidence, OfTraffic};
use crate::analysis::why::inference::Trouble;
use crate::analysis::why::symptom::Pace;
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::QpView;
use crate::world::progress::growth;

pub const LATE_RECEIVES: Cause = Cause {
    id: "late-receives",
    family: "slow",
    of_many: "are held up by late receives",
    before_peer: ", on connections with",
    explanation: "A sender spends a fifth or more of its time in RNR back-off, because its peer \
        posts receives after the messages come. The subject is the sender, or the receiver if only \
        that is in view.",
    scenarios: &[],
};

pub const PACKET_LOSS: Cause = Cause {
    id: "packet-loss",
    family: "slow",
    of_many: "lose packets",
    before_peer: " on connections with",
    explanation: "A QP repeatedly sends 1% or more of its packets again, or spends a fifth of its \
        time waiting for the ACK timer. Sequence NAKs prove that requests are lost. Without them \
        it is only likely, since a reply that is late looks like one that is lost.",
    scenarios: &[],
};

const POST_SOONER: &str =
    "in the receiver, keep more receives posted, and post each again as soon \
    as it completes; a smaller min_rnr_timer there shortens each wait";
const FIND_THE_LOSS: &str =
    "look for drops and errors on the links and switches in that direction \
    (`ip -s link`, `tc -s qdisc`, `ethtool -S`), and check PFC and ECN";

/// Of a port whose counters alone tell.
pub fn somewhere_on(port: Subject, trouble: Trouble) -> Observation {
    let (cause, predicate, remedy) = match trouble {
        Trouble::Refused => (
            &LATE_RECEIVES,
            "has QPs whose peers post receives late, or not at all",
            POST_SOONER,
        ),
        Trouble::Refusing => (
            &LATE_RECEIVES,
            "has QPs that post receives late, or not at all",
            POST_SOONER,
        ),
        Trouble::Unanswered => (
            &PACKET_LOSS,
            "has QPs whose packets are lost, or get no answer",
            FIND_THE_LOSS,
        ),
    };
    Observation::new(cause, port, predicate).remedy(remedy)
}

pub fn of<'a>(qp: QpView<'a>, peer: Option<QpView<'a>>, pace: Pace) -> Observation<'a> {
    let (other, interval) = (Destination::of(qp), qp.device.interval());
    let naks_sent = |kind, naks, messages| {
        Evidence::Traffic(OfTraffic::NaksSent {
            kind,
            naks,
            messages,
            interval,
        })
    };
    match pace {
        Pace::BackingOff { share, naks } => {
            let share = percent(share);
            let predicate =
                format!("spends {share} of its time waiting for {other} to post receives");
            let sender = qp.into();
            Observation::new(&LATE_RECEIVES, qp, predicate)
                .with(Evidence::Traffic(OfTraffic::BackOff {
                    sender,
                    naks,
                    interval,
                }))
                .with(peer.map(|peer| Evidence::PeerIs(peer.into())))
                .remedy(POST_SOONER)
        }
        Pace::Refusing { naks, messages } => Observation::new(
            &LATE_RECEIVES,
            qp,
            format!("posts receives late for {other}"),
        )
        .with(naks_sent("RNR NAK", naks, messages))
        .remedy(POST_SOONER),
        Pace::Missing { gaps, messages } => Observation::new(
            &PACKET_LOSS,
            qp,
            format!("loses packets on their way from {other}"),
        )
        .with(naks_sent("sequence NAK", gaps, messages))
        .remedy(FIND_THE_LOSS),
        Pace::Resending {
            sent,
            resent,
            timeouts,
            gaps,
        } => {
            let duplicates = peer
                .and_then(|peer| Some((peer, growth(peer, |it| Some(it.traffic?.duplicates))?)));
            // The two ends are not read at one instant, so their counts differ a little.
            let requests_arrive = duplicates.map(|(_, count)| count >= resent.div_ceil(2));
            let direction = match (gaps, requests_arrive) {
                (1.., _) | (_, Some(false)) => format!("requests are lost on the way to {other}"),
                (0, Some(true)) => format!("the replies from {other} are lost or late"),
                (0, None) => format!("packets to or from {other} are lost"),
            };
            let share = percent(resent as f64 / sent.max(resent) as f64);
            let predicate = format!("has sent again {share} of its packets: {direction}");
            let duplicates = duplicates.filter(|it| it.1 > 0);
            Observation::new(&PACKET_LOSS, qp, predicate)
                .only_likely_if(gaps == 0)
                .with(Evidence::Traffic(OfTraffic::Resent { sent, resent }))
                .with(Evidence::Traffic(OfTraffic::Recoveries {
                    timeouts,
                    gaps,
                    interval,
                }))
                .with(duplicates.map(|(peer, count)| {
                    Evidence::Traffic(OfTraffic::Duplicates(peer.into(), count))
                }))
                .remedy(FIND_THE_LOSS)
        }
    }
}
