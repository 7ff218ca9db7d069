// SPDX-License-Identifier: GPL-2.0

//! Limits that are nearly reached.

use crate::analysis::why::evidence::{Evidence, OfOwner};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::world::limits::{Limit, Resource};

pub const MEMLOCK_LIMIT: Cause = Cause {
    id: "memlock-limit",
    family: "limits",
    of_many: "are near their memlock limits",
    before_peer: " with",
    explanation: "A process without `CAP_IPC_LOCK` pins 90% or more of its `RLIMIT_MEMLOCK`. A \
        registration beyond that fails with ENOMEM.",
    scenarios: &[],
};

pub const CGROUP_LIMIT: Cause = Cause {
    id: "cgroup-limit",
    family: "limits",
    of_many: "are near their limits",
    before_peer: " with",
    explanation: "A cgroup has 90% or more of the contexts or objects that its `rdma.max` allows \
        on a device. Making one beyond that fails with EAGAIN.",
    scenarios: &[],
};

pub const DEVICE_LIMIT: Cause = Cause {
    id: "device-limit",
    family: "limits",
    of_many: "are near their limits",
    before_peer: " with",
    explanation: "A device has 90% or more of the objects of one kind that it can have. Older \
        kernels do not give that number.",
    scenarios: &[],
};

/// `limits` are all of `subject`.
pub fn near<'a>(subject: Subject<'a>, limits: &[Limit<'a>]) -> Option<Observation<'a>> {
    let tightest = limits.iter().max_by_key(|limit| limit.percent())?;
    let (cause, what, remedy) = match tightest.resource {
        Resource::Memlock(_) => (
            &MEMLOCK_LIMIT,
            "its memlock limit",
            "raise it where the job starts (`ulimit -l`, LimitMEMLOCK= in a systemd unit), or \
             look for MRs that are never deregistered",
        ),
        Resource::CgroupHandles(_) | Resource::CgroupObjects(_) => (
            &CGROUP_LIMIT,
            "the limit in its rdma.max",
            "raise that limit, or look for objects that are never destroyed (`rdmascope top`)",
        ),
        Resource::Device(_) => (
            &DEVICE_LIMIT,
            "one of its limits",
            "see who holds them (`rdmascope`), and whether that grows (`rdmascope top`)",
        ),
    };
    let predicate = match tightest.used >= tightest.limit {
        true => format!("has reached {what}"),
        false => format!("is at {}% of {what}", tightest.percent()),
    };
    let observation = Observation::new(cause, subject, predicate).remedy(remedy);
    let evidence = limits.iter().map(OfOwner::limit).map(Evidence::Owner);
    Some(evidence.fold(observation, Observation::with))
}
