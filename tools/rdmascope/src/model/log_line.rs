// SPDX-License-Identifier: GPL-2.0

//! A line of the kernel's log that concerns RDMA.

use serde::{Deserialize, Serialize};

use super::{FailedWork, Owner};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LogLine {
    /// Nanoseconds since boot, by the log's own clock.
    pub boot_ns: u64,
    /// Untrusted text.
    pub text: String,
    /// The device, the owner and the QP that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qpn: Option<u32>,
    /// The completion that it dumps, after the index of its request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<(u16, FailedWork)>,
    /// Whether it says that an NVMe target took the connection, and refused the host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_refusal: bool,
}
