// SPDX-License-Identifier: GPL-2.0

//! The events that the recorder's probes see, with what `/proc` adds while it still can.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::decode::{self, Record};
use super::tap::Tap;
use crate::collect::cgroups::{self, Hierarchy, RDMA};
use crate::collect::{moment, processes, read_text};
use crate::model::{Births, Device, Event, Host, Moment, Process, Reason, Unwatched, What};
use crate::Result;

/// Beyond this many, the processes are looked up afresh.
const MOST_PROCESSES: usize = 8192;

/// A cgroup's path, and its limit.
type Limit = Option<(String, u64)>;

/// The recorder's probes, attached.
pub struct Watch {
    tap: Tap,
    began_ns: u64,
    lost: u64,
    proc_is_ours: bool,
    processes: HashMap<(u32, u64), Arc<Process>>,
    /// By the process, the device's index and the resource. A program may try again and again.
    last_limit: Option<((u32, u64, u64, u64), Limit)>,
}

impl Watch {
    /// Attaches what it can, and names the rest.
    pub fn start(host: &Host) -> (Option<Self>, Vec<Unwatched>) {
        let refused = |error| (format!("the kernel refused the probes: {error}"), true);
        let opened = super::hindrance(host).map_or_else(|| Tap::open().map_err(refused), Err);
        match opened {
            Ok((tap, unwatched)) => {
                let watch = Self {
                    tap,
                    began_ns: moment().boot_ns,
                    lost: 0,
                    proc_is_ours: processes::proc_is_ours(),
                    processes: HashMap::new(),
                    last_limit: None,
                };
                (Some(watch), unwatched)
            }
            Err((reason, permanent)) => {
                let everything = Unwatched {
                    what: "calls and events".into(),
                    reason,
                    curable: !permanent,
                };
                (None, vec![everything])
            }
        }
    }

    /// It is readable while there are events.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.tap.descriptor()
    }

    /// Some of the oldest events, each with whether its process descends from this one.
    pub fn take(&mut self) -> Vec<(Event, bool)> {
        let (records, now) = (self.tap.take(), moment());
        let mut events = Vec::from_iter(records.iter().filter_map(|it| self.event(it, now)));
        // The ring is full when something is lost, so an idle host need not be asked.
        if !records.is_empty() {
            let (lost, _) = self.tap.losses();
            let count = lost.saturating_sub(std::mem::replace(&mut self.lost, lost));
            let at = events.last().map_or(now, |(event, _)| event.at);
            events.extend((count > 0).then(|| (Event::new(at, What::Lost { count }), false)));
        }
        events
    }

    /// When each object was made that is younger than the probes.
    pub fn births(&self) -> Result<Births> {
        let mut objects = Vec::new();
        self.tap
            .births(|bytes| objects.extend(decode::birth(bytes)))?;
        let (_, some_are_missing) = self.tap.losses();
        Ok(Births {
            now_ns: moment().boot_ns,
            all_since_ns: (!some_are_missing).then_some(self.began_ns),
            objects,
        })
    }

    fn event(&mut self, record: &Record, now: Moment) -> Option<(Event, bool)> {
        let mut event = Event {
            process: (record.start_ns != 0).then(|| self.process(record)),
            device: Some(record.device.clone()).filter(|name| !name.is_empty()),
            ..Event::new(now.at(record.boot_ns), record.what()?)
        };
        if let (What::CallFailed(failure), Some(process)) = (&mut event.what, &event.process) {
            if let Reason::Cgroup { limit, .. } = &mut failure.reason {
                *limit = self.limit(record, process);
            }
        }
        Some((event, record.is_descendant))
    }

    fn memberships(&self, pid: u32) -> String {
        let read = || read_text(format!("/proc/{pid}/cgroup"));
        self.proc_is_ours.then(read).flatten().unwrap_or_default()
    }

    fn process(&mut self, record: &Record) -> Arc<Process> {
        let key = (record.pid, record.start_ns);
        let known = self.processes.get(&key);
        if let Some(same) = known.filter(|it| it.name == record.name && it.uid == Some(record.uid))
        {
            return same.clone();
        }
        let memberships = self.memberships(record.pid);
        let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second();
        let process = Arc::new(Process {
            pid: record.pid,
            name: record.name.clone(),
            uid: Some(record.uid),
            start_ticks: record.start_ns / tick_ns,
            cgroup: cgroups::name(&memberships).or_else(|| known?.cgroup.clone()),
            rdma_cgroup: cgroups::path(RDMA, &memberships),
            ..Process::default()
        });
        if self.processes.len() >= MOST_PROCESSES {
            self.processes.clear();
        }
        self.processes.insert(key, process.clone());
        process
    }

    /// Of the limits on `process`, the one with the least room.
    fn limit(&mut self, record: &Record, process: &Process) -> Limit {
        let [_, _, resource, index, ..] = record.words;
        let key = (record.pid, record.start_ns, index, resource);
        if let Some((_, limit)) = self.last_limit.as_ref().filter(|it| it.0 == key) {
            return limit.clone();
        }
        let device = Device {
            index: index as u32,
            name: record.device.clone(),
            ..Device::default()
        };
        // It may have moved since it was first seen.
        let present = cgroups::path(RDMA, &self.memberships(record.pid));
        let process = Process {
            rdma_cgroup: present.or_else(|| process.rdma_cgroup.clone()),
            ..Process::default()
        };
        let hierarchy = Hierarchy::of(RDMA, &read_text("/proc/self/mountinfo")?);
        let limits = hierarchy.usage(&[process], &[device]).into_iter();
        let limits = limits.filter_map(|cgroup| {
            let usage = cgroup.devices.first()?;
            let charge = [usage.handles, usage.objects][usize::from(resource != 0)];
            let limit = charge.limit?;
            Some((limit.saturating_sub(charge.used), cgroup.path, limit))
        });
        let limit = limits.min().map(|(_, path, limit)| (path, limit));
        self.last_limit = Some((key, limit.clone()));
        limit
    }
}
