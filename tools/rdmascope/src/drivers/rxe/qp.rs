// SPDX-License-Identifier: GPL-2.0

//! The facts of a QP as it is now.

use super::fields::Fields;
use super::{past, queues};
use crate::model::{
    AccessFlags, Path, QpFacts, Requester, Responder, RetryBudget, Waits, WorkRequest,
};
use crate::wire::{self, Opcode, QpState, Queue, TaskState};

/// `listed` has what the RDMA core gives, which the attributes do not repeat.
pub fn facts(fields: Fields, listed: &QpFacts) -> QpFacts {
    let qp = fields.section::<wire::Qp>();
    let ring_bytes = |queue| fields.ring(queue).number::<u64>("ring_bytes");
    let receive_bytes = ring_bytes(Queue::RECV).unwrap_or(0);
    let state_since_ns = fields.section::<wire::Times>().number("state_since_ns");
    let has_failed = fields.section::<wire::FirstError>().has("status");
    // The module that gives a counter would have given the error.
    let would_know = has_failed || fields.section::<wire::Responder>().has("rnr_naks_sent");
    let mut facts = QpFacts {
        state: qp.choice::<u32>("state", QpState::NAMES).map(Into::into),
        state_since_ns,
        send_queue: queues::ring(fields, Queue::SEND),
        receive_queue: queues::ring(fields, Queue::RECV),
        send_cq: qp.number("send_cqn"),
        receive_cq: qp.number("recv_cqn"),
        srq: qp.number("srqn"),
        access: qp.number("access").map(AccessFlags),
        qkey: qp.number("qkey"),
        ring_bytes: ring_bytes(Queue::SEND).map(|bytes| bytes.saturating_add(receive_bytes)),
        path: path(fields),
        requester: Box::new(requester(fields)),
        responder: responder(fields),
        // A module that gives the time leaves the counters out only if they are all 0.
        traffic: state_since_ns.map(|_| past::traffic(fields).unwrap_or_default()),
        drops: past::drops(fields).map(Box::new),
        unmapped_use: past::unmapped_use(fields).map(Box::new),
        has_failed: would_know.then_some(has_failed),
        first_error: past::first_error(fields).map(Box::new),
        undecodable: None,
    };
    if let Fields::Named(_) = fields {
        facts.path.remote_qpn = listed.path.remote_qpn;
        facts.requester.next_psn = listed.requester.next_psn;
        facts.responder.expected_psn = listed.responder.expected_psn;
    }
    facts
}

pub fn path(fields: Fields) -> Path {
    let path = fields.section::<wire::Path>();
    let source = path.gid("sgid");
    Path {
        source,
        source_index: source.and(path.number("sgid_index")),
        destination: path.gid("dgid"),
        destination_lid: None,
        is_presumed: false,
        remote_qpn: path.number("dest_qpn"),
        mtu: path.number("path_mtu"),
        port_mtu: path.number("port_mtu"),
        netdev_mtu: path.number("netdev_mtu"),
    }
}

fn requester(fields: Fields) -> Requester {
    let side = fields.section::<wire::Requester>();
    let retries = |limit, left| {
        Some(RetryBudget {
            limit: side.number(limit)?,
            left: Some(side.number(left)?),
        })
    };
    let waits = side.number("waits").map(wire::Waits).map(waits);
    let task = side.choice("task", TaskState::NAMES).map(TaskState);
    let fenced = side
        .number("sq_next_index")
        .filter(|_| waits.is_some_and(|waits| waits.fence));
    Requester {
        start_psn: side.number("start_psn"),
        next_psn: side.number("next_psn"),
        unacked_psn: side.number("unacked_psn"),
        timeout: side.number("timeout"),
        retries: retries("retry_cnt", "retries_left"),
        rnr_retries: retries("rnr_retry", "rnr_retries_left"),
        max_rd_atomic: side.number("max_rd_atomic"),
        timeouts: side.number("timeouts"),
        rnr_naks: side.number("rnr_naks_received"),
        sequence_naks: side.number("seq_naks_received"),
        waits,
        running: task.map(|task| task != TaskState::IDLE),
        transmitting: side.flag("packets_out"),
        responses_queued: side.flag("packets_queued"),
        oldest: listed_send(fields, |_| true)
            .or_else(|| oldest(fields))
            .map(Box::new),
        fenced: fenced
            .and_then(|index: u32| listed_send(fields, |wqe| wqe.index == index))
            .map(Box::new),
    }
}

fn waits(bits: wire::Waits) -> Waits {
    use wire::Waits as Bits;

    Waits {
        fence: bits.contains(Bits::FENCE),
        read_limit: bits.contains(Bits::RD_ATOMIC),
        rnr_timer: bits.contains(Bits::RNR_TIMER),
        other: bits.0 & !(Bits::FENCE.0 | Bits::RD_ATOMIC.0 | Bits::RNR_TIMER.0) != 0,
    }
}

/// The first `wanted` one of the sends that a raw record lists.
fn listed_send(fields: Fields, wanted: impl Fn(&wire::Wqe) -> bool) -> Option<WorkRequest> {
    let Fields::Raw(record) = fields else {
        return None;
    };
    let mut sends = record.ring(Queue::SEND)?.entries().map(|entry| entry.wqe);
    sends.find(wanted).map(|wqe| WorkRequest {
        opcode: wqe.opcode.map(|opcode| opcode.0.into()),
        length: Some(wqe.length),
        wr_id: wqe.wr_id,
    })
}

fn oldest(fields: Fields) -> Option<WorkRequest> {
    let oldest = fields.section::<wire::Oldest>();
    Some(WorkRequest {
        opcode: Some(oldest.choice::<u32>("opcode", Opcode::NAMES)?.into()),
        length: oldest.number("length"),
        wr_id: None,
    })
}

fn responder(fields: Fields) -> Responder {
    let side = fields.section::<wire::Responder>();
    let task = side.choice("task", TaskState::NAMES).map(TaskState);
    let busy = task.zip(side.flag("packets_queued"));
    Responder {
        start_psn: side.number("start_psn"),
        expected_psn: side.number("expected_psn"),
        max_dest_rd_atomic: None,
        messages: side.number("msn"),
        rnr_naks: side.number("rnr_naks_sent"),
        sequence_naks: side.number("seq_naks_sent"),
        awaits_resend: side.flag("sent_psn_nak"),
        busy: busy.map(|(task, queued)| queued || task != TaskState::IDLE),
    }
}
