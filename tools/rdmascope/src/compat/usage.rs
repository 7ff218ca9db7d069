// SPDX-License-Identifier: GPL-2.0

//! How many objects and how much memory each owner holds.

use std::collections::{BTreeMap, HashSet};
use std::ops::{AddAssign, Index, IndexMut};

use rdmascope_internal::{analysis::usage as current, drivers};
use serde::Serialize;

use crate::convert::{mirror, Released};
use crate::model::{Device, Kind, Owner, Sample};

/// A number for each kind of object. In JSON, an object keyed by [`Kind::name`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts(current::Counts);

impl Index<Kind> for Counts {
    type Output = u64;

    fn index(&self, kind: Kind) -> &u64 {
        &self.0[kind]
    }
}

impl IndexMut<Kind> for Counts {
    fn index_mut(&mut self, kind: Kind) -> &mut u64 {
        &mut self.0[kind]
    }
}

impl Counts {
    /// The objects on `device`. A shared PD counts once.
    pub fn of(device: &Device) -> Self {
        Self(current::Counts::of(&device.current()))
    }

    /// The objects of every kind.
    pub fn total(&self) -> u64 {
        self.0.total()
    }
}

impl Released for Counts {
    type Current = current::Counts;

    fn current(&self) -> current::Counts {
        self.0
    }

    fn released(counts: &current::Counts) -> Self {
        Self(*counts)
    }
}

mirror! {
    /// What one owner holds. A sum is `None` if the driver does not tell one of its terms.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
    pub struct Usage = current::Usage {
        /// Its objects. A shared PD counts for each sharer.
        pub objects: Counts,
        /// The lengths of the MRs that it registered, but for those known to be on demand.
        pub registered_bytes: u64,
        /// The memory that it has pinned.
        pub pinned_bytes: Option<u64>,
        /// Its on-demand MRs.
        pub on_demand_mrs: Option<u64>,
        /// Their lengths. One that covers the whole address space adds nothing.
        pub on_demand_bytes: Option<u64>,
        /// The rings of its QPs, CQs and SRQs.
        pub ring_bytes: Option<u64>,
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::released(&current::Usage::default())
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let mut sum = self.current();
        sum += other.current();
        *self = Self::released(&sum);
    }
}

/// What each owner holds on `device`. Pinned bytes are those that the driver reports.
pub fn on_device(device: &Device) -> BTreeMap<&Owner, Usage> {
    keyed_by(
        device.owners().collect(),
        current::by_owner(&drivers::listed(&device.alone())),
    )
}

/// What each owner holds on all devices together. A process's pinned bytes are its `VmPin`.
pub fn by_owner(sample: &Sample) -> BTreeMap<&Owner, Usage> {
    keyed_by(
        sample.owners(),
        current::by_owner(&drivers::listed(&sample.alone())),
    )
}

fn keyed_by<'a>(
    owners: HashSet<&'a Owner>,
    usages: BTreeMap<&Owner, current::Usage>,
) -> BTreeMap<&'a Owner, Usage> {
    let usages = owners
        .into_iter()
        .filter_map(|owner| Some((owner, Usage::released(usages.get(owner)?))));
    usages.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn on_demand_memory_is_kept_apart_from_registered_memory() {
        let owner = json!({"kind": "process", "pid": 7});
        let device: Device = serde_json::from_value(json!({
            "index": 0, "name": "mlx5_0", "driver": "mlx5",
            "mrs": [
                {"id": 1, "owner": owner, "length": 100},
                {"id": 2, "owner": owner, "length": 30, "driver": {"odp": "explicit"}},
                {"id": 3, "owner": owner, "length": u64::MAX, "driver": {"odp": "implicit"}},
            ],
            "cqs": [{"id": 1, "owner": owner, "cqe": 1, "users": 0}],
        }))
        .unwrap();
        let usage = on_device(&device)[&Owner::Process { pid: 7 }];
        assert_eq!(usage.registered_bytes, 100);
        assert_eq!(
            (usage.on_demand_mrs, usage.on_demand_bytes),
            (Some(2), Some(30))
        );
        assert_eq!(usage.ring_bytes, None, "unknown is not zero");
    }
}
