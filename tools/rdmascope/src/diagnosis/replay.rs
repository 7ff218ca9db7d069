// SPDX-License-Identifier: GPL-2.0

//! The same rules and the same graph, on the events of histories.

use std::cell::RefCell;
use std::rc::Rc;

use super::finding::Finding;
use super::ledger::{self, Ledger};
use crate::model::{Event, EventKind, Host, Incident, Window};
use crate::rules::base::{Inquiry, Part};
use crate::text::thousands;
use crate::world::timeline::Timeline;
use crate::world::World;

pub struct Outcome {
    /// What stopped or failed, the earliest first.
    pub findings: Vec<Finding<'static>>,
    /// What was slow or about to fail, the earliest first.
    pub warnings: Vec<Finding<'static>>,
    pub notes: Vec<String>,
}

impl Outcome {
    pub fn retain(&mut self, wanted: impl Fn(&Incident) -> bool) {
        self.findings.retain(|it| wanted(&it.incident()));
        self.warnings.retain(|it| wanted(&it.incident()));
    }
}

/// Goes through the events of each host in order, in bounded memory.
pub struct Replay {
    inquiry: Inquiry<'static>,
    ledger: Rc<RefCell<Ledger<'static>>>,
}

impl Replay {
    /// Only what goes wrong from `since_ns` on counts, though its cause may be older.
    pub fn new(since_ns: u64, several_hosts: bool) -> Self {
        let world = World::new(Window::EMPTY, Timeline::new(since_ns, several_hosts));
        let (inquiry, ledger) = ledger::open(world, Default::default());
        Self { inquiry, ledger }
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
        match &event.what {
            _ if occurrence.at < self.timeline().since_ns => {}
            &EventKind::Async { name, id } => {
                self.inquiry.examine(Part::Raised(&occurrence, name, id))
            }
            EventKind::Diagnosed { warning, incident } => {
                let mut incident = Incident::clone(incident);
                incident.root.time_ns = Some(occurrence.at);
                self.see_present(incident, *warning, occurrence.at);
            }
            _ => {}
        }
        if self.timeline().connections.is_full() {
            self.judge_connections(false);
        }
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
        graph.bound();
        graph.add_finding(Finding::restore(incident, warning), now_ns);
    }

    /// Says what became of all connections, or of the older half, and forgets those.
    fn judge_connections(&mut self, all: bool) {
        let connections = self.timeline().connections.take(all);
        self.inquiry.examine(Part::Connections(&connections));
        let orphaned = connections.iter().filter(|it| it.life.bad_end().is_some());
        orphaned.for_each(|it| self.inquiry.examine(Part::BadExit(it)));
    }

    pub fn finish(mut self) -> Outcome {
        let attempts = &mut self.timeline().attempts;
        let mut forgotten = attempts.calls.dropped + attempts.connects.dropped;
        let (calls, connects) = (attempts.calls.take(), attempts.connects.take());
        calls.for_each(|it| self.inquiry.examine(Part::Call(&it)));
        connects.for_each(|it| self.inquiry.examine(Part::Connect(&it)));
        self.inquiry.examine(Part::Timeline);
        self.judge_connections(true);
        let graph = self.ledger.take().graph;
        forgotten += graph.forgotten;
        let (findings, warnings) = graph.finish();
        let note = (forgotten > 0).then(|| {
            let count = thousands(forgotten);
            format!("{count} earlier failures are left out; `rdmascope events` lists them")
        });
        Outcome {
            findings,
            warnings,
            notes: note.into_iter().collect(),
        }
    }
}
