// SPDX-License-Identifier: GPL-2.0

//! The processes above and below this one.

use std::iter;

use procfs::process::{all_processes, Stat, Status};

use crate::sources::files::read_proc;

pub(super) fn status(pid: u32) -> Option<Status> {
    read_proc(pid, "status")
}

pub fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |&pid: &u32| Some(status(pid)?.ppid as u32);
    iter::successors(parent(&pid), parent).take_while(|&pid| pid != 0)
}

pub fn is_descendant(pid: u32) -> bool {
    ancestors(pid).any(|it| it == std::process::id())
}

/// The pid and the name of each child that has not left this session, as a daemon does.
pub fn children_in_session() -> Vec<(u32, String)> {
    let Some(own) = read_proc::<Stat>("self", "stat") else {
        return Vec::new();
    };
    let all = all_processes().into_iter().flatten().flatten();
    let all = all.filter_map(|it| read_proc::<Stat>(it.pid, "stat"));
    let children = all.filter(|it| (it.ppid, it.session) == (own.pid, own.session));
    children.map(|it| (it.pid as u32, it.comm)).collect()
}

/// Whether this process was started with `signal` ignored, as `nohup` does it.
pub fn ignores(signal: i32) -> bool {
    let status = read_proc::<Status>("self", "status");
    status.is_some_and(|it| (it.sigign >> (signal - 1)) & 1 != 0)
}
