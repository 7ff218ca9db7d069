// SPDX-License-Identifier: GPL-2.0

//! Owners on the command line, in a table's cells and in JSON.

use crate::drivers::{self, Basis};
use crate::model::{Owner, Process, Sample, Snapshot};
use crate::store::Earlier;
use crate::views::inactive::{InactiveOwners, Inactivity};
use crate::world::select::OwnerFilter;
use clap::value_parser;
use serde::Serialize;

// The options that choose owners. A doc comment would replace the description of each command.
#[derive(clap::Args, Default, PartialEq)]
pub struct OwnerArgs {
    /// Only this process
    #[arg(short, long, value_parser = value_parser!(u32).range(1..))]
    pid: Option<u32>,

    /// Only processes, kernel modules, NVMe controllers and NFS mounts whose name contains this
    #[arg(short, long, value_name = "TEXT")]
    name: Option<String>,

    /// Only this cgroup and those below it, or a part of a path, such as a container id
    #[arg(short, long, value_name = "PATH")]
    cgroup: Option<String>,
}

impl OwnerArgs {
    pub fn filter(&self) -> OwnerFilter {
        OwnerFilter {
            pid: self.pid,
            name: self.name.clone(),
            cgroup: self.cgroup.clone(),
        }
    }
}

/// The keys that go beside an `owner` in JSON.
#[derive(Clone, Serialize)]
pub struct About<'a> {
    pub name: Option<&'a str>,
    pub cgroup: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
}

impl<'a> About<'a> {
    pub fn new(sample: &'a Sample, owner: &Owner) -> Self {
        let process = sample.process(owner);
        Self {
            name: process.map(|process| process.name.as_str()),
            cgroup: process.and_then(|process| process.cgroup.as_deref()),
            job: process.and_then(Process::job),
        }
    }
}

/// The cell under NAME.
pub fn name_cell(sample: &Sample, owner: &Owner) -> String {
    match owner {
        Owner::Process { .. } => About::new(sample, owner).name.unwrap_or_default().into(),
        Owner::Kernel { module, user: None } => format!("[{module}]"),
        Owner::Kernel {
            module,
            user: Some(user),
        } => format!("[{module}] {user}"),
        other => format!("({})", other.kind()),
    }
}

/// The heading of a column that is there only if one of its owners is stalled.
pub const STALLED: &str = "STALLED";

/// The cell under STALLED.
pub fn stall_cell(stall: Option<Inactivity>) -> String {
    stall.map_or("", Inactivity::name).into()
}

/// What [`stalls`] needs of a first sample.
pub const FOR_STALLS: Earlier = Earlier::Reduced(|mut sample| {
    sample.keep_only_queues();
    Some(sample).filter(has_completions)
});

/// The stalled owners, as far as the samples of `snapshot` show them.
pub fn stalls(snapshot: &Snapshot) -> InactiveOwners {
    let mut stalls = InactiveOwners::halted(&snapshot.sample);
    // The facts of both samples take time and memory, and mostly there is nothing to explain.
    if snapshot.earlier.as_ref().is_some_and(has_completions) {
        stalls.add_unattended(&drivers::listed(snapshot));
    }
    stalls
}

/// Whether a process is known to have completions that it has yet to take.
fn has_completions(sample: &Sample) -> bool {
    sample.devices.iter().any(|device| {
        let driver = drivers::of(device);
        let mut cqs = device.cqs.iter().filter(|cq| cq.owner.pid().is_some());
        cqs.any(|cq| driver.cq(cq, Basis::Lists).queue.depth() > Some(0))
    })
}

/// Whether a column of cgroups would say anything.
pub fn has_cgroups(sample: &Sample) -> bool {
    let mut cgroups = sample.processes.iter().filter_map(|p| p.cgroup.as_deref());
    cgroups.any(|cgroup| cgroup != "/")
}
