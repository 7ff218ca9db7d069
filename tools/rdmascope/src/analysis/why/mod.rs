// SPDX-License-Identifier: GPL-2.0

//! Which queues are not moving, and why.
//!
//! Each of the `checks` looks at one object, and answers found, clear or blind. What it finds is a
//! symptom, which `trace` follows back through the [`causes`] as far as the facts go. Chains with
//! one root become one [`Finding`], and the blind answers become the [`Coverage`].

mod cause;
pub mod causes;
mod checks;
mod coverage;
mod evidence;
mod finding;
mod groups;
mod inference;
mod links;
mod notes;
mod owners;
mod scope;
mod subject;
mod symptom;
#[cfg(test)]
mod tests;
mod trace;
mod unchecked;

use serde::Serialize;

pub use crate::model::Certainty;
pub use cause::Cause;
pub use coverage::{BlindSpot, Coverage, Verdict};
pub use finding::{Finding, Observation};
pub use groups::Group;
pub use notes::NOBODY_CHOSEN;
pub use subject::{Subject, SubjectKind};

use super::past::Outcome;
use crate::model::{Incident, Qp, Window};
use crate::world::select::OwnerFilter;
use crate::{Error, Result};
use links::Links;
use scope::Scope;

/// What [`diagnose`] found.
#[derive(Serialize)]
pub struct Diagnosis<'a, F = Finding<'a>> {
    /// The root causes, each with its consequences.
    pub findings: Vec<F>,
    /// What is slow or about to fail, in the same form.
    pub warnings: Vec<F>,
    /// How many QPs were examined in full.
    pub examined_qps: u64,
    /// What could not be examined, and what was seen but is no fault.
    pub notes: Vec<String>,
    /// The answer in one word.
    pub verdict: Verdict,
    /// The findings that are probably one problem.
    pub groups: Vec<Group<'a>>,
    /// The warnings, likewise.
    pub warning_groups: Vec<Group<'a>>,
    /// What was checked on each device, and what could not be.
    pub coverage: Vec<Coverage<'a>>,
    /// The causes that no object could be checked for.
    #[serde(skip)]
    pub unchecked: Vec<&'static Cause>,
}

impl<'a> Diagnosis<'a, &'a Incident> {
    /// That of a span of time. `coverage` is of the past, and of the present if that was examined.
    pub fn of_past(outcome: &'a Outcome, coverage: Vec<Coverage<'a>>) -> Self {
        let Outcome {
            findings,
            warnings,
            notes,
        } = outcome;
        Self {
            verdict: Verdict::of(findings, warnings, &coverage, true),
            findings: findings.iter().collect(),
            warnings: warnings.iter().collect(),
            examined_qps: 0,
            notes: notes.clone(),
            groups: groups::of_incidents(findings),
            warning_groups: groups::of_incidents(warnings),
            coverage,
            unchecked: Vec::new(),
        }
    }
}

impl Diagnosis<'_> {
    /// Takes in that some snapshots of the set could not be read, each for one of the `errors`.
    pub fn count_unread(&mut self, errors: &[Error]) {
        if !errors.is_empty() {
            self.coverage.push(Coverage::of_unread(errors));
            self.verdict = Verdict::of(&self.findings, &self.warnings, &self.coverage, false);
        }
    }
}

/// Diagnoses the objects of the owners that `filter` accepts. Each snapshot must hold two samples.
pub fn diagnose<'a>(window: &'a Window<'a>, filter: &OwnerFilter) -> Result<Diagnosis<'a>> {
    if let Some(single) = window
        .snapshots
        .iter()
        .find(|snapshot| snapshot.earlier.is_none())
    {
        let host = &single.host.name;
        return Err(Error::new(format!(
            "the snapshot of {host} has one sample, and telling slow from stuck takes two"
        ))
        .remedy("take another with `rdmascope snapshot`"));
    }
    let mut sets = window.snapshots.iter().map(|it| &it.host.redacted);
    if sets.next().is_some_and(|first| sets.any(|it| it != first)) {
        return Err(Error::new(
            "the snapshots were not redacted together, so their addresses do not match",
        )
        .remedy("give all the originals to one `rdmascope snapshot --redact --from DIR`"));
    }
    let links = Links::new(window);
    let scope = Scope::new(window, filter);
    let mut findings = finding::Merger::default();
    let mut tally = coverage::Tally::default();
    let mut sight = unchecked::Sight::default();

    // Every object is looked at, since the cause of a chosen owner's stall may be another's.
    checks::run(window, &links, &mut |check, subject, answer| {
        if scope.includes(&subject) {
            tally.count(check, &subject, answer.as_ref().err().copied());
            sight.count(check, &subject, answer.is_ok());
        }
        if let Ok(Some(symptom)) = answer {
            findings.extend(trace::explain(&links, symptom));
        }
    });
    let (mut findings, mut warnings) = findings.finish();
    let touches_scope = |it: &Finding| it.observations().any(|seen| scope.includes(&seen.subject));
    findings.retain(touches_scope);
    warnings.retain(touches_scope);

    let coverage = tally.finish(window);
    let every_host_seen = window
        .snapshots
        .iter()
        .all(|it| !it.sample.devices.is_empty());
    let chosen = || window.all::<Qp>().filter(|&qp| scope.includes(&qp.into()));
    Ok(Diagnosis {
        examined_qps: chosen().filter(|&qp| qp.shows_its_queues()).count() as u64,
        notes: notes::gather(window, &links, &scope, findings.iter().chain(&warnings)),
        verdict: Verdict::of(&findings, &warnings, &coverage, every_host_seen),
        groups: groups::find(&findings),
        warning_groups: groups::find(&warnings),
        unchecked: sight.unchecked(),
        coverage,
        findings,
        warnings,
    })
}
