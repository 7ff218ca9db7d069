// SPDX-License-Identifier: GPL-2.0

//! A finding, and the words in which it is printed and stored.

use std::sync::{Mutex, PoisonError};

use serde::{Serialize, Serializer};

use crate::model::{Certainty, Incident, Statement};
use crate::rules::base::{say, Cause, Entity, Observation, Subject, Tag};

/// How many causes that only a later rdmascope knows are told apart.
const MOST_FOREIGN_CAUSES: usize = 256;

/// A root cause and what follows from it, now or in the past.
#[derive(Serialize)]
pub struct Finding<'a> {
    #[serde(flatten)]
    pub root: Observation<'a>,
    /// What it has led to. Each comes after its own cause.
    pub consequences: Vec<Observation<'a>>,
}

impl<'a> Finding<'a> {
    /// The root, then the consequences.
    pub fn observations(&self) -> impl Iterator<Item = &Observation<'a>> {
        [&self.root].into_iter().chain(&self.consequences)
    }

    /// Whether it is also how a program looks that is only slow.
    pub fn may_pass(&self) -> bool {
        may_pass(self.observations().map(|it| it.cause))
    }

    /// The finding in words alone.
    pub fn incident(&self) -> Incident {
        Incident {
            root: statement(&self.root),
            consequences: self.consequences.iter().map(statement).collect(),
        }
    }

    /// The finding that was stored as `incident`.
    pub fn restore(incident: Incident, is_warning: bool) -> Self {
        Self {
            root: observation(incident.root).warning(is_warning),
            consequences: incident.consequences.into_iter().map(observation).collect(),
        }
    }
}

/// Whether a finding with these causes, the root first, can end by itself.
fn may_pass<'c>(causes: impl Iterator<Item = &'c Cause>) -> bool {
    let mut causes = causes.peekable();
    causes.peek().is_some_and(|root| root.is(Tag::MayPass))
        && !causes.flat_map(|it| it.tags).any(Tag::is_final)
}

/// The same of one that was stored.
pub fn incident_may_pass(it: &Incident) -> bool {
    may_pass(
        it.statements()
            .map(|it| crate::rules::cause(&it.cause).unwrap_or(&Cause::DEFAULT)),
    )
}

fn evidence(seen: &Observation) -> Vec<String> {
    seen.evidence.iter().map(ToString::to_string).collect()
}

fn statement(seen: &Observation) -> Statement {
    Statement {
        cause: seen.cause.id.into(),
        kind: seen.cause.family.into(),
        subject: seen.subject.named(),
        summary: seen.summary(),
        evidence: evidence(seen),
        remedy: seen.remedy.as_ref().map(ToString::to_string),
        certainty: seen.certainty,
        time_ns: seen.time_ns,
        with_link: seen.with_link,
        refused_ns: seen.refused_ns,
        refused_by_peer: seen.refused_by_peer,
    }
}

fn observation<'a>(it: Statement) -> Observation<'a> {
    let cause = crate::rules::cause(&it.cause).unwrap_or_else(|| foreign_cause(it.cause, it.kind));
    let mut seen = Observation::stating(cause, it.subject, it.summary);
    seen.evidence = it.evidence.into_iter().map(|it| say!("{it}")).collect();
    seen.remedy = it.remedy.map(|it| say!("{it}"));
    (seen.certainty, seen.time_ns, seen.with_link) = (it.certainty, it.time_ns, it.with_link);
    (seen.refused_ns, seen.refused_by_peer) = (it.refused_ns, it.refused_by_peer);
    seen
}

/// A cause of a later rdmascope. Each is kept until the program ends, so their number is bounded.
fn foreign_cause(id: String, family: String) -> &'static Cause {
    static KNOWN: Mutex<Vec<&Cause>> = Mutex::new(Vec::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let is_new = known.iter().all(|cause| cause.id != id);
    if is_new && known.len() < MOST_FOREIGN_CAUSES {
        let (id, family) = (id.clone().leak(), family.leak());
        known.push(Box::leak(Box::new(Cause {
            id,
            family,
            ..Cause::DEFAULT
        })));
    }
    known
        .iter()
        .find(|cause| cause.id == id)
        .unwrap_or(&&Cause::DEFAULT)
}

/// One of a history has the keys of one of a sample, and a time.
impl Serialize for Observation<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys<'a> {
            #[serde(flatten)]
            cause: &'a Cause,
            subject: Entity<'a>,
            summary: String,
            evidence: Vec<String>,
            remedy: Option<String>,
            certainty: Certainty,
        }

        let Subject::Sampled(subject) = self.subject else {
            return statement(self).serialize(serializer);
        };
        let keys = Keys {
            cause: self.cause,
            subject,
            summary: self.summary(),
            evidence: evidence(self),
            remedy: self.remedy.as_ref().map(ToString::to_string),
            certainty: self.certainty,
        };
        keys.serialize(serializer)
    }
}
