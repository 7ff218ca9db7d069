// SPDX-License-Identifier: GPL-2.0

//! The facts in what a probe has read of any driver's rings. They outweigh a card's own counts.

use crate::model::*;

fn ring(it: &ProbedRing) -> QueueFacts {
    QueueFacts {
        fill: Some(Fill {
            depth: it.depth.into(),
            capacity: it.capacity.into(),
        }),
        indexes: Some((it.producer, it.consumer)),
        unsignalled: it.unsignalled,
        header_damaged: Some(it.header_damaged),
        bad_slots: it.bad_slots.as_slice().into(),
        ..QueueFacts::default()
    }
}

fn work(ProbedWork { opcode, length }: ProbedWork) -> WorkRequest {
    WorkRequest {
        opcode,
        length,
        wr_id: None,
    }
}

pub fn first_error(it: &FailedWork) -> FirstError {
    let is_send = it.work.opcode.is_some();
    FirstError {
        status: it.status,
        origin: Some(if is_send {
            ErrorOrigin::Requester
        } else {
            ErrorOrigin::Responder
        }),
        time_ns: None,
        work: work(it.work),
        request: None,
        fault: match it.status {
            CompletionStatus::LocLenErr if !is_send => Some(ResponderFault::BadLength),
            CompletionStatus::LocProtErr if !is_send => Some(ResponderFault::BadReceiveWqe),
            _ => None,
        },
        access: None,
        vendor_syndrome: it.vendor_syndrome,
    }
}

pub fn add_to_qp(qp: &Qp, facts: &mut QpFacts) {
    let Some(probed) = &qp.probed else { return };
    if let Some(transport) = probed
        .transport
        .as_ref()
        .filter(|_| !qp.qp_type.is_datagram())
    {
        add_transport(transport, facts);
    }
    if let Some(sends) = &probed.send {
        let mut sends = sends.clone();
        let psns = facts.requester.next_psn.zip(facts.requester.unacked_psn);
        let has_not_started = matches!(qp.state, QpState::Init | QpState::Rtr);
        if has_not_started || psns.is_some_and(|(next, unacked)| next != unacked) {
            sends.depth = sends
                .depth
                .saturating_add(std::mem::take(&mut sends.unsignalled));
        }
        facts.send_queue = ring(&sends);
        facts.requester.oldest = probed.oldest.map(|it| Box::new(work(it)));
    }
    if let Some(receives) = &probed.receive {
        facts.receive_queue = ring(receives);
    }
    // A QP that has been reset since leaves its completions behind.
    if let Some(failure) = probed
        .failure
        .filter(|_| matches!(qp.state, QpState::Err | QpState::Sqe))
    {
        (facts.has_failed, facts.first_error) = (Some(true), Some(first_error(&failure).into()));
    }
}

fn add_transport(it: &ProbedTransport, facts: &mut QpFacts) {
    let left = |budget: Option<RetryBudget>, left| {
        Some(RetryBudget {
            left: Some(left),
            ..budget?
        })
    };
    *facts.requester = Requester {
        start_psn: Some(it.sq_start_psn),
        next_psn: Some(it.next_psn),
        unacked_psn: Some(it.unacked_psn),
        retries: left(facts.requester.retries, it.retries_left),
        rnr_retries: left(facts.requester.rnr_retries, it.rnr_retries_left),
        waits: Some(it.waits),
        running: Some(it.running),
        transmitting: Some(it.transmitting),
        responses_queued: Some(it.responses_queued),
        ..(*facts.requester).clone()
    };
    facts.responder = Responder {
        start_psn: Some(it.rq_start_psn),
        expected_psn: Some(it.expected_psn),
        messages: Some(it.messages),
        awaits_resend: Some(it.awaits_resend),
        busy: Some(it.busy),
        ..facts.responder
    };
}

pub fn add_to_cq(cq: &Cq, mut facts: SharedQueueFacts) -> SharedQueueFacts {
    if let Some(it) = cq.probed.as_deref() {
        facts.queue = ring(&it.ring);
        let ProbedCq {
            receives,
            receiving_qpn,
            armed,
            channel,
            ..
        } = *it;
        facts.completions = CompletionFacts {
            receives,
            receiving_qpn,
            armed,
            channel,
            overtaken: None,
        };
    }
    facts
}

pub fn add_to_srq(srq: &Srq, mut facts: SharedQueueFacts) -> SharedQueueFacts {
    facts.queue = srq.probed.as_deref().map_or(facts.queue, ring);
    facts
}
