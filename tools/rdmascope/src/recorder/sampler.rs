// SPDX-License-Identifier: GPL-2.0

//! Light samples of the queues, and a whole diagnosis when one of them looks wrong.

use std::collections::{BTreeMap, HashSet};
use std::sync::{mpsc, Arc};
use std::thread;
use std::time::{Duration, Instant};

use super::budget::{busy_time, cpu_time, Budget};
use super::stalls::{place, Place, Stall, Stillness};
use super::{counters::Counters, facts, mailbox::Mailbox};
use crate::diagnosis::{diagnose, incident_may_pass};
use crate::drivers;
use crate::model::{
    Device, Event, EventKind, Incident, Process, Qp, QpState, Sample, Snapshot, Window,
};
use crate::rules::{self, base::Tag};
use crate::sources::{self, Request};
use crate::world::progress;
use crate::world::select::OwnerFilter;
use crate::world::subject::Entity;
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
    fn of(it: &Incident) -> Self {
        Self {
            cause: it.root.cause.clone(),
            subject: it.root.subject.text.clone(),
            consequences: it.consequences.len(),
        }
    }
}

/// A cause, which is empty for sends that stand still, and its subject.
type Sign = (&'static str, Place);

pub struct Sampler {
    counters: Arc<Counters>,
    stillness: Arc<Stillness>,
    events: Mailbox<Event>,
    /// Whether no probe tells who opens a device.
    tells_of_owners: bool,
    last: Option<Sample>,
    /// What the light samples show that has been looked into.
    examined: HashSet<Sign>,
    recorded: HashSet<Recorded>,
    stalls: Vec<Stall>,
}

fn states(device: &Device) -> BTreeMap<QpState, u64> {
    let mut counts = BTreeMap::new();
    for qp in &device.qps {
        *counts.entry(qp.state).or_default() += 1;
    }
    counts
}

impl Sampler {
    pub fn new(
        counters: Arc<Counters>,
        stillness: Arc<Stillness>,
        events: Mailbox<Event>,
        tells_of_owners: bool,
    ) -> Self {
        Self {
            counters,
            stillness,
            events,
            tells_of_owners,
            last: None,
            examined: HashSet::new(),
            recorded: HashSet::new(),
            stalls: Vec::new(),
        }
    }

    /// Samples until the other end of `nudged` is dropped.
    pub fn run(mut self, period: Duration, cpu_share: f64, nudged: &mpsc::Receiver<()>) {
        let (mut due, mut has_failed) = (Instant::now(), false);
        let mut budget = Budget::new(cpu_share);
        loop {
            let result = match due.checked_duration_since(Instant::now()) {
                None => {
                    let (cpu_before, busy_before) = (cpu_time(), busy_time());
                    let snapshot = self.counters.read_with(Request {
                        threads: true,
                        ..Request::of_queues()
                    });
                    let busy = busy_time().saturating_sub(busy_before);
                    let result = snapshot.and_then(|it| self.take_in(it));
                    let cost = busy.max(cpu_time().saturating_sub(cpu_before));
                    due = Instant::now() + budget.pause_after(cost, period);
                    result
                }
                Some(wait) => match nudged.recv_timeout(wait) {
                    Ok(()) => {
                        let before = busy_time();
                        let result = self.counters.read();
                        let rest = busy_time().saturating_sub(before).div_f64(cpu_share);
                        thread::sleep(NUDGE_PAUSE.max(rest).min(wait));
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

    fn take_in(&mut self, mut snapshot: Snapshot) -> Result<()> {
        snapshot.earlier = self.last.take();
        self.record_states(&snapshot);
        if self.tells_of_owners {
            self.record_owners(&snapshot);
        }
        let window = drivers::listed(&snapshot);
        self.stillness.take_in(&window);
        let signs = signs(&window);
        let suspects = signs.iter().map(|it| &it.1).collect();
        for stall in std::mem::take(&mut self.stalls) {
            match stall.has_passed(&window, &suspects) {
                Some(false) => self.stalls.push(stall),
                Some(true) => {
                    self.recorded.remove(&Recorded::of(&stall.incident));
                    self.events.send(stall.into_event());
                }
                None => {}
            }
        }
        drop(window);
        self.last = Some(snapshot.sample);

        // Ranks that compute for an hour look still all that time, and one closer look tells.
        let may_be_idle = |it: &Sign| rules::cause(it.0).is_some_and(|it| it.is(Tag::MayBeIdle));
        let is_unexplained = self.recorded.is_empty() && !signs.iter().all(may_be_idle);
        if signs.is_empty() {
            self.recorded.clear();
        } else if !signs.is_subset(&self.examined) || is_unexplained {
            self.diagnose(&suspects)?;
        }
        self.examined = signs;
        Ok(())
    }

    fn record_owners(&self, snapshot: &Snapshot) {
        fn owners(sample: &Sample) -> impl Iterator<Item = (&String, &Process)> {
            sample.devices.iter().flat_map(move |device| {
                let contexts = device.contexts.iter().map(|it| &it.owner);
                let owners = contexts.chain(device.pds.iter().map(|it| &it.owner));
                owners.filter_map(move |it| Some((&device.name, sample.process(it)?)))
            })
        }

        let known = snapshot.earlier.iter().flat_map(owners);
        let mut known = HashSet::<_>::from_iter(known.map(|it| (it.0, it.1.key())));
        for (device, process) in
            owners(&snapshot.sample).filter(|it| known.insert((it.0, it.1.key())))
        {
            self.events.send(Event {
                process: Some(process.clone().into()),
                device: Some(device.clone()),
                ..Event::new(sources::now(), EventKind::DeviceOpened)
            });
        }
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

    fn diagnose(&mut self, suspects: &HashSet<&Place>) -> Result<()> {
        let request = Request::of_queues().with_diagnosis(Some(DIAGNOSIS_INTERVAL));
        let snapshot = look::take(&request.on(&self.counters.devices))?;
        let at = sources::now();
        let mut events = facts::diagnose(&snapshot, at)?;

        let all = events
            .iter()
            .filter_map(facts::incident)
            .map(Recorded::of)
            .collect();
        let earlier = std::mem::replace(&mut self.recorded, all);
        let is_fresh =
            |it: &Event| facts::incident(it).is_some_and(|it| !earlier.contains(&Recorded::of(it)));
        let Some(first) = events.iter().position(is_fresh) else {
            return Ok(());
        };
        events[first].snapshot = facts::to_keep(snapshot, &events).map(Box::new);
        let mut fresh = events.into_iter().filter(is_fresh);
        for event in fresh.by_ref().take(MOST) {
            if let Some(it) = facts::incident(&event).filter(|it| incident_may_pass(it)) {
                self.stalls.retain(|old| {
                    old.incident.root.subject.text != it.root.subject.text
                        || old.incident.root.cause != it.root.cause
                });
                self.stalls.push(Stall::new(it.clone(), suspects));
            }
            self.events.send(event);
        }
        if let count @ 1.. = fresh.count() as u64 {
            self.events.send(Event::new(at, EventKind::Lost { count }));
        }
        Ok(())
    }
}

/// What looks wrong between two light samples.
fn signs<'a>(window: &'a Window<'a>) -> HashSet<Sign> {
    let Ok(diagnosis) = diagnose(window, &OwnerFilter::default()) else {
        return HashSet::new();
    };
    let found = diagnosis.findings.iter().chain(&diagnosis.warnings);
    let found = found.chain(&diagnosis.standing_still);
    let still = window
        .all::<Qp>()
        .filter(|&qp| progress::sends_stand_still(qp) == Some(true));
    found
        .map(|it| (it.root.cause.id, place(&it.root.subject.named())))
        .chain(still.map(|qp| ("", place(&Entity::from(qp).named()))))
        .collect()
}
