// SPDX-License-Identifier: GPL-2.0

//! What a check can answer.

use std::fmt;
use std::time::Duration;

use super::evidence::Evidence;
use super::Subject;
use crate::model::{
    CmId, Cq, DeviceView, DropReason, Gid, Pcie, PortEvent, QpView, UnmappedUse, View,
};
use crate::world::counters::Count;
use crate::world::limits::Limit;
use crate::world::polling::Unattended;

/// `Ok(Some(_))` is *found*, `Ok(None)` is *clear*, and `Err(_)` is *blind*, for want of that fact.
pub type Answer<'a> = Result<Option<Symptom<'a>>, Fact>;

/// Nothing is wrong that this check looks for.
pub const CLEAR: Answer<'static> = Ok(None);

/// Something that has stopped, failed or slowed down, whatever the reason.
pub enum Symptom<'a> {
    /// A port is down under QPs, or its GSI QP has failed.
    PortOutage(&'a DeviceView<'a>, u32),
    /// A QP is in ERR, and where its error arose is known.
    Failed(QpView<'a>),
    /// A QP stays in ERR or SQE, and that is not known.
    InError(QpView<'a>),
    /// A QP's sends get no further.
    Stalled(QpView<'a>, Stall),
    /// A QP answers with RNR NAKs, and has no receive.
    Refusing(QpView<'a>),
    /// PSNs or counters suggest that a QP, whose queues are not in view, has stopped.
    Inferred(QpView<'a>),
    /// A port's counters suggest that some connection through it has stopped, or is slow.
    OnPort(&'a DeviceView<'a>, u32),
    /// A port's link has had this kind of event too often between the samples.
    OnLink(Subject<'a>, PortEvent, Count<'a>),
    /// A card's PCIe link is narrower or slower than it could be.
    PcieBelowMaximum(&'a DeviceView<'a>, &'a Pcie),
    /// It has had errors between the samples.
    PcieErrors(&'a DeviceView<'a>, Count<'a>),
    /// A QP sends from a RoCE v1 GID, though this one would do for v2.
    RoceV1(QpView<'a>, &'a Gid),
    /// A QP could have this larger path MTU.
    SmallMtu(QpView<'a>, u32),
    /// An idle QP's peer is not on the device that has its address.
    PeerMissing(QpView<'a>, &'a DeviceView<'a>),
    /// A CQ has lost completions.
    Overrun(View<'a, Cq>),
    /// A CQ that is in use has had no room since the first sample.
    Full(View<'a, Cq>),
    /// A CQ's owner has taken more completions than it held.
    Overtaken(View<'a, Cq>),
    /// The first of the CQs that an owner does not poll.
    Unattended(Unattended<'a>),
    /// The owner of this QP is halted with no completion waiting, and a peer expects something.
    Missed(QpView<'a>),
    /// A ring is damaged in both samples.
    Damaged(Subject<'a>, Vec<Evidence<'a>>),
    /// A connection request has been with its listener since the first sample.
    Unaccepted {
        device: &'a DeviceView<'a>,
        request: &'a CmId,
        listener: &'a CmId,
    },
    /// An rdma_cm id has a destination, and no connection.
    Connecting {
        device: &'a DeviceView<'a>,
        id: &'a CmId,
        setup: Setup,
    },
    /// A QP has been in INIT for this long.
    Unconnected(QpView<'a>, Duration),
    /// A connection moves, but slowly.
    Slow(QpView<'a>, Pace),
    /// A QP drops what it is sent, `lately` times between the samples.
    Dropping {
        qp: QpView<'a>,
        reason: DropReason,
        lately: u64,
    },
    /// A working QP's own GID has left its port's table.
    GidGone(QpView<'a>),
    /// A QP has used memory that no process maps.
    UsedUnmapped(QpView<'a>, &'a UnmappedUse),
    /// A process, a cgroup or a device is near these limits.
    NearLimit(Subject<'a>, Vec<Limit<'a>>),
}

/// How far an rdma_cm id has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Resolving,
    Unresolved,
    Requesting,
    Rejected,
}

/// What slows a connection down. The counts are of the time between the samples.
#[derive(Clone, Copy)]
pub enum Pace {
    /// It spends this share of its time in RNR back-off.
    BackingOff { share: f64, naks: u64 },
    /// It sends packets again. `gaps` are sequence NAKs.
    Resending {
        sent: u64,
        resent: u64,
        timeouts: u64,
        gaps: u64,
    },
    /// It answers with RNR NAKs.
    Refusing { naks: u64, messages: u32 },
    /// It answers with sequence NAKs.
    Missing { gaps: u64, messages: u32 },
}

/// What a QP whose sends get no further is doing.
#[derive(Clone, Copy)]
pub enum Stall {
    NotInRts,
    WaitingOutRnr,
    Unanswered,
    AtReadLimit,
    NeverStarted,
}

/// What a check can be blind for want of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    Objects,
    PortState,
    QueueContents,
    WorkRequests,
    Psns,
    Retries,
    RequesterState,
    PeerAddress,
    FirstError,
    Counters,
    CompletionKinds,
    Age,
    UnlistedQueues,
    PortCounters,
    CqErrors,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Objects => "a whole list of objects",
            Self::PortState => "the state of the ports",
            Self::QueueContents => "what the queues hold",
            Self::WorkRequests => "the work requests",
            Self::Psns => "the PSNs",
            Self::Retries => "counts of timeouts and RNR NAKs",
            Self::RequesterState => "what the requester waits for",
            Self::PeerAddress => "the peer's address",
            Self::FirstError => "the first error",
            Self::Counters => "counts of packets sent again and dropped",
            Self::CompletionKinds => "whether the completions that wait are of receives",
            Self::Age => "how long a QP has been in its state",
            Self::UnlistedQueues => "the queues of a context that lists none",
            Self::PortCounters => "the port's counts of timeouts and RNR NAKs",
            Self::CqErrors => "whether a CQ has failed",
        })
    }
}
