// SPDX-License-Identifier: GPL-2.0

//! The NVMe controllers that are reached over RDMA.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use crate::model::{KernelUser, Owner, Role};
use crate::sources::files::read_text;

pub const MODULE: &str = "nvme_rdma";
pub const CONTROLLERS: &str = "/sys/class/nvme";
const USUAL_PORT: u16 = 4420;
/// In a disk's `stat`: the finished reads, writes, discards and flushes, and what is in flight.
const FINISHED: [usize; 4] = [0, 4, 11, 15];
const IN_FLIGHT: usize = 8;

/// From `traddr=192.0.2.1,trsvcid=4420`. An IPv6 address may have a scope.
fn target(address: &str) -> Option<SocketAddr> {
    let value = |key| address.split(',').find_map(|it| it.strip_prefix(key));
    let port = value("trsvcid=").map_or(Some(USUAL_PORT), |it| it.parse().ok())?;
    Some(SocketAddr::new(
        value("traddr=")?.split('%').next()?.parse().ok()?,
        port,
    ))
}

fn controller(entry: fs::DirEntry) -> Option<KernelUser> {
    let (folder, name) = (entry.path(), entry.file_name().into_string().ok()?);
    let read = |file| read_text(folder.join(file));
    read("transport").filter(|it| it == "rdma")?;

    let (mut waiting, mut progress) = (0_u64, 0_u64);
    let disks = fs::read_dir(&folder).ok()?.flatten();
    let disks = disks.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"nvme"));
    for stat in disks.filter_map(|it| read_text(it.path().join("stat"))) {
        let field = |at| {
            stat.split_whitespace()
                .nth(at)
                .and_then(|it| it.parse().ok())
                .unwrap_or(0)
        };
        waiting = waiting.saturating_add(field(IN_FLIGHT));
        progress = FINISHED
            .map(field)
            .into_iter()
            .fold(progress, u64::wrapping_add);
    }
    // The kernel prints a null pointer there until the controller has connected once.
    let subsystem = read("subsysnqn").filter(|it| !["(efault)", "(null)"].contains(&it.as_str()));
    let user = subsystem.map_or(name.clone(), |it| format!("{name} ({it})"));
    Some(KernelUser {
        role: Role::NvmeController,
        owner: Owner::kernel(MODULE, Some(user)),
        device: String::new(),
        address: target(&read("address")?),
        disconnected: Some(read("state")?).filter(|it| it != "live"),
        waiting: Some(waiting),
        progress,
        logged_as: name,
    })
}

pub fn controllers(class: &Path) -> Vec<KernelUser> {
    let entries = fs::read_dir(class).into_iter().flatten().flatten();
    let mut all = Vec::from_iter(entries.filter_map(controller));
    all.sort_by(|a, b| a.owner.cmp(&b.owner));
    all
}

#[test]
fn a_controller_has_its_target_and_the_sums_of_its_disks() {
    let stat = "  10 0 80 3  5 0 40 2  2 9 9  1 0 8 0  4 0";
    let class = crate::sources::sysfs::tests::tree(&[
        ("nvme0/transport", "pcie\n"),
        ("nvme1/transport", "rdma\n"),
        (
            "nvme1/address",
            "traddr=fe80::2%eth0,trsvcid=4421,host_traddr=fe80::1\n",
        ),
        ("nvme1/subsysnqn", "nqn.db\n"),
        ("nvme1/state", "connecting\n"),
        ("nvme1/nvme1c1n1/stat", stat),
        ("nvme1/nvme1n2/stat", stat),
    ]);
    let [it] = &controllers(class.path())[..] else {
        panic!("one is over RDMA")
    };
    assert_eq!(
        (it.owner.user(), it.address),
        (Some("nvme1 (nqn.db)"), "[fe80::2]:4421".parse().ok())
    );
    assert_eq!(
        (it.disconnected.as_deref(), it.waiting, it.progress),
        (Some("connecting"), Some(4), 40)
    );
}
