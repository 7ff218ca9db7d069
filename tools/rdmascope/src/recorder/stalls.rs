// SPDX-License-Identifier: GPL-2.0

//! What the light samples tell of stalls over time: which have passed, and who has stood still.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::counters::lock;
use crate::model::{
    CmId, Cq, Event, EventKind, Incident, Named, Object, ProcessKey, Qp, QpState, Srq, Window,
};
use crate::sources;
use crate::world::progress::completions_at_most;
use crate::world::subject::SubjectKind;

/// The name of a device, and the kind and the id of something on it.
pub type Place = (String, String, u32);

pub fn place(it: &Named) -> Place {
    (it.device.clone(), it.kind.clone(), it.id)
}

/// A finding that has been recorded, and may pass.
pub struct Stall {
    pub incident: Incident,
    /// Whether the light samples show it, so that they would also show its end.
    is_seen_lightly: bool,
}

fn is_suspect(it: &Incident, suspects: &HashSet<&Place>) -> bool {
    it.statements()
        .any(|it| suspects.contains(&place(&it.subject)))
}

impl Stall {
    /// `suspects` are what the light samples show to be wrong.
    pub fn new(incident: Incident, suspects: &HashSet<&Place>) -> Self {
        Self {
            is_seen_lightly: is_suspect(&incident, suspects),
            incident,
        }
    }

    /// Nothing, if an object of its own has gone or failed, so that it never can.
    pub fn has_passed<'a>(
        &self,
        window: &'a Window<'a>,
        suspects: &HashSet<&Place>,
    ) -> Option<bool> {
        let (root, mut has_moved) = (&self.incident.root.subject, false);
        let moves = |qp| completions_at_most(qp).is_some_and(|it| it != (0, 0));
        // A job also stops looking stuck when another of its ranks is killed.
        let mut must_move = false;
        for Named {
            device, kind, id, ..
        } in self.incident.statements().map(|it| &it.subject)
        {
            let view = window
                .devices
                .iter()
                .find(|it| it.now.device.name == *device)?;
            let listed = view.now.device;
            if *kind == Qp::KIND.name() {
                let qp = view
                    .find::<Qp>(*id)
                    .filter(|qp| qp.state() != QpState::Err)?;
                has_moved |= moves(qp);
            } else if *kind == SubjectKind::Process.name() {
                let own = view
                    .all::<Qp>()
                    .filter(|qp| qp.object.owner.pid() == Some(*id));
                let own = Some(Vec::from_iter(own)).filter(|it| !it.is_empty())?;
                for qp in own.into_iter().filter(|qp| qp.is_connected()) {
                    has_moved |= moves(qp);
                    must_move = true;
                }
            } else if *kind == Cq::KIND.name() {
                listed.find::<Cq>(*id)?;
            } else if *kind == Srq::KIND.name() {
                listed.find::<Srq>(*id)?;
            } else if *kind == CmId::KIND.name() && *id == root.id {
                listed.find::<CmId>(*id)?;
            }
        }
        let has_ended = has_moved || (self.is_seen_lightly && !must_move);
        Some(has_ended && !is_suspect(&self.incident, suspects))
    }

    pub fn into_event(self) -> Event {
        let root = self.incident.root;
        Event {
            process: root.subject.process.clone().map(Into::into),
            device: Some(root.subject.device.clone()),
            ..Event::new(
                sources::now(),
                EventKind::Cleared {
                    cause: root.cause,
                    subject: root.subject.into(),
                },
            )
        }
    }
}

/// For how long no connection of each process has moved, in nanoseconds.
#[derive(Default)]
pub struct Stillness(Mutex<HashMap<ProcessKey, u64>>);

impl Stillness {
    pub fn take_in<'a>(&self, window: &'a Window<'a>) {
        let mut spans = HashMap::new();
        for qp in window.all::<Qp>().filter(|qp| qp.is_connected()) {
            if let Some(process) = qp.device.snapshot.sample.process(&qp.object.owner) {
                let span = Some(qp.device.interval().as_nanos() as u64);
                let still = spans.entry(process.key()).or_insert(span);
                *still = still.filter(|_| completions_at_most(qp) == Some((0, 0)));
            }
        }
        let mut known = lock(&self.0);
        let add =
            |(key, span): (_, Option<u64>)| Some((key, span? + known.get(&key).unwrap_or(&0)));
        *known = spans.into_iter().filter_map(add).collect();
    }

    pub fn of(&self, process: ProcessKey) -> Option<u64> {
        lock(&self.0).get(&process).copied()
    }
}
