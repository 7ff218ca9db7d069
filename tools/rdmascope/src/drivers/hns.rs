// SPDX-License-Identifier: GPL-2.0

//! HiSilicon's HIP08 and HIP09. The fields are those of the driver's `hns_roce_hw_v2.h`.

use super::context::{agree, join_cqs, layout, plausible, Context, Decoded, Field, Listed, Order};
use super::{generic, Basis, Driver};
use crate::model::{
    mtu_bytes, Cq, CqCondition, Device, DeviceFacts, ObjectKind, PortEvent as Event, Qp, QpFacts,
    QpState, QpType, Quirks, SharedQueueFacts, Srq,
};

layout!(qpc {
    SQ_SHIFT "sq_shift" 136 / 4,
    RQ_SHIFT "rq_shift" 140 / 4,
    GMV_IDX "gmv_idx" 144 / 16,
    MTU "mtu" 188 / 4,
    AT "at" 219 / 5,
    DGID "dgid" 224 / 128,
    DQPN "dqpn" 416 / 24,
    SQ_TX_ERR "sq_tx_err" 440 / 1,
    SQ_RX_ERR "sq_rx_err" 441 / 1,
    RQ_TX_ERR "rq_tx_err" 442 / 1,
    RQ_RX_ERR "rq_rx_err" 443 / 1,
    QP_ST "qp_st" 477 / 3,
    SRQN "srqn" 576 / 24,
    SRQ_EN "srq_en" 600 / 1,
    RRE "rre" 601 / 1,
    RWE "rwe" 602 / 1,
    ATE "ate" 603 / 1,
    RX_CQN "rx_cqn" 608 / 24,
    MIN_RNR_TIME "min_rnr_time" 635 / 5,
    RQ_PRODUCER_IDX "rq_producer_idx" 640 / 16,
    RQ_CONSUMER_IDX "rq_consumer_idx" 656 / 16,
    RX_REQ_EPSN "rx_req_epsn" 840 / 24,
    SQ_PRODUCER_IDX "sq_producer_idx" 1248 / 16,
    SQ_CONSUMER_IDX "sq_consumer_idx" 1264 / 16,
    SQ_CUR_PSN "sq_cur_psn" 1352 / 24,
    RETRY_NUM_INIT "retry_num_init" 1688 / 3,
    RETRY_CNT "retry_cnt" 1693 / 3,
    RX_ACK_EPSN "rx_ack_epsn" 1920 / 24,
    RNR_NUM_INIT "rnr_num_init" 1944 / 3,
    RNR_CNT "rnr_cnt" 1947 / 3,
    TX_CQN "tx_cqn" 1984 / 24,
    ERR_TYPE "err_type" 2009 / 7,
});

layout!(cqc {
    CQ_ST "cq_st" 0 / 2,
    SHIFT "shift" 8 / 5,
    CQN "cqn" 32 / 24,
    CQ_PRODUCER_IDX "cq_producer_idx" 192 / 24,
    CQ_CONSUMER_IDX "cq_consumer_idx" 224 / 24,
});

layout!(mpt {
    ST "st" 0 / 2,
    ATOMIC_EN "atomic_en" 36 / 1,
    RR_EN "rr_en" 37 / 1,
    RW_EN "rw_en" 38 / 1,
    LW_EN "lw_en" 39 / 1,
    LEN "len" 128 / 64,
    LKEY "lkey" 192 / 32,
    VA "va" 224 / 64,
});

layout!(srqc {
    SRQ_ST "srq_st" 0 / 2,
    SHIFT "shift" 4 / 4,
    SRQN "srqn" 8 / 24,
    LIMIT_WL "limit_wl" 32 / 16,
    PRODUCER_IDX "producer_idx" 96 / 16,
    CONSUMER_IDX "consumer_idx" 112 / 16,
});

/// A QP's context, without and with the state of congestion control that follows it.
const QP_LENGTHS: &[usize] = &[512, 576];
const OTHER_LENGTHS: &[usize] = &[64];
const VALID: u32 = 1;

pub struct Hns;

/// Nothing for a record of another length: Linux 6.1 sends a list of chosen fields.
fn open<'a>(raw: &'a [u8], lengths: &[usize], fields: &'static [Field]) -> Option<Context<'a>> {
    let context = Context::new(raw, Order::Little, fields).ok();
    context.filter(|_| lengths.contains(&raw.len()))
}

fn check_qp<'a>(qp: &Qp, context: Context<'a>) -> Decoded<'a> {
    let state = match context.get(qpc::QP_ST) {
        7 => QpState::Sqd,
        same => same.into(),
    };
    agree("state", state, qp.state)?;
    agree("remote QPN", context.get(qpc::DQPN), qp.remote_qpn).map(|()| context)
}

fn check_cq<'a>(cq: &Cq, context: Context<'a>) -> Decoded<'a> {
    let size = 1_u64 << context.get(cqc::SHIFT);
    let listed = cq
        .driver
        .number("cq_depth")
        .unwrap_or(u64::from(cq.cqe) + 1);
    agree("size", size, listed).map(|()| context)
}

fn check_srq<'a>(srq: &Srq, context: Context<'a>) -> Decoded<'a> {
    agree("SRQN", context.get(srqc::SRQN), srq.driver.number("srqn"))?;
    let size = 1_u64 << context.get(srqc::SHIFT);
    agree("size", size, srq.driver.number("wqe_cnt")).map(|()| context)
}

/// The facts of a CQ or an SRQ whose record says so, or is not believed, or is absent.
fn shared_queue(
    decoded: Option<Decoded>,
    capacity: Option<u32>,
    read: impl FnOnce(Context, &mut SharedQueueFacts),
) -> SharedQueueFacts {
    let mut facts = SharedQueueFacts::default();
    facts.queue.capacity = capacity;
    match decoded {
        Some(Ok(context)) => read(context, &mut facts),
        Some(Err(reason)) => facts.undecodable = Some(reason),
        None => {}
    }
    facts
}

impl Driver for Hns {
    fn drives(&self, device: &Device) -> bool {
        matches!(device.driver.as_deref(), Some("hns" | "hns3"))
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            card_records: Some("hns"),
            header_room: Some(96),
            counters: &[
                (Event::Congestion, "rx_cnp_pkt"),
                (Event::PacketSent, "tx_pkt"),
                (Event::PacketReceived, "rx_pkt"),
                (Event::Paused, "mac_rx_pfc_pri*_pkt_num"),
            ],
            ..Quirks::NONE
        }
    }

    fn reads_records(&self, kind: ObjectKind, _basis: Basis) -> bool {
        matches!(kind, ObjectKind::Qp | ObjectKind::Cq | ObjectKind::Srq)
    }

    fn reads_attribute(&self, name: &str) -> bool {
        matches!(
            name,
            "sq_wqe_cnt" | "rq_wqe_cnt" | "wqe_cnt" | "cq_depth" | "srqn"
        )
    }

    fn context<'a>(&self, object: Listed<'a>) -> Option<Decoded<'a>> {
        Some(match object {
            Listed::Qp(qp) => check_qp(qp, open(qp.raw.as_ref()?, QP_LENGTHS, qpc::ALL)?),
            Listed::Cq(cq) => check_cq(cq, open(cq.raw.as_ref()?, OTHER_LENGTHS, cqc::ALL)?),
            Listed::Srq(srq) => check_srq(srq, open(srq.raw.as_ref()?, OTHER_LENGTHS, srqc::ALL)?),
            Listed::Mr(mr) => {
                let context = open(mr.raw.as_ref()?, OTHER_LENGTHS, mpt::ALL)?;
                agree("key", context.get(mpt::LKEY), mr.lkey).map(|()| context)
            }
        })
    }

    fn qp(&self, qp: &Qp, basis: Basis, facts: &mut QpFacts) {
        let size = |name| qp.driver.number(name).filter(|&size| size > 0);
        let (sends, receives) = (&mut facts.send_queue, &mut facts.receive_queue);
        sends.capacity = size("sq_wqe_cnt").or(sends.capacity);
        receives.capacity = size("rq_wqe_cnt").or(receives.capacity);
        let context = match self.context(Listed::Qp(qp)) {
            Some(Ok(context)) => context,
            Some(Err(reason)) => return facts.undecodable = Some(reason),
            None => return,
        };
        let ends = [qpc::SQ_PRODUCER_IDX, qpc::SQ_CONSUMER_IDX];
        sends.fill = plausible(context.fill(ends, 16, qpc::SQ_SHIFT));
        if context.get(qpc::SRQ_EN) == 0 {
            let ends = [qpc::RQ_PRODUCER_IDX, qpc::RQ_CONSUMER_IDX];
            receives.fill = plausible(context.fill(ends, 16, qpc::RQ_SHIFT));
        }
        if !generic::has_had_a_peer(qp) || facts.path.remote_qpn.is_none() {
            return;
        }
        facts.path.mtu = mtu_bytes(context.get(qpc::MTU));
        facts.path.destination = context.gid(qpc::DGID);
        facts.path.source_index = context.get(qpc::GMV_IDX).try_into().ok();
        facts.access = Some(context.access(qpc::RWE, qpc::RRE, qpc::ATE));
        // `at` is left alone: HIP08 adds 10 to it, and nothing here tells the two chips apart.
        if qp.qp_type == QpType::Rc && qp.state != QpState::Rtr {
            let requester = &mut facts.requester;
            requester.retries = context.retries(qpc::RETRY_NUM_INIT, qpc::RETRY_CNT);
            requester.rnr_retries = context.retries(qpc::RNR_NUM_INIT, qpc::RNR_CNT);
            if basis == Basis::Records {
                requester.unacked_psn = Some(context.get(qpc::RX_ACK_EPSN));
            }
        }
    }

    fn cq(&self, cq: &Cq, _basis: Basis) -> SharedQueueFacts {
        let capacity = cq.driver.number("cq_depth");
        shared_queue(self.context(Listed::Cq(cq)), capacity, |context, facts| {
            let ends = [cqc::CQ_PRODUCER_IDX, cqc::CQ_CONSUMER_IDX];
            facts.queue.fill = plausible(context.fill(ends, 24, cqc::SHIFT));
            facts.condition = Some(match (context.get(cqc::CQ_ST), facts.queue.fill) {
                (VALID, Some(_)) => CqCondition::Sound,
                (VALID, None) => CqCondition::Lapped,
                _ => CqCondition::Failed,
            });
        })
    }

    fn srq(&self, srq: &Srq, _basis: Basis) -> SharedQueueFacts {
        let capacity = srq.driver.number("wqe_cnt");
        shared_queue(
            self.context(Listed::Srq(srq)),
            capacity,
            |context, facts| {
                let ends = [srqc::PRODUCER_IDX, srqc::CONSUMER_IDX];
                facts.queue.fill = plausible(context.fill(ends, 16, srqc::SHIFT));
            },
        )
    }

    fn join(&self, device: &Device, facts: &mut DeviceFacts) {
        let fields = [qpc::TX_CQN, qpc::RX_CQN];
        join_cqs(self, device, facts, fields, |context| {
            Some(context.get(cqc::CQN))
        });
    }
}
