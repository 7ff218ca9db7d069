// SPDX-License-Identifier: GPL-2.0

//! A diagnosis as Prometheus metrics.

use std::collections::BTreeSet;

use super::registry::{Metric, Registry};
use crate::diagnosis::{Diagnosis, Verdict};
use crate::rules::{base::Tag, causes_of, Class};

/// Adds the findings, the warnings, the verdict, and what it could not see.
pub fn add_diagnosis(registry: &mut Registry, diagnosis: &Diagnosis) {
    const FINDINGS: Metric = ("findings", "Root causes that `rdmascope why` reports.");
    const EXAMINED: Metric = ("examined_qps", "QPs that it could examine in full.");
    const VERDICT: Metric = (
        "verdict",
        "1 for the verdict of `rdmascope why`, and 0 for the others.",
    );
    const WARNINGS: Metric = (
        "warnings",
        "What `rdmascope why` finds slow or about to fail.",
    );
    const STILL: Metric = (
        "jobs_standing_still",
        "Jobs that send nothing, and may be hung or idle.",
    );
    const BLIND: Metric = (
        "blind_checks",
        "Checks that could not see all of a device, by whether that can be put right.",
    );

    registry.add(EXAMINED, &[], diagnosis.examined_qps);
    registry.add(STILL, &[], diagnosis.standing_still.len() as u64);
    for (metric, class, found) in [
        (FINDINGS, Class::Finding, &diagnosis.findings),
        (WARNINGS, Class::Warning, &diagnosis.warnings),
    ] {
        for cause in causes_of(class).filter(|it| !it.is(Tag::MayBeIdle)) {
            let count = found
                .iter()
                .filter(|it| it.root.cause.id == cause.id)
                .count() as u64;
            // A count of 0 would say that it was looked for.
            let is_known = count > 0 || !diagnosis.unchecked.contains(&cause);
            registry.add(metric, &[("cause", cause.id)], is_known.then_some(count));
        }
    }
    for verdict in Verdict::ALL {
        registry.add(
            VERDICT,
            &[("verdict", verdict.into())],
            u64::from(verdict == diagnosis.verdict),
        );
    }
    for coverage in &diagnosis.coverage {
        for (curable, label) in [(true, "true"), (false, "false")] {
            let spots = coverage.blind.iter().filter(|spot| spot.curable == curable);
            let checks: BTreeSet<_> = spots.map(|spot| spot.check).collect();
            registry.add(
                BLIND,
                &[("device", coverage.device), ("curable", label)],
                checks.len() as u64,
            );
        }
    }
}
