// SPDX-License-Identifier: GPL-2.0

//! Processes, cgroups and devices that have little left of what they may use.

use crate::analysis::why::symptom::{Answer, Symptom};
use crate::analysis::why::Subject;
use crate::model::Window;
use crate::world::limits::{self, Limit, Resource};

/// Answers for each subject that has limits.
pub fn check<'a>(window: &'a Window<'a>, mut report: impl FnMut(Subject<'a>, Answer<'a>)) {
    let subject_of = |limit: &Limit<'a>| match limit.resource {
        Resource::Memlock(owner) => Subject::owner(limit.device, owner),
        Resource::CgroupHandles(cgroup) | Resource::CgroupObjects(cgroup) => {
            Subject::cgroup(limit.device, cgroup)
        }
        Resource::Device(_) => Subject::device(limit.device),
    };
    let all = limits::all(window).into_iter();
    let all: Vec<_> = all.map(|limit| (subject_of(&limit), limit)).collect();
    for together in all.chunk_by(|a, b| a.0.key() == b.0.key()) {
        let subject = together[0].0;
        let near: Vec<_> = together
            .iter()
            .map(|it| it.1)
            .filter(Limit::is_near)
            .collect();
        report(
            subject,
            Ok((!near.is_empty()).then_some(Symptom::NearLimit(subject, near))),
        );
    }
}
