// SPDX-License-Identifier: GPL-2.0

//! What is known of an object, in the words of the verbs specification and whatever its driver.
//!
//! `None` always means unknown.

mod completions;
mod counters;
mod memory;
mod quirks;
mod traffic;

use std::fmt;
use std::net::Ipv6Addr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AccessFlags, CompletionStatus, Opcode, QpState, RemoteOperation, ResponderFault};
pub use completions::*;
pub use counters::*;
pub use memory::*;
pub use quirks::*;
pub use traffic::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Fill {
    /// Outstanding work requests, or completions not yet polled.
    pub depth: u64,
    pub capacity: u64,
}

impl Fill {
    pub fn is_full(self) -> bool {
        self.capacity > 0 && self.depth >= self.capacity
    }
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.depth, self.capacity)
    }
}

/// A queue of work requests or of completions.
#[derive(Clone, Debug, Default)]
pub struct QueueFacts {
    pub fill: Option<Fill>,
    /// The most that it can hold, where only that is known.
    pub capacity: Option<u32>,
    /// The producer's index and the consumer's, read at the same instant as `fill`.
    pub indexes: Option<(u32, u32)>,
    /// Sends after those of `fill`, which may be outstanding too and would not tell.
    pub unsignalled: u32,
    /// Whether the ring's header holds what no verbs library would write.
    pub header_damaged: Option<bool>,
    /// Those of the oldest outstanding slots that were seen to hold no valid work request.
    pub bad_slots: Box<[u32]>,
    /// Whether it holds work requests that the reader was not allowed to look at.
    pub slots_hidden: bool,
}

impl QueueFacts {
    pub fn depth(&self) -> Option<u64> {
        self.fill.map(|fill| fill.depth)
    }

    /// What is wrong with its ring, and was wrong `before` too.
    pub fn lasting_damage(&self, before: &Self) -> Option<Damage> {
        if self.header_damaged? && before.header_damaged? {
            return Some(Damage::Header);
        }
        let mut slots = self.bad_slots.iter().copied();
        slots
            .find(|slot| before.bad_slots.contains(slot))
            .map(Damage::Slot)
    }
}

/// The part of a ring that has been written over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Header,
    Slot(u32),
}

#[derive(Clone, Debug, Default)]
pub struct QpFacts {
    /// Its state when the other facts were read.
    pub state: Option<QpState>,
    /// When it was made or its owner last changed its state, in nanoseconds since 1970.
    pub state_since_ns: Option<u64>,
    pub send_queue: QueueFacts,
    /// Its receive queue, of which nothing is known if it uses an SRQ.
    pub receive_queue: QueueFacts,
    pub send_cq: Option<u32>,
    pub receive_cq: Option<u32>,
    /// The id of its SRQ, if it is known to have one.
    pub srq: Option<u32>,
    pub access: Option<AccessFlags>,
    /// The Q_Key of a datagram QP.
    pub qkey: Option<u32>,
    pub ring_bytes: Option<u64>,
    pub path: Path,
    /// Boxed, so that it can take the memory that a dropped sample has left.
    pub requester: Box<Requester>,
    pub responder: Responder,
    pub traffic: Option<Traffic>,
    /// What it has dropped. If `traffic` is known and this is not, nothing.
    pub drops: Option<Box<Drops>>,
    /// Its use of memory that is no longer mapped. If `traffic` is known and this is not, none.
    pub unmapped_use: Option<Box<UnmappedUse>>,
    /// Whether it has had an error. One in ERR that has not was put there by its owner.
    pub has_failed: Option<bool>,
    pub first_error: Option<Box<FirstError>>,
    /// Why the driver's record of it, which would have told more, cannot be decoded.
    pub undecodable: Option<Box<str>>,
}

/// Where a connected QP's packets go. An IPv4 address is IPv4-mapped.
#[derive(Clone, Debug, Default)]
pub struct Path {
    pub source: Option<Ipv6Addr>,
    /// The index of `source` in its port's table.
    pub source_index: Option<u8>,
    pub destination: Option<Ipv6Addr>,
    /// Its peer's LID, if it has no GID for it.
    pub destination_lid: Option<u16>,
    /// Whether `destination` is only that of a port in view which has that LID, perhaps on another subnet.
    pub is_presumed: bool,
    pub remote_qpn: Option<u32>,
    /// The path MTU, in bytes.
    pub mtu: Option<u32>,
    pub port_mtu: Option<u32>,
    /// The MTU of the network device that carries its packets as UDP.
    pub netdev_mtu: Option<u32>,
}

/// The side of a QP that sends requests and takes their acknowledgments.
#[derive(Clone, Debug, Default)]
pub struct Requester {
    /// The `sq_psn` that it was given.
    pub start_psn: Option<u32>,
    /// The PSN of the next packet to send. A retry moves it back.
    pub next_psn: Option<u32>,
    /// The oldest PSN not yet acknowledged.
    pub unacked_psn: Option<u32>,
    pub timeout: Option<u8>,
    /// The `retry_cnt` attribute, and what is left of it.
    pub retries: Option<RetryBudget>,
    /// The `rnr_retry` attribute, and what is left of it.
    pub rnr_retries: Option<RetryBudget>,
    pub max_rd_atomic: Option<u32>,
    /// Times that the ACK timer has expired.
    pub timeouts: Option<u64>,
    pub rnr_naks: Option<u64>,
    pub sequence_naks: Option<u64>,
    pub waits: Option<Waits>,
    /// Whether it is running, or due to run.
    pub running: Option<bool>,
    /// Whether packets of its own are still on their way out of the host.
    pub transmitting: Option<bool>,
    /// Whether responses have arrived that it has yet to handle.
    pub responses_queued: Option<bool>,
    /// Its oldest outstanding work request.
    pub oldest: Option<Box<WorkRequest>>,
    /// The work request that waits at a fence.
    pub fenced: Option<Box<WorkRequest>>,
}

impl Requester {
    /// How long its ACK timer runs.
    pub fn ack_timeout(&self) -> Option<Duration> {
        Some(Duration::from_nanos(4096 << self.timeout?.min(31)))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RetryBudget {
    pub limit: u8,
    pub left: Option<u8>,
}

impl RetryBudget {
    /// A limit whose remainder is unknown.
    pub fn of(limit: u8) -> Self {
        Self { limit, left: None }
    }
}

/// The `rnr_retry` that the specification never counts down.
pub const ENDLESS_RNR_RETRY: u8 = 7;

/// What a requester has stopped to wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waits {
    /// The requests before a fenced one.
    pub fence: bool,
    /// Room under `max_rd_atomic`.
    pub read_limit: bool,
    /// The delay that an RNR NAK asked for.
    pub rnr_timer: bool,
    pub other: bool,
}

/// The side of a QP that executes a peer's requests.
#[derive(Clone, Debug, Default)]
pub struct Responder {
    /// The `rq_psn` that it was given.
    pub start_psn: Option<u32>,
    /// The PSN that it expects next.
    pub expected_psn: Option<u32>,
    pub max_dest_rd_atomic: Option<u8>,
    /// Messages completed: the MSN.
    pub messages: Option<u32>,
    pub rnr_naks: Option<u64>,
    pub sequence_naks: Option<u64>,
    /// Whether it has sent a sequence NAK, and still awaits the expected PSN.
    pub awaits_resend: Option<bool>,
    /// Whether it is handling requests, or has some to handle.
    pub busy: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WorkRequest {
    /// A send's operation. A receive has none.
    pub opcode: Option<Opcode>,
    pub length: Option<u32>,
    pub wr_id: Option<u64>,
}

/// The error that moved a QP to ERR.
#[derive(Clone, Copy, Debug)]
pub struct FirstError {
    pub status: CompletionStatus,
    pub origin: Option<ErrorOrigin>,
    /// When, in nanoseconds since 1970.
    pub time_ns: Option<u64>,
    /// The send that failed, or the receive that was in use.
    pub work: WorkRequest,
    /// The peer's operation that the responder failed.
    pub request: Option<RemoteOperation>,
    /// The responder's reason.
    pub fault: Option<ResponderFault>,
    /// The access to memory that was refused, if that was the error.
    pub access: Option<RefusedAccess>,
    /// The card's own code for it.
    pub vendor_syndrome: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorOrigin {
    Requester,
    Responder,
    Link,
}

/// A completion queue, or a shared receive queue.
#[derive(Clone, Debug, Default)]
pub struct SharedQueueFacts {
    pub queue: QueueFacts,
    pub ring_bytes: Option<u64>,
    /// Completions that a CQ has lost because it was full.
    pub overruns: Option<u64>,
    /// Whether a CQ has failed, where its overruns are not counted.
    pub condition: Option<CqCondition>,
    pub completions: CompletionFacts,
    /// Why the driver's record of it cannot be decoded.
    pub undecodable: Option<Box<str>>,
}

impl SharedQueueFacts {
    /// Whether a CQ has lost completions, or seems to have.
    pub fn has_overrun(&self) -> Option<bool> {
        let failed = self.condition.map(|it| it != CqCondition::Sound);
        self.overruns.map(|count| count > 0).or(failed)
    }
}

/// The facts of a device's objects, each list in the order of the device's own.
#[derive(Clone, Debug, Default)]
pub struct DeviceFacts {
    pub qps: Vec<QpFacts>,
    pub cqs: Vec<SharedQueueFacts>,
    pub srqs: Vec<SharedQueueFacts>,
    pub mrs: Vec<MrFacts>,
}
