// SPDX-License-Identifier: GPL-2.0

//! Who holds an object.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Threads;

/// What tells a process from every other of one boot: its pid, and when it started.
pub type ProcessKey = (u32, u64);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Owner {
    /// A process, whichever of its threads made the object.
    Process {
        /// The process id, in the reader's pid namespace.
        pid: u32,
    },
    /// The creator has exited. Something else, such as a child, keeps its descriptor open.
    Exited,
    /// A living process that the reader's pid namespace does not contain.
    Outside,
    Kernel {
        module: Arc<str>,
        /// The controller, the mount or the connection that it is for: untrusted text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        user: Option<Arc<String>>,
    },
    /// `Exited` or `Outside`: the kernel gave no way to tell which.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Owner {
    pub fn kernel(module: &str, user: Option<String>) -> Self {
        Self::Kernel {
            module: module.into(),
            user: user.map(Arc::new),
        }
    }

    pub fn module(&self) -> Option<&str> {
        match self {
            Self::Kernel { module, .. } => Some(module),
            _ => None,
        }
    }

    pub fn user(&self) -> Option<&str> {
        match self {
            Self::Kernel { user, .. } => Some(user.as_ref()?),
            _ => None,
        }
    }

    pub fn pid(&self) -> Option<u32> {
        match self {
            Self::Process { pid } => Some(*pid),
            _ => None,
        }
    }

    /// Its `kind` in JSON.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Process { .. } => "process",
            Self::Exited => "exited",
            Self::Outside => "outside",
            Self::Kernel { .. } => "kernel",
            Self::Unknown => "unknown",
        }
    }

    /// Names it, with its `process` if that is known. The result is safe to print.
    pub fn describe(&self, process: Option<&Process>) -> String {
        let text = match (self, process) {
            (Self::Outside, Some(process)) => {
                format!("{} (outside this pid namespace)", process.name)
            }
            (
                _,
                Some(Process {
                    name, pid, rank, ..
                }),
            ) => match rank {
                Some(rank) => format!("rank {rank} of {name} (pid {pid})"),
                None => format!("{name} (pid {pid})"),
            },
            (Self::Process { pid }, None) => format!("pid {pid}"),
            (Self::Kernel { module, user }, None) => match user {
                Some(user) => format!("kernel [{module}] for {user}"),
                None => format!("kernel [{module}]"),
            },
            (Self::Exited, None) => "an exited owner".into(),
            (Self::Outside, None) => "an owner outside this pid namespace".into(),
            (Self::Unknown, None) => "an owner that has exited or is out of sight".into(),
        };
        crate::text::safe(&text).into_owned()
    }

    pub fn is_kernel(&self) -> bool {
        matches!(self, Self::Kernel { .. })
    }
}

/// What `/proc` says about an owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// The name that it gave itself: untrusted text.
    pub name: String,
    /// The real user id.
    pub uid: Option<u32>,
    pub state: ProcessState,
    /// Clock ticks from boot to its start, which tell it from a later user of its pid.
    pub start_ticks: u64,
    /// The cgroup that names it: its service, job or container.
    pub cgroup: Option<String>,
    /// Its cgroup in a version 1 hierarchy of the rdma controller, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rdma_cgroup: Option<String>,
    /// `VmPin`: all its pinned pages, on every device, once for each time they were pinned.
    pub pinned_bytes: Option<u64>,
    /// `RLIMIT_MEMLOCK`, which limits `pinned_bytes`, unless it is unlimited.
    pub memlock_bytes: Option<u64>,
    /// Whether it has `CAP_IPC_LOCK`, which lifts that limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memlock_exempt: Option<bool>,
    /// Whether a cgroup's freezer holds it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
    /// Whether its first thread waits in `accept` for a client, where the reader may see that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepting: bool,
    /// The CPU time of all its threads, in milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<u64>,
    /// Its open descriptors, and its `RLIMIT_NOFILE`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub descriptors: Option<Charge>,
    /// Its mappings and `vm.max_map_count`, if it is large enough to have nearly that many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mappings: Option<Charge>,
    /// The namespace and the name of its pod, as `team/trainer-0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// Its number in its job, if a launcher gave it one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The pid of that launcher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launcher: Option<u32>,
    /// Only a diagnosis asks for them, and only of the owners of QPs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<Box<Threads>>,
}

impl Process {
    pub fn owner(&self) -> Owner {
        match self.pid {
            0 => Owner::Outside,
            pid => Owner::Process { pid },
        }
    }

    /// Names it in a sentence. The result is safe to print.
    pub fn describe(&self) -> String {
        self.owner().describe(Some(self))
    }

    pub fn key(&self) -> ProcessKey {
        (self.pid, self.start_ticks)
    }

    /// The cgroup whose limits, and whose ancestors', apply to it.
    pub fn limiting_cgroup(&self) -> Option<&str> {
        self.rdma_cgroup.as_deref().or(self.cgroup.as_deref())
    }
}

/// The scheduler's state of a process's first thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessState {
    Running,
    Sleeping,
    /// Stopped by a signal or a debugger.
    Stopped,
    /// Exited and not yet reaped.
    Zombie,
    #[default]
    #[serde(other)]
    Other,
}

/// A cgroup that has the rdma controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cgroup {
    pub path: String,
    /// Its use of each device, that of its descendants included.
    pub devices: Vec<CgroupDevice>,
}

impl Cgroup {
    pub fn is_limited(&self) -> bool {
        self.devices
            .iter()
            .any(|device| device.percent_used().is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CgroupDevice {
    pub device: String,
    /// `hca_handle`: user contexts.
    pub handles: Charge,
    /// `hca_object`: every other object.
    pub objects: Charge,
}

impl CgroupDevice {
    /// How much of its tightest limit is used, if it has one.
    pub fn percent_used(&self) -> Option<u64> {
        let percent = |Charge { used, limit }| {
            Some(used.saturating_mul(100).checked_div(limit?).unwrap_or(100))
        };
        percent(self.handles).max(percent(self.objects))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub used: u64,
    /// How much may be, unless there is no limit.
    pub limit: Option<u64>,
}
