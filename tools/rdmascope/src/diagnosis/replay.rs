// SPDX-License-Identifier: GPL-2.0

//! The same rules and the same graph, on the events of histories.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::finding::{incident_may_pass, Finding};
use super::ledger::{self, Ledger};
use super::log_clues;
use super::notes::Note;
use crate::model::{Event, EventKind, Host, Incident, Named, Window};
use crate::rules::base::{say, Inquiry, Part, Subject};
use crate::text::thousands;
use crate::world::select::Chosen;
use crate::world::subject::SubjectKey;
use crate::world::timeline::{Attempt, OwnerLife, Timeline};
use crate::world::World;

/// With this many stalls in mind, those whose owners live on stay as they are.
const MOST_STALLS: usize = 8192;
/// This many of the steps that did no harm are told of.
const MOST_EXCUSED: usize = 16;

pub struct Outcome {
    /// What stopped or failed, the earliest first.
    pub findings: Vec<Finding<'static>>,
    /// What was slow or about to fail, the earliest first.
    pub warnings: Vec<Finding<'static>>,
    /// Steps that failed, and did their own processes no harm.
    pub excused: Vec<Finding<'static>>,
    /// How many failures there was no room for.
    forgotten: usize,
}

impl Outcome {
    /// Keeps what is `wanted`, and gives the other findings.
    pub fn retain(&mut self, wanted: impl Fn(&Incident) -> bool) -> Vec<Finding<'static>> {
        let is_wanted = |it: &Finding| wanted(&it.incident());
        self.warnings.retain(is_wanted);
        self.excused.retain(is_wanted);
        let others;
        (self.findings, others) = std::mem::take(&mut self.findings)
            .into_iter()
            .partition(is_wanted);
        others
    }

    pub fn notes(&self) -> Vec<Note> {
        let forgotten = (self.forgotten > 0).then(|| {
            let count = thousands(self.forgotten);
            format!("{count} earlier failures are left out; `rdmascope events` lists them").into()
        });
        let latest = &self.excused[self.excused.len().saturating_sub(MOST_EXCUSED)..];
        let excused = latest
            .iter()
            .map(|it| Note::detail(format!("it went on after this: {}", it.root.summary())));
        forgotten.into_iter().chain(excused).collect()
    }
}

/// The identifier of a cause, and its subject.
type Root = (&'static str, SubjectKey);

fn root(cause: &str, subject: &Named) -> Option<Root> {
    Some((
        crate::rules::cause(cause)?.id,
        Subject::from(subject.clone()).key(),
    ))
}

/// Goes through the events of each host in order, in bounded memory.
pub struct Replay {
    inquiry: Inquiry<'static>,
    ledger: Rc<RefCell<Ledger<'static>>>,
    /// The findings that may yet pass, each with the processes that it names.
    stalls: HashMap<Root, Vec<Rc<OwnerLife>>>,
    has_seen_chosen: bool,
}

impl Replay {
    /// Only what goes wrong from `since_ns` on counts, though its cause may be older.
    pub fn new(since_ns: u64, several_hosts: bool, chosen: Chosen) -> Self {
        let world = World::new(
            Window::EMPTY,
            Timeline::new(since_ns, several_hosts, chosen),
        );
        let (inquiry, ledger) = ledger::open(world, Default::default());
        Self {
            inquiry,
            ledger,
            stalls: HashMap::new(),
            has_seen_chosen: false,
        }
    }

    fn timeline(&mut self) -> &mut Timeline {
        &mut self.inquiry.world.timeline
    }

    /// Says whose events come next.
    pub fn turn_to(&mut self, host: &Host) {
        self.timeline().turn_to(host);
    }

    pub fn see(&mut self, event: &Event) {
        let occurrence = self.timeline().see(event);
        let is_chosen = |it| self.inquiry.timeline.chosen.has(Some(it));
        self.has_seen_chosen =
            self.has_seen_chosen || event.process.as_deref().is_some_and(is_chosen);
        match &event.what {
            _ if occurrence.at < self.timeline().since_ns => {}
            &EventKind::Async { name, id } => {
                self.inquiry.examine(Part::Raised(&occurrence, name, id))
            }
            EventKind::Diagnosed { warning, incident } => {
                let mut incident = Incident::clone(incident);
                incident.root.time_ns = Some(occurrence.at);
                if incident_may_pass(&incident) {
                    self.keep_in_mind(&incident);
                }
                self.see_present(incident, *warning, occurrence.at);
            }
            EventKind::Cleared { cause, subject } => {
                if let Some((cause, subject)) = root(cause, subject) {
                    let passed = say!("it passed by itself");
                    self.ledger
                        .borrow_mut()
                        .graph
                        .soften(cause, subject, passed);
                }
            }
            _ => {}
        }
        if self.timeline().connections.is_full() {
            self.judge_connections(false);
        }
    }

    /// Whether any event has been of a chosen process.
    pub fn has_seen_chosen(&self) -> bool {
        self.has_seen_chosen
    }

    fn keep_in_mind(&mut self, stall: &Incident) {
        if self.stalls.len() >= MOST_STALLS {
            self.judge_stalls();
            self.stalls.clear();
        }
        let processes = stall
            .statements()
            .filter_map(|it| it.subject.process.as_ref());
        let lives = processes.map(|it| self.timeline().life_of(it)).collect();
        self.stalls
            .extend(root(&stall.root.cause, &stall.root.subject).map(|it| (it, lives)));
    }

    /// A stall may pass between the last sample and the end of its job.
    fn judge_stalls(&mut self) {
        let graph = &mut self.ledger.borrow_mut().graph;
        for ((cause, subject), lives) in &self.stalls {
            if !lives.is_empty() && lives.iter().all(|it| it.has_succeeded()) {
                let ended_well = say!("every process that it concerns went on to exit with 0");
                graph.soften(cause, subject.clone(), ended_well);
            }
        }
    }

    fn attempts(&self) -> impl Iterator<Item = (&Attempt, Part<'_, 'static>)> {
        let all = &self.inquiry.timeline.attempts;
        let calls = all.calls.values().map(|it| (&it.attempt, Part::Call(it)));
        let connects = all.connects.values();
        calls.chain(connects.map(|it| (&it.attempt, Part::Connect(it))))
    }

    /// What the processes that live keep trying in vain, so far.
    pub fn spinning(&self) -> Vec<Incident> {
        let scratch = Self::new(0, false, Chosen::default());
        for (attempt, part) in self.attempts() {
            if attempt.is_spinning() && attempt.occurrence.life.end.get().is_none() {
                scratch.inquiry.examine(part);
            }
        }
        scratch
            .finish()
            .findings
            .iter()
            .map(Finding::incident)
            .collect()
    }

    /// Takes what `why` says of the present, which is `now_ns`.
    pub fn see_present(&mut self, mut incident: Incident, warning: bool, now_ns: u64) {
        // A recorder knows of one host, and so does not name it.
        let statements = incident.consequences.iter_mut().chain([&mut incident.root]);
        for it in statements.filter(|_| self.inquiry.timeline.has_several_hosts) {
            if !it.subject.text.contains(&it.subject.host) {
                it.summary = format!("on {}, {}", it.subject.host, it.summary);
            }
        }
        let graph = &mut self.ledger.borrow_mut().graph;
        graph.bound(&self.inquiry.timeline.chosen);
        graph.add_finding(Finding::restore(incident, warning), now_ns);
    }

    /// Says what became of all connections, or of the older half, and forgets those.
    fn judge_connections(&mut self, all: bool) {
        self.judge_stalls();
        let connections = self.timeline().connections.take(all);
        self.inquiry.examine(Part::Connections(&connections));
        let orphaned = connections.iter().filter(|it| it.life.bad_end().is_some());
        orphaned.for_each(|it| self.inquiry.examine(Part::BadExit(it)));
    }

    pub fn finish(mut self) -> Outcome {
        self.judge_stalls();
        self.attempts().for_each(|it| self.inquiry.examine(it.1));
        self.inquiry.examine(Part::Timeline);
        self.judge_connections(true);

        let Ledger { graph, excused, .. } = self.ledger.take();
        let forgotten = self.inquiry.timeline.attempts.forgotten + graph.forgotten;
        let (mut findings, mut warnings) = graph.finish();
        for finding in findings.iter_mut().chain(&mut warnings) {
            log_clues::from_timeline(finding, &self.inquiry.timeline);
        }
        let alone = |root| Finding {
            root,
            consequences: Vec::new(),
        };
        Outcome {
            findings,
            warnings,
            excused: excused.into_iter().map(alone).collect(),
            forgotten,
        }
    }
}
