// SPDX-License-Identifier: GPL-2.0

//! The rdma and freezer cgroup controllers, in version 1 or 2.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use procfs::{process::MountInfo, ProcessCGroup, ProcessCGroups};

use crate::model::{is_slurm_job, Cgroup, CgroupDevice, Charge, Device, Process};
use crate::sources::files::{read_proc, read_text};

pub const RDMA: &str = "rdma";
pub const FREEZER: &str = "freezer";

/// The cgroup hierarchy that has one controller.
pub struct Hierarchy {
    /// The cgroup at the top of a mount of it, and where that is mounted.
    mount: Option<(PathBuf, PathBuf)>,
}

impl Hierarchy {
    pub fn of(controller: &str, mounts: &[MountInfo]) -> Self {
        // A controller that is mounted as version 1 is missing from version 2.
        let has_it =
            |it: &&MountInfo| it.fs_type == "cgroup" && it.super_options.contains_key(controller);
        let mount = mounts
            .iter()
            .find(has_it)
            .or_else(|| mounts.iter().find(|it| it.fs_type == "cgroup2"));
        Self {
            mount: mount.map(|it| (PathBuf::from(&it.root), it.mount_point.clone())),
        }
    }

    fn read(&self, cgroup: &Path, file: &str) -> Option<String> {
        let (top, mount) = self.mount.as_ref()?;
        // A cgroup outside our cgroup namespace is not under our mount.
        let below = cgroup
            .strip_prefix(top)
            .ok()
            .filter(|below| !below.starts_with(".."))?;
        read_text(mount.join(below).join(file))
    }

    /// Whether the freezer holds `cgroup`, by its own order or an ancestor's.
    pub fn is_frozen(&self, cgroup: &str) -> bool {
        let has = |file, line| {
            let text = self.read(Path::new(cgroup), file);
            text.is_some_and(|text| text.lines().any(|it| it == line))
        };
        has("cgroup.events", "frozen 1") || has("freezer.state", "FROZEN")
    }

    /// The use of `devices` by every cgroup whose limits apply to one of `processes`.
    pub fn usage(&self, processes: &[Process], devices: &[Device]) -> Vec<Cgroup> {
        let paths: BTreeSet<&Path> = processes
            .iter()
            .filter_map(Process::limiting_cgroup)
            // The ancestors of a cgroup outside our namespace are not those that its path names.
            .filter(|path| !path.starts_with("/.."))
            .flat_map(|path| Path::new(path).ancestors())
            .collect();
        let read = |path: &Path| {
            let current = self.read(path, "rdma.current")?;
            let max = self.read(path, "rdma.max")?;
            let (current, max) = (Lines::of(&current), Lines::of(&max));
            Some(Cgroup {
                path: path.to_str()?.into(),
                devices: devices
                    .iter()
                    .filter_map(|d| charges(d, &current, &max))
                    .collect(),
            })
        };
        paths.into_iter().filter_map(read).collect()
    }
}

/// The mounts of cgroups. A host of containers has thousands of others, which are not parsed.
pub fn mounts() -> Vec<MountInfo> {
    let text = read_text("/proc/self/mountinfo").unwrap_or_default();
    let lines = text.lines().filter(|line| line.contains(" - cgroup"));
    lines
        .filter_map(|line| MountInfo::from_line(line).ok())
        .collect()
}

/// The cgroups of a process or a thread, of which one that has gone has none.
pub fn memberships(pid: u32) -> Vec<ProcessCGroup> {
    read_proc(pid, "cgroup").map_or(Vec::new(), |ProcessCGroups(all)| all)
}

fn membership(memberships: &[ProcessCGroup], wanted: impl Fn(&[String]) -> bool) -> Option<String> {
    let found = memberships.iter().find(|it| wanted(&it.controllers));
    found.map(|it| it.pathname.clone())
}

pub fn path(controller: &str, memberships: &[ProcessCGroup]) -> Option<String> {
    membership(memberships, |list| list.iter().any(|it| it == controller))
        .or_else(|| membership(memberships, <[_]>::is_empty))
}

/// The cgroup that tells what a process is. Under version 1, systemd leaves rdma's at the root.
pub fn name(memberships: &[ProcessCGroup]) -> Option<String> {
    let of = |controllers: &[&str]| {
        membership(memberships, |list| list == controllers).filter(|path| path != "/")
    };
    // Under version 1, Slurm has its jobs in the freezer's hierarchy and not in systemd's.
    of(&[FREEZER])
        .filter(|path| is_slurm_job(path))
        .or_else(|| of(&[]))
        .or_else(|| of(&["name=systemd"]))
        .or_else(|| path(RDMA, memberships))
}

/// `device`'s lines of `rdma.current` and `rdma.max`.
fn charges(device: &Device, current: &Lines, max: &Lines) -> Option<CgroupDevice> {
    let charge = |key| {
        Some(Charge {
            used: current.value(device, key)?,
            limit: max.value(device, key),
        })
    };
    Some(CgroupDevice {
        device: device.name.clone(),
        handles: charge("hca_handle")?,
        objects: charge("hca_object")?,
    })
}

/// A file's lines by device. Devices of different network namespaces can share a name, and their
/// lines then have an index.
struct Lines<'a>(HashMap<(&'a str, Option<u64>), &'a str>);

impl<'a> Lines<'a> {
    fn of(file: &'a str) -> Self {
        let keyed = |line: &'a str| Some(((line.split(' ').next()?, number(line, "index")), line));
        Self(file.lines().filter_map(keyed).collect())
    }

    fn value(&self, device: &Device, key: &str) -> Option<u64> {
        let line = |index| self.0.get(&(device.name.as_str(), index)).copied();
        number(line(Some(device.index.into())).or(line(None))?, key)
    }
}

fn number(line: &str, key: &str) -> Option<u64> {
    let mut words = line.split(' ');
    words.find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Vec<ProcessCGroup> {
        <ProcessCGroups as procfs::FromRead>::from_read(text.as_bytes())
            .unwrap()
            .0
    }

    #[test]
    fn version_1_wins_where_it_has_the_controller() {
        let unified = "30 24 0:26 / /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw";
        let rdma = "35 24 0:31 /pod /sys/fs/cgroup/rdma rw - cgroup cgroup rw,rdma";
        let hybrid = Hierarchy::of(
            RDMA,
            &[unified, rdma].map(|it| MountInfo::from_line(it).unwrap()),
        );
        assert_eq!(
            hybrid.mount,
            Some(("/pod".into(), "/sys/fs/cgroup/rdma".into()))
        );
        assert_eq!(
            path(RDMA, &parse("3:cpu:/c\n2:rdma:/a:b\n0::/u")).as_deref(),
            Some("/a:b")
        );
        assert_eq!(path(RDMA, &parse("3:cpu:/c\n0::/u")).as_deref(), Some("/u"));
    }

    #[test]
    fn an_owner_is_named_by_the_hierarchy_that_has_it_below_the_root() {
        for (memberships, expected) in [
            (
                "2:rdma:/\n1:name=systemd:/a.service\n0::/b.service",
                "/b.service",
            ),
            ("2:rdma:/\n1:name=systemd:/a.service\n0::/", "/a.service"),
            ("2:rdma:/job\n1:name=systemd:/", "/job"),
            ("0::/", "/"),
            (
                "2:freezer:/slurm/uid_1/job_4\n1:name=systemd:/slurmd.service",
                "/slurm/uid_1/job_4",
            ),
            ("2:freezer:/held\n1:name=systemd:/a.service", "/a.service"),
        ] {
            assert_eq!(name(&parse(memberships)).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_device_gets_its_own_line() {
        let device = Device {
            index: 4,
            name: "rxe1".into(),
            ..Device::default()
        };
        let current = "rxe10 hca_handle=9 hca_object=9 \n\
                       rxe1 index=3 hca_handle=8 hca_object=8 \n\
                       rxe1 index=4 hca_handle=1 hca_object=7 ";
        let found = charges(
            &device,
            &Lines::of(current),
            &Lines::of("rxe1 index=4 hca_handle=max hca_object=10 "),
        )
        .unwrap();
        assert_eq!((found.handles.used, found.handles.limit), (1, None));
        assert_eq!((found.objects.used, found.objects.limit), (7, Some(10)));
    }
}
