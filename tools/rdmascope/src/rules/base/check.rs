// SPDX-License-Identifier: GPL-2.0

//! The checks that a diagnosis accounts for, and the facts that they can lack.

use std::fmt;

use crate::model::QpView;

/// What is looked for. Checks are listed by their place, and then by their identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Check {
    place: u8,
    /// Scripts match on it, so it never changes.
    pub id: &'static str,
}

impl Check {
    pub const LISTS: Self = Self::at(0, "lists");
    pub const PORTS: Self = Self::at(1, "ports");
    pub const ERRORS: Self = Self::at(2, "errors");
    pub const SENDS: Self = Self::at(3, "sends");
    pub const RECEIVES: Self = Self::at(4, "receives");
    pub const COMPLETIONS: Self = Self::at(5, "completions");
    pub const RINGS: Self = Self::at(6, "rings");
    pub const PEERS: Self = Self::at(7, "peers");
    pub const LISTENERS: Self = Self::at(8, "listeners");
    pub const POLLING: Self = Self::at(9, "polling");
    pub const SETUP: Self = Self::at(10, "setup");
    pub const PACE: Self = Self::at(11, "pace");
    pub const DROPS: Self = Self::at(12, "drops");
    pub const ADDRESSES: Self = Self::at(13, "addresses");
    pub const MEMORY: Self = Self::at(14, "memory");
    pub const LIMITS: Self = Self::at(15, "limits");
    pub const PROGRESS: Self = Self::at(16, "progress");
    pub const OVERRUNS: Self = Self::at(17, "overruns");

    const fn at(place: u8, id: &'static str) -> Self {
        Self { place, id }
    }

    /// A check that only its own family knows of.
    pub const fn own(id: &'static str) -> Self {
        Self::at(u8::MAX, id)
    }

    /// Whether passing `qp` shows that the check can see. Most pass a QP that has no connection
    /// without a look, and polling is of CQs.
    pub fn is_tested_by(self, qp: QpView) -> bool {
        match self {
            Self::ERRORS | Self::DROPS | Self::RINGS => true,
            Self::POLLING => false,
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
    Growth,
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
            Self::Growth => "the growth of a counter",
        })
    }
}
