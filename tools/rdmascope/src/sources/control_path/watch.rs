// SPDX-License-Identifier: GPL-2.0

//! The events that the probes see, with what `/proc` adds while it still can.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use super::abi::Handles;
use super::decode;
use super::probes::{permanent, Probes};
use super::providers::Searches;
use super::record::{bpf, Record};
use super::surroundings;
use crate::model::{Births, Device, Event, EventKind, Gap, Process, Timestamp};
use crate::sources::clock::{now, ticks};
use crate::sources::kernel_users::Recent;
use crate::sources::proc::cgroups::{self, Hierarchy, RDMA};
use crate::sources::proc::{pods, processes};
use crate::sources::source::Watch;
use crate::sources::threads::launcher;
use crate::text::from_c;

/// How many records are taken before the caller gets to do something else.
const BATCH: usize = 1024;
/// Beyond this many, the processes are looked up afresh.
const MOST_PROCESSES: usize = 8192;

/// A cgroup's path, and its limit.
type Limit = Option<(String, u64)>;

pub struct Events {
    probes: Probes,
    handles: Handles,
    searches: Searches,
    kernel_users: Recent,
    began_ns: u64,
    /// When it last looked for the modules that it awaits.
    looked_ns: u64,
    lost: u64,
    proc_is_ours: bool,
    processes: HashMap<(u32, u64), Arc<Process>>,
    /// By the process, the device's index and the resource. A program may try again and again.
    last_limit: Option<((u32, u64, u32, u32), Limit)>,
}

impl Watch for Events {
    fn descriptor(&self) -> BorrowedFd<'_> {
        self.probes.records.descriptor()
    }

    fn take(&mut self) -> Vec<(Event, bool)> {
        let (records, now) = (self.probes.records.take(BATCH), now());
        let (mut events, has_records) = (Vec::new(), !records.is_empty());
        for mut record in records {
            let Some(event) = self.event(&mut record, now) else {
                continue;
            };
            let key = event.process.as_ref().map_or((0, 0), |it| it.key());
            match &event.what {
                EventKind::Exited { .. } => events.extend(self.searches.end(key)),
                EventKind::DeviceOpened | EventKind::CallFailed(_) => drop(self.searches.end(key)),
                _ => {}
            }
            let gone = match event.what {
                EventKind::Exited { ending, .. } => self.handles.exit(&record.header, ending),
                _ => Vec::new(),
            };
            let gone = gone.into_iter().map(|(what, device)| Event {
                what,
                device,
                ..event.clone()
            });
            let is_descendant = record.header.is_descendant != 0;
            events.extend(gone.map(|it| (it, is_descendant)));
            events.push((event, is_descendant));
        }
        if !has_records {
            events = self.searches.settled(now.boot_ns);
        }
        // The ring is full when something is lost, so an idle host need not be asked.
        if has_records {
            let lost = self.probes.losses().map_or(self.lost, |it| it.records);
            let count = lost.saturating_sub(std::mem::replace(&mut self.lost, lost));
            let at = events.last().map_or(now, |(event, _)| event.at);
            events.extend((count > 0).then(|| (Event::new(at, EventKind::Lost { count }), false)));
        }
        events
    }

    fn sees_calls(&self) -> bool {
        true
    }

    fn is_waiting(&self) -> bool {
        self.probes.awaits_modules() || !self.searches.is_empty()
    }

    fn look_again(&mut self) -> Vec<Event> {
        let before = std::mem::replace(&mut self.looked_ns, now().boot_ns);
        let Some(went_well) = self.probes.attach_late() else {
            return Vec::new();
        };
        let at = now();
        let attached = EventKind::ProbesAttached {
            span_ns: at.boot_ns - before,
        };
        let lost = (!went_well).then_some(EventKind::Lost { count: 1 });
        [attached]
            .into_iter()
            .chain(lost)
            .map(|it| Event::new(at, it))
            .collect()
    }

    fn births(&self) -> Option<Births> {
        Some(Births {
            objects: self.probes.births()?.filter_map(decode::birth).collect(),
            all_since_ns: (self.probes.losses()?.births == 0).then_some(self.began_ns),
            now_ns: now().boot_ns,
        })
    }
}

impl Events {
    pub fn start(gaps: &mut Vec<Gap>) -> Result<Self, Gap> {
        let refused = |error| permanent(format!("the kernel refused the probes: {error}"));
        Ok(Self {
            probes: Probes::attach(gaps).map_err(refused)?,
            handles: Handles::default(),
            searches: Searches::default(),
            kernel_users: Recent::default(),
            began_ns: now().boot_ns,
            looked_ns: now().boot_ns,
            lost: 0,
            proc_is_ours: processes::proc_is_ours(),
            processes: HashMap::new(),
            last_limit: None,
        })
    }

    fn event(&mut self, record: &mut Record, now: Timestamp) -> Option<Event> {
        let device = Some(from_c(&record.header.device)).filter(|name| !name.is_empty());
        let device = device.or_else(|| self.handles.device(record.header.node));
        self.handles.complete_record(record, device.as_deref())?;
        let header = &record.header;
        if matches!(
            header.kind,
            bpf::kind::SEEKS_PROVIDERS | bpf::kind::LOADED_PROVIDER
        ) {
            let (process, path) = (self.process(header), record.body::<bpf::opening>().path);
            let (key, process) = (process.key(), Some(process));
            let event = Event {
                process,
                ..Event::new(now.at(header.boot_ns), EventKind::Unknown)
            };
            self.searches
                .step(key, (event, header.is_descendant != 0), &from_c(&path));
            return None;
        }
        let mut event = Event {
            process: (header.start_ns != 0).then(|| self.process(header)),
            device,
            ..Event::new(now.at(header.boot_ns), decode::what(record)?)
        };
        if let (EventKind::CallFailed(failure), Some(process)) = (&mut event.what, &event.process) {
            if let Some(charge) = failure.facts.as_mut().and_then(|it| it.cgroup.as_mut()) {
                charge.limit = self.limit(record, process);
            }
        }
        self.handles.complete_event(record, &mut event);
        if let EventKind::Cm(report) = &mut event.what {
            if let Some(owner) = &mut report.owner {
                *owner = self
                    .kernel_users
                    .name(owner, report.source, report.destination);
            }
        }
        surroundings::add_to(&mut event, self.proc_is_ours);
        Some(event)
    }

    fn memberships(&self, pid: u32) -> Vec<procfs::ProcessCGroup> {
        self.proc_is_ours
            .then(|| cgroups::memberships(pid))
            .unwrap_or_default()
    }

    fn rank(&self, pid: u32) -> Option<u32> {
        Some(self.proc_is_ours.then(|| launcher::of(pid))??.rank)
    }

    fn process(&mut self, header: &bpf::header) -> Arc<Process> {
        let (key, name) = ((header.pid, header.start_ns), from_c(&header.name));
        let known = self.processes.get(&key);
        if let Some(same) = known.filter(|it| it.name == name && it.uid == Some(header.uid)) {
            return same.clone();
        }
        let memberships = self.memberships(header.pid);
        let mut process = Process {
            pid: header.pid,
            name,
            uid: Some(header.uid),
            start_ticks: ticks(header.start_ns),
            cgroup: cgroups::name(&memberships).or_else(|| known?.cgroup.clone()),
            rdma_cgroup: cgroups::path(RDMA, &memberships),
            rank: known
                .and_then(|it| it.rank)
                .or_else(|| self.rank(header.pid)),
            ..Process::default()
        };
        pods::name(std::slice::from_mut(&mut process));
        let process = Arc::new(process);
        if self.processes.len() >= MOST_PROCESSES {
            self.processes.clear();
        }
        self.processes.insert(key, process.clone());
        process
    }

    /// Of the limits on `process`, the one with the least room.
    fn limit(&mut self, record: &Record, process: &Process) -> Limit {
        let (
            header,
            bpf::charge {
                resource,
                device_index: index,
            },
        ) = (&record.header, record.body());
        let key = (header.pid, header.start_ns, index, resource);
        if let Some((_, limit)) = self.last_limit.as_ref().filter(|it| it.0 == key) {
            return limit.clone();
        }
        let device = Device {
            index,
            name: from_c(&header.device),
            ..Device::default()
        };
        // It may have moved since it was first seen.
        let present = cgroups::path(RDMA, &self.memberships(header.pid));
        let process = Process {
            rdma_cgroup: present.or_else(|| process.rdma_cgroup.clone()),
            ..Process::default()
        };
        let hierarchy = Hierarchy::of(RDMA, &cgroups::mounts());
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
