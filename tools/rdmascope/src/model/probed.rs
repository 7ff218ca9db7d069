// SPDX-License-Identifier: GPL-2.0

//! What a probe has read from the rings of a driver that does not report them.
//!
//! Nothing here is a key, an address or a payload.

use serde::{Deserialize, Serialize};

use super::{Armed, Channel, CompletionStatus, Opcode, Waits};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbedRing {
    pub capacity: u32,
    /// Work requests that are certainly outstanding, or completions not yet polled.
    pub depth: u32,
    /// Unsignalled sends after those, which may be done.
    #[serde(skip_serializing_if = "is_zero")]
    pub unsignalled: u32,
    pub producer: u32,
    pub consumer: u32,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub header_damaged: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bad_slots: Vec<u32>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

/// A send, or with no opcode a receive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbedWork {
    pub opcode: Option<Opcode>,
    pub length: Option<u32>,
}

/// The failure that is not a flush.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedWork {
    pub status: CompletionStatus,
    #[serde(flatten)]
    pub work: ProbedWork,
    /// The card's own code for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vendor_syndrome: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbedQp {
    pub send: Option<ProbedRing>,
    pub receive: Option<ProbedRing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest: Option<ProbedWork>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailedWork>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<ProbedTransport>,
}

/// Where soft RoCE has got to. The fields are those of a `Requester` and a `Responder`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbedTransport {
    pub sq_start_psn: u32,
    pub next_psn: u32,
    pub unacked_psn: u32,
    pub retries_left: u8,
    pub rnr_retries_left: u8,
    pub waits: Waits,
    pub running: bool,
    pub transmitting: bool,
    pub responses_queued: bool,
    pub rq_start_psn: u32,
    pub expected_psn: u32,
    pub messages: u32,
    pub awaits_resend: bool,
    pub busy: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbedCq {
    #[serde(flatten)]
    pub ring: ProbedRing,
    /// Successful receives among its oldest completions, and the QP of the first.
    pub receives: Option<u32>,
    pub receiving_qpn: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub armed: Option<Armed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
}
