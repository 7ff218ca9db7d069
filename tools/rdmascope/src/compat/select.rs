// SPDX-License-Identifier: GPL-2.0

//! Choosing owners and objects.

use std::collections::BTreeSet;

use rdmascope_internal::analysis::select as current;
pub use rdmascope_internal::analysis::select::links_to_pd;
use rdmascope_internal::{drivers, model};

use crate::convert::{mirror, Released};
use crate::model::{Device, Kind, Object, Owner, Sample};

mirror! {
    /// Conditions on an owner, all of which must hold.
    #[derive(Clone, Debug, Default, PartialEq, Eq)]
    pub struct OwnerFilter = current::OwnerFilter {
        /// The process id.
        pub pid: Option<u32>,
        /// Part of the name of the process or kernel module.
        pub name: Option<String>,
        /// A cgroup's path, which includes its descendants; without a leading `/`, any part of one.
        pub cgroup: Option<String>,
    }
}

impl OwnerFilter {
    /// Whether `owner`, which is from `sample`, meets the conditions.
    pub fn matches(&self, sample: &Sample, owner: &Owner) -> bool {
        self.current().matches(&sample.about(owner), owner)
    }

    /// Whether the owner of `object`, or any that shares it, meets the conditions.
    pub fn holds(&self, sample: &Sample, object: &impl Object) -> bool {
        let mut sharers = object.sharers().iter();
        self.matches(sample, object.owner()) || sharers.any(|s| self.matches(sample, &s.owner))
    }
}

/// The ids of the `T`s that are in PD `pd`, hold it (contexts) or serve its queues (CQs, CM ids).
pub fn related_to_pd<T: Object>(device: &Device, pd: u32) -> BTreeSet<u32> {
    let related = match T::KIND {
        Kind::Ctx => current::related_to_pd::<model::Context>,
        Kind::Pd => current::related_to_pd::<model::Pd>,
        Kind::Qp => current::related_to_pd::<model::Qp>,
        Kind::Cq => current::related_to_pd::<model::Cq>,
        Kind::Mr => current::related_to_pd::<model::Mr>,
        Kind::Srq => current::related_to_pd::<model::Srq>,
        Kind::Cm => current::related_to_pd::<model::CmId>,
    };
    let snapshot = device.alone();
    let window = drivers::listed(&snapshot);
    related(&window.devices[0], pd)
}
