// SPDX-License-Identifier: GPL-2.0

//! What the threads of a process are doing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a thread waits for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// Nothing: it runs, or is ready to.
    Cpu,
    /// An event of a completion channel.
    Completion,
    /// Another thread, on a futex that is no mutex.
    Thread,
    /// Any of several descriptors.
    Descriptors,
    Sleep,
    Pipe,
    Socket,
    /// A terminal, or another character device.
    Device,
    Child,
    Mutex,
    FileLock,
    /// A file, a directory or a block device.
    Disk,
    /// Something else in the kernel, which no signal interrupts.
    Kernel,
    /// It is asleep, and the reader may not see more, or has no name for it.
    #[default]
    #[serde(other)]
    Other,
}

impl Wait {
    /// Whether no message can end it, and a healthy program does not stay in it.
    pub fn is_blockage(self) -> bool {
        matches!(
            self,
            Self::Mutex | Self::FileLock | Self::Disk | Self::Kernel
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub tid: u32,
    pub wait: Wait,
    /// How often it has left a CPU. While that stays the same, it has not woken.
    pub switches: u64,
    /// The file that it waits for: untrusted text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The kernel's function in which it is blocked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// Who has the lock that it waits for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<LockHolder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockHolder {
    /// A process for a file's lock, and a thread for a mutex.
    pub id: u32,
    /// Untrusted text.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Threads {
    pub first: Thread,
    /// Some of the others that wait for a disk or a file's lock, if the first may wait for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<Thread>,
    /// How often the first was found in each wait, since the earlier sample.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub glances: BTreeMap<Wait, u32>,
    /// Where it ran meanwhile, if the kernel let that be sampled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

/// Counts of a thread's instruction pointer. The kernel and the C library count for neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// In a library of RDMA, MPI or collectives.
    pub communicating: u32,
    pub computing: u32,
}
