// SPDX-License-Identifier: GPL-2.0

//! Packets that get no answer.

use crate::analysis::why::evidence::{Destination, Evidence, OfTraffic, Timeouts};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::{DeviceView, FirstError, Port, QpState, QpView};
use crate::world::progress::{growth, lead};

pub const PEER_DESTROYED: Cause = Cause {
    id: "peer-destroyed",
    family: "no-answer",
    of_many: "send to QPs that do not exist",
    before_peer: " at",
    explanation: "The device that has the destination GID has no QP with the destination QPN. \
        It is only likely if no traffic ever passed, since the QPN may be wrong. It takes both \
        ends in view.",
    scenarios: &["peer-destroyed"],
};

pub const PEER_NOT_READY: Cause = Cause {
    id: "peer-not-ready",
    family: "no-answer",
    of_many: "are not ready to receive",
    before_peer: ", on connections with",
    explanation: "The QP that is sent to is in RESET or INIT. It takes both ends in view.",
    scenarios: &["peer-not-ready"],
};

pub const WRONG_GID: Cause = Cause {
    id: "wrong-gid",
    family: "no-answer",
    of_many: "have the wrong GID for their peer",
    before_peer: ", and send to",
    explanation: "The subject's peer points at it, and it points at another GID. It takes both \
        ends in view.",
    scenarios: &["wrong-gid"],
};

pub const WRONG_QPN: Cause = Cause {
    id: "wrong-qpn",
    family: "no-answer",
    of_many: "have the wrong QPN for their peer",
    before_peer: " at",
    explanation: "The subject's peer points at it, and it points at another QPN, or the QP \
        that it names belongs to another connection. It takes both ends in view.",
    scenarios: &["wrong-qpn"],
};

pub const WRONG_PSN: Cause = Cause {
    id: "wrong-psn",
    family: "no-answer",
    of_many: "send PSNs that are not expected",
    before_peer: " at",
    explanation: "The sender's PSNs are not those that its peer expects. It takes both ends in \
        view.",
    scenarios: &["wrong-psn"],
};

pub const REPLIES_LOST: Cause = Cause {
    id: "replies-lost",
    family: "no-answer",
    of_many: "do not get the replies",
    before_peer: " of",
    explanation: "The peer has executed a request that is still unacknowledged, so the requests \
        arrive and the replies do not. It takes both ends in view.",
    scenarios: &[],
};

pub const TIMEOUT_ZERO: Cause = Cause {
    id: "timeout-zero",
    family: "no-answer",
    of_many: "will never retry, and get no answer",
    before_peer: " from",
    explanation: "A packet is unacknowledged, and with `timeout` 0 it will never be sent \
        again.",
    scenarios: &["timeout-zero"],
};

pub const NO_ANSWER: Cause = Cause {
    id: "no-answer",
    family: "no-answer",
    of_many: "get no answer",
    before_peer: " from",
    explanation: "A packet is unacknowledged, and the QP is retrying. The subject is a port if \
        only its counters tell, and several QPs could be the one.",
    scenarios: &["no-answer"],
};

pub const RETRIES_EXHAUSTED: Cause = Cause {
    id: "retries-exhausted",
    family: "no-answer",
    of_many: "gave up after getting no answer",
    before_peer: " from",
    explanation: "The QP ran out of retries, and failed.",
    scenarios: &["retries-exhausted"],
};

/// For when the reason is not in view.
pub fn remedy(port: Option<&Port>) -> String {
    let way = match port.is_some_and(|port| port.lid.is_some()) {
        true => "the fabric has a path to it",
        false => "UDP port 4791 gets through both ways",
    };
    format!(
        "check that the peer is up and that {way}; if the peer is on another host, run \
         `rdmascope snapshot` on both and give each file to `rdmascope why` with --from"
    )
}

const EXCHANGE: &str = "check what the two programs exchange when they connect";

pub fn peer_destroyed<'a>(qp: QpView<'a>, peers_device: &'a DeviceView<'a>) -> Observation<'a> {
    let requester = &qp.now.requester;
    let acknowledged = requester
        .start_psn
        .zip(requester.unacked_psn)
        .map(|(start, now)| start != now);
    let answered = acknowledged.map(|yes| yes || qp.now.responder.messages > Some(0));
    Observation::new(&PEER_DESTROYED, qp, "sends to a QP that does not exist")
        .only_likely_if(answered != Some(true))
        .with(Evidence::NoSuchQp(Destination::of(qp), peers_device))
        .with(answered.map(Evidence::TrafficPassed))
        .remedy("find out why the peer exited or destroyed its QP, then reconnect")
}

pub fn peer_not_ready<'a>(sender: QpView<'a>, receiver: QpView<'a>) -> Option<Observation<'a>> {
    let state = receiver.state();
    matches!(state, QpState::Reset | QpState::Init).then(|| {
        Observation::new(&PEER_NOT_READY, receiver, "is not ready to receive")
            .with(Evidence::DropsPackets {
                state,
                sender: sender.into(),
            })
            .remedy("move it to RTR, and make the sender wait for word of that before it posts")
    })
}

/// `qp` should send to `intended`, and does not.
pub fn misaddressed<'a>(qp: QpView<'a>, intended: QpView<'a>) -> Option<Observation<'a>> {
    let address = intended.address()?;
    let observation = match qp.destination()?.gid == address.gid {
        true => wrong_qpn(qp),
        false => Observation::new(&WRONG_GID, qp, "has the wrong GID for its peer")
            .with(Evidence::SendsTo(Destination::of(qp)))
            .remedy(format!(
                "{EXCHANGE}: ah_attr.grh.dgid must be the GID at the peer's sgid_index"
            )),
    };
    let (peer, sends_to) = (intended.into(), Destination::of(intended));
    let evidence = Evidence::IntendedPeer {
        peer,
        address,
        sends_to,
    };
    Some(
        observation
            .with(evidence)
            .only_likely_if(!intended.sends_to(qp)),
    )
}

pub fn wrong_qpn(qp: QpView) -> Observation {
    Observation::new(&WRONG_QPN, qp, "has the wrong QPN for its peer")
        .with(Evidence::SendsTo(Destination::of(qp)))
        .remedy(format!("{EXCHANGE}: dest_qp_num must be the peer's qp_num"))
}

pub fn wrong_psn<'a>(qp: QpView<'a>, peer: QpView<'a>) -> Option<Observation<'a>> {
    let (requester, responder) = (&qp.now.requester, &peer.now.responder);
    let (sent, expected) = (requester.unacked_psn?, responder.expected_psn?);
    let starts = requester.start_psn.zip(responder.start_psn);
    let misconfigured = starts.is_some_and(|(sq_psn, rq_psn)| sq_psn != rq_psn);
    let wrong = match lead(expected, sent).signum() {
        // It waits for a packet that the sender will not go back to.
        -1 => misconfigured || responder.awaits_resend == Some(true),
        // Being ahead also comes of lost ACKs, but not if it has taken nothing.
        1 => misconfigured && responder.start_psn == Some(expected),
        _ => false,
    };
    wrong.then(|| {
        out_of_step(qp)
            .with(Evidence::CurrentPsns {
                sent,
                peer: peer.into(),
                expected,
            })
            .with(starts.map(|(sq_psn, rq_psn)| Evidence::StartingPsns { sq_psn, rq_psn }))
    })
}

/// `wrong-psn`, with no evidence yet.
pub fn out_of_step(qp: QpView) -> Observation {
    Observation::new(&WRONG_PSN, qp, "sends PSNs that its peer does not expect").remedy(format!(
        "{EXCHANGE}: each end's sq_psn must be the other's rq_psn, and a reset of one end takes a \
         reset of both"
    ))
}

pub fn replies_lost<'a>(qp: QpView<'a>, peer: QpView<'a>) -> Option<Observation<'a>> {
    let (requester, responder) = (&qp.now.requester, &peer.now.responder);
    let (psn, expects) = (requester.unacked_psn?, responder.expected_psn?);
    let repeated = growth(peer, |it| Some(it.traffic?.duplicates)).filter(|&count| count > 0);
    let same_start = requester
        .start_psn
        .zip(responder.start_psn)
        .map(|(a, b)| a == b);
    // A peer that was given another starting PSN is ahead too, with nothing executed.
    let executed = lead(expects, psn) > 0 && same_start.unwrap_or(responder.messages? > 0);
    // A later snapshot of the peer may be from after a stall that has ended.
    let together = peer.device.was_read_with(qp.device) || repeated.is_some();
    let own = qp.address()?.gid.to_canonical();
    let predicate = format!(
        "gets no replies: its requests arrive at {}, and the replies to {own} do not",
        Destination::of(qp)
    );
    let (subject, seen) = (peer.into(), Evidence::Traffic);
    executed.then(|| {
        Observation::new(&REPLIES_LOST, qp, predicate)
            .only_likely_if(!together || same_start.is_none())
            .with(seen(OfTraffic::Executed {
                peer: subject,
                psn,
                expects,
            }))
            .with(repeated.map(|count| seen(OfTraffic::Duplicates(subject, count))))
            .remedy(format!(
                "check the path from the peer back to {own}: its route and neighbour entry for \
                 that address, and any filter on UDP port 4791"
            ))
    })
}

/// Adds to what is said of `qp` that `peer` is ready, and has not seen its request, if so.
pub fn requests_lost<'a>(
    said: Observation<'a>,
    qp: QpView<'a>,
    peer: QpView<'a>,
) -> Observation<'a> {
    let awaited = |&psn: &u32| peer.is_connected() && peer.now.responder.expected_psn == Some(psn);
    match qp.now.requester.unacked_psn.filter(awaited) {
        // With a timeout of 0 one packet was lost, which says nothing of the path.
        Some(psn) if said.cause.id != TIMEOUT_ZERO.id => said
            .with(Evidence::Traffic(OfTraffic::NeverArrived {
                peer: peer.into(),
                psn,
            }))
            .remedy(
                "check the path to the peer: the route and neighbour entry for its address, the \
                 MTU on the way, and any filter on UDP port 4791",
            ),
        _ => said,
    }
}

/// `timeout-zero` or `no-answer`.
pub fn unanswered(qp: QpView) -> Observation {
    let requester = &qp.now.requester;
    let predicate = format!("has no answer from {}", Destination::of(qp));
    if requester.timeout == Some(0) {
        return Observation::new(&TIMEOUT_ZERO, qp, predicate + ", and will never retry")
            .with(Evidence::backlog(qp))
            .with(
                requester
                    .unacked_psn
                    .map(|psn| Evidence::AckTimerOff { psn }),
            )
            .remedy(
                "reconnect with a timeout such as 14 (67 ms): with 0, one lost packet stops the \
                 QP for good",
            );
    }
    let retrying = requester.retries.and_then(|retries| {
        let endless = qp.device.quirks.endless_retry_count == Some(retries.limit);
        Some(Evidence::Retrying {
            psn: requester.unacked_psn?,
            timeouts: Timeouts::of(qp)?,
            retries,
            endless_on: endless.then(|| qp.device.driver_name()),
        })
    });
    Observation::new(&NO_ANSWER, qp, predicate)
        .with(Evidence::backlog(qp))
        .with(retrying)
        .remedy(remedy(qp.port()))
}

pub fn retries_exhausted<'a>(qp: QpView<'a>, error: Option<&'a FirstError>) -> Observation<'a> {
    let predicate = format!("had no answer from {}, and gave up", Destination::of(qp));
    let spent = Timeouts::of(qp).zip(qp.now.requester.retries);
    Observation::new(&RETRIES_EXHAUSTED, qp, predicate)
        .with(error.map(Evidence::FirstError))
        .with(spent.map(|(timeouts, retries)| Evidence::RetriesSpent(timeouts, retries)))
        .remedy(remedy(qp.port()))
}

/// Of a port on which it is not known which QP.
pub fn somewhere_on(port: Subject) -> Observation {
    Observation::new(&NO_ANSWER, port, "has a QP that gets no answer")
        .remedy(remedy(port.device.now.device.port(port.id)))
}
