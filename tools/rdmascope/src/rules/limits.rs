// SPDX-License-Identifier: GPL-2.0

//! Processes, cgroups and devices that have little left of what they may use.

use super::base::*;
use crate::text::{plural, size};
use crate::world::limits::{self, Limit, Resource};
use crate::world::timeline::Occurrence;

family! {
    "limits": examine;

    /// A process without `CAP_IPC_LOCK` pins 90% or more of its `RLIMIT_MEMLOCK`. A registration
    /// beyond that fails with ENOMEM.
    MEMLOCK_LIMIT = Warning("memlock-limit", "are near their memlock limits", before_peer: " with",
        tags: &[Tag::Precursor]);

    /// A process has 90% or more of the descriptors that its `RLIMIT_NOFILE` allows. Each context,
    /// completion channel and event channel takes one or two.
    DESCRIPTOR_LIMIT = Warning("descriptor-limit", "are near their limits of open files",
        before_peer: " with", tags: &[Tag::Precursor]);

    /// A process has 90% or more of the mappings that `vm.max_map_count` allows. Each queue takes
    /// one or two, and after `ibv_fork_init` each registration can take two.
    MAPPING_LIMIT = Warning("mapping-limit", "are near their limits of mappings",
        before_peer: " with", tags: &[Tag::Precursor]);

    /// A cgroup has 90% or more of the contexts or objects that its `rdma.max` allows on a device.
    /// Making one beyond that fails with EAGAIN.
    CGROUP_LIMIT = Warning("cgroup-limit", "are near their limits", before_peer: " with",
        tags: &[Tag::Precursor]);

    /// A device has 90% or more of the objects of one kind that it can have. Older kernels do not
    /// give that number.
    DEVICE_LIMIT = Warning("device-limit", "are near their limits", before_peer: " with",
        tags: &[Tag::Precursor]);

    /// The kernel killed a process that had QPs, because its cgroup or the host was out of memory.
    OOM_KILLED = Recorded("oom-killed", "were killed for want of memory");
}

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Samples => check_uses(cx),
        Part::Timeline => cx
            .timeline
            .bad_exits
            .iter()
            .for_each(|it| cx.observe(oom_killed(cx, it))),
        _ => {}
    }
}

fn oom_killed<'a>(cx: &Inquiry<'a>, exit: &Occurrence) -> Option<Observation<'a>> {
    let killed = exit
        .life
        .termination()
        .filter(|it| it.at >= cx.timeline.since_ns)?;
    exit.life.exit_facts.get()?.out_of_memory.then(|| {
        Observation::new(&OOM_KILLED, exit.site.owner(&exit.life), "was killed by the OOM killer")
            .at(killed.at)
            .with(say!("the kernel had chosen it to free memory, of which registered pages cannot be swapped out"))
            .remedy("raise its cgroup's memory.max if that is what ran out, or use less memory")
    })
}

fn check_uses<'a>(cx: &Inquiry<'a>) {
    let subject_of = |limit: &Limit<'a>| match limit.resource {
        Resource::Memlock(owner) | Resource::Descriptors(owner) | Resource::Mappings(owner) => {
            Entity::owner(limit.device, owner)
        }
        Resource::CgroupHandles(cgroup) | Resource::CgroupObjects(cgroup) => {
            Entity::cgroup(limit.device, cgroup)
        }
        Resource::Device(_) => Entity::device(limit.device),
    };
    let all = limits::all(cx.window).into_iter();
    let all: Vec<_> = all.map(|limit| (subject_of(&limit), limit)).collect();
    for together in all.chunk_by(|a, b| a.0.key() == b.0.key()) {
        let subject = together[0].0;

        let limits = Vec::from_iter(together.iter().map(|it| it.1).filter(Limit::is_near));
        cx.check(Check::LIMITS, subject, Ok(near(subject, &limits)));
    }
}

/// `limits` are all of `subject`.
fn near<'a>(subject: Entity<'a>, limits: &[Limit<'a>]) -> Option<Observation<'a>> {
    let tightest = limits.iter().max_by_key(|limit| limit.percent())?;
    let (cause, what, remedy) = match tightest.resource {
        Resource::Memlock(_) => (
            &MEMLOCK_LIMIT,
            "its memlock limit",
            "raise it where the job starts (`ulimit -l`, LimitMEMLOCK= in a systemd unit), or \
             look for MRs that are never deregistered",
        ),
        Resource::Descriptors(_) => (
            &DESCRIPTOR_LIMIT,
            "its limit of open files",
            "raise it where the job starts (`ulimit -n`, LimitNOFILE= in a systemd unit), or look \
             for channels that are never destroyed",
        ),
        Resource::Mappings(_) => (
            &MAPPING_LIMIT,
            "its limit of mappings",
            "raise it (`sysctl vm.max_map_count=1048576`), or look for queues and MRs that are never \
             destroyed",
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
    Some(
        limits
            .iter()
            .map(usage)
            .fold(observation, Observation::with),
    )
}

fn usage<'a>(
    &Limit {
        resource,
        used,
        limit,
        ..
    }: &Limit,
) -> Sentence<'a> {
    let charged = |noun, key| {
        say!(
            "it has {}, and rdma.max has {key}={limit}",
            plural(used, noun)
        )
    };
    match resource {
        Resource::Memlock(_) => say!(
            "it pins {}, and its memlock limit is {}",
            size(used),
            size(limit)
        ),
        Resource::Descriptors(_) => {
            say!("it has {used} descriptors, and its RLIMIT_NOFILE is {limit}")
        }
        Resource::Mappings(_) => say!("it has {used} mappings, and vm.max_map_count is {limit}"),
        Resource::CgroupHandles(_) => charged("context", "hca_handle"),
        Resource::CgroupObjects(_) => charged("object", "hca_object"),
        Resource::Device(kind) => say!("it has {used} of the {limit} {kind}s that it can have"),
    }
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    fn charge(used: u64) -> Charge {
        Charge {
            used,
            limit: Some(100),
        }
    }

    #[test]
    fn memlock_binds_only_a_process_that_is_not_exempt() {
        let pinning = |kib: u64, exempt| {
            when(move |s| {
                s.a.process.pinned_bytes = Some(kib << 10);
                s.a.process.memlock_bytes = Some(1 << 20);
                s.a.process.memlock_exempt = Some(exempt);
            })
        };
        pinning(1020, false)
            .is(&["!memlock-limit 5"])
            .says("rank (pid 5) is at 99% of its memlock limit")
            .says("it pins 1020.0KiB, and its memlock limit is 1.0MiB");
        pinning(512, false).healthy();
        pinning(1020, true).healthy();
    }

    #[test]
    fn descriptors_are_a_limit_too() {
        when(|s| s.a.process.descriptors = Some(charge(100)))
            .is(&["!descriptor-limit 5"])
            .says("it has 100 descriptors, and its RLIMIT_NOFILE is 100");
        when(|s| s.a.process.descriptors = Some(charge(80))).healthy();
    }

    #[test]
    fn the_oom_killer_is_the_root_of_what_its_victims_peer_suffers() {
        use crate::diagnosis::story::*;

        let chains = |out_of_memory| {
            let (mut story, facts) = (Story::connected(), ExitFacts::default());
            story.add(
                1,
                5,
                EventKind::QpCreated {
                    qpn: 1,
                    qp_type: QpType::Rc,
                },
            );
            story.ends_with(
                1,
                1000,
                KILLED,
                ExitFacts {
                    out_of_memory,
                    ..facts
                },
            );
            story
                .ends(2, 4000, FAILED)
                .counts(2, 5000, PortEvent::GaveUp)
                .chains()
        };
        assert_eq!(chains(true), "oom-killed > peer-died? > retries-exhausted?");
        assert_eq!(chains(false), "peer-died? > retries-exhausted?");
    }

    #[test]
    fn a_cgroups_limit_concerns_the_processes_below_it() {
        let seen_by = |pid: u32| {
            let filter = OwnerFilter {
                pid: Some(pid),
                ..OwnerFilter::default()
            };
            when_with(Quirks::NONE, &filter, |s| {
                s.a.process.cgroup = Some("/job/step".into());
                s.b.process.cgroup = Some("/job2".into());
                let devices = vec![CgroupDevice {
                    device: "card0".into(),
                    handles: charge(1),
                    objects: charge(100),
                }];
                s.cgroups = vec![Cgroup {
                    path: "/job".into(),
                    devices,
                }];
            })
        };
        seen_by(5)
            .is(&["!cgroup-limit 0"])
            .says("cgroup /job on card0 has reached the limit")
            .says("hca_object=100");
        seen_by(6).healthy();
    }

    #[test]
    fn a_devices_limits_are_one_warning() {
        let using = |used| {
            when(move |s| {
                s.device
                    .limits
                    .extend(["qp", "cq"].map(|kind| (kind.into(), charge(used))))
            })
        };
        using(95)
            .is(&["!device-limit 0"])
            .says("95 of the 100 QPs")
            .says("95 of the 100 CQs");
        using(89).healthy();
    }
}
