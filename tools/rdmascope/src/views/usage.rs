// SPDX-License-Identifier: GPL-2.0

//! How many objects and how much memory each owner holds.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Serialize, Serializer};

use crate::model::{Device, DeviceView, Mr, MrFacts, Object, ObjectKind, Owner, Window};

/// A number for each kind of object. In JSON, an object keyed by [`ObjectKind::name`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u64; ObjectKind::ALL.len()]);

impl std::ops::Index<ObjectKind> for Counts {
    type Output = u64;

    fn index(&self, kind: ObjectKind) -> &u64 {
        &self.0[kind as usize]
    }
}

impl std::ops::IndexMut<ObjectKind> for Counts {
    fn index_mut(&mut self, kind: ObjectKind) -> &mut u64 {
        &mut self.0[kind as usize]
    }
}

impl Counts {
    /// The objects on `device`. A shared PD counts once.
    pub fn of(device: &Device) -> Self {
        Self(ObjectKind::ALL.map(|kind| match kind {
            ObjectKind::Ctx => device.contexts.len(),
            ObjectKind::Pd => device.pds.len(),
            ObjectKind::Qp => device.qps.len(),
            ObjectKind::Cq => device.cqs.len(),
            ObjectKind::Mr => device.mrs.len(),
            ObjectKind::Srq => device.srqs.len(),
            ObjectKind::Cm => device.cm_ids.len(),
        } as u64))
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(ObjectKind::ALL.map(|kind| (kind, self[kind])))
    }
}

/// What one owner holds. A sum is `None` if the driver does not tell one of its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// Its objects. A shared PD counts for each sharer.
    pub objects: Counts,
    /// The lengths of the MRs that it registered, but for those known to be on demand.
    pub registered_bytes: u64,
    pub pinned_bytes: Option<u64>,
    pub on_demand_mrs: Option<u64>,
    /// Their lengths. One that covers the whole address space adds nothing.
    pub on_demand_bytes: Option<u64>,
    /// The rings of its QPs, CQs and SRQs.
    pub ring_bytes: Option<u64>,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            objects: Counts::default(),
            registered_bytes: 0,
            pinned_bytes: Some(0),
            on_demand_mrs: Some(0),
            on_demand_bytes: Some(0),
            ring_bytes: Some(0),
        }
    }
}

/// The bytes in `count` MRs of `length`. One that covers the whole address space adds nothing.
pub fn mr_bytes(length: u64, count: u64) -> u64 {
    match length {
        u64::MAX => 0,
        _ => length.saturating_mul(count),
    }
}

fn add(sum: &mut Option<u64>, term: Option<u64>) {
    *sum = sum.zip(term).map(|(sum, term)| sum.saturating_add(term));
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        for kind in ObjectKind::ALL {
            self.objects[kind] += other.objects[kind];
        }
        self.registered_bytes = self.registered_bytes.saturating_add(other.registered_bytes);
        add(&mut self.pinned_bytes, other.pinned_bytes);
        add(&mut self.on_demand_mrs, other.on_demand_mrs);
        add(&mut self.on_demand_bytes, other.on_demand_bytes);
        add(&mut self.ring_bytes, other.ring_bytes);
    }
}

impl Usage {
    fn add_mr(&mut self, mr: &Mr, facts: MrFacts) {
        let length = mr_bytes(mr.length, 1);
        let on_demand = facts.on_demand;
        if on_demand != Some(true) {
            self.registered_bytes = self.registered_bytes.saturating_add(length);
        }
        add(&mut self.pinned_bytes, facts.pinned_bytes);
        add(&mut self.on_demand_mrs, on_demand.map(u64::from));
        add(
            &mut self.on_demand_bytes,
            on_demand.map(|yes| if yes { length } else { 0 }),
        );
    }
}

/// What each owner holds on `device`. Pinned bytes are those that the driver reports.
pub fn on_device<'a>(view: &DeviceView<'a>) -> BTreeMap<&'a Owner, Usage> {
    fn count<'a, T: Object>(
        owners: &mut BTreeMap<&'a Owner, Usage>,
        objects: &'a [T],
        measure: impl Fn(&mut Usage, usize),
    ) {
        for (position, object) in objects.iter().enumerate() {
            let mut holders: Vec<_> = object.sharers().iter().map(|s| &s.owner).collect();
            holders.sort_unstable();
            holders.dedup();
            let sole = holders.is_empty().then_some(object.owner());
            for owner in holders.into_iter().chain(sole) {
                let usage = owners.entry(owner).or_default();
                usage.objects[T::KIND] += 1;
                measure(usage, position);
            }
        }
    }

    let (device, facts) = (view.now.device, &view.now.facts);
    let mut owners = BTreeMap::new();
    count(&mut owners, &device.contexts, |_, _| {});
    count(&mut owners, &device.pds, |_, _| {});
    count(&mut owners, &device.cm_ids, |_, _| {});
    count(&mut owners, &device.mrs, |usage, mr| {
        usage.add_mr(&device.mrs[mr], facts.mrs[mr])
    });
    count(&mut owners, &device.qps, |usage, qp| {
        add(&mut usage.ring_bytes, facts.qps[qp].ring_bytes)
    });
    count(&mut owners, &device.cqs, |usage, cq| {
        add(&mut usage.ring_bytes, facts.cqs[cq].ring_bytes)
    });
    count(&mut owners, &device.srqs, |usage, srq| {
        add(&mut usage.ring_bytes, facts.srqs[srq].ring_bytes)
    });
    owners
}

/// What each owner holds on all the devices of one host together.
///
/// A process's pinned bytes are its `VmPin`, which is what its memlock limit applies to and which
/// includes the queues that a hardware driver pins.
pub fn by_owner<'a>(window: &Window<'a>) -> BTreeMap<&'a Owner, Usage> {
    let mut owners = BTreeMap::<_, Usage>::new();
    for (owner, usage) in window.devices.iter().flat_map(on_device) {
        *owners.entry(owner).or_default() += usage;
    }
    for (owner, usage) in &mut owners {
        let of_process = window
            .process(owner)
            .and_then(|process| process.pinned_bytes);
        usage.pinned_bytes = of_process.or(usage.pinned_bytes);
    }
    owners
}
