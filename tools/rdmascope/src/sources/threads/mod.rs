// SPDX-License-Identifier: GPL-2.0

//! The ranks and the threads of the processes that have QPs.

pub(super) mod launcher;
mod profiler;
mod waits;

use std::collections::{BTreeMap, HashMap};

use crate::model::{Process, ProcessKey, QpType, Sample, Threads, Wait};
use crate::sources::source::{Scan, Source};
use crate::Result;
use launcher::Launch;
use profiler::Profiler;

/// No more processes than this are glanced at.
const MOST_WATCHED: usize = 256;

#[derive(Default)]
pub(super) struct Ranks {
    launches: HashMap<ProcessKey, Option<Launch>>,
    /// How often each wait of a process's first thread has been seen since the earlier sample.
    watched: HashMap<ProcessKey, BTreeMap<Wait, u32>>,
    profiler: Profiler,
}

/// How many QPs of a connected type each owner of a QP has.
fn connections(sample: &Sample) -> HashMap<u32, usize> {
    let mut counts = HashMap::new();
    for qp in sample.devices.iter().flat_map(|device| &device.qps) {
        if let Some(pid) = qp.owner.pid() {
            *counts.entry(pid).or_default() += usize::from(qp.qp_type != QpType::Ud);
        }
    }
    counts
}

impl Ranks {
    fn describe(&mut self, process: &mut Process) {
        let launch = self.launches.entry(process.key());
        let launch = *launch.or_insert_with(|| launcher::of(process.pid));
        (process.rank, process.launcher) = launch.map(|it| (it.rank, it.launcher)).unzip();
        let Some(first) = waits::describe(process.pid, process.pid) else {
            return;
        };
        let glances = self.watched.get(&process.key());
        process.threads = Some(Box::new(Threads {
            blocked: match first.wait {
                Wait::Thread | Wait::Descriptors => waits::blocked_helpers(process.pid),
                _ => Vec::new(),
            },
            first,
            glances: glances.cloned().unwrap_or_default(),
            profile: glances.and_then(|_| self.profiler.profile(process.pid)),
        }));
    }
}

impl Source for Ranks {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        if !scan.request.threads {
            return Ok(());
        }
        if scan.is_earlier {
            (self.watched, self.profiler) = Default::default();
        }
        self.profiler.drain();
        let connections = connections(sample);
        for process in &mut sample.processes {
            let Some(&count) = connections.get(&process.pid) else {
                continue;
            };
            self.describe(process);
            let may_be_a_rank = process.rank.is_some() || count > 1;
            if scan.is_earlier && may_be_a_rank && self.watched.len() < MOST_WATCHED {
                self.watched.insert(process.key(), BTreeMap::new());
            }
        }
        Ok(())
    }

    fn glance(&mut self) -> bool {
        for (&(pid, _), glances) in &mut self.watched {
            let Some((wait, cpu)) = waits::glance(pid) else {
                continue;
            };
            *glances.entry(wait).or_default() += 1;
            if wait == Wait::Cpu {
                self.profiler.follow(pid, cpu);
            }
        }
        self.profiler.drain();
        !self.watched.is_empty()
    }
}
