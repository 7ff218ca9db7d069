// SPDX-License-Identifier: GPL-2.0

//! Which queues are not moving, and why.
//!
//! [`diagnose`] lays the snapshots out as a `Scene`. Each rule looks in it for one symptom, and
//! traces that back as far as the evidence goes, giving a `Chain` from the root cause to the
//! symptom. Chains with the same root become one [`Finding`].

mod cause;
mod end;
mod finding;
mod notes;
mod pairing;
mod rules;
mod scene;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use cause::Cause;
pub use finding::{Finding, Observation, Subject, SubjectKind};

use crate::model::Snapshot;
use crate::Result;
use scene::Scene;

/// What [`diagnose`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    /// The root causes, each with its consequences. None means healthy.
    pub findings: Vec<Finding>,
    /// How many QPs were examined in full.
    pub examined_qps: u64,
    /// What could not be examined, and what was seen but is no fault.
    pub notes: Vec<String>,
}

/// Diagnoses one host, or several together. Each snapshot must hold two samples.
pub fn diagnose(snapshots: &[Snapshot]) -> Result<Diagnosis> {
    let scene = Scene::new(snapshots)?;
    let findings = finding::merge(rules::apply(&scene));
    Ok(Diagnosis {
        examined_qps: scene.ends.len() as u64,
        notes: notes::gather(snapshots, &scene, &findings),
        findings,
    })
}
