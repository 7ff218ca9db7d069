// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Why firmware refuses a command.

/// The status that the driver gets, and a reason for the log.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub status: u8,
    pub reason: &'static str,
}

pub type Answer<T = ()> = Result<T, Refusal>;

impl Refusal {
    pub const INJECTED: Self = Self {
        status: 0x01,
        reason: "told to fail",
    };
    pub const UNKNOWN_COMMAND: Self = Self {
        status: 0x02,
        reason: "unknown command",
    };
    pub const NO_SUCH_OBJECT: Self = Self {
        status: 0x05,
        reason: "no such object",
    };
    pub const LIMIT: Self = Self {
        status: 0x08,
        reason: "a limit is reached",
    };
    pub const QP_STATE: Self = Self {
        status: 0x10,
        reason: "the QP is in another state",
    };

    pub const fn parameter(reason: &'static str) -> Self {
        Self {
            status: 0x03,
            reason,
        }
    }
}

/// Refuses a parameter unless the condition holds.
pub fn require(condition: bool, reason: &'static str) -> Answer {
    condition.then_some(()).ok_or(Refusal::parameter(reason))
}
