// SPDX-License-Identifier: GPL-2.0

//! The checks that a diagnosis accounts for, and the facts that they can lack.

use std::fmt;

use crate::model::QpView;

/// What is looked for, in the order in which it is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    Lists,
    Ports,
    Errors,
    Sends,
    Receives,
    Completions,
    Rings,
    Peers,
    Listeners,
    Polling,
    Setup,
    Pace,
    Drops,
    Addresses,
    Memory,
    Limits,
    Progress,
    Overruns,
    /// One that only its own family knows of, by its identifier.
    Own(&'static str),
}

impl Check {
    /// Its identifier, which never changes.
    pub fn id(self) -> &'static str {
        match self {
            Self::Lists => "lists",
            Self::Ports => "ports",
            Self::Errors => "errors",
            Self::Sends => "sends",
            Self::Receives => "receives",
            Self::Completions => "completions",
            Self::Rings => "rings",
            Self::Peers => "peers",
            Self::Listeners => "listeners",
            Self::Polling => "polling",
            Self::Setup => "setup",
            Self::Pace => "pace",
            Self::Drops => "drops",
            Self::Addresses => "addresses",
            Self::Memory => "memory",
            Self::Limits => "limits",
            Self::Progress => "progress",
            Self::Overruns => "overruns",
            Self::Own(id) => id,
        }
    }

    /// Whether passing `qp` shows that the check can see. Most pass a QP that has no connection
    /// without a look, and polling is of CQs.
    pub fn is_tested_by(self, qp: QpView) -> bool {
        match self {
            Self::Errors | Self::Drops | Self::Rings => true,
            Self::Polling => false,
            _ => qp.is_connected(),
        }
    }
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
