// SPDX-License-Identifier: GPL-2.0

//! RDS's congestion: the sockets whose buffers are full, and the threads that wait for those.

use std::collections::HashMap;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use procfs::process::{Stat, Status};

use crate::model::{KernelUser, Owner, Role};
use crate::sources::files::{read_proc, read_text};
use crate::sources::proc::memory::{unless_it_blocks, Memory};
use crate::sources::rds::stock::{Queue, Socket};
use crate::sources::rds::Info;
use crate::sources::sockaddr;
use crate::Result;

pub const MODULE: &str = "rds_rdma";
const MOST: usize = 128;

fn user(
    role: Role,
    owner: Owner,
    address: Option<SocketAddr>,
    waiting: u64,
    progress: u64,
) -> KernelUser {
    KernelUser {
        role,
        owner,
        device: String::new(),
        address,
        disconnected: None,
        waiting: Some(waiting),
        progress,
        logged_as: String::new(),
    }
}

/// The files that match `pattern` below `/proc/PID`, each with that pid.
fn in_proc(pattern: &str) -> impl Iterator<Item = (u32, std::path::PathBuf)> {
    let paths = glob::glob(&format!("/proc/[0-9]*/{pattern}"))
        .into_iter()
        .flatten()
        .flatten();
    paths.filter_map(|path| Some((path.iter().nth(2)?.to_str()?.parse().ok()?, path)))
}

fn inode(descriptor: impl AsRef<Path>) -> Option<u64> {
    let target = fs::read_link(descriptor).ok()?;
    target
        .to_str()?
        .strip_prefix("socket:[")?
        .strip_suffix(']')?
        .parse()
        .ok()
}

fn receivers(info: &Info, sockets: &[Socket]) -> Result<Vec<KernelUser>> {
    let mut queues = HashMap::new();
    for message in info.messages(Queue::Receive)? {
        // The oldest comes first.
        queues
            .entry(message.local)
            .or_insert((0, message.sequence))
            .0 += u64::from(message.bytes);
    }
    let full = sockets.iter().filter_map(|it| {
        Some((
            it,
            *queues
                .get(&it.bound)
                .filter(|queue| queue.0 >= u64::from(it.receive_buffer / 2))?,
        ))
    });
    let full = Vec::from_iter(full.take(MOST));
    if full.is_empty() {
        return Ok(Vec::new());
    }
    let holders = HashMap::<_, _>::from_iter(
        in_proc("fd/*").filter_map(|(pid, path)| Some((inode(path)?, pid))),
    );
    let receiver = |(socket, (bytes, oldest)): (&Socket, _)| {
        let owner = holders
            .get(&socket.inode)
            .map_or(Owner::Unknown, |&pid| Owner::Process { pid });
        let role = match bytes >= u64::from(socket.receive_buffer) {
            true => Role::RdsReceiver,
            false => Role::RdsHalfFull,
        };
        user(role, owner, Some(socket.bound), bytes, oldest)
    };
    Ok(full.into_iter().map(receiver).collect())
}

/// Where the call that the thread `tid` is in sends to.
fn destination(tid: u32, sockets: &[Socket]) -> Option<SocketAddr> {
    let call = read_text(format!("/proc/{tid}/syscall"))?;
    let (number, arguments) = call.split_once(' ')?;
    let argument =
        |at| u64::from_str_radix(arguments.split(' ').nth(at)?.strip_prefix("0x")?, 16).ok();
    let (number, header, given) = (number.parse().ok()?, argument(1)?, argument(4)?);
    let started = read_proc::<Stat>(format_args!("{tid}/task/{tid}"), "stat")?.starttime;
    let named = unless_it_blocks(tid, move |_| {
        let (memory, mut pointer, mut name) = (Memory::open(tid, started).ok()?, [0; 8], [0; 28]);
        let at = match number {
            libc::SYS_sendto => given,
            libc::SYS_sendmsg => memory
                .read(header, &mut pointer)
                .map(|()| u64::from_ne_bytes(pointer))?,
            _ => 0,
        };
        if at == 0 {
            return Some(None);
        }
        memory.read(at, &mut name)?;
        sockaddr::parse(&name).map(Some)
    })??;
    named.or_else(|| {
        let own = inode(format!("/proc/{tid}/fd/{}", argument(0)?))?;
        Some(sockets.iter().find(|it| it.inode == own)?.connected)
    })
}

fn senders(sockets: &[Socket]) -> impl Iterator<Item = KernelUser> + '_ {
    let waiting = in_proc("task/*/wchan")
        .filter(|it| read_text(&it.1).is_some_and(|it| it == "rds_cong_wait"));
    waiting.take(MOST).filter_map(|(pid, path)| {
        let tid: u32 = path.parent()?.file_name()?.to_str()?.parse().ok()?;
        // Other sockets' changes wake it too, which only hides it for a look.
        let sleeps = read_proc::<Status>(format_args!("{pid}/task/{tid}"), "status")?
            .voluntary_ctxt_switches?;
        Some(user(
            Role::RdsSender,
            Owner::Process { pid },
            destination(tid, sockets),
            1,
            sleeps,
        ))
    })
}

pub fn congestion() -> Result<Vec<KernelUser>> {
    let info = Info::open()?;
    let sockets = info.sockets()?;
    if sockets.iter().all(|it| it.bound.port() == 0) {
        return Ok(Vec::new());
    }
    let mut users = receivers(&info, &sockets)?;
    // Looking at every thread is slow, and on most hosts no sender has ever had to wait.
    if info
        .counters()?
        .iter()
        .any(|it| it.name == "cong_send_blocked" && it.value > 0)
    {
        // With more receivers than are listed, one that is missing may be full too.
        let are_all_listed = users.len() < MOST;
        for sender in senders(&sockets) {
            let to = sender.address;
            let is_here = sockets.iter().any(|it| Some(it.bound) == to);
            let is_listed = |it: &KernelUser| it.role.receives() && it.address == to;
            if is_here && are_all_listed && !users.iter().any(is_listed) {
                users.push(user(Role::RdsDrained, Owner::Unknown, to, 0, 0));
            }
            users.push(sender);
        }
    }
    Ok(users)
}
