// SPDX-License-Identifier: GPL-2.0

//! What a check can answer.

use std::fmt;

use super::evidence::Evidence;
use super::Subject;
use crate::model::{CmId, Cq, DeviceView, QpView, View};

/// `Ok(Some(_))` is *found*, `Ok(None)` is *clear*, and `Err(_)` is *blind*, for want of that fact.
pub type Answer<'a> = Result<Option<Symptom<'a>>, Fact>;

/// Nothing is wrong that this check looks for.
pub const CLEAR: Answer<'static> = Ok(None);

/// Something that has stopped or failed, whatever the reason.
pub enum Symptom<'a> {
    /// A port is down under QPs, or its GSI QP has failed.
    PortOutage(&'a DeviceView<'a>, u32),
    /// A QP is in ERR, and where its error arose is known.
    Failed(QpView<'a>),
    /// A QP stays in ERR, and that is not known.
    InError(QpView<'a>),
    /// A QP's sends get no further.
    Stalled(QpView<'a>, Stall),
    /// A QP answers with RNR NAKs, and has no receive.
    Refusing(QpView<'a>),
    /// An idle QP's peer is not on the device that has its address.
    PeerMissing(QpView<'a>, &'a DeviceView<'a>),
    /// A CQ has lost completions.
    Overrun(View<'a, Cq>),
    /// A CQ that is in use has had no room since the first sample.
    Full(View<'a, Cq>),
    /// A ring is damaged in both samples.
    Damaged(Subject<'a>, Vec<Evidence<'a>>),
    /// A connection request has been with its listener since the first sample.
    Unaccepted {
        device: &'a DeviceView<'a>,
        request: &'a CmId,
        listener: &'a CmId,
    },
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
    Psns,
    Retries,
    RequesterState,
    PeerAddress,
    FirstError,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Objects => "a whole list of objects",
            Self::PortState => "the state of the ports",
            Self::QueueContents => "what the queues hold",
            Self::Psns => "the acknowledged PSN",
            Self::Retries => "counts of timeouts and RNR NAKs",
            Self::RequesterState => "what the requester waits for",
            Self::PeerAddress => "the peer's address",
            Self::FirstError => "the first error",
        })
    }
}
