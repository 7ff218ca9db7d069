// SPDX-License-Identifier: GPL-2.0

//! What waits in a CQ, and what would wake its owner.

use serde::{Deserialize, Serialize};

/// What only a CQ has.
#[derive(Clone, Copy, Debug, Default)]
pub struct CompletionFacts {
    /// Successful receives among its oldest completions.
    pub receives: Option<u32>,
    /// The QP of the oldest successful receive.
    pub receiving_qpn: Option<u32>,
    pub armed: Option<Armed>,
    /// Its completion channel, if it is known to have one.
    pub channel: Option<Channel>,
    /// Whether its owner has moved the consumer index past the producer's.
    pub overtaken: Option<bool>,
}

/// Which completion raises a CQ's next event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Armed {
    No,
    /// The next completion that is solicited, or has failed.
    Solicited,
    Next,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub has_events: bool,
    /// Whether a thread is in `read`, `poll` or `select` on it.
    pub has_sleeper: bool,
    /// Whether it is in an epoll set, which tells nothing of what any thread is doing.
    pub is_watched: bool,
}

/// What a device says of a CQ whose overruns it does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CqCondition {
    Sound,
    /// Its producer is further ahead of its consumer than it has entries.
    Lapped,
    /// The card holds it to be in error, as after an overrun or a failed write to it.
    Failed,
    /// Its owner was sent the event `CQ_ERR`, as after an overrun or a failed write to it.
    RaisedError,
    Overflowed,
}
