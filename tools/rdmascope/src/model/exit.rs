// SPDX-License-Identifier: GPL-2.0

//! How a process ended. A history keeps it, so its keys are permanent.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Status(u8),
    Signal(u8),
}

impl Ending {
    pub const SUCCESS: Self = Self::Status(0);

    pub fn from_wait_status(status: u32) -> Self {
        match status & 0x7f {
            0 => Self::Status((status >> 8) as u8),
            signal => Self::Signal(signal as u8),
        }
    }

    /// Its signal, if that is one that people, launchers and schedulers send to end a process.
    pub fn outside_signal(self) -> Option<u8> {
        use libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};

        match self {
            Self::Signal(it) => [SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM]
                .contains(&it.into())
                .then_some(it),
            Self::Status(_) => None,
        }
    }
}

pub fn signal_name(number: u8) -> String {
    let name = signal_hook::low_level::signal_name(number.into());
    name.map_or(format!("signal {number}"), String::from)
}

/// What follows the process in a sentence.
impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(number) => write!(f, "was killed by {}", signal_name(number)),
        }
    }
}

/// What led up to an exit. A history of rdmascope 0.1 has none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExitFacts {
    /// The pid of its parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signalled: Option<Signalled>,
    /// For how long, at the least, samples had seen none of its connections move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_ns: Option<u64>,
    /// Whether the OOM killer had chosen it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub out_of_memory: bool,
}

/// The first HUP, INT, QUIT, TERM or KILL that a process was sent, of the last that came together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signalled {
    pub signal: u8,
    /// How long before its exit.
    pub before_ns: u64,
    /// There is none if the kernel sent it, as for a terminal or for want of memory.
    pub sender: Option<Sender>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sender {
    pub pid: u32,
    pub name: String,
}
