// SPDX-License-Identifier: GPL-2.0

//! A host's state, and what could not be read of it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Access, Cgroup, Device, KernelUser, LogLine, Network, Owner, Process, Rds};
use crate::{Error, Result};

/// One host's RDMA state, at one or more moments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub host: Host,
    #[serde(default)]
    pub omitted: Vec<Gap>,
    /// The state a short while before `sample`, which tells slow from stuck.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Sample>,
    pub sample: Sample,
}

impl Snapshot {
    /// Whether `other` is this one, or was made from the same by redaction or a choice of devices.
    pub fn is_of_the_moment_of(&self, other: &Self) -> bool {
        let times = |it: &Self| (it.sample.time_ns, it.sample.monotonic_ns);
        times(self) == times(other)
    }

    /// Whether no list of objects was left out or cut short.
    pub fn lists_are_whole(&self) -> bool {
        self.omitted.iter().all(|it| it.topic != Topic::Objects)
    }

    pub fn omission(&self, topic: Topic) -> Option<&Gap> {
        self.omitted.iter().find(|it| it.topic == topic)
    }

    /// Establishes the orders that look-ups rely on, which a file need not have.
    pub(crate) fn normalized(mut self) -> Self {
        self.earlier.iter_mut().for_each(Sample::normalize);
        self.sample.normalize();
        self
    }

    /// Drops the first sample and the rings, which take memory and which most commands never read.
    pub fn into_latest(mut self) -> Self {
        self.earlier = None;
        self.sample
            .devices
            .iter_mut()
            .for_each(|device| device.rings = Vec::new());
        self
    }
}

/// The machine, and what the reader may see of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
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
    /// Whether the reader was in a user namespace, where no capability counts for RDMA.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_user_namespace: bool,
    /// Which of this project's modules the kernel is known not to have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_modules: Vec<String>,
    /// If names, keys and addresses are stand-ins: a word that all with the same ones have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redacted: Option<String>,
}

impl Host {
    pub const NLDEV_MODULE: &'static str = "rdma_nldev_rs";
    pub const RDS_MODULE: &'static str = "rds_mr_info";

    pub fn has_module(&self, module: &str) -> bool {
        self.modules.iter().any(|loaded| loaded == module)
    }

    /// Says to load `module` for a `purpose` such as `to see them`, or that it cannot be had.
    pub fn advice(&self, module: &str, purpose: &str) -> String {
        match self.lacks_module(module) {
            true => format!("it takes {module} {purpose}, and this kernel does not have it"),
            false => format!("load {module} {purpose}"),
        }
    }

    /// Whether the kernel is known not to have `module`.
    pub fn lacks_module(&self, module: &str) -> bool {
        self.missing_modules.iter().any(|missing| missing == module)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// When collection began, in nanoseconds since the Unix epoch.
    pub time_ns: u64,
    /// When collection began, on `CLOCK_MONOTONIC`.
    pub monotonic_ns: u64,
    pub devices: Vec<Device>,
    /// The owners that `/proc` describes, in order of pid.
    #[serde(default)]
    pub processes: Vec<Process>,
    /// The owners' rdma cgroups and their ancestors, in order of path.
    #[serde(default)]
    pub cgroups: Vec<Cgroup>,
    /// RDS's sockets and pools, if they were asked for and could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rds: Option<Rds>,
    /// Only the later sample of a diagnosis has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Box<Network>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_users: Vec<KernelUser>,
    /// What the kernel has lately logged of RDMA, in the later sample of a diagnosis. Privileged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<LogLine>,
    #[serde(skip)]
    pub access: Option<Box<Access>>,
}

impl Sample {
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
        owner.describe(self.process(owner))
    }

    /// The time from `earlier`, a sample of the same boot, to this one.
    pub fn since(&self, earlier: &Sample) -> Duration {
        Duration::from_nanos(self.monotonic_ns.saturating_sub(earlier.monotonic_ns))
    }

    /// When collection began, as `2026-01-31T12:00:00Z`.
    pub fn timestamp(&self) -> String {
        let time = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.time_ns);
        humantime::format_rfc3339_seconds(time).to_string()
    }

    /// Drops every device but the one called `name`, which must exist.
    pub fn keep_device(&mut self, name: &str) -> Result<()> {
        if self.device(name).is_none() {
            let names: Vec<_> = self.devices.iter().map(|d| d.name.as_str()).collect();
            let error = Error::new(format!("no RDMA device is called {name}"));
            return Err(match names.as_slice() {
                [] => error.remedy("there are none"),
                names => error.remedy(format!("choose from {}", names.join(", "))),
            });
        }
        self.keep_devices(|other| other == name);
        Ok(())
    }

    pub fn keep_devices(&mut self, wanted: impl Fn(&str) -> bool) {
        self.devices.retain(|device| wanted(&device.name));
        self.kernel_users.retain(|user| wanted(&user.device));
        for cgroup in &mut self.cgroups {
            cgroup.devices.retain(|usage| wanted(&usage.device));
        }
    }

    pub fn keep_only_queues(&mut self) {
        self.devices.iter_mut().for_each(Device::keep_only_queues);
    }

    /// Drops the raw records, which a snapshot has and a listing of this machine does not.
    pub fn drop_raw_records(&mut self) {
        for device in &mut self.devices {
            device.drop_raw_records(|_| true);
        }
    }

    /// Establishes the orders that look-ups rely on.
    pub(crate) fn normalize(&mut self) {
        self.processes.sort_by_key(|process| process.pid);
        self.cgroups.sort_by(|a, b| a.path.cmp(&b.path));
        self.devices.iter_mut().for_each(Device::normalize);
        self.network.iter_mut().for_each(|it| it.neighbours.sort());
    }
}

/// Something that a source cannot give, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// What it concerns, so that only the commands which miss it mention it.
    pub topic: Topic,
    /// One line with the cause and the remedy.
    pub message: String,
    /// Whether this kernel can never give it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub permanent: bool,
    /// What a recorder could not watch. In a snapshot it is empty, and `message` says it all.
    #[serde(skip)]
    pub unwatched: String,
}

impl Gap {
    pub fn new(topic: Topic, message: impl Into<String>, permanent: bool) -> Self {
        Self {
            topic,
            message: message.into(),
            permanent,
            unwatched: String::new(),
        }
    }

    /// The same gap in a recording, which lacks the events of `what`.
    pub fn in_watching(self, what: impl Into<String>) -> Self {
        Self {
            unwatched: what.into(),
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Objects,
    Owners,
    Sharers,
    Keys,
    /// Named driver attributes: queue depths, ring memory, on-demand paging.
    Details,
    Raw,
    Rings,
    /// GIDs, counters and netdevs.
    Ports,
    Rds,
    /// Devices or ports are missing.
    Devices,
    /// What only a BPF probe sees.
    Probes,
    /// The kernel's log, or the packets that it dropped.
    Clues,
    /// A topic of a later version.
    #[serde(other)]
    Other,
}
