// SPDX-License-Identifier: GPL-2.0

//! Adds to a finding the lines of the kernel's log that concern its device, its owners and its time.

use super::finding::Finding;
use crate::model::{LogLine, Named, ObjectKind, Owner};
use crate::rules::base::{logged, say};
use crate::text::span;
use crate::world::timeline::Timeline;

const MOST_LINES: usize = 3;
/// Of one finding, the subjects of this many observations count.
const MOST_SUBJECTS: usize = 8;
/// A line may be this much older than a recorded finding, or this much younger.
const BEFORE_NS: u64 = 120_000_000_000;
const AFTER_NS: u64 = 5_000_000_000;
/// The unit of a process's start.
const TICK_NS: u64 = 10_000_000;

/// A controller that has gone is known only by its first word, or not at all.
fn may_be_same(a: &Owner, b: &Owner) -> bool {
    let has = |names: &str, name: &str| {
        names
            .split(' ')
            .any(|it| Some(it) == name.split(' ').next())
    };
    a == b
        || (a.is_kernel()
            && a.module() == b.module()
            && a.user().zip(b.user()).is_none_or(|(a, b)| has(b, a)))
}

fn concerns(line: &LogLine, subject: &Named) -> bool {
    let started = subject
        .process
        .as_ref()
        .map_or(0, |it| it.start_ticks.saturating_mul(TICK_NS));
    let is_its_qp = |qpn| subject.kind == ObjectKind::Qp.name() && subject.id == qpn;
    line.boot_ns >= started
        && match &line.owner {
            Some(owner) => subject
                .owner
                .as_ref()
                .is_some_and(|it| may_be_same(owner, it)),
            None => line.device.as_ref() == Some(&subject.device) && line.qpn.is_none_or(is_its_qp),
        }
}

/// `lines` are in order, each with its host and with how long before the finding it came.
fn attach<'l>(
    finding: &mut Finding,
    lines: impl DoubleEndedIterator<Item = (&'l str, u64, &'l LogLine)>,
) {
    let mut lines = lines.rev().peekable();
    if lines.peek().is_none() {
        return;
    }
    let subjects = Vec::from_iter(
        finding
            .observations()
            .take(MOST_SUBJECTS)
            .map(|it| it.subject.named()),
    );
    // A recorded finding has those of its own sample already.
    let said = finding
        .observations()
        .take(MOST_SUBJECTS)
        .flat_map(|it| &it.evidence);
    let mut said = Vec::from_iter(said.map(ToString::to_string));
    let mut fresh = Vec::new();
    let fitting = lines.filter(|(host, _, line)| {
        subjects
            .iter()
            .any(|it| it.host == *host && concerns(line, it))
    });
    for (_, age_ns, line) in fitting.take(MOST_LINES) {
        let words = logged(line);
        if !said.iter().any(|it| it.ends_with(&words)) {
            said.push(words.clone());
            fresh.push(match age_ns {
                ..1_000_000_000 => say!("the kernel logged: {words}"),
                _ => say!("{} before, the kernel logged: {words}", span(age_ns)),
            });
        }
    }
    finding.root.evidence.extend(fresh.into_iter().rev());
}

pub fn from_sample(finding: &mut Finding) {
    if let Some(entity) = finding.root.subject.sampled() {
        let sample = &entity.device.snapshot.sample;
        let lines = sample.log.iter();
        attach(
            finding,
            lines.map(|it| {
                (
                    entity.host(),
                    sample.monotonic_ns.saturating_sub(it.boot_ns),
                    it,
                )
            }),
        );
    }
}

pub fn from_timeline(finding: &mut Finding, timeline: &Timeline) {
    if let Some(at) = finding.root.time_ns {
        let near = at.saturating_sub(BEFORE_NS)..=at.saturating_add(AFTER_NS);
        let lines = timeline.log.iter().filter(|it| near.contains(&it.0.at));
        attach(
            finding,
            lines.map(|(on, line)| (&*on.site.host, at.saturating_sub(on.at), line)),
        );
    }
}

#[test]
fn a_finding_gets_the_lines_of_its_own_device_qp_and_owner() {
    use super::scene::*;

    let has = |line: Value| {
        let outcome = when(|s| {
            unanswered(s);
            s.a.process.start_ticks = 1;
            let line = LogLine {
                text: "marker".into(),
                ..from_value(line.clone()).unwrap()
            };
            s.log.push(LogLine {
                boot_ns: line.boot_ns ^ SECOND,
                ..line
            });
        });
        outcome
            .is(&["no-answer 5"])
            .0
            .to_string()
            .contains("the kernel logged: marker")
    };
    assert!(has(json!({"device": "card0"})) && has(json!({"device": "card0", "qpn": 5})));
    assert!(has(json!({"owner": owner(5)})));
    assert!(!has(json!({"device": "card1"})) && !has(json!({"device": "card0", "qpn": 9})));
    assert!(!has(json!({"owner": owner(9)})));
    assert!(
        !has(json!({"device": "card0", "boot_ns": SECOND})),
        "it is from before its owner"
    );
}
