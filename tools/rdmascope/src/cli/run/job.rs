// SPDX-License-Identifier: GPL-2.0

//! The command and its descendants, and what events tell of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use crate::diagnosis::{incident_may_pass, Outcome, Replay, Span, PATIENCE};
use crate::model::{
    Ending, Event, EventKind, Incident, Named, Owner, Process, ProcessKey, Recording,
};
use crate::rules::{base::logged, refused};
use crate::sources::proc::family;
use crate::text::plural;
use crate::world::select::Chosen;

/// A cause, and the words for its subject.
type Root = (String, String);

fn root(it: &Incident) -> Root {
    (it.root.cause.clone(), it.root.subject.text.clone())
}

/// What is to be printed, and whether it is only a warning.
pub type News = (Incident, bool);

pub struct Job {
    pub recording: Recording,
    pub span: Span,
    replay: Replay,
    processes: Rc<RefCell<HashSet<ProcessKey>>>,
    living: BTreeMap<ProcessKey, Arc<Process>>,
    devices: BTreeSet<String>,
    qps: u64,
    first_bad_end: Option<(Arc<Process>, Ending)>,
    /// The latest refused call of each living process, and of the first to fail.
    refusals: HashMap<ProcessKey, String>,
    /// The kernel's latest line about RDMA.
    logged: Option<String>,
    /// The findings of samples that have not been printed, each with when it is due.
    unprinted: HashMap<Root, (Instant, News)>,
    printed: HashSet<Root>,
    /// The processes that were said to try one thing in vain, which explains their stalls.
    spinning: HashSet<ProcessKey>,
}

impl Job {
    pub fn new(recording: Recording) -> Self {
        let processes = Rc::<RefCell<HashSet<_>>>::default();
        let own = processes.clone();
        let mut replay = Replay::new(
            0,
            false,
            Chosen::those_that(move |it| own.borrow().contains(&it.key())),
        );
        replay.turn_to(&recording.host);
        let mut span = Span::new(&recording.host.name, recording.began.time_ns);
        span.note_unwatched(&recording);
        Self {
            recording,
            span,
            replay,
            processes,
            living: BTreeMap::new(),
            devices: BTreeSet::new(),
            qps: 0,
            first_bad_end: None,
            refusals: HashMap::new(),
            logged: None,
            unprinted: HashMap::new(),
            printed: HashSet::new(),
            spinning: HashSet::new(),
        }
    }

    /// Nothing, if it may be anyone's.
    fn owns(&self, subject: &Named) -> Option<bool> {
        match (&subject.process, subject.owner.as_ref()?) {
            (Some(process), _) => Some(self.processes.borrow().contains(&process.key())),
            (None, Owner::Outside | Owner::Unknown) => Some(false),
            (None, _) => None,
        }
    }

    /// Whether it names one of the job's processes, or no process and a device of the job's.
    pub fn is_in(&self, incident: &Incident) -> bool {
        let owners = incident
            .statements()
            .filter_map(|it| self.owns(&it.subject));
        owners
            .max()
            .unwrap_or_else(|| self.devices.contains(&incident.root.subject.device))
    }

    pub fn see(&mut self, event: Event, is_descendant: bool) {
        // With no probes, samples are all that is ever heard of a process.
        let is_own = |it: &&Arc<Process>| {
            is_descendant
                || (event.what == EventKind::DeviceOpened && family::is_descendant(it.pid))
        };
        if let Some(process) = event.process.as_ref().filter(is_own) {
            if self.processes.borrow_mut().insert(process.key()) {
                self.living.insert(process.key(), process.clone());
            }
            self.devices.extend(event.device.clone());
            match event.what {
                EventKind::QpCreated { .. } => self.qps += 1,
                EventKind::CallFailed(ref it) => {
                    _ = self.refusals.insert(process.key(), refused::call(it))
                }
                EventKind::Exited { ending, .. } => {
                    if ending == Ending::SUCCESS || self.first_bad_end.is_some() {
                        self.refusals.remove(&process.key());
                    }
                    self.living.remove(&process.key());
                    let bad_end = (ending != Ending::SUCCESS).then(|| (process.clone(), ending));
                    self.first_bad_end = self.first_bad_end.take().or(bad_end);
                }
                _ => {}
            }
        }
        match &event.what {
            EventKind::Diagnosed { warning, incident } => self.see_diagnosis(incident, *warning),
            EventKind::Logged { line } => self.logged = Some(logged(line)),
            EventKind::Cleared { cause, subject } => {
                self.unprinted
                    .remove(&(cause.clone(), subject.text.clone()));
            }
            _ => {}
        }
        self.span.see(&event, &self.recording, false);
        self.replay.see(&event);
    }

    fn running(incident: &Incident) -> impl Iterator<Item = ProcessKey> + '_ {
        let processes = incident
            .statements()
            .filter_map(|it| it.subject.process.as_ref());
        processes
            .filter(|it| family::is_descendant(it.pid))
            .map(Process::key)
    }

    fn see_diagnosis(&mut self, incident: &Incident, is_warning: bool) {
        // It may have started before the probes did, or have been given its context.
        self.processes.borrow_mut().extend(Self::running(incident));
        let wait = incident_may_pass(incident).then_some(PATIENCE);
        // A warning that may pass, and does not, is all that a hung job shows.
        if (!is_warning || wait.is_some()) && self.is_in(incident) {
            let due = Instant::now() + wait.unwrap_or_default();
            self.unprinted
                .entry(root(incident))
                .or_insert((due, (incident.clone(), is_warning)));
        }
    }

    /// What holds up the processes that still run, and has lasted. Each is given once.
    pub fn take_due(&mut self) -> Vec<News> {
        let mut due = self.replay.spinning();
        due.retain(|it| self.is_in(it));
        self.spinning.extend(due.iter().flat_map(Self::running));

        let (ripe, unripe): (HashMap<_, _>, _) = self
            .unprinted
            .drain()
            .partition(|it| it.1 .0 <= Instant::now());
        self.unprinted = unripe;
        let mut ripe = Vec::from_iter(ripe.into_values());
        ripe.sort_by_key(|it| it.0);
        let is_news = |(it, _): &News| {
            Self::running(it).next().is_some()
                && Self::running(it).all(|key| !self.spinning.contains(&key))
        };
        let mut due = Vec::from_iter(due.into_iter().map(|it| (it, false)));
        due.extend(ripe.into_iter().map(|it| it.1).filter(is_news));
        due.retain(|it| self.printed.insert(root(&it.0)));
        due
    }

    /// One of its processes that has used RDMA, and still runs.
    pub fn survivor(&self) -> Option<String> {
        let mut living = self.living.values();
        living
            .find(|it| family::is_descendant(it.pid))
            .map(|it| it.describe())
    }

    pub fn has_used_rdma(&self) -> bool {
        !self.processes.borrow().is_empty()
    }

    /// What was seen of it, in a sentence.
    pub fn activity(&self) -> String {
        let count = self.processes.borrow().len();
        let who = if count == 1 {
            "1 process".into()
        } else {
            format!("{count} processes")
        };
        let devices = Vec::from_iter(self.devices.iter().cloned()).join(", ");
        let mut text = format!(
            "{who} used {}",
            if devices.is_empty() { "RDMA" } else { &devices }
        );
        text.extend((self.qps > 0).then(|| format!(" and made {}", plural(self.qps, "QP"))));
        let first = self.first_bad_end.as_ref();
        text.extend(first.map(|(it, ending)| {
            format!("; the first to fail was {}, which {ending}", it.describe())
        }));
        text + "."
    }

    /// What no rule takes for a fault, and may still be why it failed. Each sentence follows a space.
    pub fn leads(&self) -> String {
        let first = self.first_bad_end.as_ref();
        let call = first.and_then(|it| self.refusals.get(&it.0.key()));
        let call = call
            .map(|it| format!(" Its last refused call, perhaps only a test for a feature: {it}."));
        let line = self
            .logged
            .as_ref()
            .map(|it| format!(" Meanwhile the kernel logged: {it}"));
        call.into_iter().chain(line).collect()
    }

    pub fn finish(&mut self) -> Outcome {
        std::mem::replace(&mut self.replay, Replay::new(0, false, Chosen::default())).finish()
    }
}
