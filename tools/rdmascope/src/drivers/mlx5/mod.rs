// SPDX-License-Identifier: GPL-2.0

//! NVIDIA's ConnectX-4 and later. The fields are those of `<linux/mlx5/mlx5_ifc.h>`.
//!
//! No source in the kernel says that a dump holds a query's output, so each is checked against
//! the kernel's own list before it is believed.

pub mod entries;
pub mod logged;
pub mod rings;
mod segments;

use super::context::{agree, join_cqs, layout, plausible, Context, Decoded, Field, Listed, Order};
use super::{generic, Basis, Driver};
use crate::model::{
    mtu_bytes, Cq, CqCondition, Device, DeviceFacts, Mr, ObjectKind, PortEvent as Event, Qp,
    QpFacts, QpState, QpType, Quirks, SharedQueueFacts,
};

layout!(qpc {
    STATE "state" 0 / 4,
    ST "st" 0x8 / 8,
    MTU "mtu" 0x40 / 3,
    LOG_RQ_SIZE "log_rq_size" 0x49 / 4,
    NO_SQ "no_sq" 0x50 / 1,
    LOG_SQ_SIZE "log_sq_size" 0x51 / 4,
    REMOTE_QPN "remote_qpn" 0xa8 / 24,
    GRH "grh" 0xe8 / 1,
    RLID "rlid" 0xf0 / 16,
    ACK_TIMEOUT "ack_timeout" 0x100 / 5,
    SRC_ADDR_INDEX "src_addr_index" 0x108 / 8,
    RGID_RIP "rgid_rip" 0x140 / 128,
    VHCA_PORT_NUM "vhca_port_num" 0x1e8 / 8,
    RETRY_COUNT "retry_count" 0x38d / 3,
    RNR_RETRY "rnr_retry" 0x390 / 3,
    CUR_RNR_RETRY "cur_rnr_retry" 0x395 / 3,
    CUR_RETRY_COUNT "cur_retry_count" 0x398 / 3,
    NEXT_SEND_PSN "next_send_psn" 0x3c8 / 24,
    CQN_SND "cqn_snd" 0x3e8 / 24,
    LAST_ACKED_PSN "last_acked_psn" 0x448 / 24,
    RRE "rre" 0x490 / 1,
    RWE "rwe" 0x491 / 1,
    RAE "rae" 0x492 / 1,
    MIN_RNR_NAK "min_rnr_nak" 0x4a3 / 5,
    NEXT_RCV_PSN "next_rcv_psn" 0x4a8 / 24,
    CQN_RCV "cqn_rcv" 0x4e8 / 24,
    RQ_TYPE "rq_type" 0x565 / 3,
    HW_SQ_WQEBB_COUNTER "hw_sq_wqebb_counter" 0x5a0 / 16,
    SW_SQ_WQEBB_COUNTER "sw_sq_wqebb_counter" 0x5b0 / 16,
    HW_RQ_COUNTER "hw_rq_counter" 0x5c0 / 32,
    SW_RQ_COUNTER "sw_rq_counter" 0x5e0 / 32,
});

layout!(cqc {
    STATUS "status" 0 / 4,
    OI "oi" 0xe / 1,
    LOG_CQ_SIZE "log_cq_size" 0x63 / 5,
    CONSUMER_COUNTER "consumer_counter" 0x148 / 24,
    PRODUCER_COUNTER "producer_counter" 0x168 / 24,
});

layout!(mkc {
    FREE "free" 0x1 / 1,
    A "a" 0x11 / 1,
    RW "rw" 0x12 / 1,
    RR "rr" 0x13 / 1,
    LW "lw" 0x14 / 1,
    LR "lr" 0x15 / 1,
    MKEY_7_0 "mkey_7_0" 0x38 / 8,
    LENGTH64 "length64" 0x60 / 1,
    START_ADDR "start_addr" 0x80 / 64,
    LEN "len" 0xc0 / 64,
});

/// Where the context is in the output of `QUERY_QP`, and of `QUERY_CQ` and `QUERY_MKEY`.
const QPC_OFFSET: usize = 24;
const CONTEXT_OFFSET: usize = 16;
const CQ_OVERFLOW: u32 = 9;
/// The `rq_type` of a QP that has a receive queue of its own.
const OWN_RQ: u32 = 0;

pub struct Mlx5;

const QUIRKS: Quirks = Quirks {
    unlisted_queues: Some("DEVX"),
    card_records: Some("mlx5"),
    header_room: Some(96),
    hides_no_reads: true,
    counters: &[
        (Event::NoReceive, "out_of_buffer"),
        (Event::RnrNak, "rnr_nak_retry_err"),
        (Event::Timeout, "local_ack_timeout_err"),
        (Event::Timeout, "roce_adp_retrans"),
        (Event::GaveUp, "req_transport_retries_exceeded"),
        (Event::GaveUpOnRnr, "req_rnr_retries_exceeded"),
        (Event::Refused, "req_remote_access_errors"),
        (Event::Refused, "req_remote_invalid_request"),
        (Event::OutOfSequence, "out_of_sequence"),
        (Event::SequenceNak, "packet_seq_err"),
        (Event::Congestion, "rp_cnp_handled"),
        (Event::Congestion, "np_ecn_marked_roce_packets"),
        (Event::Paused, "rx_prio*_pause"),
        (Event::Paused, "rx_pause_ctrl_phy"),
        (Event::TimePaused, "rx_prio*_pause_duration"),
        (Event::TimePaused, "rx_global_pause_duration"),
        (Event::Discard, "rx_discards_phy"),
    ],
    ..Quirks::NONE
};

fn open<'a>(dump: &'a [u8], offset: usize, fields: &'static [Field]) -> Decoded<'a> {
    let (index, output) = segments::resource(dump)?;
    let mut context = Context::new(output.get(offset..).unwrap_or_default(), Order::Big, fields)?;
    context.index = Some(index);
    Ok(context)
}

fn qp_context<'a>(qp: &Qp, dump: &'a [u8]) -> Decoded<'a> {
    let context = open(dump, QPC_OFFSET, qpc::ALL)?;
    let state = match context.get(qpc::STATE) {
        4 => QpState::Sqe,
        5 | 7 => QpState::Sqd,
        same => same.into(),
    };
    agree("index", context.index.unwrap_or(0), qp.id)?;
    agree("state", state, qp.state)?;
    agree("remote QPN", context.get(qpc::REMOTE_QPN), qp.remote_qpn)?;
    if state != QpState::Reset {
        agree("port", context.get(qpc::VHCA_PORT_NUM), qp.port)?;
    }
    Ok(context)
}

fn cq_context<'a>(cq: &Cq, dump: &'a [u8]) -> Decoded<'a> {
    let context = open(dump, CONTEXT_OFFSET, cqc::ALL)?;
    let size = 1_u64 << context.get(cqc::LOG_CQ_SIZE);
    agree("size", size, u64::from(cq.cqe) + 1).map(|()| context)
}

fn mr_context<'a>(mr: &Mr, dump: &'a [u8]) -> Decoded<'a> {
    let context = open(dump, CONTEXT_OFFSET, mkc::ALL)?;
    let index = mr.lkey.map(|key| key >> 8);
    agree("index", context.index.unwrap_or(0), index)?;
    if context.get(mkc::LENGTH64) == 0 {
        agree("length", context.wide(mkc::LEN), mr.length)?;
    }
    Ok(context)
}

/// Whether the card writes to `cq` without regard to what has been polled, if its context tells.
pub fn ignores_overruns(cq: &Cq) -> Option<bool> {
    Some(cq_context(cq, cq.raw.as_ref()?).ok()?.get(cqc::OI) != 0)
}

impl Driver for Mlx5 {
    fn drives(&self, device: &Device) -> bool {
        // Without ib_uverbs, the name is that of the PCI function's driver.
        matches!(device.driver.as_deref(), Some("mlx5" | "mlx5_core"))
    }

    fn quirks(&self) -> Quirks {
        QUIRKS
    }

    fn reads_records(&self, kind: ObjectKind, _basis: Basis) -> bool {
        matches!(kind, ObjectKind::Qp | ObjectKind::Cq)
    }

    fn context<'a>(&self, object: Listed<'a>) -> Option<Decoded<'a>> {
        match object {
            // The card knows these by other numbers, or as separate queues.
            Listed::Qp(qp)
                if matches!(qp.qp_type, QpType::Smi | QpType::Gsi | QpType::RawPacket) =>
            {
                None
            }
            Listed::Qp(qp) => Some(qp_context(qp, qp.raw.as_ref()?)),
            Listed::Cq(cq) => Some(cq_context(cq, cq.raw.as_ref()?)),
            Listed::Mr(mr) => Some(mr_context(mr, mr.raw.as_ref()?)),
            Listed::Srq(_) => None,
        }
    }

    fn record(&self, object: Listed, context: Vec<u8>, index: Option<u32>) -> Vec<u8> {
        let offset = match object {
            Listed::Qp(_) => QPC_OFFSET,
            _ => CONTEXT_OFFSET,
        };
        segments::dump(index.unwrap_or(0), &[vec![0; offset], context].concat())
    }

    fn qp(&self, qp: &Qp, basis: Basis, facts: &mut QpFacts) {
        let context = match self.context(Listed::Qp(qp)) {
            Some(Ok(context)) => context,
            Some(Err(reason)) => return facts.undecodable = Some(reason),
            None => return,
        };
        if context.get(qpc::NO_SQ) == 0 {
            // In blocks of 64 bytes, of which a work request takes one or a few.
            let ends = [qpc::SW_SQ_WQEBB_COUNTER, qpc::HW_SQ_WQEBB_COUNTER];
            facts.send_queue.fill = plausible(context.fill(ends, 16, qpc::LOG_SQ_SIZE));
        }
        if context.get(qpc::RQ_TYPE) == OWN_RQ {
            let ends = [qpc::SW_RQ_COUNTER, qpc::HW_RQ_COUNTER];
            facts.receive_queue.fill = plausible(context.fill(ends, 16, qpc::LOG_RQ_SIZE));
        }
        if !generic::has_had_a_peer(qp) || facts.path.remote_qpn.is_none() {
            return;
        }
        let path = &mut facts.path;
        path.mtu = mtu_bytes(context.get(qpc::MTU));
        path.destination = context.gid(qpc::RGID_RIP);
        match path.destination {
            Some(_) => path.source_index = Some(context.byte(qpc::SRC_ADDR_INDEX)),
            None => {
                path.destination_lid = Some(context.get(qpc::RLID) as u16).filter(|&it| it != 0)
            }
        }
        facts.access = Some(context.access(qpc::RWE, qpc::RRE, qpc::RAE));
        if qp.qp_type == QpType::Rc && qp.state != QpState::Rtr {
            let requester = &mut facts.requester;
            requester.timeout = Some(context.byte(qpc::ACK_TIMEOUT));
            requester.retries = context.retries(qpc::RETRY_COUNT, qpc::CUR_RETRY_COUNT);
            requester.rnr_retries = context.retries(qpc::RNR_RETRY, qpc::CUR_RNR_RETRY);
            if basis == Basis::Records {
                requester.unacked_psn = Some((context.get(qpc::LAST_ACKED_PSN) + 1) & 0xff_ffff);
            }
        }
    }

    fn cq(&self, cq: &Cq, _basis: Basis) -> SharedQueueFacts {
        let mut facts = SharedQueueFacts::default();
        match self.context(Listed::Cq(cq)) {
            Some(Ok(context)) => {
                let ends = [cqc::PRODUCER_COUNTER, cqc::CONSUMER_COUNTER];
                // UCX then records nothing of what it polls.
                let fill = plausible(context.fill(ends, 24, cqc::LOG_CQ_SIZE));
                facts.queue.fill = fill.filter(|_| context.get(cqc::OI) == 0);
                facts.condition = Some(match context.get(cqc::STATUS) {
                    0 => CqCondition::Sound,
                    CQ_OVERFLOW => CqCondition::Overflowed,
                    _ => CqCondition::Failed,
                });
            }
            Some(Err(reason)) => facts.undecodable = Some(reason),
            None => {}
        }
        facts
    }

    fn join(&self, device: &Device, facts: &mut DeviceFacts) {
        let fields = [qpc::CQN_SND, qpc::CQN_RCV];
        join_cqs(self, device, facts, fields, |context| context.index);
    }
}
