// SPDX-License-Identifier: GPL-2.0

//! A snapshot as Prometheus metrics.

pub use rdmascope_internal::cli::metrics::registry::{write, Family, Series};
use rdmascope_internal::cli::metrics::{diagnosis::add_findings, series};

use crate::convert::Released;
use crate::model::Snapshot;
use crate::why::Diagnosis;

/// The metrics of `snapshot` and its `diagnosis`. At most `limit` owners and cgroups are named.
pub fn gather(snapshot: &Snapshot, diagnosis: Option<&Diagnosis>, limit: usize) -> Vec<Family> {
    let mut registry = series::gather(&snapshot.current(), limit);
    if let Some(diagnosis) = diagnosis {
        let found: Vec<_> = diagnosis
            .findings
            .iter()
            .map(|finding| finding.root.cause.id())
            .collect();
        add_findings(&mut registry, diagnosis.examined_qps, &found, &[]);
    }
    registry.families()
}
