// SPDX-License-Identifier: GPL-2.0

//! Messages that find no receive posted.

use crate::analysis::why::evidence::{Destination, Evidence};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::QpView;
use crate::world::progress::unpolled;

pub const NO_RECEIVE: Cause = Cause {
    id: "no-receive",
    family: "no-receive",
    of_many: "lack a receive",
    before_peer: " on connections with",
    explanation: "A QP answers its peer with RNR NAKs because it has no receive posted. The \
        subject is the receiver, or the sender if only that is in view. Soft RoCE also spends \
        `retry_cnt` during RNR waits, so this can be the root of `retries-exhausted`.",
    scenarios: &["no-receive", "rnr-exhausted", "rnr-timeout"],
};

pub const SRQ_EMPTY: Cause = Cause {
    id: "srq-empty",
    family: "no-receive",
    of_many: "have run dry",
    before_peer: ", on connections with",
    explanation: "A QP answers its peer with RNR NAKs because its SRQ has no receive posted.",
    scenarios: &["srq-empty"],
};

pub const RNR_WAIT: Cause = Cause {
    id: "rnr-wait",
    family: "no-receive",
    of_many: "wait for a receive",
    before_peer: " at",
    explanation: "A sender waits for its peer to post a receive. Always a consequence, of \
        `no-receive` or `srq-empty`.",
    scenarios: &[],
};

const REMEDY: &str = "post receives before the peer sends, and one more for each that completes";

/// Of the QP that sent the RNR NAKs, or of its SRQ.
pub fn at_receiver(receiver: QpView) -> Observation {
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
        .map(|(messages, naks)| Evidence::RnrNaksSent {
            receiver: receiver.into(),
            messages,
            naks,
            to: Destination::of(receiver),
        });
    let ignored = receiver.receive_cq().and_then(|cq| {
        let completions = unpolled(cq).filter(|&count| count > 0)?;
        Some(Evidence::Unpolled {
            cq: cq.object.id,
            completions,
        })
    });
    observation
        .with(fill.map(Evidence::ReceivesPosted))
        .with(sent)
        .with(ignored)
}

/// Of the sender, when the receiver is out of view.
pub fn at_sender(sender: QpView) -> Observation {
    let predicate = format!("finds no receive posted on {}", Destination::of(sender));
    Observation::new(&NO_RECEIVE, sender, predicate)
        .with(naks_received(sender))
        .remedy(format!("in the peer, {REMEDY}"))
}

/// Of a port on which it is not known which QP. That is the receiver, or else the sender.
pub fn somewhere_on(port: Subject, is_receiver: bool) -> Observation {
    match is_receiver {
        true => Observation::new(&NO_RECEIVE, port, "has a QP that has no receive posted")
            .remedy(REMEDY),
        false => Observation::new(&NO_RECEIVE, port, "has a QP that finds no receive posted")
            .remedy(format!("in the peer, {REMEDY}")),
    }
}

pub fn rnr_wait(sender: QpView) -> Observation {
    Observation::new(&RNR_WAIT, sender, "waits for its peer to post a receive")
        .with(Evidence::backlog(sender))
        .with(naks_received(sender))
}

fn naks_received(sender: QpView) -> Option<Evidence> {
    let requester = &sender.now.requester;
    Some(Evidence::RnrNaksReceived(
        requester.rnr_naks?,
        requester.rnr_retries?,
    ))
}
