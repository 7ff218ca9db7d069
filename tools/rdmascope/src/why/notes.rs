// SPDX-License-Identifier: GPL-2.0

//! What a diagnosis could not see, and what it saw and let pass.

use std::collections::HashSet;
use std::time::Duration;

use super::end::End;
use super::scene::Scene;
use super::{Finding, SubjectKind};
use crate::model::{Snapshot, Topic};
use crate::text::plural;
use crate::wire::QpState;

/// Beyond this, snapshots of two hosts may well show different runs of a program.
const MAX_SKEW: Duration = Duration::from_secs(60);

pub(super) fn gather(snapshots: &[Snapshot], scene: &Scene, findings: &[Finding]) -> Vec<String> {
    let mut notes = omissions(snapshots);
    notes.extend(unexamined(scene));
    notes.extend(skew(snapshots));

    let named: HashSet<_> = findings
        .iter()
        .flat_map(|finding| finding.consequences.iter().chain([&finding.root]))
        .filter(|observation| observation.subject.kind == SubjectKind::Qp)
        .map(|observation| (observation.subject.scope.0, observation.subject.id))
        .collect();
    let count = |test: fn(&End) -> bool| {
        let unnamed = |end: &&End| !named.contains(&(end.site.index, end.qp.id));
        let count = scene
            .ends
            .iter()
            .filter(unnamed)
            .filter(|e| test(e))
            .count();
        (count > 0).then(|| plural(count as u64, "QP"))
    };
    notes.extend(
        count(|end| end.state() == QpState::ERR)
            .map(|qps| format!("{qps} in ERR at the owner's request, as after a disconnect")),
    );
    notes.extend(count(|end| end.unmoved_since().is_some()).map(|qps| {
        format!("{qps} made no progress but may only be slow; a longer --interval will tell")
    }));
    notes
}

fn omissions(snapshots: &[Snapshot]) -> Vec<String> {
    let mut notes = Vec::new();
    for snapshot in snapshots {
        for omission in &snapshot.omitted {
            if matches!(omission.topic, Topic::Objects | Topic::Raw) {
                notes.push(match snapshots.len() {
                    1 => omission.message.clone(),
                    _ => format!("{}: {}", snapshot.host.name, omission.message),
                });
            }
        }
    }
    notes
}

fn unexamined<'s>(scene: &'s Scene) -> impl Iterator<Item = String> + 's {
    scene.sites.iter().filter_map(|site| {
        let qps = site.now.qps.iter();
        let count = qps.filter(|qp| scene.end(site, qp.id).is_none()).count();
        (count > 0).then(|| {
            format!(
                "{}: only the state of {} was checked, for want of rxe's raw records",
                site.name(),
                plural(count as u64, "QP")
            )
        })
    })
}

fn skew(snapshots: &[Snapshot]) -> Option<String> {
    let times = || snapshots.iter().map(|snapshot| snapshot.sample.time_ns);
    let skew = Duration::from_nanos(times().max()? - times().min()?);
    (skew > MAX_SKEW).then(|| {
        format!(
            "the snapshots are {} apart by their hosts' clocks; QPs may have come and gone between",
            humantime::format_duration(Duration::from_secs(skew.as_secs()))
        )
    })
}
