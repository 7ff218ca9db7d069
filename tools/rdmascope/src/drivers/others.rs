// SPDX-License-Identifier: GPL-2.0

//! The drivers that have counters, quirks and a few named attributes, and no record to decode.

use super::{Basis, Driver};
use crate::model::{
    AttributeValue, Attributes, Cq, CqCondition, Device, Fill, PortEvent as Event, Qp, QpFacts,
    QpState, QpType, Quirks, SharedQueueFacts, Srq,
};

pub struct Described(&'static str, Quirks);

impl Driver for Described {
    fn drives(&self, device: &Device) -> bool {
        device.driver.as_deref() == Some(self.0)
    }

    fn quirks(&self) -> Quirks {
        self.1
    }
}

pub const EFA: Described = Described(
    "efa",
    Quirks {
        stale_psns: true,
        counters: &[
            (Event::Timeout, "retrans_timeout_events"),
            (Event::PeerUnresponsive, "unresponsive_remote_events"),
            (Event::PeerUnresponsive, "impaired_remote_conn_events"),
            (Event::Discard, "rx_drops"),
            (Event::PacketSent, "tx_pkts"),
            (Event::PacketReceived, "rx_pkts"),
        ],
        ..Quirks::NONE
    },
);

pub const HFI1: Described = Described(
    "hfi1",
    Quirks {
        counters: &[(Event::RnrNak, "RnrNak"), (Event::Timeout, "RcTimeOut")],
        ..Quirks::NONE
    },
);

pub const IRDMA: Described = Described(
    "irdma",
    Quirks {
        stale_psns: true,
        header_room: Some(0),
        counters: &[
            (Event::NoReceive, "RNR sent"),
            (Event::RnrNak, "RNR received"),
            (Event::Timeout, "RTO"),
            (Event::OutOfSequence, "Rcvd Out of order packets"),
            (Event::SequenceNak, "Nak Sequence Error"),
            (Event::Congestion, "cnpHandled"),
            (Event::Congestion, "RxECNMrkd"),
            (Event::Paused, "rx_priority_*_xoff.nic"),
            (Event::PacketSent, "ip*OutPkts"),
            (Event::PacketReceived, "ip*InPkts"),
        ],
        ..Quirks::NONE
    },
);

pub const MANA: Described = Described(
    "mana",
    Quirks {
        lacks_query: true,
        header_room: Some(0),
        counters: &[
            (Event::NoReceive, "responder_rnr_nak"),
            (Event::RnrNak, "requester_rnr_nak"),
            (Event::Timeout, "requester_timeout"),
            (Event::GaveUp, "requester_retries_exceeded"),
            (Event::Refused, "nak_access_error"),
            (Event::OutOfSequence, "responder_oos"),
            (Event::SequenceNak, "requester_oos_nak"),
            (Event::Congestion, "received_cnps"),
            (Event::PacketSent, "tx_packets"),
            (Event::PacketReceived, "rx_packets"),
        ],
        gauges: &["current_rate"],
        ..Quirks::NONE
    },
);

pub const ERDMA: Described = Described(
    "erdma",
    Quirks {
        header_room: Some(0),
        ..Quirks::NONE
    },
);

pub const IONIC: Described = Described(
    "ionic",
    Quirks {
        header_room: Some(96),
        ..Quirks::NONE
    },
);

/// Broadcom's NetXtreme-E.
pub struct BnxtRe;

fn sized(capacity: Option<u32>) -> SharedQueueFacts {
    let mut facts = SharedQueueFacts::default();
    facts.queue.capacity = capacity;
    facts
}

impl Driver for BnxtRe {
    fn drives(&self, device: &Device) -> bool {
        matches!(device.driver.as_deref(), Some("bnxt_re" | "bnxt_en"))
    }

    fn quirks(&self) -> Quirks {
        Quirks {
            header_room: Some(96),
            // It shifts the field, and then masks it as if it had not.
            misreports_mtu: true,
            // Each has its name up to Linux 6.12, and then the one that it took from mlx5.
            counters: &[
                (Event::NoReceive, "rx_out_of_buffer"),
                (Event::NoReceive, "out_of_buffer"),
                (Event::RnrNak, "rnr_naks_rcvd"),
                (Event::RnrNak, "rnr_nak_retry_err"),
                (Event::Timeout, "to_retransmits"),
                (Event::Timeout, "local_ack_timeout_err"),
                (Event::Refused, "remote_access_err"),
                (Event::Refused, "req_remote_access_errors"),
                (Event::OutOfSequence, "oos_drop_count"),
                (Event::OutOfSequence, "out_of_sequence"),
                (Event::SequenceNak, "seq_err_naks_rcvd"),
                (Event::SequenceNak, "packet_seq_err"),
                (Event::Congestion, "rx_cnp_pkts"),
                (Event::Congestion, "rp_cnp_handled"),
                (Event::Congestion, "rx_ecn_marked_pkts"),
                (Event::Congestion, "np_ecn_marked_roce_packets"),
                (Event::GaveUp, "max_retry_exceeded"),
                (Event::PacketSent, "tx_pkts"),
                (Event::PacketReceived, "rx_pkts"),
                (Event::Paused, "rx_pfc_ena_frames_pri*"),
            ],
            gauges: &["active_*", "watermark_*"],
            ..Quirks::NONE
        }
    }

    fn reads_attribute(&self, name: &str) -> bool {
        matches!(
            name,
            "sq_max_wqe" | "rq_max_wqe" | "max_wqe" | "cq_depth" | "timeout"
        )
    }

    fn qp(&self, qp: &Qp, _basis: Basis, facts: &mut QpFacts) {
        let size = |name| qp.driver.number(name).filter(|&size| size > 0);
        facts.send_queue.capacity = size("sq_max_wqe").or(facts.send_queue.capacity);
        facts.receive_queue.capacity = size("rq_max_wqe").or(facts.receive_queue.capacity);
        if (qp.qp_type, qp.state) == (QpType::Rc, QpState::Rts) {
            facts.requester.timeout = facts.requester.timeout.or(qp.driver.number("timeout"));
        }
    }

    fn cq(&self, cq: &Cq, _basis: Basis) -> SharedQueueFacts {
        sized(cq.driver.number("cq_depth"))
    }

    fn srq(&self, srq: &Srq, _basis: Basis) -> SharedQueueFacts {
        sized(srq.driver.number("max_wqe"))
    }
}

/// Chelsio's iWARP cards, which name the rings of the kernel's own QPs and CQs.
pub struct Cxgb4;

/// The names repeat: the send queue's come first, and then the receive queue's.
fn nth_ring(attributes: &Attributes, nth: usize) -> Option<Fill> {
    let number = |wanted: &str| {
        let mut named = attributes.iter().filter(|(name, _)| ***name == *wanted);
        match named.nth(nth)?.1 {
            AttributeValue::Number(number) => Some(number),
            _ => None,
        }
    };
    Some(Fill {
        depth: number("in_use")?,
        capacity: number("size")?,
    })
}

impl Driver for Cxgb4 {
    fn drives(&self, device: &Device) -> bool {
        device.driver.as_deref() == Some("cxgb4")
    }

    fn reads_attribute(&self, name: &str) -> bool {
        matches!(name, "in_use" | "size" | "error")
    }

    fn qp(&self, qp: &Qp, _basis: Basis, facts: &mut QpFacts) {
        facts.send_queue.fill = nth_ring(&qp.driver, 0);
        facts.receive_queue.fill = nth_ring(&qp.driver, 1);
    }

    fn cq(&self, cq: &Cq, _basis: Basis) -> SharedQueueFacts {
        SharedQueueFacts {
            condition: cq.driver.number("error").map(|error: u64| match error {
                0 => CqCondition::Sound,
                _ => CqCondition::Failed,
            }),
            ..sized(cq.driver.number("size"))
        }
    }
}
