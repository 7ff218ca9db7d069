// SPDX-License-Identifier: GPL-2.0

//! Why something failed, from the events that were recorded while it did.
//!
//! A [`Replay`] is shown the events of each host in order. It keeps what may still matter: calls
//! that failed and were not got past, connections, losses of links, and what the recorder's samples
//! diagnosed. At the end it joins those into incidents.

mod bounded;
mod calls;
mod cm;
mod connections;
mod exits;
mod found;
mod links;
mod peers;
pub mod span;
#[cfg(test)]
mod tests;
pub mod words;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::why::Cause;
use crate::model::{
    Certainty, Ending, Event, Host, Incident, Named, ObjectKind, Process, Statement, What,
};
use crate::text::{span, thousands};
use connections::Connections;
use found::Found;

/// A process, and its end.
struct Life {
    process: Arc<Process>,
    end: Cell<Option<(u64, Ending)>>,
}

impl Life {
    /// When and how it ended, unless it has not or it succeeded.
    fn bad_end(&self) -> Option<(u64, Ending)> {
        self.end.get().filter(|it| it.1 != Ending::Status(0))
    }
}

/// A host's name, and a process on it.
type LifeKey = (Rc<str>, (u32, u64));

/// A device, or a host where there is none.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Site {
    host: Rc<str>,
    device: Rc<str>,
    is_among_several: bool,
}

impl Site {
    fn label(&self) -> String {
        match (self.is_among_several, self.device.is_empty()) {
            (true, true) => self.host.to_string(),
            (true, false) => format!("{}:{}", self.host, self.device),
            (false, _) => self.device.to_string(),
        }
    }

    fn named(&self, kind: &str, id: u32, life: Option<&Life>, text: String) -> Named {
        Named {
            host: self.host.to_string(),
            device: self.device.to_string(),
            kind: kind.into(),
            id,
            owner: life.map(|it| it.process.owner()),
            process: life.map(|it| Process::clone(&it.process)),
            path: None,
            text,
        }
    }

    fn object(&self, kind: ObjectKind, id: u32, life: Option<&Life>) -> Named {
        let text = match self.label().as_str() {
            "" => format!("{kind} {id}"),
            label => format!("{kind} {id} on {label}"),
        };
        self.named(kind.name(), id, life, text)
    }

    fn port(&self, number: u32) -> Named {
        let text = format!("port {number} on {}", self.label());
        self.named("port", number, None, text)
    }

    fn process(&self, life: &Life) -> Named {
        let mut text = life.process.describe();
        text.extend(self.is_among_several.then(|| format!(" on {}", self.host)));
        self.named("process", life.process.pid, Some(life), text)
    }
}

/// Says of `subject`, for certain, that it `predicate`.
fn state(cause: &Cause, subject: Named, predicate: &str, time_ns: u64) -> Statement {
    Statement {
        cause: cause.id.into(),
        kind: cause.family.into(),
        summary: format!("{} {predicate}", subject.text),
        subject,
        evidence: Vec::new(),
        remedy: None,
        certainty: Certainty::Certain,
        time_ns: Some(time_ns),
    }
}

/// How `life` ended after `time_ns`, as evidence.
fn sequel(life: &Life, time_ns: u64) -> Option<String> {
    let (at, ending) = life.end.get()?;
    let (name, later) = (life.process.describe(), span(at.checked_sub(time_ns)?));
    Some(format!("{name} {ending} {later} later"))
}

/// What a [`Replay`] makes of its events.
pub struct Outcome {
    /// What stopped or failed, the earliest first.
    pub findings: Vec<Incident>,
    /// What was slow or about to fail, likewise.
    pub warnings: Vec<Incident>,
    /// What was left out.
    pub notes: Vec<String>,
}

/// Goes through events in bounded memory.
pub struct Replay {
    since_ns: u64,
    host: Site,
    boot: Option<String>,
    sites: HashMap<(Rc<str>, String), Site>,
    lives: HashMap<LifeKey, Rc<Life>>,
    /// The number of lives at which those that nothing refers to are forgotten.
    lives_limit: usize,
    calls: calls::Calls,
    attempts: cm::Attempts,
    connections: Connections,
    links: links::Links,
    found: Found,
}

impl Replay {
    /// Only what goes wrong from `since_ns` on counts, though its cause may be older.
    pub fn new(since_ns: u64, several_hosts: bool) -> Self {
        Self {
            since_ns,
            host: Site {
                host: "".into(),
                device: "".into(),
                is_among_several: several_hosts,
            },
            boot: None,
            sites: HashMap::new(),
            lives: HashMap::new(),
            lives_limit: 0,
            calls: Default::default(),
            attempts: Default::default(),
            connections: Default::default(),
            links: Default::default(),
            found: Default::default(),
        }
    }

    /// Says whose events come next.
    pub fn turn_to(&mut self, host: &Host) {
        if *self.host.host == host.name && self.boot != host.boot_id {
            self.connections.lose_sight_of(&self.host.host);
        }
        (self.host.host, self.boot) = (host.name.as_str().into(), host.boot_id.clone());
    }

    fn site(&mut self, host: &str, device: &str) -> Site {
        let host = match *self.host.host == *host {
            true => self.host.host.clone(),
            false => host.into(),
        };
        if self.sites.len() > bounded::MOST {
            self.sites.clear();
        }
        let site = self.sites.entry((host.clone(), device.into()));
        let site = site.or_insert_with(|| Site {
            host,
            device: device.into(),
            ..self.host
        });
        site.clone()
    }

    fn life(&mut self, process: &Arc<Process>) -> Rc<Life> {
        if self.lives.len() >= self.lives_limit {
            self.lives.retain(|_, life| Rc::strong_count(life) > 1);
            self.lives_limit = 1024 + self.lives.len() * 5 / 4;
        }
        let key = (self.host.host.clone(), process.key());
        let life = self.lives.entry(key).or_insert_with(|| {
            Rc::new(Life {
                process: process.clone(),
                end: Cell::new(None),
            })
        });
        life.clone()
    }

    /// Takes the next event.
    pub fn see(&mut self, event: &Event) {
        let host = self.host.host.clone();
        let site = self.site(&host, event.device.as_deref().unwrap_or_default());
        let life = event.process.as_ref().map(|process| self.life(process));
        let at = event.at.time_ns;
        let counts = at >= self.since_ns;
        match (&event.what, life) {
            (&What::Exited { ending }, Some(life)) => life.end.set(Some((at, ending))),
            (What::CallFailed(failure), Some(life)) if counts => {
                self.calls.failed(site, life, failure, at);
            }
            (&What::CallRecovered { call }, Some(life)) => self.calls.recovered(&site, &life, call),
            (What::Lost { .. }, _) => self.calls.doubt(&site, at),
            (What::Cm(news), Some(life)) if counts => self.attempts.see(site, life, news, at),
            (What::QpModified { qpn, change }, Some(life)) => {
                self.connections.modified(site, life, *qpn, change, at);
            }
            (&What::QpDestroyed { qpn, ending, .. }, _) => {
                self.connections.destroyed(site, qpn, ending, at);
            }
            (What::QpStates { in_error, .. }, _) => {
                self.connections.in_error(&site, in_error, at);
            }
            (
                What::Counted {
                    port,
                    span_ns,
                    grown,
                },
                _,
            ) => {
                self.links
                    .counted(site, *port, (at.saturating_sub(*span_ns), at), grown);
            }
            (&What::GidRemoved { port, gid }, _) => self.links.gid_removed(site, port, gid, at),
            (&What::Async { name, id }, life) => {
                self.links.event(&site, name, id, at);
                if counts {
                    self.found.raised(&site, life.as_deref(), name, id, at);
                }
            }
            (What::Diagnosed { warning, incident }, _) if counts => {
                let mut incident = Incident::clone(incident);
                incident.root.time_ns = Some(at);
                self.relabel(&mut incident);
                self.found.diagnosed(incident, *warning, at);
            }
            _ => {}
        }
        if self.connections.is_full() {
            self.judge(false);
        }
    }

    /// Takes what `why` says of the present, which is `now_ns`.
    pub fn see_present(&mut self, mut incident: Incident, warning: bool, now_ns: u64) {
        self.relabel(&mut incident);
        self.found.diagnosed(incident, warning, now_ns);
    }

    /// A recorder knows of one host, and so does not name it.
    fn relabel(&mut self, incident: &mut Incident) {
        let statements = incident.consequences.iter_mut().chain([&mut incident.root]);
        for it in statements.filter(|_| self.host.is_among_several) {
            if !it.subject.text.contains(&it.subject.host) {
                it.summary = format!("on {}, {}", it.subject.host, it.summary);
            }
        }
    }

    /// Says what became of all connections, or of the older half, and forgets those.
    fn judge(&mut self, all: bool) {
        let connections = self.connections.take(all);
        self.links
            .blame(&connections, self.since_ns, &mut self.found);
        peers::blame(&connections, &self.links, self.since_ns, &mut self.found);
        exits::blame(&connections, &self.links, self.since_ns, &mut self.found);
    }

    /// The incidents in all that it was shown.
    pub fn finish(mut self) -> Outcome {
        let dropped = self.calls.report(&mut self.found) + self.attempts.report(&mut self.found);
        self.links.report(self.since_ns, &mut self.found);
        self.judge(true);
        let (findings, warnings, more) = self.found.finish();
        let note = (dropped + more > 0).then(|| {
            let count = thousands(dropped + more);
            format!("{count} earlier failures are left out; `rdmascope events` lists them")
        });
        Outcome {
            findings,
            warnings,
            notes: note.into_iter().collect(),
        }
    }
}
