// SPDX-License-Identifier: GPL-2.0

//! The rules on made-up states, above all those that are hard to hold on real queues.

mod causes;
mod files;
mod program;
mod sets;
mod silence;
mod views;
mod world;

use rdmascope::drivers::{self, Basis};
use rdmascope::model::Snapshot;
use serde::Deserialize;
use world::{given, Story, World};

/// The keys of `why --json` that these tests read.
#[derive(Debug, Deserialize)]
struct Diagnosis {
    findings: Vec<Finding>,
    notes: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Finding {
    #[serde(flatten)]
    root: Observation,
    consequences: Vec<Observation>,
}

#[derive(Debug, Deserialize)]
struct Observation {
    cause: String,
    subject: Subject,
    evidence: Vec<String>,
    remedy: Option<String>,
}

#[derive(Debug, Deserialize)]
struct Subject {
    device: String,
    id: u32,
}

fn diagnose(snapshots: &[Snapshot]) -> rdmascope::Result<Diagnosis> {
    let window = drivers::window(snapshots, Basis::Records);
    let diagnosis = rdmascope::diagnosis::diagnose(&window, &Default::default())?;
    Ok(serde_json::from_str(&serde_json::to_string(&diagnosis).unwrap()).unwrap())
}

/// Each finding as `cause device/id > cause device/id`, from the root on.
fn findings_in(snapshots: &[Snapshot]) -> Vec<String> {
    let brief =
        |seen: &Observation| format!("{} {}/{}", seen.cause, seen.subject.device, seen.subject.id);
    let findings = diagnose(snapshots).unwrap().findings;
    let lines = findings.iter().map(|finding| {
        assert!(finding.root.remedy.is_some(), "{finding:?}");
        assert!(!finding.root.evidence.is_empty(), "{finding:?}");
        let all = [&finding.root].into_iter().chain(&finding.consequences);
        all.map(brief).collect::<Vec<_>>().join(" > ")
    });
    lines.collect()
}

#[track_caller]
fn finds(story: Story, expected: &[&str]) {
    assert_eq!(findings_in(&[story.one_host()]), expected);
    sets::redaction_keeps_the_causes(&[story.one_host()]);
}

/// `a` has sent a small message and is timing out.
fn retrying(setup: impl FnOnce(&mut World)) -> Story {
    given(|w| {
        w.a.qp().send(64);
        setup(w);
    })
    .then(|w| w.a.qp().requester.timeouts += 5)
}

/// `a` has sent a small message and `b` has no receive for it.
fn refused(setup: impl FnOnce(&mut World)) -> Story {
    retrying(|w| {
        w.b.qp().rq.depth = 0;
        setup(w);
    })
    .then(|w| {
        w.a.qp().requester.rnr_naks_received += 5;
        w.b.qp().responder.rnr_naks_sent += 5;
    })
}
