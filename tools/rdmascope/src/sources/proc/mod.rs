// SPDX-License-Identifier: GPL-2.0

//! `/proc` and the cgroups: from the threads that the kernel names to the processes that people know.

pub mod caller;
pub(super) mod cgroups;
pub mod family;
pub(super) mod memory;
pub(super) mod pods;
pub(super) mod processes;

use std::collections::BTreeMap;
use std::time::Duration;

use procfs::process::Schedstat;

use crate::model::{Owner, Sample, Topic};
use crate::sources::files::read_proc;
use crate::sources::source::{Scan, Source};
use crate::Result;
use cgroups::{Hierarchy, FREEZER, RDMA};
use processes::{describe, proc_is_ours};

/// How long this thread has waited for a CPU, where the kernel keeps count.
pub fn time_without_a_cpu() -> Duration {
    let times = read_proc::<Schedstat>("thread-self", "schedstat");
    Duration::from_nanos(times.map_or(0, |it| it.run_delay))
}

#[derive(Default)]
pub(super) struct Proc;

impl Source for Proc {
    /// Replaces each thread among `sample`'s owners by its process, and describes those.
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let owners = sample.devices.iter_mut().flat_map(|d| d.owners_mut());
        let mut pids = owners
            .chain(sample.kernel_users.iter_mut().map(|it| &mut it.owner))
            .filter_map(|owner| match owner {
                Owner::Process { pid } => Some(pid),
                _ => None,
            })
            .peekable();
        if pids.peek().is_none() {
            return Ok(());
        }
        if !proc_is_ours() {
            // Looking the pids up there would blame unrelated processes.
            scan.gaps.add(
                Topic::Owners,
                "process names are left out: /proc is not this pid namespace's; mount its own",
            );
            return Ok(());
        }

        let mounts = cgroups::mounts();
        let freezer = Hierarchy::of(FREEZER, &mounts);
        let mut process_of = BTreeMap::new();
        let mut processes = BTreeMap::new();
        for pid in pids {
            let process = *process_of.entry(*pid).or_insert_with(|| {
                let process = describe(*pid, &freezer)?;
                Some(processes.entry(process.pid).or_insert(process).pid)
            });
            *pid = process.unwrap_or(*pid);
        }
        if process_of.values().any(Option::is_none) {
            scan.gaps.add(
                Topic::Owners,
                "some process names are left out: they have just exited, or /proc hides them (hidepid); \
                 try again as root",
            );
        }
        sample.processes = processes.into_values().collect();
        for it in sample
            .processes
            .iter_mut()
            .filter(|_| scan.request.limits && !scan.is_earlier)
        {
            it.descriptors = processes::descriptors(it.pid);
            it.mappings = processes::mappings(it.pid);
        }
        pods::name(&mut sample.processes);
        sample.cgroups = Hierarchy::of(RDMA, &mounts).usage(&sample.processes, &sample.devices);
        Ok(())
    }
}
