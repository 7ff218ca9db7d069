// SPDX-License-Identifier: GPL-2.0

//! Limits that are near.

use super::*;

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
