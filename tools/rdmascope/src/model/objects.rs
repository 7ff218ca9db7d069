// SPDX-License-Identifier: GPL-2.0

//! The objects that the RDMA core tracks.

use std::fmt;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{
    Attributes, Bytes, CmState, Owner, PollContext, PortSpace, ProbedCq, ProbedQp, ProbedRing,
    QpState, QpType, Queried, SrqType,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectKind {
    Ctx,
    Pd,
    Qp,
    Cq,
    Mr,
    Srq,
    Cm,
}

impl ObjectKind {
    /// Every kind, in the order that they are shown.
    pub const ALL: [ObjectKind; 7] = [
        Self::Ctx,
        Self::Pd,
        Self::Qp,
        Self::Cq,
        Self::Mr,
        Self::Srq,
        Self::Cm,
    ];

    /// The name of its command, which also stands for it in JSON and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ctx => "ctx",
            Self::Pd => "pd",
            Self::Qp => "qp",
            Self::Cq => "cq",
            Self::Mr => "mr",
            Self::Srq => "srq",
            Self::Cm => "cm",
        }
    }
}

/// Names it as a sentence does.
impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ctx => "context",
            Self::Pd => "PD",
            Self::Qp => "QP",
            Self::Cq => "CQ",
            Self::Mr => "MR",
            Self::Srq => "SRQ",
            Self::Cm => "CM id",
        })
    }
}

/// A user context: one opening of a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub id: u32,
    pub owner: Owner,
    /// The numbers of its QPs that the kernel does not list, if a probe has seen them all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted_qps: Option<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pd {
    pub id: u32,
    /// Who holds it; of several, the holder of the oldest context.
    pub owner: Owner,
    /// Its oldest living context. The kernel's PDs have none.
    pub context: Option<u32>,
    /// How many objects use it.
    pub users: u64,
    /// Every context that holds it, if more than one does.
    #[serde(default)]
    pub sharers: Vec<Sharer>,
    /// The key for local DMA. Privileged.
    pub local_dma_lkey: Option<u32>,
    /// The key that opens all memory to the peer, if it has one. Privileged.
    pub unsafe_global_rkey: Option<u32>,
}

impl Pd {
    /// The contexts that hold it, whether it is shared or not, each with its owner.
    pub fn holders(&self) -> impl Iterator<Item = (u32, &Owner)> {
        let sole = self.context.filter(|_| self.sharers.is_empty());
        let sharers = self.sharers.iter().map(|s| (s.context, &s.owner));
        sharers.chain(sole.map(|context| (context, &self.owner)))
    }
}

/// One of the contexts that share a PD.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sharer {
    pub context: u32,
    pub owner: Owner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Qp {
    /// The QPN. Numbers 0 and 1 exist once for each port.
    pub id: u32,
    pub owner: Owner,
    /// Its port, once it has one.
    pub port: Option<u32>,
    /// Its PD. The kernel does not say for its own QPs.
    pub pd: Option<u32>,
    #[serde(rename = "type")]
    pub qp_type: QpType,
    /// The driver's name for a transport of its own, as `DCI`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subtype: Option<Box<str>>,
    pub state: QpState,
    /// The peer's QPN, for RC and UC. It is 0 before RTR.
    pub remote_qpn: Option<u32>,
    /// The send PSN, as the driver's `query_qp` gives it.
    pub sq_psn: Option<u32>,
    /// The receive PSN, as the driver's `query_qp` gives it.
    pub rq_psn: Option<u32>,
    /// The rest of what `query_qp` gave, if a probe was there to see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queried: Option<Box<Queried>>,
    /// What a probe read of its rings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed: Option<Box<ProbedQp>>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub driver: Attributes,
    /// The driver's raw record. Privileged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cq {
    pub id: u32,
    pub owner: Owner,
    /// Its context. The kernel's CQs have none.
    pub context: Option<u32>,
    /// How many completions it was sized for.
    pub cqe: u32,
    /// How many queues complete into it.
    pub users: u64,
    /// Where the kernel polls its own CQ.
    pub poll_context: Option<PollContext>,
    /// Whether its owner has been sent the event `CQ_ERR`, if a probe could tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raised_error: Option<bool>,
    /// What a probe read of its ring.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed: Option<Box<ProbedCq>>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub driver: Attributes,
    /// The driver's raw record. Privileged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mr {
    pub id: u32,
    pub owner: Owner,
    /// Its PD. The kernel does not say for its own MRs.
    pub pd: Option<u32>,
    pub length: u64,
    /// The local key. Privileged.
    pub lkey: Option<u32>,
    /// The remote key. Privileged.
    pub rkey: Option<u32>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub driver: Attributes,
    /// The driver's raw record. Privileged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Srq {
    pub id: u32,
    pub owner: Owner,
    pub pd: Option<u32>,
    #[serde(rename = "type")]
    pub srq_type: SrqType,
    /// Its CQ, for the types that have one.
    pub cq: Option<u32>,
    /// How many QPs receive from it.
    pub qp_count: u64,
    /// Its QPs as ranges of QPNs, first and last. The kernel cuts a very long list.
    #[serde(default)]
    pub qps: Vec<(u32, u32)>,
    /// What a probe read of its ring.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probed: Option<Box<ProbedRing>>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub driver: Attributes,
    /// The driver's raw record. Privileged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw: Option<Bytes>,
}

/// An rdma_cm id: a listener, or one end of a connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CmId {
    pub id: u32,
    pub owner: Owner,
    /// Its port, once it has one.
    pub port: Option<u32>,
    pub state: CmState,
    pub port_space: PortSpace,
    /// Its QP, once it has connected or accepted.
    pub qpn: Option<u32>,
    /// The local address. An `AF_IB` address is given as its GID and port.
    pub source: Option<SocketAddr>,
    /// The peer's address. A listener has none.
    pub destination: Option<SocketAddr>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    pub driver: Attributes,
}

/// A whole ring of work requests, as its driver gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ring {
    pub queue: RingQueue,
    /// The QPN or, for a shared receive queue, the SRQ's id.
    pub id: u32,
    pub data: Bytes,
}

/// The queues that have a ring of work requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RingQueue {
    Send,
    Receive,
    /// An SRQ.
    Shared,
}
