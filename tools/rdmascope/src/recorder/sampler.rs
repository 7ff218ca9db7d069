// SPDX-License-Identifier: GPL-2.0

//! Light samples of the queues, and a whole diagnosis when one of them looks wrong.

use std::collections::{BTreeMap, HashSet};
use std::sync::{mpsc, Arc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::time::{clock_gettime, ClockId};

use super::{counters::Counters, facts, mailbox::Mailbox};
use crate::diagnosis::diagnose;
use crate::drivers;
use crate::model::{Device, Event, EventKind, Qp, QpState, Sample, Snapshot};
use crate::sources::{self, DeviceFilter, Request};
use crate::world::progress;
use crate::world::select::OwnerFilter;
use crate::world::subject::{Subject, SubjectKind};
use crate::{look, Result};

/// Of one sample, only this many findings, or QPs in ERR are recorded.
const MOST: usize = 128;
/// The counters are not read for failed processes more often than this.
const NUDGE_PAUSE: Duration = Duration::from_secs(1);

const DIAGNOSIS_INTERVAL: Duration = Duration::from_secs(1);

/// A finding is recorded again when any of these changes.
#[derive(PartialEq, Eq, Hash)]
struct Recorded {
    cause: String,
    subject: String,
    consequences: usize,
}

impl Recorded {
    fn of(event: &Event) -> Option<Self> {
        facts::incident(event).map(|it| Self {
            cause: it.root.cause.clone(),
            subject: it.root.subject.text.clone(),
            consequences: it.consequences.len(),
        })
    }
}

/// A cause, a device's index, and a subject there.
type Sign = (&'static str, Option<(u32, SubjectKind, u32)>);

fn sign(cause: &'static str, subject: &Subject) -> Sign {
    let place = subject
        .sampled()
        .map(|it| (it.device.now.device.index, it.kind, it.id));
    (cause, place)
}

pub struct Sampler {
    devices: DeviceFilter,
    counters: Arc<Counters>,
    events: Mailbox<Event>,
    last: Option<Sample>,
    /// What the light samples show that has been looked into.
    examined: HashSet<Sign>,
    recorded: HashSet<Recorded>,
}

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}

fn states(device: &Device) -> BTreeMap<QpState, u64> {
    let mut counts = BTreeMap::new();
    for qp in &device.qps {
        *counts.entry(qp.state).or_default() += 1;
    }
    counts
}

impl Sampler {
    pub fn new(devices: DeviceFilter, counters: Arc<Counters>, events: Mailbox<Event>) -> Self {
        Self {
            devices,
            counters,
            events,
            last: None,
            examined: HashSet::new(),
            recorded: HashSet::new(),
        }
    }

    /// Samples until the other end of `nudged` is dropped.
    pub fn run(mut self, period: Duration, cpu_share: f64, nudged: &mpsc::Receiver<()>) {
        let (mut due, mut has_failed) = (Instant::now(), false);
        loop {
            let before = cpu_time();
            let rest = || cpu_time().saturating_sub(before).div_f64(cpu_share);
            let result = match due.checked_duration_since(Instant::now()) {
                None => {
                    let result = self.counters.read().and_then(|()| self.sample());
                    due = Instant::now() + period.max(rest());
                    result
                }
                Some(wait) => match nudged.recv_timeout(wait) {
                    Ok(()) => {
                        let result = self.counters.read();
                        thread::sleep(NUDGE_PAUSE.max(rest()).min(wait));
                        result
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => continue,
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                },
            };
            if !std::mem::replace(&mut has_failed, result.is_err()) && has_failed {
                self.events
                    .send(Event::new(sources::now(), EventKind::Lost { count: 1 }));
            }
        }
    }

    fn sample(&mut self) -> Result<()> {
        let mut snapshot = look::take(&Request {
            port_counters: true,
            ..Request::of_queues().on(&self.devices)
        })?;
        snapshot.earlier = self.last.take();
        self.record_states(&snapshot);
        let signs = signs(&snapshot);
        self.last = Some(snapshot.sample);
        if signs.is_empty() {
            self.recorded.clear();
        } else if !signs.is_subset(&self.examined) || self.recorded.is_empty() {
            self.diagnose()?;
        }
        self.examined = signs;
        Ok(())
    }

    fn record_states(&self, snapshot: &Snapshot) {
        let earlier = snapshot.earlier.iter().flat_map(|sample| &sample.devices);
        let earlier = BTreeMap::from_iter(earlier.map(|device| (device.index, device)));
        for device in &snapshot.sample.devices {
            let before = earlier.get(&device.index);
            let was_so = |qp: &Qp| Some(before?.find::<Qp>(qp.id)?.state == QpState::Err);
            let failed = device
                .qps
                .iter()
                .filter(|qp| qp.state == QpState::Err && was_so(qp) != Some(true));
            let in_error = Vec::from_iter(failed.map(|qp| qp.id).take(MOST));
            let counts = states(device);
            if !in_error.is_empty() || before.is_none_or(|it| states(it) != counts) {
                self.events.send(Event {
                    device: Some(device.name.clone()),
                    ..Event::new(sources::now(), EventKind::QpStates { counts, in_error })
                });
            }
        }
    }

    fn diagnose(&mut self) -> Result<()> {
        let request = Request::of_queues().with_diagnosis(DIAGNOSIS_INTERVAL);
        let snapshot = look::take(&request.on(&self.devices))?;
        let at = sources::now();
        let mut events = facts::diagnose(&snapshot, at)?;
        let all = events.iter().filter_map(Recorded::of).collect();
        let earlier = std::mem::replace(&mut self.recorded, all);
        let is_fresh = |it: &Event| Recorded::of(it).is_some_and(|it| !earlier.contains(&it));
        let Some(first) = events.iter().position(is_fresh) else {
            return Ok(());
        };
        events[first].snapshot = facts::to_keep(snapshot, &events).map(Box::new);
        let mut fresh = events.into_iter().filter(is_fresh);
        fresh
            .by_ref()
            .take(MOST)
            .for_each(|it| self.events.send(it));
        if let count @ 1.. = fresh.count() as u64 {
            self.events.send(Event::new(at, EventKind::Lost { count }));
        }
        Ok(())
    }
}

/// What looks wrong between two light samples.
fn signs(snapshot: &Snapshot) -> HashSet<Sign> {
    let window = drivers::listed(snapshot);
    let Ok(diagnosis) = diagnose(&window, &OwnerFilter::default()) else {
        return HashSet::new();
    };
    let found = diagnosis.findings.iter().chain(&diagnosis.warnings);
    let still = window
        .all::<Qp>()
        .filter(|&qp| progress::sends_stand_still(qp) == Some(true));
    found
        .map(|it| sign(it.root.cause.id, &it.root.subject))
        .chain(still.map(|qp| sign("", &qp.into())))
        .collect()
}
