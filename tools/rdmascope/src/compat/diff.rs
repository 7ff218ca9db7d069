// SPDX-License-Identifier: GPL-2.0

//! What changed between two snapshots.

pub use rdmascope_internal::analysis::diff::{Change, FieldChange, Verb};
use rdmascope_internal::{analysis::diff, drivers::listed};

use crate::convert::Released;
use crate::model::Snapshot;

/// Whether pids and object ids mean the same in both snapshots.
pub fn same_boot(old: &Snapshot, new: &Snapshot) -> bool {
    diff::same_boot(&old.host.current(), &new.host.current())
}

/// The differences, from the general to the particular.
///
/// Across boots or machines, owners are matched by name and single objects are not compared.
pub fn compare(old: &Snapshot, new: &Snapshot) -> Vec<Change> {
    diff::compare(
        &listed(&old.current()),
        &listed(&new.current()),
        &Default::default(),
    )
}
