// SPDX-License-Identifier: GPL-2.0

//! What events tell of the past, in bounded memory: only what may still matter is kept.

mod attempts;
mod bounded;
mod connections;
mod lives;
mod names;
mod ports;

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

pub use attempts::{Attempt, FailedCall, FailedConnect};
pub use connections::Connection;
pub use lives::{OwnerLife, Termination};
pub use names::{Occurrence, Site};
pub use ports::{CountedRetries, Outage};

use super::select::Chosen;
use crate::model::{CmEvent, Event, EventKind, FailedWork, Host, LogLine, Process, QpState};

/// It is shown the events of each host in order.
#[derive(Default)]
pub struct Timeline {
    /// Only what goes wrong from this time on counts, though its cause may be older.
    pub since_ns: u64,
    pub has_several_hosts: bool,
    pub chosen: Chosen,
    pub attempts: attempts::Attempts,
    pub connections: connections::Connections,
    pub ports: ports::Ports,
    /// The latest bad ends of processes that had had QPs, each host's in order.
    pub bad_exits: VecDeque<Occurrence>,
    /// The latest failed completions, each with its QP and its request's index.
    pub failed_work: VecDeque<(Occurrence, u32, u16, FailedWork)>,
    /// The latest lines of the kernel's log.
    pub log: VecDeque<(Occurrence, LogLine)>,
    host: Rc<str>,
    boot: Option<String>,
    /// The names of the devices, so that each is kept once.
    devices: HashMap<String, Rc<str>>,
    lives: lives::Lives,
}

impl Timeline {
    pub fn new(since_ns: u64, has_several_hosts: bool, chosen: Chosen) -> Self {
        Self {
            since_ns,
            has_several_hosts,
            chosen,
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

    /// The life of a process of the present host.
    pub fn life_of(&mut self, process: &Process) -> Rc<OwnerLife> {
        self.lives.of(&self.host, Some(&Arc::new(process.clone())))
    }

    fn occurrence(&mut self, event: &Event) -> Occurrence {
        if self.devices.len() > bounded::MOST {
            self.devices.clear();
        }
        let device = self.devices.entry(event.device.clone().unwrap_or_default());
        let site = Site {
            host: self.host.clone(),
            device: device
                .or_insert_with_key(|name| name.as_str().into())
                .clone(),
            is_among_several: self.has_several_hosts,
        };
        Occurrence {
            site,
            life: self.lives.of(&self.host, event.process.as_ref()),
            at: event.at.time_ns,
        }
    }

    /// Takes the next event, and gives where and to whom it happened.
    pub fn see(&mut self, event: &Event) -> Occurrence {
        let occurrence = self.occurrence(event);
        let (site, life, at) = (occurrence.site.clone(), &occurrence.life, occurrence.at);
        let counts = at >= self.since_ns;
        match &event.what {
            EventKind::Exited { ending, facts } if event.process.is_some() => {
                life.end.set(Some((at, *ending)));
                if life.bad_end().is_some() {
                    life.exit_facts.get_or_init(|| facts.clone());
                    self.bad_exits.extend(life.qp_device.get().map(|device| {
                        let mut exit = occurrence.clone();
                        exit.site.device = device.clone();
                        exit
                    }));
                    self.bad_exits
                        .drain(..self.bad_exits.len().saturating_sub(bounded::MOST));
                }
            }
            EventKind::CallFailed(failure) if counts => {
                self.attempts
                    .call_failed(occurrence.clone(), failure, &self.chosen)
            }
            &EventKind::CallRecovered { call } => {
                self.attempts.call_succeeded(occurrence.life_key(), call)
            }
            EventKind::Lost { .. } => drop(self.attempts.losses.insert(site.host, at)),
            EventKind::Cm(event) => {
                let is_made = matches!(event.name, CmEvent::Established | CmEvent::ConnectResponse);
                if let Some(peer) = event.destination.filter(|_| is_made) {
                    life.reach(peer.ip());
                    life.connected_at.set(at);
                }
                if counts {
                    self.attempts
                        .cm_event(occurrence.clone(), event, &self.chosen);
                }
            }
            &EventKind::WorkFailed { qpn, index, work } if counts => {
                self.failed_work
                    .push_back((occurrence.clone(), qpn, index, work));
                self.failed_work
                    .drain(..self.failed_work.len().saturating_sub(bounded::MOST));
            }
            EventKind::Logged { line } => {
                self.log
                    .drain(..usize::from(self.log.len() == bounded::MOST));
                self.log
                    .push_back((occurrence.clone(), LogLine::clone(line)));
            }
            EventKind::DeviceOpened => life.has_opened_device.set(true),
            EventKind::QpCreated { .. } => drop(life.qp_device.set(site.device)),
            EventKind::QpModified { qpn, change } => {
                if change.state == Some(QpState::Rts) && change.attributes.contains_key("timeout") {
                    life.connected_at.set(at);
                }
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
            EventKind::DeviceAdded => self.ports.device_added(site, at),
            EventKind::DeviceRemoved => self.ports.device_removed(site, at),
            &EventKind::GidRemoved { port, gid } => self.ports.gid_removed(site, port, gid, at),
            &EventKind::Async { name, id } => self.ports.event(&site, name, id, at),
            _ => {}
        }
        occurrence
    }
}
