// SPDX-License-Identifier: GPL-2.0

//! Events from the failed objects that our module keeps after they are destroyed.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};
use std::slice;

use super::facts;
use crate::drivers::{self, Basis};
use crate::model::{Event, Snapshot};
use crate::sources::rxe_failed::{self, Destroyed, Store};
use crate::world::destroyed;
use crate::{sources, Result};

/// The diagnosis of each that went after `boot_ns`, and how many the module has ever dropped.
pub fn since(boot_ns: u64) -> Result<(Vec<Event>, u64)> {
    let Some(store) = rxe_failed::read()? else {
        return Ok((Vec::new(), 0));
    };
    let (now, mut events) = (sources::now(), Vec::new());
    if store.objects.iter().any(|it| it.boot_ns > boot_ns) {
        for (went_ns, snapshot) in failures(&store).into_iter().filter(|it| it.0 > boot_ns) {
            let mut found = facts::diagnose(&snapshot, now.at(went_ns))?;
            if let Some(first) = found.first_mut() {
                first.snapshot = Some(Box::new(snapshot));
            }
            events.append(&mut found);
        }
    }
    Ok((events, store.dropped))
}

/// A snapshot of each set of objects that failed together, after the time that the last one went.
fn failures(store: &Store) -> Vec<(u64, Snapshot)> {
    let mut related = HashSet::new();
    for index in BTreeSet::from_iter(store.objects.iter().map(|it| it.device.index)) {
        let of_device = store.objects.iter().filter(|it| it.device.index == index);
        if let Some(all) = store.snapshot_of(&Vec::from_iter(of_device)) {
            let window = drivers::window(slice::from_ref(&all), Basis::Records);
            let pairs = destroyed::related(&window).into_iter();
            related.extend(
                pairs.flat_map(|[a, b]| [[(index, a), (index, b)], [(index, b), (index, a)]]),
            );
        }
    }
    let mut groups: Vec<Vec<&Destroyed>> = Vec::new();
    for object in &store.objects {
        let is_related = |&other: &&Destroyed| {
            related.contains(&[object, other].map(|it| (it.device.index, it.key)))
        };
        let joined = groups
            .iter()
            .filter(|it| it.iter().any(is_related))
            .flatten();
        let joined = joined.copied().chain([object]).collect();
        groups.retain(|it| !it.iter().any(is_related));
        groups.push(joined);
    }
    let snapshot =
        |group: &Vec<&Destroyed>| Some((group.last()?.boot_ns, store.snapshot_of(group)?));
    groups.iter().filter_map(snapshot).collect()
}
