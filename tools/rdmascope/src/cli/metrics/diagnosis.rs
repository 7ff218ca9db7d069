// SPDX-License-Identifier: GPL-2.0

//! A diagnosis as Prometheus metrics.

use std::collections::BTreeSet;

use super::registry::{Metric, Registry};
use crate::analysis::why::{causes, Cause, Diagnosis, Verdict};

fn known(cause: &Cause, count: usize, unchecked: &[&Cause]) -> Option<u64> {
    (count > 0 || !unchecked.contains(&cause)).then_some(count as u64)
}

/// Adds the count of findings of each cause, given the identifiers of their causes. A count of 0 is
/// left out for a cause that is `unchecked`.
pub fn add_findings(
    registry: &mut Registry,
    examined_qps: u64,
    found: &[&str],
    unchecked: &[&Cause],
) {
    const FINDINGS: Metric = ("findings", "Root causes that `rdmascope why` reports.");
    const EXAMINED: Metric = ("examined_qps", "QPs that it could examine in full.");

    registry.add(EXAMINED, &[], examined_qps);
    for cause in causes::FINDINGS {
        let count = found.iter().filter(|&&id| id == cause.id).count();
        registry.add(
            FINDINGS,
            &[("cause", cause.id)],
            known(cause, count, unchecked),
        );
    }
}

/// Adds the findings, the warnings, the verdict, and what it could not see.
pub fn add_diagnosis(registry: &mut Registry, diagnosis: &Diagnosis) {
    const VERDICT: Metric = (
        "verdict",
        "1 for the verdict of `rdmascope why`, and 0 for the others.",
    );
    const WARNINGS: Metric = (
        "warnings",
        "What `rdmascope why` finds slow or about to fail.",
    );
    const BLIND: Metric = (
        "blind_checks",
        "Checks that could not see all of a device, by whether that can be put right.",
    );

    let found: Vec<_> = diagnosis
        .findings
        .iter()
        .map(|finding| finding.root.cause.id)
        .collect();
    add_findings(
        registry,
        diagnosis.examined_qps,
        &found,
        &diagnosis.unchecked,
    );
    for cause in causes::WARNINGS {
        let warnings = diagnosis.warnings.iter();
        let count = warnings.filter(|it| it.root.cause.id == cause.id).count();
        registry.add(
            WARNINGS,
            &[("cause", cause.id)],
            known(cause, count, &diagnosis.unchecked),
        );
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
