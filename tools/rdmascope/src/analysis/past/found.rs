// SPDX-License-Identifier: GPL-2.0

//! The incidents so far, in which each thing is said once.

use super::bounded::Bounded;
use super::{state, Life, Site};
use crate::analysis::why::causes::{completions, failed, recorded, setup};
use crate::model::{AsyncEvent, Certainty, Incident, Named, ObjectKind, Statement};

/// An incident keeps this many consequences.
const MOST_CONSEQUENCES: usize = 64;

/// A host, a device, a kind of subject, its id, and its owner.
type Subject = (String, String, String, u32, Option<(u32, u64)>);

/// A cause and its subject.
pub type Key = (String, Subject);

fn subject(it: &Named) -> Subject {
    let owner = it.process.as_ref().map(|process| process.key());
    (
        it.host.clone(),
        it.device.clone(),
        it.kind.clone(),
        it.id,
        owner,
    )
}

/// The owner of `it`, as a subject.
fn owner(it: &Named) -> Option<Subject> {
    let key = it.process.as_ref()?.key();
    Some((it.host.clone(), String::new(), String::new(), 0, Some(key)))
}

pub fn key(it: &Statement) -> Key {
    (it.cause.clone(), subject(&it.subject))
}

struct Entry {
    incident: Incident,
    is_warning: bool,
    at: u64,
}

#[derive(Default)]
pub struct Found {
    entries: Bounded<Key, Entry>,
    /// The finding that first named each subject, and each owner.
    naming: Bounded<Subject, Key>,
}

impl Found {
    fn insert(&mut self, incident: Incident, is_warning: bool, at: u64) -> Key {
        let root = key(&incident.root);
        if !is_warning {
            incident
                .statements()
                .for_each(|it| self.index(it, &root, at));
        }
        let entry = Entry {
            incident,
            is_warning,
            at,
        };
        self.entries.insert(root.clone(), entry);
        root
    }

    fn index(&mut self, statement: &Statement, root: &Key, at: u64) {
        let named = &statement.subject;
        for subject in [Some(subject(named)), owner(named)].into_iter().flatten() {
            let earlier = self
                .naming
                .get(&subject)
                .and_then(|it| self.entries.get(it));
            if earlier.is_none_or(|it| it.at > at) {
                self.naming.insert(subject, root.clone());
            }
        }
    }

    /// Adds a finding that was worked out from events, in place of one with the same root.
    pub fn add(&mut self, incident: Incident) -> Key {
        let at = incident.root.time_ns.unwrap_or(0);
        self.insert(incident, false, at)
    }

    /// Adds a finding with this `root`, unless there is one or a warning.
    pub fn ensure(&mut self, root: Statement) {
        if self.entries.get(&key(&root)).is_none() {
            self.add(root.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Adds a warning, in place of anything with the same root.
    pub fn warn(&mut self, incident: Incident) {
        let at = incident.root.time_ns.unwrap_or(0);
        self.insert(incident, true, at);
    }

    /// Adds what a sample showed. A later sample says it better, and an earlier one says when.
    pub fn diagnosed(&mut self, mut incident: Incident, is_warning: bool, mut at: u64) {
        for statement in &incident.consequences {
            self.entries.remove(&key(statement));
        }
        if let Some(earlier) = self.entries.remove(&key(&incident.root)) {
            at = at.min(earlier.at);
            let Incident { root, consequences } = earlier.incident;
            incident.root.time_ns = root.time_ns.or(incident.root.time_ns);
            if incident.consequences.is_empty() {
                incident.consequences = consequences;
            }
        }
        self.insert(incident, is_warning, at);
    }

    /// Adds an asynchronous event, if it is an error that no finding has told of.
    pub fn raised(&mut self, site: &Site, life: Option<&Life>, name: AsyncEvent, id: u32, at: u64) {
        use AsyncEvent::*;
        let object = |kind| site.object(kind, id, life);
        let qp = |predicate, remedy| (&failed::QP_ERROR, object(ObjectKind::Qp), predicate, remedy);
        const DMESG: &str = "see what the driver says in dmesg";
        let (cause, named, predicate, remedy) = match name {
            CqErr => (
                &completions::CQ_OVERRUN,
                object(ObjectKind::Cq),
                "has overrun",
                completions::REMEDY,
            ),
            QpFatal => qp("had a fatal error", "look at its CQs, and in dmesg"),
            QpReqErr => qp(
                "refused a request of its peer as invalid",
                "check its access flags, its max_dest_rd_atomic and the size of its receives",
            ),
            QpAccessErr => qp(
                "refused its peer access to memory",
                "check the peer's rkey, address and length against the MR, and its access flags",
            ),
            SrqErr => (
                &recorded::DEVICE_FAILED,
                object(ObjectKind::Srq),
                "had a fatal error",
                DMESG,
            ),
            DeviceFatal => {
                let device = site.named("device", 0, None, site.label());
                (&recorded::DEVICE_FAILED, device, "had a fatal error", DMESG)
            }
            _ => return,
        };
        let mut root = state(cause, named, predicate, at);
        root.evidence
            .push(format!("it raised the asynchronous event {name}"));
        root.remedy = Some(remedy.into());
        // A failed write to a CQ is the other reason for its error.
        root.certainty = [Certainty::Certain, Certainty::Likely][usize::from(name == CqErr)];
        let overrun = self
            .of_owner(&root.subject)
            .filter(|(_, it, _)| name == QpFatal && it.root.cause == completions::CQ_OVERRUN.id);
        match (self.of(&root.subject), overrun) {
            (Some(_), _) => {}
            (None, Some((key, ..))) => self.attach(&key, root.into()),
            (None, None) => drop(self.add(root.into())),
        }
    }

    fn lookup(&self, subject: &Subject) -> Option<(Key, &Incident, u64)> {
        let key = self.naming.get(subject)?;
        let entry = self.entries.get(key)?;
        Some((key.clone(), &entry.incident, entry.at))
    }

    /// The earliest finding that names `it`, and its time.
    pub fn of(&self, it: &Named) -> Option<(Key, &Incident, u64)> {
        self.lookup(&subject(it))
    }

    /// The earliest finding that names the owner of `it` or anything of that owner's.
    pub fn of_owner(&self, it: &Named) -> Option<(Key, &Incident, u64)> {
        self.lookup(&owner(it)?)
    }

    pub fn remove(&mut self, key: &Key) -> Option<Incident> {
        Some(self.entries.remove(key)?.incident)
    }

    /// Makes `later` a consequence of the incident at `root`, and that a finding.
    pub fn attach(&mut self, root: &Key, later: Incident) {
        for mut statement in [later.root].into_iter().chain(later.consequences) {
            let Some(at) = self.entries.get(root).map(|entry| entry.at) else {
                return;
            };
            self.index(&statement, root, at);
            statement.remedy = None;
            if let Some(Entry {
                incident,
                is_warning,
                ..
            }) = self.entries.get_mut(root)
            {
                *is_warning = false;
                let is_new = incident.statements().all(|it| key(it) != key(&statement));
                if is_new && incident.consequences.len() < MOST_CONSEQUENCES {
                    incident.consequences.push(statement);
                }
            }
        }
    }

    /// The findings, the warnings, and how many were forgotten.
    pub fn finish(mut self) -> (Vec<Incident>, Vec<Incident>, usize) {
        let mut entries = Vec::from_iter(self.entries.take());
        entries.sort_by_key(|entry| entry.at);
        let failed = entries.iter().filter(|entry| !entry.is_warning);
        let owners =
            failed.flat_map(|it| it.incident.statements().filter_map(|it| owner(&it.subject)));
        let owners = std::collections::HashSet::<_>::from_iter(owners);
        // That a process was near a limit, was still connecting, or exited, adds nothing once it has failed.
        entries.retain(
            |Entry {
                 incident: Incident { root, .. },
                 is_warning,
                 ..
             }| {
                let is_foreboding = root.kind == "limits"
                    || root.cause == recorded::FAILED_EXIT.id
                    || root.kind == setup::CONNECTING.family;
                !(*is_warning
                    && is_foreboding
                    && owner(&root.subject).is_some_and(|it| owners.contains(&it)))
            },
        );
        let (warnings, findings) = entries.into_iter().partition(|it| it.is_warning);
        let incidents = |all: Vec<Entry>| all.into_iter().map(|it| it.incident).collect();
        (
            incidents(findings),
            incidents(warnings),
            self.entries.dropped,
        )
    }
}
