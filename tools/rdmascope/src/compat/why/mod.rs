// SPDX-License-Identifier: GPL-2.0

//! Which queues are not moving, and why.

mod cause;
mod finding;

use rdmascope_internal::analysis::why as current;
use rdmascope_internal::drivers::{self, Basis};
use serde::Serialize;

pub use cause::Cause;
pub use finding::{Finding, Observation, Subject, SubjectKind};

use crate::convert::Released;
use crate::model::{Kind, Process, Snapshot};
use crate::Result;

/// What [`diagnose`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    /// The root causes, each with its consequences. With none, the notes say if some went unseen.
    pub findings: Vec<Finding>,
    /// How many QPs were examined in full.
    pub examined_qps: u64,
    /// What could not be examined, what was seen but is no fault, the warnings, and any cause that is newer than [`Cause`].
    pub notes: Vec<String>,
}

/// Diagnoses one host, or several together. Each snapshot must hold two samples.
pub fn diagnose(snapshots: &[Snapshot]) -> Result<Diagnosis> {
    let snapshots: Vec<_> = snapshots.iter().map(Snapshot::current).collect();
    let window = drivers::window(&snapshots, Basis::Records);
    current::diagnose(&window, &Default::default()).map(release)
}

fn release(diagnosis: current::Diagnosis) -> Diagnosis {
    let mut notes = diagnosis.notes;
    let findings = diagnosis.findings.iter().filter_map(|finding| {
        let mut known = Vec::new();
        for seen in finding.observations() {
            match observation(seen) {
                Some(observation) => known.push(observation),
                None => notes.push(format!("{}: {}", seen.cause, seen.summary())),
            }
        }
        let mut known = known.into_iter();
        let remedy = finding.root.remedy.as_deref().map(String::from);
        Some(Finding {
            root: Observation {
                remedy,
                ..known.next()?
            },
            consequences: known.collect(),
        })
    });
    let findings = findings.collect();
    let warnings = diagnosis.warnings.iter().map(|warning| &warning.root);
    notes.extend(warnings.map(|seen| format!("warning: {}: {}", seen.cause, seen.summary())));
    Diagnosis {
        findings,
        examined_qps: diagnosis.examined_qps,
        notes,
    }
}

fn observation(seen: &current::Observation) -> Option<Observation> {
    let subject = &seen.subject;
    let kind = match subject.kind {
        current::SubjectKind::Port => SubjectKind::Port,
        current::SubjectKind::Object(Kind::Qp) => SubjectKind::Qp,
        current::SubjectKind::Object(Kind::Cq) => SubjectKind::Cq,
        current::SubjectKind::Object(Kind::Srq) => SubjectKind::Srq,
        current::SubjectKind::Object(Kind::Cm) => SubjectKind::Cm,
        _ => return None,
    };
    Some(Observation {
        cause: *Cause::ALL
            .iter()
            .find(|cause| cause.id() == seen.cause.id)?,
        subject: Subject {
            host: subject.host().into(),
            device: subject.device.now.device.name.clone(),
            kind,
            id: subject.id,
            owner: subject.owner.cloned(),
            process: subject.process().map(Process::released),
            owner_text: subject.owner_text(),
            place: subject.device.label.clone(),
        },
        summary: seen.summary(),
        evidence: seen.evidence.iter().map(ToString::to_string).collect(),
        remedy: None,
    })
}

#[cfg(test)]
mod tests {
    use rdmascope_internal::store::{snapshot, Input};

    use super::*;

    #[test]
    fn a_newer_cause_becomes_a_note_and_leaves_its_consequence_a_finding() {
        const NEWER: current::Cause = current::Cause {
            id: "newer",
            ..*current::causes::FINDINGS[0]
        };

        let stored = include_bytes!("../../../tests/data/snapshot-v1.json");
        let snapshots = [snapshot::parse(&Input::from_reader("", &stored[..]).unwrap()).unwrap()];
        let window = drivers::window(&snapshots, Basis::Records);
        let mut diagnosis = current::diagnose(&window, &Default::default()).unwrap();
        diagnosis.findings[0].root.cause = &NEWER;

        let Diagnosis {
            findings, notes, ..
        } = release(diagnosis);
        assert_eq!(notes, ["newer: QP 18 on rxe0 has no receive posted"]);
        assert_eq!(findings[0].root.cause, Cause::RnrWait);
        assert!(findings[0].root.remedy.is_some());
    }
}
