// SPDX-License-Identifier: GPL-2.0

//! A host's state, and what could not be read of it.

use std::time::Duration;

use rdmascope_internal::model as current;
use rdmascope_internal::{collect, drivers::rxe};
use serde::{Deserialize, Serialize};

use super::{Cgroup, Device, Owner, ProcessState};
use crate::convert::{mirror, Released};
use crate::Result;

mirror! {
    /// One host's RDMA state, at one or more moments.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Snapshot = current::Snapshot {
        /// Where it was taken.
        pub host: Host,
        /// What could not be collected.
        #[serde(default)]
        pub omitted: Vec<Omission>,
        /// The state a short while before `sample`, which tells slow from stuck.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub earlier: Option<Sample>,
        /// The latest state.
        pub sample: Sample,
    }
}

mirror! {
    /// The machine, and the reader's standing on it.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Host = current::Host {
        /// The host name.
        pub name: String,
        /// The kernel's release.
        pub kernel: String,
        /// Equal in two snapshots only if they come from one boot of one machine.
        pub boot_id: Option<String>,
        /// Which of this project's modules were loaded.
        pub modules: Vec<String>,
        /// Whether the reader had `CAP_NET_ADMIN`, and so saw keys and raw records.
        pub privileged: bool,
        /// The inode of the pid namespace that all pids belong to.
        pub pid_namespace: Option<u64>,
        /// The inode of the reader's network namespace.
        pub net_namespace: Option<u64>,
    } + in_user_namespace, missing_modules, redacted
}

impl Host {
    /// The module that answers dumps, with sharers and filters.
    pub const NLDEV_MODULE: &'static str = current::Host::NLDEV_MODULE;
    /// The module that gives rxe's details.
    pub const RXE_MODULE: &'static str = rxe::MODULE;
    /// The module that reports RDS MRs.
    pub const RDS_MODULE: &'static str = current::Host::RDS_MODULE;
    /// All three.
    pub const MODULES: [&'static str; 3] = collect::MODULES;

    /// Whether `module` was loaded.
    pub fn has_module(&self, module: &str) -> bool {
        self.current().has_module(module)
    }
}

mirror! {
    /// The state at one moment.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Sample = current::Sample {
        /// When collection began, in nanoseconds since the Unix epoch.
        pub time_ns: u64,
        /// The same moment on `CLOCK_MONOTONIC`.
        pub monotonic_ns: u64,
        /// The devices, with their objects.
        pub devices: Vec<Device>,
        /// The owners that `/proc` describes, in order of pid.
        #[serde(default)]
        pub processes: Vec<Process>,
        /// The owners' rdma cgroups and their ancestors, in order of path.
        #[serde(default)]
        pub cgroups: Vec<Cgroup>,
        /// RDS's sockets and pools, if they were asked for and could be read.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub rds: Option<crate::rds::Rds>,
    }
}

impl Sample {
    /// The device called `name`.
    pub fn device(&self, name: &str) -> Option<&Device> {
        self.devices.iter().find(|device| device.name == name)
    }

    /// The process behind `owner`, if it is one and `/proc` described it.
    pub fn process(&self, owner: &Owner) -> Option<&Process> {
        let pid = owner.pid()?;
        let index = self.processes.binary_search_by_key(&pid, |p| p.pid).ok()?;
        self.processes.get(index)
    }

    /// Names `owner` in a sentence, as `ib_write_bw (pid 212)`. The result is safe to print.
    pub fn describe(&self, owner: &Owner) -> String {
        self.about(owner).describe(owner)
    }

    /// The time from `earlier`, a sample of the same boot, to this one.
    pub fn since(&self, earlier: &Sample) -> Duration {
        self.moment().since(&earlier.moment())
    }

    /// When collection began, as `2026-01-31T12:00:00Z`.
    pub fn timestamp(&self) -> String {
        self.moment().timestamp()
    }

    /// Drops every device but the one called `name`, which must exist.
    pub fn keep_device(&mut self, name: &str) -> Result<()> {
        let mut sample = self.current();
        sample
            .keep_device(name)
            .map(|()| *self = Self::released(&sample))
    }

    /// Drops the raw records, which a snapshot has and a listing of this machine does not.
    pub fn drop_raw_records(&mut self) {
        let mut sample = self.current();
        sample.drop_raw_records();
        *self = Self::released(&sample);
    }

    fn moment(&self) -> current::Sample {
        current::Sample {
            time_ns: self.time_ns,
            monotonic_ns: self.monotonic_ns,
            ..Default::default()
        }
    }

    /// Only what concerns `owner`, so that a call for each object need not convert them all.
    pub(crate) fn about(&self, owner: &Owner) -> current::Sample {
        let processes = Vec::from_iter(self.process(owner).map(Process::current));
        current::Sample {
            processes,
            ..self.moment()
        }
    }

    /// A snapshot of this sample alone.
    pub(crate) fn alone(&self) -> current::Snapshot {
        current::Snapshot {
            sample: self.current(),
            ..Default::default()
        }
    }

    /// Every owner that it mentions.
    pub(crate) fn owners(&self) -> std::collections::HashSet<&Owner> {
        self.devices.iter().flat_map(Device::owners).collect()
    }
}

mirror! {
    /// What `/proc` says about an owner.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Process = current::Process {
        /// The process id.
        pub pid: u32,
        /// The name that it gave itself: untrusted text.
        pub name: String,
        /// The real user id.
        pub uid: Option<u32>,
        /// The scheduler's state.
        pub state: ProcessState,
        /// Clock ticks from boot to its start, which tell it from a later user of its pid.
        pub start_ticks: u64,
        /// The cgroup that names it: its service, job or container.
        pub cgroup: Option<String>,
        /// `VmPin`: all its pinned pages, on every device, once for each time they were pinned.
        pub pinned_bytes: Option<u64>,
        /// `RLIMIT_MEMLOCK`, which limits `pinned_bytes`, unless it is unlimited.
        pub memlock_bytes: Option<u64>,
    } + rdma_cgroup, memlock_exempt, frozen, accepting, cpu_ms
}

mirror! {
    /// Something that was left out, and how to get it.
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Omission = current::Omission {
        /// What it concerns, so that only the commands which miss it mention it.
        pub topic: Topic,
        /// One line with the cause and the remedy.
        pub message: String,
    } + permanent
}

/// What an [`Omission`] concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// Objects are missing from a list.
    Objects,
    /// Owners are unnamed.
    Owners,
    /// The contexts that share a PD.
    Sharers,
    /// The keys of MRs and PDs.
    Keys,
    /// Named driver attributes: queue depths, ring memory, on-demand paging.
    Details,
    /// Raw records.
    Raw,
    /// Whole rings of work requests.
    Rings,
    /// GIDs, counters and netdevs.
    Ports,
    /// RDS sockets.
    Rds,
    /// A topic of a later version.
    #[serde(other)]
    Other,
}

impl Released for Topic {
    type Current = current::Topic;

    fn current(&self) -> current::Topic {
        match self {
            Self::Objects => current::Topic::Objects,
            Self::Owners => current::Topic::Owners,
            Self::Sharers => current::Topic::Sharers,
            Self::Keys => current::Topic::Keys,
            Self::Details => current::Topic::Details,
            Self::Raw => current::Topic::Raw,
            Self::Rings => current::Topic::Rings,
            Self::Ports => current::Topic::Ports,
            Self::Rds => current::Topic::Rds,
            Self::Other => current::Topic::Other,
        }
    }

    fn released(topic: &current::Topic) -> Self {
        let known = [
            Self::Objects,
            Self::Owners,
            Self::Sharers,
            Self::Keys,
            Self::Details,
            Self::Raw,
            Self::Rings,
            Self::Ports,
            Self::Rds,
        ];
        known
            .into_iter()
            .find(|known| known.current() == *topic)
            .unwrap_or(Self::Other)
    }
}
