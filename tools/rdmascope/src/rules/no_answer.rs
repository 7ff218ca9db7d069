// SPDX-License-Identifier: GPL-2.0

//! Packets that get no answer.

use super::base::*;
use crate::model::*;
use crate::text::plural;
use crate::world::inference::{is_plausible, RetryKind, SendProgress};
use crate::world::peers::Target;
use crate::world::progress::{growth, lead, lead_over, took_a_request, SendStall};

family! {
    "no-answer": examine, explain;

    /// The device that has the destination GID has no QP with the destination QPN. It is only
    /// likely if no traffic ever passed, since the QPN may be wrong. It takes both ends in view.
    PEER_DESTROYED = Finding("peer-destroyed", "send to QPs that do not exist", before_peer: " at",
        needs: &[Check::PEERS], tags: &[Tag::Silence], scenarios: &["peer-destroyed"]);

    /// The QP that is sent to is in RESET or INIT. It takes both ends in view.
    PEER_NOT_READY = Finding("peer-not-ready", "are not ready to receive", needs: &[Check::PEERS],
        tags: &[Tag::MayPass, Tag::Silence], scenarios: &["peer-not-ready"]);

    /// The subject's peer points at it, and it points at another GID or LID. It takes both ends in view.
    WRONG_GID = Finding("wrong-gid", "have the wrong GID for their peer",
        before_peer: ", and send to", needs: &[Check::PEERS], scenarios: &["wrong-gid"]);

    /// The subject's peer points at it, and it points at another QPN, or the QP that it names
    /// belongs to another connection. It takes both ends in view.
    WRONG_QPN = Finding("wrong-qpn", "have the wrong QPN for their peer", before_peer: " at",
        needs: &[Check::PEERS], scenarios: &["wrong-qpn"]);

    /// The sender's PSNs are not those that its peer expects. It takes both ends in view.
    WRONG_PSN = Finding("wrong-psn", "send PSNs that are not expected", before_peer: " at",
        needs: &[Check::SENDS, Check::PROGRESS], scenarios: &["wrong-psn"]);

    /// The peer has executed a request that is still unacknowledged, so the requests arrive and the
    /// replies do not. It takes both ends in view.
    REPLIES_LOST = Finding("replies-lost", "do not get the replies", before_peer: " of",
        needs: &[Check::SENDS], tags: &[Tag::MayPass, Tag::Silence]);

    /// A packet is unacknowledged, and with `timeout` 0 it will never be sent again.
    TIMEOUT_ZERO = Finding("timeout-zero", "will never retry, and get no answer",
        before_peer: " from", needs: &[Check::SENDS, Check::PROGRESS], tags: &[Tag::Silence],
        scenarios: &["timeout-zero"]);

    /// A packet is unacknowledged, and the QP is retrying. The subject is a port if only its
    /// counters tell, and several QPs could be the one.
    NO_ANSWER = Finding("no-answer", "get no answer", before_peer: " from",
        needs: &[Check::SENDS, Check::PROGRESS], tags: &[Tag::MayPass, Tag::Silence], scenarios: &["no-answer"]);

    /// The QP ran out of retries, and failed.
    RETRIES_EXHAUSTED = Finding("retries-exhausted", "gave up after getting no answer",
        before_peer: " from", needs: &[Check::ERRORS], tags: &[Tag::Silence, Tag::GaveUp],
        scenarios: &["retries-exhausted"]);
}

const EXCHANGE: &str = "check what the two programs exchange when they connect";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => cx.check(Check::PROGRESS, qp, check_psns(cx, qp)),
        Part::Port(device, port) => check_counters(cx, device, port),
        _ => {}
    }
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Stalled(qp, SendStall::Unanswered) => {
            let oldest = qp.now.requester.oldest.as_deref();
            let cause = silence(cx, qp, oldest.and_then(|it| it.length));
            (cause.is_some() || !waits_for_a_cpu(cx, qp))
                .then(|| on_the_way(cx, qp, unanswered(qp), cause))
        }
        Question::GaveUp(qp) => Some(gave_up(cx, qp)),
        Question::Misaddressed(qp) => misaddressed(qp, cx.peers.intended_peer_of(qp)?),
        Question::RanOutOfRetries(qp) => {
            let seen = Observation::new(&RETRIES_EXHAUSTED, qp.clone(), "ran out of retries");
            Some(seen.remedy("see what became of its peer: add that host's history with --history"))
        }
        Question::Sign(it, sign) => match sign.kind {
            SignKind::GaveUp(retries) => {
                let seen = Observation::new(&RETRIES_EXHAUSTED, it.named(), "ran out of retries");
                Some(
                    seen.with(counted(retries))
                        .with(exit_after(&it.life, sign.at)),
                )
            }
            SignKind::Exited(ending) => {
                let predicate = say!("was cut off, and its owner {ending}");
                Some(Observation::new(&NO_ANSWER, it.named(), predicate))
            }
            _ => None,
        },
        _ => None,
    }
}

/// It stands in for `sends`, `receives` and `pace` where a QP does not count its own retries.
fn check_psns<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Option<Answer<'a>> {
    if let Some(retries) = cx.inference.of_qp(qp) {
        return Some(Ok((retries.kind == RetryKind::Unanswered).then(|| {
            let seen = cx.with_psns(qp, retries, unanswered(qp));
            seen.because(likely_silence(cx, qp)).all_only_likely()
        })));
    }
    Some(match cx.inference.progress_of(qp)? {
        _ if qp.now.requester.next_psn.is_none() => Err(Fact::Psns),
        SendProgress::Moving | SendProgress::Settled => Ok(None),
        _ if qp.now.path.destination.is_none() => Err(Fact::PeerAddress),
        _ => Err(Fact::QueueContents),
    })
}

fn check_counters<'a>(cx: &Inquiry<'a>, device: &'a DeviceView<'a>, port: &Port) {
    let subject = Entity::port(device, port.number);
    let Some(retries) = cx.inference.of_port(device, port.number) else {
        let needs_them = |qp: QpView| {
            qp.object.port == Some(port.number) && cx.inference.progress_of(qp).is_some()
        };
        let is_blind = device.all::<Qp>().any(needs_them);
        return cx.check(
            Check::PROGRESS,
            subject,
            is_blind.then_some(Err(Fact::PortCounters)),
        );
    };
    cx.check(Check::PROGRESS, subject, Ok(None));
    if let Some(retries) =
        retries.filter(|it| it.kind == RetryKind::Unanswered && !it.suspects.is_empty())
    {
        let seen = Observation::new(&NO_ANSWER, subject, "has a QP that gets no answer");
        cx.observe_on_port(
            device,
            port.number,
            retries,
            seen.remedy(remedy(Some(port))),
        );
    }
}

/// Whether the answer may only be late. An overloaded host times out too.
fn waits_for_a_cpu<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> bool {
    let requester = &qp.now.requester;
    let sending = requester.running == Some(true) || requester.transmitting == Some(true);
    let answering = |peer: QpView| took_a_request(peer) || peer.now.responder.busy == Some(true);
    requester.responses_queued == Some(true)
        || (sending && growth(qp, |facts| facts.requester.timeouts) == Some(0))
        || cx.peers.peer_of(qp).is_some_and(answering)
}

fn gave_up<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Observation<'a> {
    let error = qp.first_error_with_origin();
    let spent = timeouts(qp).zip(qp.now.requester.retries);
    let predicate = say!("had no answer from {}, and gave up", Destination::of(qp));
    let seen = Observation::new(&RETRIES_EXHAUSTED, qp, predicate)
        .with(error.map(|error| say!("{}", first_error(error))))
        .with(spent.map(|(timeouts, it)| say!("it had {timeouts}, and retry_cnt is {}", it.limit)))
        .remedy(remedy(qp.port()));
    match (error, cx.peers.partner_of(qp)) {
        (Some(error), _) => {
            let cause = silence(cx, qp, error.work.length);
            on_the_way(
                cx,
                qp,
                seen,
                cause.or_else(|| cx.ask(Question::FoundNoReceive(qp))),
            )
        }
        // Two QPs that gave up on each other share a cause, and neither is it.
        (None, Some(peer)) if peer.state() == QpState::Err => seen,
        (None, _) => seen.because(likely_silence(cx, qp)),
    }
}

/// Gives `unanswered`, said of `qp`, its `cause`. With none, says which way packets are lost.
fn on_the_way<'a>(
    cx: &Inquiry<'a>,
    qp: QpView<'a>,
    unanswered: Observation<'a>,
    cause: Option<Observation<'a>>,
) -> Observation<'a> {
    let peer = cx.peers.peer_of(qp).filter(|peer| peer.steady().is_some());
    let Some(peer) = peer.filter(|_| cause.is_none()) else {
        return unanswered.because(cause);
    };
    match replies_lost(qp, peer) {
        Some(lost) => unanswered.because(Some(lost)),
        None => requests_lost(unanswered, qp, peer),
    }
}

/// Why `qp` gets no answer to a request of `length` bytes, if the cause is in view.
fn silence<'a>(cx: &Inquiry<'a>, qp: QpView<'a>, length: Option<u32>) -> Option<Observation<'a>> {
    if let Some(own) = cx.ask(Question::CutOff(qp)) {
        return Some(own);
    }
    if let Some(peer) = cx.peers.peer_of(qp) {
        return between_peers(cx, qp, peer, length);
    }
    let cause = match (cx.peers.intended_peer_of(qp), cx.peers.target_of(qp)) {
        (Some(intended), _) => misaddressed(qp, intended),
        (None, Target::Qp(other)) => from_a_stranger(cx, qp, other),
        (None, Target::Missing(device)) => Some(peer_destroyed(qp, device)),
        (None, Target::Unknown) => cx.ask(Question::PacketSize(qp, length)),
    };
    let is_presumed = qp.now.path.is_presumed;
    let presumption =
        say!("the port with that LID is taken to be on its subnet, which no connection shows");
    cause.map(|it| {
        it.only_likely_if(is_presumed)
            .with_if(is_presumed, presumption)
    })
}

/// Why `qp`, whose queues are not in view, gets no answer, if the cause is in view.
fn likely_silence<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Option<Observation<'a>> {
    let peer = cx.peers.partner_of(qp);
    cx.outage_under(qp).or_else(|| match peer {
        Some(peer) if peer.state() == QpState::Err && peer.now.has_failed.is_none() => {
            cx.ask(Question::LikelyFailure(peer))
        }
        _ => silence(
            cx,
            qp,
            qp.now.requester.oldest.as_ref().and_then(|it| it.length),
        )
        .or_else(|| {
            let peer = peer.filter(|peer| peer.device.was_read_with(qp.device))?;
            // A card's next PSN goes back for a retry, to before what its peer has executed.
            let is_wrong = !is_plausible(qp, lead_over(qp, peer)?.abs());
            is_wrong.then(|| cx.with_lead(qp, out_of_step(qp)))
        }),
    })
}

/// The two QPs name each other.
fn between_peers<'a>(
    cx: &Inquiry<'a>,
    qp: QpView<'a>,
    peer: QpView<'a>,
    length: Option<u32>,
) -> Option<Observation<'a>> {
    // Two QPs that gave up on each other share a cause, and neither is it.
    let status = peer.now.first_error.as_ref().map(|error| error.status);
    if peer.state() == QpState::Err && status != Some(CompletionStatus::RetryExcErr) {
        return cx.ask(Question::Failure(peer));
    }
    peer_not_ready(qp, peer)
        .or_else(|| cx.ask(Question::CutOff(peer)))
        .or_else(|| wrong_psn(qp, peer))
        .or_else(|| cx.ask(Question::PacketSize(qp, length)))
        .or_else(|| cx.ask(Question::Segmentation(peer, qp, length)))
}

/// `qp` sends to `other`, which is not known to send back.
fn from_a_stranger<'a>(
    cx: &Inquiry<'a>,
    qp: QpView<'a>,
    other: QpView<'a>,
) -> Option<Observation<'a>> {
    let (own_type, qp_type) = (qp.object.qp_type, other.object.qp_type);
    if qp_type != own_type && (own_type, qp_type) != (QpType::XrcIni, QpType::XrcTgt) {
        return Some(wrong_qpn(qp).with(say!("{other} is a {qp_type} QP")));
    }
    if let Some(unready) = peer_not_ready(qp, other) {
        return Some(unready);
    }
    if let Some(third) = cx.peers.peer_of(other) {
        return Some(wrong_qpn(qp).with(say!("{other} is connected to {third}")));
    }
    match qp.sends_to(other) {
        true => misaddressed(other, qp),
        false => misaddressed(qp, other),
    }
}

/// What to try when the reason for the silence is not in view.
fn remedy(port: Option<&Port>) -> Sentence<'static> {
    let way = match port.is_some_and(|port| port.lid.is_some()) {
        true => "the fabric has a path to it",
        false => "UDP port 4791 gets through both ways",
    };
    say!(
        "check that the peer is up and that {way}; if the peer is on another host, run \
         `rdmascope snapshot` on both and give each file to `rdmascope why` with --from"
    )
}

fn peer_destroyed<'a>(qp: QpView<'a>, peers_device: &'a DeviceView<'a>) -> Observation<'a> {
    let requester = &qp.now.requester;
    let acknowledged = requester
        .start_psn
        .zip(requester.unacked_psn)
        .map(|(start, now)| start != now);
    let answered = acknowledged.map(|yes| yes || qp.now.responder.messages > Some(0));
    Observation::new(&PEER_DESTROYED, qp, "sends to a QP that does not exist")
        .only_likely_if(answered != Some(true))
        .with(no_such_qp(qp, peers_device))
        .with(answered.map(|answered| match answered {
            true => say!("that QP did exist: traffic has passed between the two"),
            false => say!("nothing ever came from that QP, so its number may also be wrong"),
        }))
        .remedy("find out why the peer exited or destroyed its QP, then reconnect")
}

fn peer_not_ready<'a>(sender: QpView<'a>, receiver: QpView<'a>) -> Option<Observation<'a>> {
    let state = receiver.state();
    matches!(state, QpState::Reset | QpState::Init).then(|| {
        Observation::new(&PEER_NOT_READY, receiver, "is not ready to receive")
            .with(say!(
                "it is in {state}, where it drops the packets of {sender}"
            ))
            .remedy("move it to RTR, and make the sender wait for word of that before it posts")
    })
}

/// `qp` should send to `intended`, and does not.
fn misaddressed<'a>(qp: QpView<'a>, intended: QpView<'a>) -> Option<Observation<'a>> {
    let (address, to) = (intended.address()?, Destination::of(intended));
    let lid = intended.port().and_then(|port| port.lid);
    let seen = match (qp.now.path.destination_lid.zip(lid), qp.destination()) {
        (Some((used, lid)), _) if u32::from(used) != lid => {
            Observation::new(&WRONG_GID, qp, "has the wrong LID for its peer")
                .with(say!(
                    "it sends to {}, and its peer's port has LID {lid}",
                    Destination::of(qp)
                ))
                .remedy(say!(
                    "{EXCHANGE}: ah_attr.dlid must be the LID of the peer's port"
                ))
        }
        (_, to) if to?.gid == address.gid => wrong_qpn(qp),
        _ => Observation::new(&WRONG_GID, qp, "has the wrong GID for its peer")
            .with(say!("it sends to {}", Destination::of(qp)))
            .remedy(say!(
                "{EXCHANGE}: ah_attr.grh.dgid must be the GID at the peer's sgid_index"
            )),
    };
    let seen = seen.with(say!("its peer, {intended}, is {address} and sends to {to}"));
    Some(seen.only_likely_if(!intended.sends_to(qp) || intended.now.path.is_presumed))
}

fn wrong_qpn(qp: QpView) -> Observation {
    Observation::new(&WRONG_QPN, qp, "has the wrong QPN for its peer")
        .with(say!("it sends to {}", Destination::of(qp)))
        .remedy(say!("{EXCHANGE}: dest_qp_num must be the peer's qp_num"))
}

fn wrong_psn<'a>(qp: QpView<'a>, peer: QpView<'a>) -> Option<Observation<'a>> {
    let (requester, responder) = (&qp.now.requester, &peer.now.responder);
    let (sent, expected) = (requester.unacked_psn?, responder.expected_psn?);
    let starts = requester.start_psn.zip(responder.start_psn);
    let misconfigured = starts.is_some_and(|(sq_psn, rq_psn)| sq_psn != rq_psn);
    let wrong = match lead(expected, sent).signum() {
        // It waits for a packet that the sender will not go back to.
        -1 => {
            misconfigured
                || responder.awaits_resend.unwrap_or(
                    peer.device.was_read_with(qp.device)
                        && !took_a_request(peer)
                        && qp.shows_its_queues(),
                )
        }
        // Being ahead also comes of lost ACKs, but not if it has taken nothing.
        1 => misconfigured && responder.start_psn == Some(expected),
        _ => false,
    };
    wrong.then(|| {
        out_of_step(qp)
            .with(say!("it sends PSN {sent}, and {peer} expects {expected}"))
            .with(starts.map(|(sq_psn, rq_psn)| {
                say!("its sq_psn was set to {sq_psn}, and the peer's rq_psn to {rq_psn}")
            }))
    })
}

fn out_of_step(qp: QpView) -> Observation {
    Observation::new(&WRONG_PSN, qp, "sends PSNs that its peer does not expect").remedy(say!(
        "{EXCHANGE}: each end's sq_psn must be the other's rq_psn, and a reset of one end takes a \
         reset of both"
    ))
}

fn replies_lost<'a>(qp: QpView<'a>, peer: QpView<'a>) -> Option<Observation<'a>> {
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
    executed.then(|| {
        Observation::new(&REPLIES_LOST, qp, predicate)
            .only_likely_if(!together || same_start.is_none())
            .with(say!(
                "{peer} has executed its PSN {psn}, and now expects {expects}"
            ))
            .with(repeated.map(|count| duplicates(peer, count)))
            .remedy(say!(
                "check the path from the peer back to {own}: its route and neighbour entry for \
                 that address, and any filter on UDP port 4791"
            ))
    })
}

/// Adds to what is said of `qp` that `peer` is ready, and has not seen its request, if so.
fn requests_lost<'a>(said: Observation<'a>, qp: QpView<'a>, peer: QpView<'a>) -> Observation<'a> {
    let awaited = |&psn: &u32| peer.is_connected() && peer.now.responder.expected_psn == Some(psn);
    match qp.now.requester.unacked_psn.filter(awaited) {
        // With a timeout of 0 one packet was lost, which says nothing of the path.
        Some(psn) if said.cause.id != TIMEOUT_ZERO.id => said
            .with(say!(
                "{peer} is ready and still expects PSN {psn}: the requests do not arrive"
            ))
            .remedy(
                "check the path to the peer: the route and neighbour entry for its address, the \
                 MTU on the way, and any filter on UDP port 4791",
            ),
        _ => said,
    }
}

/// How often the ACK timer of `qp` has expired, and how long it runs.
fn timeouts(qp: QpView) -> Option<Sentence> {
    let (count, each) = (qp.now.requester.timeouts?, qp.now.requester.ack_timeout()?);
    Some(say!("{} of {each:.1?}", plural(count, "timeout")))
}

fn unanswered(qp: QpView) -> Observation {
    let (requester, peer) = (&qp.now.requester, Destination::of(qp));
    if requester.timeout == Some(0) {
        let predicate = say!("has no answer from {peer}, and will never retry");
        return Observation::new(&TIMEOUT_ZERO, qp, predicate)
            .with(backlog(qp))
            .with(requester.unacked_psn.map(|psn| {
                say!("PSN {psn} is unacknowledged, and a timeout of 0 turns the ACK timer off")
            }))
            .remedy(
                "reconnect with a timeout such as 14 (67 ms): with 0, one lost packet stops the \
                 QP for good",
            );
    }
    let retrying = requester.retries.and_then(|retries| {
        let (psn, timeouts, limit) = (requester.unacked_psn?, timeouts(qp)?, retries.limit);
        let driver = qp.device.driver_name();
        let outlook = match qp.device.quirks.endless_retry_count == Some(limit) {
            true => say!("retry_cnt is {limit}, which on {driver} means for ever"),
            false => say!("{}", retries_left(retries, "retries")),
        };
        Some(say!(
            "PSN {psn} is unacknowledged after {timeouts}; {outlook}"
        ))
    });
    Observation::new(&NO_ANSWER, qp, say!("has no answer from {peer}"))
        .with(backlog(qp))
        .with(retrying)
        .remedy(remedy(qp.port()))
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    fn starting_from(s: &mut Scene, psn: u32) {
        (s.a.qp.requester.start_psn, s.b.qp.responder.start_psn) = (Some(100), Some(psn));
    }

    #[test]
    fn a_wrong_psn_is_not_a_lost_reply() {
        for psn in [7, 200] {
            let outcome = when(|s| {
                unanswered(s);
                starting_from(s, psn);
                s.b.qp.responder.expected_psn = Some(psn);
            });
            outcome.is(&["wrong-psn 5 > no-answer 5"]);
        }
    }

    #[test]
    fn without_the_starting_psns_it_is_only_no_answer() {
        let outcome = when(|s| {
            s.a.send();
            s.b.qp.responder.expected_psn = Some(101);
        });
        outcome.is(&["no-answer 5"]);
    }

    #[test]
    fn the_peers_psn_tells_which_way_packets_are_lost() {
        let stalled = |expected, queued| {
            when(move |s| {
                unanswered(s);
                starting_from(s, 100);
                s.b.qp.responder.expected_psn = Some(expected);
                s.a.qp.requester.responses_queued = Some(queued);
            })
        };
        stalled(101, false)
            .is(&["replies-lost 5 > no-answer 5"])
            .says("requests arrive at QP 6 at 192.0.2.1, and the replies to 192.0.2.1 do not");
        stalled(100, false)
            .is(&["no-answer 5"])
            .says("the requests do not arrive");
        stalled(101, true).is(&[]);
    }

    fn moving(end: &mut End, second: u64) {
        let psn = Some(100 + 50 * second as u32);
        (end.qp.requester.next_psn, end.qp.responder.expected_psn) = (psn, psn);
    }

    #[test]
    fn an_idle_connection_is_not_found_and_not_called_healthy() {
        on_a_card(true, |_| {})
            .is(&[])
            .says(r#""verdict":"incomplete""#);
    }

    #[test]
    fn a_sender_is_always_ahead_while_its_packets_are_on_their_way() {
        let outcome = on_a_card(true, |s| {
            moving(&mut s.b, s.second);
            ahead(s, 70);
            s.count("timeouts", 1);
        });
        outcome.is(&[]);
    }

    #[test]
    fn retries_beside_a_psn_that_may_only_have_come_back_ask_for_other_samples() {
        let with = |timeouts| {
            on_a_card(true, move |s| {
                s.part();
                ahead(s, s.second as u32);
                s.count("timeouts", timeouts);
            })
        };
        assert!(with(2).is(&[]).1.was_ill_timed);
        assert!(!with(0).1.was_ill_timed);
    }

    #[test]
    fn a_wrong_psn_in_a_direction_that_is_not_used_stops_nothing() {
        on_a_card(true, |s| ahead(s, 1 << 20)).is(&[]);
        let used = on_a_card(true, |s| {
            ahead(s, 1 << 20);
            s.count("timeouts", 1);
        });
        used.is(&["wrong-psn? 5 > no-answer? 5"]);
    }

    #[test]
    fn mirrored_numbers_alone_may_be_those_of_two_connections_to_another_host() {
        on_a_card(false, |s| ahead(s, 3)).is(&[]);
        let counted = |growth, busy| {
            on_a_card(false, move |s| {
                ahead(s, 3);
                s.count("timeouts", growth);
                s.b.qp.requester.next_psn = Some(100 + busy * s.second as u32);
            })
        };
        counted(2, 0)
            .is(&["no-answer? 5"])
            .says("no address was in view");
        counted(1, 0).is(&[]);
        counted(2, 50).is(&[]);
    }

    #[test]
    fn counters_alone_blame_the_port_unless_one_qp_fits_and_only_warn_while_anything_moves() {
        let with = |growth, edit: fn(&mut Scene)| {
            on_a_card(true, move |s| {
                s.part();
                s.count("timeouts", growth);
                edit(s);
            })
        };
        with(5, |_| {})
            .is(&["no-answer? 1"])
            .says("one or more of QPs 5, 6");
        with(5, |s| s.b.qp.state = Some(QpState::Rtr)).is(&["no-answer? 5"]);
        with(5, |s| moving(&mut s.b, s.second)).is(&["!packet-loss? 1"]);
        with(1, |_| {}).is(&[]);
    }

    #[test]
    fn retries_among_far_more_packets_are_those_of_queues_that_are_not_listed() {
        let with = |packets| {
            on_a_card(true, move |s| {
                s.part();
                s.count("naks", 2);
                s.count("port_xmit_packets", packets);
            })
        };
        with(500).is(&["no-receive? 1"]);
        with(5_000_000).is(&[]);
    }

    #[test]
    fn a_qp_at_line_rate_moves_however_far_round_its_psns_go() {
        for packets in [12_000_000, 16_700_000] {
            let outcome = on_a_card(true, move |s| {
                s.part();
                s.b.qp.state = Some(QpState::Reset);
                ahead(s, packets * s.second as u32);
                s.count("timeouts", 2);
                s.count("port_xmit_packets", packets.into());
            });
            outcome.is(&[]);
        }
    }

    #[test]
    fn a_field_that_lags_is_not_made_a_stall_by_the_timeout_of_a_qp_that_moves() {
        let with = |other_moves: bool| {
            on_a_card(true, move |s| {
                s.part();
                s.a.qp.requester.unacked_psn = Some(99);
                s.count("timeouts", 1);
                other_moves.then(|| moving(&mut s.b, s.second));
            })
        };
        with(true).is(&[]);
        with(false).is(&["no-answer? 5"]);
    }

    #[test]
    fn a_context_hides_queues_only_if_it_has_a_pd() {
        let with = |has_pd: bool| {
            on_a_card(true, move |s| {
                s.part();
                s.count("timeouts", 5);
                let object = json!({"id": 9, "owner": owner(9), "users": 0});
                s.device.contexts.push(from_value(object.clone()).unwrap());
                s.device
                    .pds
                    .extend(has_pd.then(|| from_value(object).unwrap()));
            })
        };
        with(false).is(&["no-answer? 1"]);
        with(true)
            .is(&["!packet-loss? 1"])
            .says("has a PD and no listed connection");
    }

    #[test]
    fn only_a_programs_private_qp_can_be_the_one_that_retries() {
        let with = |owner: Owner| {
            on_a_card(true, move |s| {
                s.part();
                s.count("timeouts", 5);
                (s.device.qps[1].qp_type, s.device.qps[1].owner) = (QpType::Driver, owner.clone());
            })
        };
        with(Owner::kernel("card", None)).is(&["no-answer? 5"]);
        with(Owner::Process { pid: 6 }).is(&["!packet-loss? 1"]);
    }
}
