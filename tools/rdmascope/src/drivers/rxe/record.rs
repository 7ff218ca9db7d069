// SPDX-License-Identifier: GPL-2.0

//! Facts from rxe's raw records. A record that cannot be decoded changes none, and gives the reason.

use crate::drivers::Basis;
use crate::model::{
    AccessFlags, ErrorOrigin, Fill, FirstError, Path, QpFacts, QueueFacts, Requester, Responder,
    Retries, SharedQueueFacts, Waits, WorkRequest,
};
use crate::wire::{self, Queue, Record, RingState, RingView, Section, Side, SlotState, TaskState};

type Decoded<T> = Result<T, Box<str>>;

fn parse(raw: &[u8]) -> Decoded<Record<'_>> {
    Record::parse(raw).map_err(|error| error.to_string().into())
}

fn section<S: Section>(record: &Record) -> Decoded<S> {
    let absent = || format!("the record has no {} section", S::LAYOUT.name).into();
    record.get().ok_or_else(absent)
}

fn ring<'a>(record: &Record<'a>, queue: Queue) -> Decoded<RingView<'a>> {
    let absent = || format!("the record has no {queue} ring").into();
    record.ring(queue).ok_or_else(absent)
}

pub fn qp(raw: &[u8], basis: Basis, facts: &mut QpFacts) -> Decoded<()> {
    let record = parse(raw)?;
    let path = path(section(&record)?);
    if basis == Basis::Lists {
        (facts.path.source, facts.path.destination) = (path.source, path.destination);
        facts.path.source_index = path.source_index;
        return Ok(());
    }
    let qp: wire::Qp = section(&record)?;
    let sends = ring(&record, Queue::SEND)?;
    let error = record.get().map(first_error);
    *facts = QpFacts {
        state: Some(u32::from(qp.state.0).into()),
        send_queue: queue(sends),
        receive_queue: record.ring(Queue::RECV).map(queue).unwrap_or_default(),
        send_cq: Some(qp.send_cqn),
        receive_cq: Some(qp.recv_cqn),
        srq: qp.srqn,
        access: Some(AccessFlags(qp.access.0)),
        ring_bytes: facts.ring_bytes,
        path,
        requester: requester(section(&record)?, sends),
        responder: responder(section(&record)?),
        has_failed: Some(error.is_some()),
        first_error: error.map(Box::new),
        ..QpFacts::default()
    };
    Ok(())
}

pub fn shared_queue(raw: &[u8], which: Queue, facts: &mut SharedQueueFacts) -> Decoded<()> {
    let record = parse(raw)?;
    let entries = ring(&record, which)?;
    if which == Queue::CQ {
        facts.overruns = Some(section::<wire::Cq>(&record)?.overruns);
    }
    facts.queue = queue(entries);
    Ok(())
}

fn queue(view: RingView) -> QueueFacts {
    let ring = view.ring;
    let slots = view.entries().map(|entry| entry.wqe);
    QueueFacts {
        fill: Some(Fill {
            depth: ring.depth.into(),
            capacity: ring.capacity.into(),
        }),
        indexes: Some((ring.producer_index, ring.consumer_index)),
        header_damaged: Some(ring.ring_state == RingState::MALFORMED),
        bad_slots: slots
            .filter(|wqe| wqe.slot == SlotState::MALFORMED)
            .map(|wqe| wqe.index)
            .collect(),
    }
}

fn path(path: wire::Path) -> Path {
    Path {
        source: path.sgid.map(|gid| gid.0.into()),
        source_index: path.sgid.map(|_| path.sgid_index),
        destination: path.dgid.map(|gid| gid.0.into()),
        remote_qpn: path.dest_qpn,
        mtu: path.path_mtu,
        port_mtu: Some(path.port_mtu),
        netdev_mtu: path.netdev_mtu,
    }
}

fn requester(side: wire::Requester, sends: RingView) -> Requester {
    use wire::Waits as Bits;

    let waits = Waits {
        fence: side.waits.contains(Bits::FENCE),
        read_limit: side.waits.contains(Bits::RD_ATOMIC),
        rnr_timer: side.waits.contains(Bits::RNR_TIMER),
        other: side.waits.0 & !(Bits::FENCE.0 | Bits::RD_ATOMIC.0 | Bits::RNR_TIMER.0) != 0,
    };
    let slots = || sends.entries().map(|entry| entry.wqe);
    let work = |wqe: wire::Wqe| {
        Box::new(WorkRequest {
            opcode: wqe.opcode.map(|opcode| opcode.0.into()),
            length: Some(wqe.length),
            wr_id: wqe.wr_id,
        })
    };
    Requester {
        start_psn: Some(side.start_psn),
        next_psn: Some(side.next_psn),
        unacked_psn: Some(side.unacked_psn),
        timeout: Some(side.timeout),
        retries: Some(Retries {
            limit: side.retry_cnt,
            left: side.retries_left,
        }),
        rnr_retries: Some(Retries {
            limit: side.rnr_retry,
            left: side.rnr_retries_left,
        }),
        max_rd_atomic: Some(side.max_rd_atomic),
        timeouts: Some(side.timeouts),
        rnr_naks: Some(side.rnr_naks_received),
        sequence_naks: Some(side.seq_naks_received),
        waits: Some(waits),
        running: Some(side.task != TaskState::IDLE),
        transmitting: Some(side.packets_out > 0),
        responses_queued: Some(side.packets_queued > 0),
        oldest: slots().next().map(work),
        fenced: slots()
            .find(|wqe| waits.fence && wqe.index == side.sq_next_index)
            .map(work),
    }
}

fn responder(side: wire::Responder) -> Responder {
    Responder {
        start_psn: Some(side.start_psn),
        expected_psn: Some(side.expected_psn),
        messages: Some(side.msn),
        rnr_naks: Some(side.rnr_naks_sent),
        sequence_naks: Some(side.seq_naks_sent),
        awaits_resend: Some(side.sent_psn_nak),
        busy: Some(side.packets_queued > 0 || side.task != TaskState::IDLE),
    }
}

fn first_error(error: wire::FirstError) -> FirstError {
    FirstError {
        status: error.status.0.into(),
        origin: match error.side {
            Side::REQUESTER => Some(ErrorOrigin::Requester),
            Side::RESPONDER => Some(ErrorOrigin::Responder),
            Side::NETDEV => Some(ErrorOrigin::Link),
            _ => None,
        },
        time_ns: Some(error.time_ns),
        work: WorkRequest {
            opcode: error.opcode.map(|opcode| opcode.0.into()),
            length: error.length,
            wr_id: error.wr_id,
        },
        request: error.request.map(|request| u32::from(request.0).into()),
        fault: error.cause.map(|cause| u32::from(cause.0).into()),
        access: None,
    }
}
