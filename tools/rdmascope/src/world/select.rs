// SPDX-License-Identifier: GPL-2.0

//! Choosing owners and objects.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::model::{
    DeviceView, Incident, Object, ObjectKind, Owner, Process, Qp, Sample, SocketMrs,
};

/// The bytes that the kernel keeps of a process's name.
const NAME_BYTES: usize = 15;

/// Conditions on an owner, all of which must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnerFilter {
    pub pid: Option<u32>,
    /// Part of the name of the process, the kernel module, or the controller or mount.
    pub name: Option<String>,
    /// A cgroup's path, which includes its descendants; without a leading `/`, any part of one.
    pub cgroup: Option<String>,
}

impl OwnerFilter {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `owner`, which is from `sample`, meets the conditions.
    pub fn matches(&self, sample: &Sample, owner: &Owner) -> bool {
        self.accepts(owner, sample.process(owner))
    }

    /// Whether a subject of `incident` is a chosen owner's, or it has no subject that is anyone's.
    pub fn concerns(&self, incident: &Incident) -> bool {
        let subjects = incident.statements().map(|it| &it.subject);
        let mut owned = subjects
            .filter_map(|it| Some((it.owner.as_ref()?, it.process.as_ref())))
            .peekable();
        owned.peek().is_none() || owned.any(|(owner, process)| self.accepts(owner, process))
    }

    /// The same as [`OwnerFilter::matches`], given the `process` behind `owner`.
    pub fn accepts(&self, owner: &Owner, process: Option<&Process>) -> bool {
        let named = |wanted: &String| match owner {
            Owner::Kernel { module, user } => {
                module.contains(wanted) || user.as_ref().is_some_and(|it| it.contains(wanted))
            }
            _ => process.is_some_and(|process| {
                let kept = &wanted.as_bytes()[..wanted.len().min(NAME_BYTES)];
                process.name.contains(wanted) || process.name == String::from_utf8_lossy(kept)
            }),
        };
        let within = |wanted: &String| {
            let process = process.into_iter();
            let mut cgroups = process.flat_map(|it| it.cgroup.iter().chain(&it.rdma_cgroup));
            cgroups.any(|cgroup| cgroup_matches(cgroup, wanted))
        };
        self.pid.is_none_or(|pid| owner.pid() == Some(pid))
            && self.name.as_ref().is_none_or(named)
            && self.cgroup.as_ref().is_none_or(within)
    }

    /// Whether the owner of `object`, or any that shares it, meets the conditions.
    pub fn holds(&self, sample: &Sample, object: &impl Object) -> bool {
        let mut sharers = object.sharers().iter();
        self.matches(sample, object.owner()) || sharers.any(|s| self.matches(sample, &s.owner))
    }

    /// Whether the creator of `socket` does. It need hold no RDMA object, and so be in no sample.
    pub fn made(&self, sample: &Sample, socket: &SocketMrs) -> bool {
        let in_cgroup = Self {
            pid: None,
            name: None,
            cgroup: self.cgroup.clone(),
        };
        let owner = socket
            .pid
            .map_or(Owner::Unknown, |pid| Owner::Process { pid });
        self.pid.is_none_or(|pid| socket.pid == Some(pid))
            && self
                .name
                .as_ref()
                .is_none_or(|name| socket.program.contains(name))
            && in_cgroup.matches(sample, &owner)
    }
}

/// The processes that a diagnosis of the past is about. Where there is no room for all that went
/// wrong, theirs is kept.
#[derive(Clone, Default)]
pub struct Chosen(Option<Rc<ProcessTest>>);

type ProcessTest = dyn Fn(&Process) -> bool;

impl Chosen {
    pub fn those_that(test: impl Fn(&Process) -> bool + 'static) -> Self {
        Self(Some(Rc::new(test)))
    }

    /// What is no process's may concern any.
    pub fn has(&self, process: Option<&Process>) -> bool {
        self.0
            .as_ref()
            .zip(process)
            .is_none_or(|(test, it)| test(it))
    }
}

fn cgroup_matches(cgroup: &str, wanted: &str) -> bool {
    match wanted.starts_with('/') {
        true => std::path::Path::new(cgroup).starts_with(wanted),
        false => cgroup.contains(wanted),
    }
}

/// The other kinds that [`related_to_pd`] looks at for objects of `kind`.
pub fn links_to_pd(kind: ObjectKind) -> &'static [ObjectKind] {
    match kind {
        ObjectKind::Ctx => &[ObjectKind::Pd],
        ObjectKind::Cq => &[ObjectKind::Qp, ObjectKind::Srq],
        ObjectKind::Cm => &[ObjectKind::Qp],
        ObjectKind::Pd | ObjectKind::Qp | ObjectKind::Mr | ObjectKind::Srq => &[],
    }
}

/// The ids of the `T`s that are in PD `pd`, hold it (contexts) or serve its queues (CQs, CM ids).
pub fn related_to_pd<'a, T: Object>(view: &'a DeviceView<'a>, pd: u32) -> BTreeSet<u32> {
    let device = view.now.device;
    let qps = || view.all::<Qp>().filter(|qp| qp.object.pd == Some(pd));
    match T::KIND {
        ObjectKind::Ctx => {
            let pds = device.pds.iter().filter(|found| found.id == pd);
            pds.flat_map(|pd| pd.holders())
                .map(|(context, _)| context)
                .collect()
        }
        ObjectKind::Cq => {
            let srqs = device.srqs.iter().filter(|srq| srq.pd == Some(pd));
            qps()
                .flat_map(|qp| qp.cqs())
                .chain(srqs.filter_map(|srq| srq.cq))
                .collect()
        }
        ObjectKind::Cm => {
            let qpns: BTreeSet<_> = qps().map(|qp| Some(qp.object.id)).collect();
            let ids = device.cm_ids.iter().filter(|id| qpns.contains(&id.qpn));
            ids.map(|id| id.id).collect()
        }
        ObjectKind::Pd | ObjectKind::Qp | ObjectKind::Mr | ObjectKind::Srq => {
            let objects = T::of(device)
                .iter()
                .filter(|object| object.pd() == Some(pd));
            objects.map(T::id).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_path_matches_whole_components() {
        assert!(cgroup_matches("/pods/a/c1", "/pods/a"));
        assert!(cgroup_matches("/pods/a", "/pods/a/"));
        assert!(!cgroup_matches("/pods/ab", "/pods/a"));
        assert!(cgroup_matches("/system.slice/docker-3f2a9c.scope", "3f2a"));
    }

    #[test]
    fn a_long_name_matches_what_the_kernel_kept_of_it() {
        let sample = Sample {
            processes: vec![Process {
                pid: 7,
                name: "a_very_long_pro".into(),
                ..Process::default()
            }],
            ..Sample::default()
        };
        let matches = |name: &str| {
            let filter = OwnerFilter {
                name: Some(name.into()),
                ..OwnerFilter::default()
            };
            filter.matches(&sample, &Owner::Process { pid: 7 })
        };
        assert!(matches("a_very_long_program"));
        assert!(matches("very"));
        assert!(!matches("a_very_long_thing"));
    }
}
