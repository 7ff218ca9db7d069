// SPDX-License-Identifier: GPL-2.0

//! The objects that the user asked about.

use std::path::Path;

use crate::model::{DeviceView, Object, ObjectKind, Owner, Window};
use crate::world::select::OwnerFilter;
use crate::world::subject::{Entity, SubjectKind};

#[derive(Default)]
pub struct Scope {
    filter: OwnerFilter,
    /// For each device, whether a chosen owner has a queue or an rdma_cm id on it.
    uses_device: Vec<bool>,
}

impl Scope {
    pub fn new(window: &Window, filter: &OwnerFilter) -> Self {
        fn any<T: Object>(view: &DeviceView, objects: &[T], filter: &OwnerFilter) -> bool {
            objects
                .iter()
                .any(|object| filter.holds(&view.snapshot.sample, object))
        }

        let uses = |view: &DeviceView| {
            let (device, sample) = (view.now.device, &view.snapshot.sample);
            filter.is_empty()
                || any(view, &device.qps, filter)
                || any(view, &device.cqs, filter)
                || any(view, &device.srqs, filter)
                || any(view, &device.cm_ids, filter)
                || (sample.kernel_users.iter())
                    .any(|it| it.device == device.name && filter.matches(sample, &it.owner))
        };
        let uses_device = window.devices.iter().map(uses).collect();
        Self {
            filter: filter.clone(),
            uses_device,
        }
    }

    pub fn matches_nothing(&self) -> bool {
        !self.filter.is_empty() && !self.uses_device.contains(&true)
    }

    /// Whether `subject` is a chosen owner's, or is what such an owner's device depends on.
    pub fn includes(&self, subject: &Entity) -> bool {
        let sample = &subject.device.snapshot.sample;
        if let Some(path) = subject.cgroup_path().filter(|_| !self.filter.is_empty()) {
            return sample.processes.iter().any(|process| {
                let inside = |own: &str| Path::new(own).starts_with(path);
                process.limiting_cgroup().is_some_and(inside)
                    && self
                        .filter
                        .matches(sample, &Owner::Process { pid: process.pid })
            });
        }
        let manages_port = subject.kind == SubjectKind::Object(ObjectKind::Qp) && subject.id <= 1;
        match subject.owner {
            Some(owner) if !manages_port => self.filter.matches(sample, owner),
            _ => self.uses_device[subject.device.position],
        }
    }
}
