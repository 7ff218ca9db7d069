// SPDX-License-Identifier: GPL-2.0

//! A history, opened for a command that reads it.

use std::path::Path;

use super::{control, facts};
use crate::model::{EventKind, Host, Timestamp};
use crate::rules::refused;
use crate::sources;
use crate::store::history::{Entry, Reader};
use crate::{text, Result};

pub const DEFAULT_DIRECTORY: &str = "/var/lib/rdmascope";

/// It has every event up to the moment that it was opened.
pub struct History {
    pub reader: Reader,
    /// Whether a recorder was writing to it then.
    pub is_running: bool,
    /// Whether it is this machine's.
    pub is_local: bool,
    name: String,
    since_ns: u64,
    damage: Vec<String>,
    /// The time of the latest event, unless that ended a recording.
    open_at: Option<u64>,
    /// The rest of the diagnosis of the last stored snapshot, which replaces the stored one.
    remade: std::vec::IntoIter<Entry>,
    remade_at: Option<Timestamp>,
}

impl History {
    /// Only damage that may concern the time from `since_ns` on will be reported.
    pub fn open(directory: &Path, here: &Host, since_ns: u64) -> Result<Self> {
        let flushed = control::flush(directory);
        let present = here.boot_id.clone().map(|boot| (boot, sources::now()));
        let reader = Reader::open(directory, present)?;
        let host = &reader.latest().host;
        Ok(Self {
            is_running: flushed.is_some(),
            is_local: host.name == here.name
                || (host.boot_id.is_some() && host.boot_id == here.boot_id),
            name: directory.display().to_string(),
            since_ns,
            damage: flushed.into_iter().flatten().collect(),
            open_at: None,
            remade: Default::default(),
            remade_at: None,
            reader,
        })
    }

    /// The next event, with the conclusions that its recorder drew.
    pub fn next_as_stored(&mut self) -> Option<Entry> {
        let entry = self.reader.next()?;
        if entry.is_first {
            self.note_broken_off();
        }
        self.open_at =
            (entry.event.what != EventKind::RecordingEnded).then_some(entry.event.at.time_ns);
        Some(entry)
    }

    fn note_broken_off(&mut self) {
        if let Some(at) = self.open_at.take().filter(|&at| at >= self.since_ns) {
            let (name, at) = (&self.name, text::time(at));
            self.damage.push(format!(
                "{name}: a recording breaks off after {at}; its recorder was killed, or it was copied or cut there"
            ));
        }
    }

    /// What is wrong with what has been read, which must be all that there is.
    pub fn take_damage(&mut self) -> Vec<String> {
        if !self.is_running {
            self.note_broken_off();
        }
        let mut damage = self.reader.take_damage(self.is_running);
        damage.append(&mut self.damage);
        damage
    }
}

/// The events, with the reasons and the diagnoses that today's rules make of the stored facts.
impl Iterator for History {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            if let Some(entry) = self.remade.next() {
                return Some(entry);
            }
            let mut entry = self.next_as_stored()?;
            let (at, snapshot) = (entry.event.at, entry.event.snapshot.take());
            let diagnosis = snapshot.and_then(|it| facts::diagnose(&it.normalized(), at).ok());
            match (&mut entry.event.what, diagnosis) {
                (EventKind::CallFailed(failure), _) => refused::judge(failure),
                (EventKind::Diagnosed { .. }, Some(events)) => {
                    self.remade_at = Some(at);
                    let entry = |event| Entry {
                        event,
                        recording: entry.recording.clone(),
                        is_first: false,
                    };
                    self.remade = Vec::from_iter(events.into_iter().map(entry)).into_iter();
                }
                _ => {}
            }
            if matches!(entry.event.what, EventKind::Diagnosed { .. }) && self.remade_at == Some(at)
            {
                if !entry.is_first {
                    continue;
                }
                // What is left of a recording still has to start here.
                entry.event.what = EventKind::RecordingBegan;
            }
            return Some(entry);
        }
    }
}
