// SPDX-License-Identifier: GPL-2.0

//! Evidence from PSNs, ports' counters and cards' contexts, which falls short of proof.

use std::fmt::{self, Display, Formatter};

use super::{seconds, Evidence};
use crate::analysis::why::Subject;
use crate::model::{CqCondition, DeviceView, QpView};
use crate::text::thousands;
use crate::world::counters::Count;

/// How many of the QPs that may be the one are named.
pub const NAMED_SUSPECTS: usize = 4;

#[derive(Clone, Copy)]
pub enum OfInference<'a> {
    Ahead {
        next: u32,
        peer: Subject<'a>,
        expected: u32,
    },
    Unacknowledged {
        unacked: u32,
        next: u32,
    },
    CardsCounts,
    PresumedPeer(Subject<'a>),
    Grew(&'a DeviceView<'a>, u32, Count<'a>),
    Ever(Count<'a>),
    OnlyCandidate,
    Suspects(usize, [Option<u32>; NAMED_SUSPECTS]),
    RetryLimits {
        retry_cnt: u8,
        rnr_retry: u8,
    },
    TakesNoReads,
    Cq(CqCondition),
}

impl<'a> Evidence<'a> {
    /// That `qp` has sent what `peer` has not taken, if so.
    pub fn lead(qp: QpView<'a>, peer: QpView<'a>) -> Option<Self> {
        let (next, expected) = (qp.now.requester.next_psn?, peer.now.responder.expected_psn?);
        let peer = peer.into();
        (next != expected).then_some(Self::Inferred(OfInference::Ahead {
            next,
            peer,
            expected,
        }))
    }

    /// That a counter of a port has grown.
    pub fn grew(device: &'a DeviceView<'a>, port: u32, count: Count<'a>) -> Self {
        Self::Inferred(OfInference::Grew(device, port, count))
    }
}

impl Display for OfInference<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ahead { next, peer, expected } => {
                write!(f, "its next PSN is {next}, and {peer} still expects {expected}")
            }
            Self::Unacknowledged { unacked, next } => {
                write!(f, "the card has PSN {unacked} as unacknowledged, and {next} as the next")
            }
            Self::CardsCounts => f.write_str("these are the card's own counts, which may lag behind its queues"),
            Self::PresumedPeer(peer) => {
                write!(f, "{peer} is taken for its peer because their QPNs mirror each other; no address was in view")
            }
            Self::Grew(device, port, Count { name, growth, .. }) => write!(
                f,
                "{name} grew by {} in {}, for the whole of port {port} of {}",
                thousands(growth as usize),
                seconds(device.interval()),
                device.label
            ),
            Self::Ever(Count { name, total, .. }) => {
                write!(f, "its port's {name} is {total}, for all QPs since the device was added")
            }
            Self::OnlyCandidate => f.write_str("no connection on that port moves, and no other fits"),
            Self::Suspects(count, first) => {
                let named = Vec::from_iter(first.iter().flatten().map(ToString::to_string));
                write!(f, "no connection on it moves; it is one or more of QPs {}", named.join(", "))?;
                match count - named.len() {
                    0 => Ok(()),
                    more => write!(f, " and {} others", thousands(more)),
                }
            }
            Self::RetryLimits { retry_cnt, rnr_retry } => {
                write!(f, "its retry_cnt is {retry_cnt}, and its rnr_retry {rnr_retry}")
            }
            Self::TakesNoReads => f.write_str("its max_dest_rd_atomic is 0, so it would refuse a read"),
            Self::Cq(condition) => f.write_str(match condition {
                CqCondition::Sound => "it works",
                CqCondition::Lapped => "by the card's indexes, which may lag, it was given more completions than it holds",
                CqCondition::Failed => "the card holds it to be in error, as after an overrun or a failed write",
                CqCondition::RaisedError => "its owner was sent the event CQ_ERR, as for an overrun or a failed write",
                CqCondition::Overflowed => "the card gives its status as overflow",
            }),
        }
    }
}
