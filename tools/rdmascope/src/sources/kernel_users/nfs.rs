// SPDX-License-Identifier: GPL-2.0

//! The NFS servers that are mounted over RDMA. Reading these files never waits for a server.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};

use procfs::process::MountInfo;

use crate::model::{KernelUser, Owner, Role};
use crate::sources::files::read_text;

pub const MODULE: &str = "rpcrdma";
const USUAL_PORT: u16 = 20049;
/// Where a line `xprt: rdma` counts the replies.
const REPLIES: usize = 8;
/// Linux has had these since 5.14.
const TRANSPORTS: &str = "/sys/kernel/sunrpc/xprt-switches/*/xprt-*-rdma";

fn server(mount: &MountInfo) -> Option<SocketAddr> {
    let option = |key| mount.super_options.get(key)?.as_deref();
    option("proto").filter(|it| it.starts_with("rdma"))?;
    let port = option("port")
        .and_then(|it| it.parse().ok())
        .filter(|&it| it != 0);
    let address = option("addr")?.split('%').next()?.parse().ok()?;
    Some(SocketAddr::new(address, port.unwrap_or(USUAL_PORT)))
}

/// The replies that the mounts of each export have had, from `mountstats`.
fn replies(statistics: &str) -> HashMap<&str, u64> {
    let (mut all, mut export) = (HashMap::<_, u64>::new(), "");
    for line in statistics
        .lines()
        .filter(|it| it.starts_with("device ") || it.starts_with("\txprt:"))
    {
        let word = |at| line.split_whitespace().nth(at).unwrap_or_default();
        if line.starts_with("device ") {
            export = word(1);
        } else {
            let sum = all.entry(export).or_default();
            *sum = sum.wrapping_add(word(REPLIES).parse().unwrap_or(0));
        }
    }
    all
}

/// For each server: whether any transport to it is connected, and the calls that wait for it.
fn transports() -> HashMap<IpAddr, (bool, u64)> {
    let (mut all, mut counted) = (HashMap::<_, (bool, u64)>::new(), None);
    for folder in glob::glob(TRANSPORTS).into_iter().flatten().flatten() {
        let read = |file| read_text(folder.join(file)).unwrap_or_default();
        let Ok(address) = read("dstaddr").parse() else {
            continue;
        };
        let (is_connected, waiting) = all.entry(address).or_default();
        *is_connected |= read("xprt_state").contains("CONNECTED");
        // The transports of one switch share its queue.
        let switch = folder.parent().map(|it| (address, it.to_owned()));
        if std::mem::replace(&mut counted, switch.clone()) != switch {
            let info = read("../xprt_switch_info");
            let length = info
                .lines()
                .find_map(|it| it.strip_prefix("queue_len=")?.parse().ok());
            *waiting = waiting.saturating_add(length.unwrap_or(0));
        }
    }
    all
}

pub fn mounts() -> Vec<KernelUser> {
    // A service may have /home hidden from it, and root can read the first process's mounts.
    let of = |pid| {
        Some((
            read_text(format!("/proc/{pid}/mountstats"))?,
            read_text(format!("/proc/{pid}/mountinfo"))?,
        ))
    };
    let mut servers = BTreeMap::<_, Vec<MountInfo>>::new();
    let views = Vec::from_iter(["self", "1"].into_iter().filter_map(of));
    let lines = views
        .iter()
        .flat_map(|it| it.1.lines())
        .filter(|it| it.contains("proto=rdma"));
    for mount in lines.filter_map(|it| MountInfo::from_line(it).ok()) {
        if let Some(known) = server(&mount).map(|it| servers.entry(it).or_default()) {
            known.extend(
                known
                    .iter()
                    .all(|it| it.mount_point != mount.mount_point)
                    .then_some(mount),
            );
        }
    }
    if servers.is_empty() {
        return Vec::new();
    }

    let (replies, transports) = (
        HashMap::<_, _>::from_iter(views.iter().flat_map(|it| replies(&it.0))),
        transports(),
    );
    let user = |(address, mounts): (SocketAddr, Vec<MountInfo>)| {
        let (first, transport) = (mounts.first()?, transports.get(&address.ip()));
        let export = first.mount_source.as_deref()?;
        let mut name = format!("{} ({export})", first.mount_point.display());
        name.extend((mounts.len() > 1).then(|| format!(" and {} more", mounts.len() - 1)));
        let replies = mounts
            .iter()
            .filter_map(|it| replies.get(it.mount_source.as_deref()?));
        Some(KernelUser {
            role: Role::NfsMount,
            owner: Owner::kernel(MODULE, Some(name)),
            device: String::new(),
            address: Some(address),
            disconnected: transport.filter(|it| !it.0).map(|_| "not connected".into()),
            waiting: transport.map(|it| it.1),
            progress: replies.fold(0, |sum, &it| sum.wrapping_add(it)),
            logged_as: export.rsplit_once(":/")?.0.trim_matches(['[', ']']).into(),
        })
    };
    servers.into_iter().filter_map(user).collect()
}

#[test]
fn only_a_mount_over_rdma_has_a_server() {
    let of = |options| {
        let line = format!("40 1 0:50 / /mnt rw - nfs4 filer:/a rw,vers=4.2,{options}");
        server(&MountInfo::from_line(&line).unwrap()).map(|it| it.to_string())
    };
    assert_eq!(
        of("proto=rdma,port=20050,addr=192.0.2.1").unwrap(),
        "192.0.2.1:20050"
    );
    assert_eq!(
        of("proto=rdma6,addr=fe80::1%eth0").unwrap(),
        "[fe80::1]:20049"
    );
    assert_eq!(of("proto=tcp,addr=192.0.2.1"), None);
}

#[test]
fn the_replies_of_every_transport_count() {
    let line = "\txprt:\trdma 0 0 1 0 3 50 20 0 9 0\n";
    let text =
        format!("device proc mounted on /proc\ndevice filer:/a mounted on /mnt\n{line}{line}");
    assert_eq!(replies(&text), [("filer:/a", 40)].into());
}
