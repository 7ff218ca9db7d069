// SPDX-License-Identifier: GPL-2.0

//! What events tell of the past, in bounded memory: only what may still matter is kept.

mod attempts;
mod bounded;
mod connections;
mod names;
mod ports;

use std::collections::HashMap;
use std::rc::Rc;

pub use attempts::{FailedCall, FailedConnect};
pub use connections::Connection;
pub use names::{Occurrence, OwnerLife, Site};
pub use ports::{CountedRetries, Outage};

use crate::model::{Event, EventKind, Host};

/// It is shown the events of each host in order.
#[derive(Default)]
pub struct Timeline {
    /// Only what goes wrong from this time on counts, though its cause may be older.
    pub since_ns: u64,
    pub has_several_hosts: bool,
    pub attempts: attempts::Attempts,
    pub connections: connections::Connections,
    pub ports: ports::Ports,
    host: Rc<str>,
    boot: Option<String>,
    /// The names of the devices, so that each is kept once.
    devices: HashMap<String, Rc<str>>,
    lives: HashMap<names::LifeKey, Rc<OwnerLife>>,
    /// The number of lives at which those that nothing refers to are forgotten.
    lives_limit: usize,
}

impl Timeline {
    pub fn new(since_ns: u64, has_several_hosts: bool) -> Self {
        Self {
            since_ns,
            has_several_hosts,
            ..Self::default()
        }
    }

    /// Says whose events come next.
    pub fn turn_to(&mut self, host: &Host) {
        if *self.host == host.name && self.boot != host.boot_id {
            self.connections.lose_sight_of(&self.host);
        }
        (self.host, self.boot) = (host.name.as_str().into(), host.boot_id.clone());
    }

    fn occurrence(&mut self, event: &Event) -> Occurrence {
        if self.devices.len() > bounded::MOST {
            self.devices.clear();
        }
        if self.lives.len() >= self.lives_limit {
            self.lives.retain(|_, life| Rc::strong_count(life) > 1);
            self.lives_limit = 1024 + self.lives.len() * 5 / 4;
        }
        let device = self.devices.entry(event.device.clone().unwrap_or_default());
        let site = Site {
            host: self.host.clone(),
            device: device
                .or_insert_with_key(|name| name.as_str().into())
                .clone(),
            is_among_several: self.has_several_hosts,
        };
        let key = (self.host.clone(), event.process.as_ref().map(|it| it.key()));
        let life = self.lives.entry(key).or_insert_with(|| {
            let (process, end) = (event.process.clone(), None.into());
            Rc::new(OwnerLife { process, end })
        });
        Occurrence {
            site,
            life: life.clone(),
            at: event.at.time_ns,
        }
    }

    /// Takes the next event, and gives where and to whom it happened.
    pub fn see(&mut self, event: &Event) -> Occurrence {
        let occurrence = self.occurrence(event);
        let (site, at) = (occurrence.site.clone(), occurrence.at);
        let counts = at >= self.since_ns;
        match &event.what {
            &EventKind::Exited { ending } if event.process.is_some() => {
                occurrence.life.end.set(Some((at, ending)))
            }
            EventKind::CallFailed(failure) if counts => {
                self.attempts.call_failed(occurrence.clone(), failure)
            }
            &EventKind::CallRecovered { call } => {
                drop(self.attempts.calls.remove(&(occurrence.life_key(), call)))
            }
            EventKind::Lost { .. } => drop(self.attempts.losses.insert(site.host, at)),
            EventKind::Cm(event) if counts => self.attempts.cm_event(occurrence.clone(), event),
            EventKind::QpModified { qpn, change } => {
                self.connections.modified(occurrence.clone(), *qpn, change)
            }
            &EventKind::QpDestroyed { qpn, ending, .. } => {
                self.connections.destroyed(site, qpn, ending, at)
            }
            EventKind::QpStates { in_error, .. } => self.connections.in_error(&site, in_error, at),
            EventKind::Counted {
                port,
                span_ns,
                grown,
            } => self
                .ports
                .counted(site, *port, (at.saturating_sub(*span_ns), at), grown),
            &EventKind::GidRemoved { port, gid } => self.ports.gid_removed(site, port, gid, at),
            &EventKind::Async { name, id } => self.ports.event(&site, name, id, at),
            _ => {}
        }
        occurrence
    }
}
