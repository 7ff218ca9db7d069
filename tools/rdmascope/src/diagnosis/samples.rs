// SPDX-License-Identifier: GPL-2.0

//! A whole diagnosis, and how one is made of samples.

use serde::Serialize;

use super::coverage::{Coverage, Verdict};
use super::doubt::Doubt;
use super::finding::Finding;
use super::groups::{self, Group};
use super::ledger::{self, Ledger};
use super::log_clues;
use super::notes::{self, Note};
use super::path_clues::Drops;
use super::scope::Scope;
use crate::model::{Cq, Qp, Srq, Window};
use crate::rules::base::{Cause, Inquiry, Part, Tag};
use crate::world::select::OwnerFilter;
use crate::world::World;
use crate::{Error, Result};

/// This many findings, and warnings, get what the network and the log add.
const MOST_WITH_CLUES: usize = 4096;

/// What was found, and what could not be seen.
#[derive(Serialize)]
pub struct Diagnosis<'a> {
    pub findings: Vec<Finding<'a>>,
    /// What is slow or about to fail, in the same form.
    pub warnings: Vec<Finding<'a>>,
    /// The jobs that may be hung or idle, where none was chosen.
    pub standing_still: Vec<Finding<'a>>,
    pub examined_qps: u64,
    /// What could not be examined, and what was seen but is no fault.
    pub notes: Vec<Note>,
    pub verdict: Verdict,
    /// The findings that are probably one problem.
    pub groups: Vec<Group>,
    pub warning_groups: Vec<Group>,
    pub coverage: Vec<Coverage<'a>>,
    /// The causes that no object could be checked for.
    #[serde(skip)]
    pub unchecked: Vec<&'static Cause>,
    #[serde(skip)]
    pub doubt: Doubt,
    /// Whether a host had no device, or the filters chose nobody.
    #[serde(skip)]
    pub had_nothing_to_look_at: bool,
}

impl<'a> Diagnosis<'a> {
    pub fn new(
        findings: Vec<Finding<'a>>,
        warnings: Vec<Finding<'a>>,
        notes: Vec<Note>,
        coverage: Vec<Coverage<'a>>,
    ) -> Self {
        Self {
            verdict: Verdict::of(&findings, &warnings, &coverage, true),
            groups: groups::find(&findings),
            warning_groups: groups::find(&warnings),
            standing_still: Vec::new(),
            examined_qps: 0,
            unchecked: Vec::new(),
            doubt: Doubt::default(),
            had_nothing_to_look_at: coverage.is_empty(),
            findings,
            warnings,
            notes,
            coverage,
        }
    }

    /// The same, unless `filter` chose nobody in particular: then a job that may be idle is no warning.
    pub fn filtered(
        filter: &OwnerFilter,
        (findings, warnings): (Vec<Finding<'a>>, Vec<Finding<'a>>),
        notes: Vec<Note>,
        coverage: Vec<Coverage<'a>>,
    ) -> Self {
        let is_aside = |it: &Finding| filter.is_empty() && it.root.cause.is(Tag::MayBeIdle);
        let (standing_still, warnings) = warnings.into_iter().partition(is_aside);
        Self {
            standing_still,
            ..Self::new(findings, warnings, notes, coverage)
        }
    }

    /// Whether it found nothing where the user could have had it see more.
    pub fn is_curably_blind(&self) -> bool {
        let mut spots = self.coverage.iter().flat_map(|it| &it.blind);
        self.verdict == Verdict::Incomplete
            && (self.had_nothing_to_look_at || spots.any(|it| it.curable))
    }

    /// Takes in that what it was to be about is not there.
    pub fn lack_a_subject(&mut self) {
        self.had_nothing_to_look_at = true;
        self.verdict = Verdict::of(&self.findings, &self.warnings, &self.coverage, false);
    }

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
    let world = World::new(window, Default::default());
    let (inquiry, ledger) = ledger::open(world, Scope::new(window, filter));
    // Every object is looked at, since the cause of a chosen owner's stall may be another's.
    examine(&inquiry);
    let Ledger {
        graph,
        tally,
        scope,
        ..
    } = ledger.take();
    let (mut findings, mut warnings) = graph.finish();
    let touches_scope = |it: &Finding| {
        let mut subjects = it.observations().filter_map(|seen| seen.subject.sampled());
        subjects.any(|subject| scope.includes(&subject))
    };
    findings.retain(touches_scope);
    warnings.retain(touches_scope);
    let drops = Drops::new(window);
    for finding in findings
        .iter_mut()
        .take(MOST_WITH_CLUES)
        .chain(warnings.iter_mut().take(MOST_WITH_CLUES))
    {
        drops.add_clues(finding);
        log_clues::from_sample(finding);
    }

    let doubt = Doubt::of(&inquiry, &findings, &warnings);
    let notes = notes::gather(&inquiry, &scope, doubt, findings.iter().chain(&warnings));
    drop(inquiry);
    let unchecked = crate::rules::causes()
        .filter(|it| tally.was_blind_to(it))
        .collect();
    let coverage = tally.finish(window);
    let every_host_seen = window
        .snapshots
        .iter()
        .all(|it| !it.sample.devices.is_empty());
    let chosen = window.all::<Qp>().filter(|&qp| scope.includes(&qp.into()));
    let mut diagnosis = Diagnosis {
        examined_qps: chosen.filter(|&qp| qp.shows_its_queues()).count() as u64,
        unchecked,
        doubt,
        ..Diagnosis::filtered(filter, (findings, warnings), notes, coverage)
    };
    if !every_host_seen || scope.matches_nothing() {
        diagnosis.lack_a_subject();
    }
    Ok(diagnosis)
}

fn examine(inquiry: &Inquiry) {
    let window = inquiry.window;
    let qps = window.all::<Qp>().map(Part::Qp);
    let others = window.devices.iter().flat_map(|view| {
        let listed = view.now.device;
        [Part::Device(view)]
            .into_iter()
            .chain(listed.ports.iter().map(move |port| Part::Port(view, port)))
            .chain(view.all::<Cq>().map(Part::Cq))
            .chain(view.all::<Srq>().map(Part::Srq))
            .chain(listed.cm_ids.iter().map(move |id| Part::CmId(view, id)))
    });
    qps.chain(others)
        .chain([Part::Samples])
        .for_each(|part| inquiry.examine(part));
}
