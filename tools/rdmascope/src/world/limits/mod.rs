// SPDX-License-Identifier: GPL-2.0

//! What is used of each thing that has a limit.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ptr;

use crate::model::{Cgroup, Charge, Device, DeviceView, Object, ObjectKind, Owner, Window};

/// A use is near its limit from this share of it.
const NEAR_PERCENT: u64 = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource<'a> {
    /// The bytes that a process pins, on all devices together: `RLIMIT_MEMLOCK`.
    Memlock(&'a Owner),
    /// The descriptors of a process: `RLIMIT_NOFILE`.
    Descriptors(&'a Owner),
    /// The mappings of a process: `vm.max_map_count`.
    Mappings(&'a Owner),
    /// The contexts of a cgroup and its descendants: `hca_handle` in `rdma.max`.
    CgroupHandles(&'a Cgroup),
    /// Their other objects: `hca_object`.
    CgroupObjects(&'a Cgroup),
    Device(ObjectKind),
}

#[derive(Clone, Copy)]
pub struct Limit<'a> {
    /// The device. For [`Resource::Memlock`], the first on which the process holds anything.
    pub device: &'a DeviceView<'a>,
    pub resource: Resource<'a>,
    pub used: u64,
    pub limit: u64,
}

impl Limit<'_> {
    /// The share that is used, rounded down. It passes 100 where a limit was lowered.
    pub fn percent(&self) -> u64 {
        let percent = (u128::from(self.used) * 100).checked_div(self.limit.into());
        percent.map_or(100, |percent| percent.try_into().unwrap_or(u64::MAX))
    }

    pub fn is_near(&self) -> bool {
        // A cgroup's limit of 0 is how it is kept off a device that it has no use for.
        let is_wanted = self.used > 0 || matches!(self.resource, Resource::Memlock(_));
        is_wanted && self.percent() >= NEAR_PERCENT
    }
}

/// Every use that has a limit: of processes, then of cgroups, then of devices.
pub fn all<'a>(window: &'a Window<'a>) -> Vec<Limit<'a>> {
    let mut limits = of_processes(window);
    limits.extend(of_cgroups(window));
    limits.extend(window.devices.iter().flat_map(of_device));
    limits
}

/// The limits that are known to bind an owner of something in `window`.
pub fn of_processes<'a>(window: &'a Window<'a>) -> Vec<Limit<'a>> {
    let mut seen = HashSet::new();
    let mut limits = Vec::new();
    for device in &window.devices {
        let (host, sample) = (&device.snapshot.host, &device.snapshot.sample);
        let bound = holders(device.now.device)
            .into_iter()
            .filter_map(|owner| Some((owner, sample.process(owner)?)))
            .filter(|(_, p)| seen.insert((&host.name, &host.boot_id, host.pid_namespace, p.pid)));
        for (owner, process) in bound {
            let pinned = process
                .pinned_bytes
                .filter(|_| process.memlock_exempt == Some(false));
            let pinned = pinned.map(|used| Charge {
                used,
                limit: process.memlock_bytes,
            });
            let uses = [
                (Resource::Memlock(owner), pinned),
                (Resource::Descriptors(owner), process.descriptors),
                (Resource::Mappings(owner), process.mappings),
            ];
            limits.extend(
                uses.into_iter()
                    .filter_map(|(resource, it)| charged(device, resource, it?)),
            );
        }
    }
    limits
}

/// Everyone who owns or shares an object of `device`.
fn holders(device: &Device) -> BTreeSet<&Owner> {
    fn of<T: Object>(objects: &[T]) -> impl Iterator<Item = &Owner> {
        objects.iter().flat_map(|object| {
            let sole = object.sharers().is_empty().then_some(object.owner());
            object.sharers().iter().map(|it| &it.owner).chain(sole)
        })
    }

    let queues = of(&device.qps)
        .chain(of(&device.cqs))
        .chain(of(&device.srqs));
    let memory = of(&device.pds).chain(of(&device.mrs));
    let mut holders = BTreeSet::new();
    holders.extend(
        of(&device.contexts)
            .chain(of(&device.cm_ids))
            .chain(queues)
            .chain(memory),
    );
    holders
}

fn of_cgroups<'a>(window: &'a Window<'a>) -> Vec<Limit<'a>> {
    let place = |view: &'a DeviceView| (ptr::from_ref(view.snapshot), &view.now.device.name);
    let views: HashMap<_, _> = window.devices.iter().map(|v| (place(v), v)).collect();
    let mut limits = Vec::new();
    for snapshot in window.snapshots {
        for cgroup in &snapshot.sample.cgroups {
            for charges in &cgroup.devices {
                let Some(device) = views.get(&(ptr::from_ref(snapshot), &charges.device)) else {
                    continue;
                };
                let (handles, objects) = (charges.handles, charges.objects);
                limits.extend(charged(device, Resource::CgroupHandles(cgroup), handles));
                limits.extend(charged(device, Resource::CgroupObjects(cgroup), objects));
            }
        }
    }
    limits
}

/// The maxima of `device`, where the kernel gives them.
pub fn of_device<'a>(device: &'a DeviceView<'a>) -> impl Iterator<Item = Limit<'a>> {
    ObjectKind::ALL.into_iter().filter_map(move |kind| {
        let charge = device.now.device.limits.get(kind.name())?;
        charged(device, Resource::Device(kind), *charge)
    })
}

fn charged<'a>(
    device: &'a DeviceView<'a>,
    resource: Resource<'a>,
    Charge { used, limit }: Charge,
) -> Option<Limit<'a>> {
    Some(Limit {
        device,
        resource,
        used,
        limit: limit?,
    })
}

#[cfg(test)]
mod tests;
