// SPDX-License-Identifier: GPL-2.0

//! Messages that find no receive posted.

use super::base::*;
use crate::model::*;
use crate::text::plural;
use crate::world::counters;
use crate::world::inference::{QpRetries, RetryKind};
use crate::world::progress::{growth, has_no_receives, unpolled, SendStall};

family! {
    "no-receive": examine, explain;

    /// A QP answers its peer with RNR NAKs because it has no receive posted. The subject is the
    /// receiver, or the sender if only that is in view. Soft RoCE also spends `retry_cnt` during
    /// RNR waits, so this can be the root of `retries-exhausted`.
    NO_RECEIVE = Finding("no-receive", "lack a receive", before_peer: " on connections with",
        needs: &[Check::SENDS, Check::PROGRESS],
        scenarios: &["no-receive", "rnr-exhausted", "rnr-timeout"],
        tags: &[Tag::MayPass]);

    /// A QP answers its peer with RNR NAKs because its SRQ has no receive posted.
    SRQ_EMPTY = Finding("srq-empty", "have run dry", needs: &[Check::SENDS, Check::PROGRESS],
        scenarios: &["srq-empty"],
        tags: &[Tag::MayPass]);

    /// A sender waits for its peer to post a receive. Always a consequence, of `no-receive` or
    /// `srq-empty`.
    RNR_WAIT = Finding("rnr-wait", "wait for a receive", before_peer: " at",
        needs: &[Check::SENDS, Check::PROGRESS]);
}

const REMEDY: &str = "post receives before the peer sends, and one more for each that completes";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => {
            cx.check(Check::RECEIVES, qp, check_receiver(cx, qp));
            cx.observe(
                cx.inference
                    .of_qp(qp)
                    .and_then(|retries| inferred(cx, qp, retries)),
            );
        }
        Part::Port(device, port) => {
            let retries = cx.inference.of_port(device, port.number).flatten();
            let Some(retries) = retries.filter(|it| !it.suspects.is_empty()) else {
                return;
            };
            let (predicate, whose) = match retries.kind {
                RetryKind::Refusing => ("has a QP that has no receive posted", ""),
                RetryKind::Refused => ("has a QP that finds no receive posted", "in the peer, "),
                RetryKind::Unanswered => return,
            };
            let seen = Observation::new(&NO_RECEIVE, Entity::port(device, port.number), predicate);
            cx.observe_on_port(
                device,
                port.number,
                retries,
                seen.remedy(say!("{whose}{REMEDY}")),
            );
        }
        _ => {}
    }
}

fn explain<'a>(cx: &Inquiry<'a>, question: Question<'_, 'a>) -> Option<Observation<'a>> {
    match question {
        Question::Stalled(sender, SendStall::WaitingOutRnr) => awaited_by(cx, sender),
        Question::FoundNoReceive(sender) => {
            let error = sender.first_error_with_origin();
            match (error.map(|it| it.status), cx.peers.peer_of(sender)) {
                (None, _) => Some(
                    cx.peers
                        .partner_of(sender)
                        .map_or_else(|| at_sender(sender), at_receiver),
                ),
                (Some(CompletionStatus::RetryExcErr), receiver) => outlasted(cx, sender, receiver?),
                // RNR retries ran out, whatever the receiver has posted since.
                (_, Some(receiver)) if receiver.shows_its_queues() => Some(lacking(cx, receiver)),
                _ => Some(at_sender(sender)),
            }
        }
        Question::CountedRnr(sender, retries) => {
            let predicate = format!(
                "found no receive posted on its peer, QP {}",
                sender.peer_qpn
            );
            let seen =
                Observation::new(&NO_RECEIVE, sender.named(), predicate).with(counted(retries));
            Some(seen.remedy(say!("in the peer, {REMEDY}; or raise rnr_retry")))
        }
        _ => None,
    }
}

/// The receiver may be the only end in view.
fn check_receiver<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
    if qp.object.qp_type.is_datagram() || qp.object.qp_type == QpType::Uc {
        return Ok(None);
    }
    let is_calm =
        || counters::of(qp.device, qp.object.port?, PortEvent::NoReceive).map(|it| it.growth == 0);
    if qp.shows_its_queues() && !qp.counts_its_retries() && is_calm() == Some(true) {
        return Ok(None);
    }
    let refusing = growth(qp, |facts| facts.responder.rnr_naks).ok_or(Fact::Retries)? > 0
        && has_no_receives(qp).ok_or(Fact::QueueContents)?;
    Ok(refusing.then(|| lacking(cx, qp)))
}

/// A receiver that does not poll does not post either.
fn lacking<'a>(cx: &Inquiry<'a>, receiver: QpView<'a>) -> Observation<'a> {
    let cause = receiver
        .receive_cq()
        .and_then(|cq| cx.ask(Question::Unpolled(cq)));
    at_receiver(receiver).because(cause)
}

/// Says that `sender` waits for the owner of `receiver`, which may itself be waiting to send.
fn rnr_wait<'a>(
    sender: QpView<'a>,
    receiver: QpView<'a>,
    lack: Observation<'a>,
) -> Observation<'a> {
    let mut seen = Observation::new(&RNR_WAIT, sender, "waits for its peer to post a receive")
        .with(backlog(sender))
        .with(naks_received(sender));
    // The kernel's threads post and send apart, and a process that is both ends is no chain.
    let (own, theirs) = (sender.object.owner.pid(), receiver.object.owner.pid());
    let is_own = own == theirs && sender.device.was_read_with(receiver.device);
    seen.blocks_owner = own.is_some() && !is_own;
    match seen.blocks_owner {
        true => seen.because(lack.waits_on(receiver)),
        false => seen.because(lack),
    }
}

fn awaited_by<'a>(cx: &Inquiry<'a>, sender: QpView<'a>) -> Option<Observation<'a>> {
    let receiver = cx.peers.peer_of(sender);
    match (receiver, receiver.and_then(has_no_receives)) {
        (Some(receiver), Some(true)) => Some(rnr_wait(sender, receiver, lacking(cx, receiver))),
        // Receives are being posted, and this sender's turn will come.
        (Some(receiver), Some(false)) if receiver.device.was_read_with(sender.device) => None,
        _ => Some(at_sender(sender).with(backlog(sender))),
    }
}

/// Judges from PSNs and counters a QP whose queues are not in view.
fn inferred<'a>(
    cx: &Inquiry<'a>,
    qp: QpView<'a>,
    retries: &QpRetries<'a>,
) -> Option<Observation<'a>> {
    let seen = match (retries.kind, cx.peers.partner_of(qp)) {
        (RetryKind::Unanswered, _) => return None,
        (RetryKind::Refusing, _) => with_counts(qp, retries, at_receiver(qp)),
        (RetryKind::Refused, None) => cx.with_psns(qp, retries, at_sender(qp)),
        (RetryKind::Refused, Some(peer)) => {
            let refusals = peer.object.port.and_then(|port| {
                let count = counters::grown(peer.device, port, PortEvent::NoReceive, 1)?;
                Some(grew(peer.device, port, count))
            });
            let naks = qp.object.port.zip(retries.count);
            let naks = naks.map(|(port, count)| grew(qp.device, port, count));
            let lack = lacking(cx, peer).with(refusals.or(naks)).with(peer_is(qp));
            cx.with_psns(qp, retries, rnr_wait(qp, peer, lack))
        }
    };
    Some(seen.all_only_likely())
}

/// For a sender that has run out of ordinary retries, where an RNR wait spends those too.
fn outlasted<'a>(
    cx: &Inquiry<'a>,
    sender: QpView<'a>,
    receiver: QpView<'a>,
) -> Option<Observation<'a>> {
    let requester = &sender.now.requester;
    let of_port =
        || Some(counters::of(sender.device, sender.object.port?, PortEvent::RnrNak)?.total);
    let takes_a_receive = matches!(
        sender.now.first_error.as_ref()?.work.opcode?,
        Opcode::Send | Opcode::SendWithImm | Opcode::SendWithInv | Opcode::RdmaWriteWithImm
    );
    let refused = sender.device.quirks.times_out_during_rnr_wait
        && takes_a_receive
        && requester.rnr_naks.or_else(of_port)? > 0
        && requester.unacked_psn? == receiver.now.responder.expected_psn?
        && has_no_receives(receiver)?;
    // The NAKs may have been for an earlier request.
    refused.then(|| lacking(cx, receiver).only_likely_if(true))
}

/// The subject is the QP that sent the RNR NAKs, or its SRQ.
fn at_receiver(receiver: QpView) -> Observation {
    let srq = receiver.srq();
    let fill = srq.map_or(receiver.now.receive_queue.fill, |srq| srq.now.queue.fill);
    let verb = match fill {
        Some(fill) if fill.depth > 0 => "had",
        _ => "has",
    };
    let observation = match srq {
        Some(srq) => Observation::new(&SRQ_EMPTY, srq, format!("{verb} run dry")).remedy(format!(
            "{REMEDY}; an srq_limit raises an event before the SRQ is empty"
        )),
        None => Observation::new(&NO_RECEIVE, receiver, format!("{verb} no receive posted"))
            .remedy(REMEDY),
    };
    let responder = &receiver.now.responder;
    let sent = responder
        .messages
        .zip(responder.rnr_naks)
        .map(|(messages, naks)| {
            say!(
                "{receiver} has taken {}, and sent {} to {}",
                plural(messages, "message"),
                plural(naks, "RNR NAK"),
                Destination::of(receiver)
            )
        });
    let ignored = receiver.receive_cq().and_then(|cq| {
        let completions = unpolled(cq).filter(|&count| count > 0)?;
        Some(say!(
            "CQ {} holds {} that its owner has not polled",
            cq.object.id,
            plural(completions, "completion")
        ))
    });
    observation
        .with(fill.map(|it| say!("{} of {} receives are posted", it.depth, it.capacity)))
        .with(sent)
        .with(ignored)
}

/// The subject is the sender when the receiver is out of view.
fn at_sender(sender: QpView) -> Observation {
    let predicate = format!("finds no receive posted on {}", Destination::of(sender));
    Observation::new(&NO_RECEIVE, sender, predicate)
        .with(naks_received(sender))
        .remedy(format!("in the peer, {REMEDY}"))
}

fn naks_received(sender: QpView) -> Option<Sentence> {
    let (naks, retries) = (
        sender.now.requester.rnr_naks?,
        sender.now.requester.rnr_retries?,
    );
    let had = say!("it has had {}", plural(naks, "RNR NAK"));
    Some(match retries.limit {
        limit @ ENDLESS_RNR_RETRY => say!("{had}; rnr_retry is {limit}, so it will wait for ever"),
        _ => say!("{had}; {}", retries_left(retries, "RNR retries")),
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn no_receive() {
        let outcome = when(|s| {
            s.a.send();
            s.b.qp.receive_queue = queue(0);
            (s.a.qp.requester.rnr_naks, s.b.qp.responder.rnr_naks) =
                (Some(s.second), Some(s.second));
        });
        outcome.is(&["no-receive 6 > rnr-wait 5"]);
    }

    #[test]
    fn the_ports_counters_say_what_a_sender_that_is_ahead_waits_for() {
        let with = |counter| {
            on_a_card(true, move |s| {
                ahead(s, 3);
                s.count(counter, 1);
            })
        };
        with("naks").is(&["no-receive? 6 > rnr-wait? 5"]);
        with("timeouts")
            .is(&["no-answer? 5"])
            .says("QP 6 on card0 still expects 100");
    }

    #[test]
    fn a_count_of_missing_receives_may_be_of_datagrams() {
        let with = |second_type| {
            on_a_card(true, move |s| {
                s.part();
                s.count("refusals", 9);
                (s.device.qps[1].qp_type, s.b.qp.state) = (second_type, Some(QpState::Reset));
            })
        };
        with(QpType::Rc).is(&["no-receive? 5"]);
        with(QpType::Ud).is(&["!late-receives? 1"]);
    }
}
