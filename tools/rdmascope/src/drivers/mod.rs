// SPDX-License-Identifier: GPL-2.0

//! From what each driver gives to neutral facts.

pub mod context;
pub mod copied;
mod generic;
mod hns;
#[cfg(any(test, feature = "fuzz"))]
pub mod hostile;
mod lids;
pub mod mlx5;
mod others;
mod pages;
pub mod probed;
pub mod raw;
pub mod rxe;
mod siw;

use std::collections::HashMap;

use crate::model::{
    Cq, Device, DeviceFacts, DeviceView, Host, Mr, MrFacts, ObjectKind, Obstacle, Qp, QpFacts,
    Quirks, Reading, SharedQueueFacts, Snapshot, Srq, Window,
};
use context::{Decoded, Listed};

/// The drivers that are known. Any other device is [`generic::Generic`]'s.
const DRIVERS: &[&dyn Driver] = &[
    &rxe::Rxe,
    &mlx5::Mlx5,
    &hns::Hns,
    &others::BnxtRe,
    &others::Cxgb4,
    &others::EFA,
    &others::HFI1,
    &others::IRDMA,
    &others::MANA,
    &others::ERDMA,
    &others::IONIC,
];

/// Which of a snapshot's readings facts are taken from. A busy queue differs between the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// The lists, as any user sees them, and from raw records only what those lack.
    #[default]
    Lists,
    /// The raw records, where there are any. They tell more, and all of one instant.
    Records,
}

/// What the reader knows of one driver. Each method's default is what holds of any.
pub trait Driver {
    fn drives(&self, device: &Device) -> bool;

    fn quirks(&self) -> Quirks {
        Quirks::NONE
    }

    /// Why facts about its objects would be unknown on `host`.
    fn obstacle(&self, _host: &Host) -> Obstacle {
        Obstacle::Driver
    }

    /// Whether it takes facts from the raw records of this `kind`. On a card, each costs a command.
    fn reads_records(&self, _kind: ObjectKind, _basis: Basis) -> bool {
        false
    }

    /// Whether, on [`Basis::Records`], the named attributes of `qp` add nothing to its raw record.
    fn record_suffices(&self, _qp: &Qp) -> bool {
        false
    }

    /// Whether any user is told where its QPs send on `host`, so that no probe is needed.
    fn names_addresses(&self, _host: &Host) -> bool {
        false
    }

    /// The card's context in the raw record of `object`, if it has one whose layout is known.
    fn context<'a>(&self, _object: Listed<'a>) -> Option<Decoded<'a>> {
        None
    }

    /// The least raw record that holds `context`, and the card's `index` for `object`.
    fn record(&self, _object: Listed, context: Vec<u8>, _index: Option<u32>) -> Vec<u8> {
        context
    }

    /// Whether it takes a fact from the named attribute. A redacted snapshot keeps no other.
    fn reads_attribute(&self, name: &str) -> bool {
        name == "odp"
    }

    /// Adds to the `facts` that the RDMA core gives of `qp`.
    fn qp(&self, _qp: &Qp, _basis: Basis, _facts: &mut QpFacts) {}

    fn cq(&self, _cq: &Cq, _basis: Basis) -> SharedQueueFacts {
        SharedQueueFacts::default()
    }

    fn srq(&self, _srq: &Srq, _basis: Basis) -> SharedQueueFacts {
        SharedQueueFacts::default()
    }

    fn mr(&self, mr: &Mr) -> MrFacts {
        MrFacts {
            // Of the cards' drivers only mlx5 pages on demand, and it marks just those MRs.
            on_demand: Some(mr.driver.get("odp").is_some()),
            pinned_bytes: None,
        }
    }

    /// Adds what takes the facts of several objects of `device` to tell.
    fn join(&self, _device: &Device, _facts: &mut DeviceFacts) {}
}

pub fn of(device: &Device) -> &'static dyn Driver {
    let known = DRIVERS.iter().copied().find(|driver| driver.drives(device));
    known.unwrap_or(&generic::Generic)
}

/// How `device` behaves: as its driver does, over its transport.
pub fn quirks(device: &Device) -> Quirks {
    let mut quirks = of(device).quirks();
    quirks.stale_psns |= device.is_iwarp();
    quirks.answers_only_state |= device.is_iwarp();
    quirks
}

/// The facts of `qp`, but for those that take other objects to tell.
pub fn qp_facts(driver: &dyn Driver, quirks: &Quirks, qp: &Qp, basis: Basis) -> QpFacts {
    let mut facts = generic::listed(quirks, qp);
    driver.qp(qp, basis, &mut facts);
    probed::add_to_qp(qp, &mut facts);
    facts
}

fn read(device: &Device, basis: Basis) -> DeviceFacts {
    let (driver, quirks) = (of(device), quirks(device));
    let qp = |qp| qp_facts(driver, &quirks, qp, basis);
    let mut facts = DeviceFacts {
        qps: device.qps.iter().map(qp).collect(),
        cqs: device
            .cqs
            .iter()
            .map(|cq| probed::add_to_cq(cq, driver.cq(cq, basis)))
            .collect(),
        srqs: device
            .srqs
            .iter()
            .map(|srq| probed::add_to_srq(srq, driver.srq(srq, basis)))
            .collect(),
        mrs: device.mrs.iter().map(|mr| driver.mr(mr)).collect(),
    };
    driver.join(device, &mut facts);
    generic::join(device, &quirks, &mut facts);
    facts
}

/// The facts of each device of a snapshot, in its second sample and its first.
pub struct Facts([Vec<DeviceFacts>; 2]);

impl Facts {
    pub fn of(snapshot: &Snapshot, basis: Basis) -> Self {
        Self(
            [Some(&snapshot.sample), snapshot.earlier.as_ref()].map(|sample| {
                let devices = sample.iter().flat_map(|it| &it.devices);
                devices.map(|device| read(device, basis)).collect()
            }),
        )
    }

    /// Those on [`Basis::Records`]. It drops from `snapshot` what nothing else of a diagnosis reads.
    pub fn take(snapshot: &mut Snapshot) -> Self {
        let facts = Self::of(snapshot, Basis::Records);
        let samples = snapshot.earlier.iter_mut().chain([&mut snapshot.sample]);
        let devices = samples.flat_map(|it| &mut it.devices);
        // A driver that is not named is known by its attributes.
        for device in devices.filter(|it| it.driver.is_some()) {
            for qp in &mut device.qps {
                qp.driver = Default::default();
            }
            device.keep_only_lists();
        }
        facts
    }
}

/// Drops the rings, and the raw records that give no facts on `basis`.
pub fn drop_unread(device: &mut Device, basis: Basis) {
    let driver = of(device);
    device.drop_raw_records(|kind| !driver.reads_records(kind, basis));
    device.rings = Vec::new();
}

/// Drops the named attributes of the QPs whose records say the same, on [`Basis::Records`].
pub fn drop_repeated(device: &mut Device) {
    // A driver that is not named is known by its attributes.
    if device.driver.is_none() {
        return;
    }
    let driver = of(device);
    for qp in device
        .qps
        .iter_mut()
        .filter(|qp| driver.record_suffices(qp))
    {
        qp.driver = Default::default();
    }
}

/// The facts in `snapshots`.
pub fn window(snapshots: &[Snapshot], basis: Basis) -> Window<'_> {
    window_with(snapshots, snapshots.iter().map(|it| Facts::of(it, basis)))
}

/// The same, given the `facts` of each.
///
/// Snapshots from two network namespaces of one host both hold all its devices. Each is taken from
/// the one with privilege, and then from the later.
pub fn window_with(snapshots: &[Snapshot], facts: impl IntoIterator<Item = Facts>) -> Window<'_> {
    let several_hosts = snapshots
        .iter()
        .any(|s| s.host.name != snapshots[0].host.name);
    let worth = |snapshot: &Snapshot| (snapshot.host.privileged, snapshot.sample.monotonic_ns);
    let mut devices: Vec<DeviceView> = Vec::new();
    let mut positions = HashMap::new();

    for (snapshot, Facts([now, before])) in snapshots.iter().zip(facts) {
        let earlier = snapshot.earlier.iter().flat_map(|sample| &sample.devices);
        let earlier = earlier
            .zip(before)
            .map(|(device, facts)| (device.index, Reading { device, facts }));
        let mut earlier: HashMap<_, _> = earlier.collect();
        for (device, facts) in snapshot.sample.devices.iter().zip(now) {
            let position = match &snapshot.host.boot_id {
                Some(boot) => *positions
                    .entry((boot, device.index))
                    .or_insert(devices.len()),
                None => devices.len(),
            };
            if devices
                .get(position)
                .is_some_and(|twin| worth(twin.snapshot) >= worth(snapshot))
            {
                continue;
            }
            let view = DeviceView {
                position,
                label: match several_hosts {
                    true => format!("{}:{}", snapshot.host.name, device.name),
                    false => device.name.clone(),
                },
                snapshot,
                quirks: quirks(device),
                obstacle: of(device).obstacle(&snapshot.host),
                now: Reading { device, facts },
                before: earlier.remove(&device.index),
            };
            match devices.get_mut(position) {
                Some(twin) => *twin = view,
                None => devices.push(view),
            }
        }
    }
    lids::resolve(&mut devices);
    let seen = snapshots.iter().filter(|it| !it.sample.devices.is_empty());
    Window {
        snapshots,
        devices,
        is_set: seen.count() > 1,
    }
}

/// The facts in the lists of one snapshot: what the tables, `top`, `diff` and the metrics show.
pub fn listed(snapshot: &Snapshot) -> Window<'_> {
    window(std::slice::from_ref(snapshot), Basis::Lists)
}
