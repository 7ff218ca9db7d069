// SPDX-License-Identifier: GPL-2.0

//! MRs counted by owner and length. One place in a program that leaks them leaks one length.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{diff, usage::mr_bytes};
use crate::model::{Mr, Owner, Snapshot};
use crate::world::select::OwnerFilter;

/// An owner's MRs of one length.
pub struct Group<'a> {
    pub owner: &'a Owner,
    pub length: u64,
    pub count: u64,
}

impl Group<'_> {
    /// Their lengths together. One that covers the whole address space adds nothing.
    pub fn bytes(&self) -> u64 {
        mr_bytes(self.length, self.count)
    }
}

/// The groups of `mrs`, the most numerous first.
pub fn group<'a>(mrs: impl IntoIterator<Item = &'a Mr>) -> Vec<Group<'a>> {
    let mut counts = BTreeMap::<_, u64>::new();
    for mr in mrs {
        *counts.entry((&mr.owner, mr.length)).or_default() += 1;
    }
    let groups = counts.into_iter().map(|((owner, length), count)| Group {
        owner,
        length,
        count,
    });
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|group| Reverse((group.count, group.length)));
    groups
}

/// A group whose count differs between two snapshots.
#[derive(Debug, PartialEq, Serialize)]
pub struct GroupChange {
    /// The owner, as [`diff::holder`] names it.
    pub holder: String,
    pub length: u64,
    pub old: u64,
    pub new: u64,
}

/// The groups that differ among the owners that `filter` accepts, the one that grew most first.
pub fn compare(old: &Snapshot, new: &Snapshot, filter: &OwnerFilter) -> Vec<GroupChange> {
    let same_boot = diff::same_boot(&old.host, &new.host);
    let mut counts = BTreeMap::<_, [u64; 2]>::new();
    for (side, Snapshot { sample, .. }) in [old, new].into_iter().enumerate() {
        let groups = group(sample.devices.iter().flat_map(|device| &device.mrs));
        for group in groups.iter().filter(|it| filter.matches(sample, it.owner)) {
            let holder = diff::holder(sample, group.owner, same_boot);
            counts.entry((holder, group.length)).or_default()[side] += group.count;
        }
    }
    let differing = counts.into_iter().filter(|(_, [old, new])| old != new);
    let changes = differing.map(|((holder, length), [old, new])| GroupChange {
        holder,
        length,
        old,
        new,
    });
    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|it| Reverse((i128::from(it.new) - i128::from(it.old), it.length)));
    changes
}
