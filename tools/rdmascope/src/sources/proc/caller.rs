// SPDX-License-Identifier: GPL-2.0

//! The processes above and below this one: the user who called `sudo`, and our descendants.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{cmp, env, iter};

use procfs::process::{Limit, Limits, Process, Status};
use rustix::process::{geteuid, setrlimit, Gid, Resource, Rlimit, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::processes::finite;
use crate::sources::files::read_proc;
use crate::{Error, Result};

fn status(pid: u32) -> Option<Status> {
    read_proc(pid, "status")
}

fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |&pid: &u32| Some(status(pid)?.ppid as u32);
    iter::successors(parent(&pid), parent).take_while(|&pid| pid != 0)
}

pub fn is_descendant(pid: u32) -> bool {
    ancestors(pid).any(|it| it == std::process::id())
}

/// Whether this process was started with `signal` ignored, as `nohup` does it.
pub fn ignores(signal: i32) -> bool {
    let status = read_proc::<Status>("self", "status");
    status.is_some_and(|it| (it.sigign >> (signal - 1)) & 1 != 0)
}

fn limits(pid: u32) -> Vec<(Resource, Rlimit)> {
    use Resource::*;
    let Some(it) = read_proc::<Limits>(pid, "limits") else {
        return Vec::new();
    };
    let rlimit = |limit: Limit| Rlimit {
        current: finite(limit.soft_limit),
        maximum: finite(limit.hard_limit),
    };
    let all = [
        (Cpu, it.max_cpu_time),
        (Fsize, it.max_file_size),
        (Data, it.max_data_size),
        (Stack, it.max_stack_size),
        (Core, it.max_core_file_size),
        (Rss, it.max_resident_set),
        (Nproc, it.max_processes),
        (Nofile, it.max_open_files),
        (Memlock, it.max_locked_memory),
        (As, it.max_address_space),
        (Locks, it.max_file_locks),
        (Sigpending, it.max_pending_signals),
        (Msgqueue, it.max_msgqueue_size),
        (Nice, it.max_nice_priority),
        (Rtprio, it.max_realtime_priority),
        (Rttime, it.max_realtime_timeout),
    ];
    all.map(|(resource, limit)| (resource, rlimit(limit)))
        .into()
}

/// The limits of the shell `pid`, which `sudo` may have replaced by root's or by those of init.
fn limits_before_sudo(pid: u32) -> Vec<(Resource, Rlimit)> {
    let (own, of_init) = (limits(std::process::id()), limits(1));
    let choose = |(at, (resource, of_shell))| match own.get::<usize>(at) {
        Some(own) if Some(own) != of_init.get(at) => (resource, lowered(of_shell, own.1)),
        _ => (resource, of_shell),
    };
    limits(pid).into_iter().enumerate().map(choose).collect()
}

/// A subshell may have lowered the shell's limit and then become `sudo`. It never gets more.
fn lowered(of_shell: Rlimit, own: Rlimit) -> Rlimit {
    let size = |limit: &Option<u64>| limit.unwrap_or(u64::MAX);
    if size(&own.current) >= size(&of_shell.current) {
        return of_shell;
    }
    Rlimit {
        current: own.current,
        maximum: cmp::min_by_key(own.maximum, of_shell.maximum, size),
    }
}

fn sudo_id(variable: &str) -> Result<Option<u32>> {
    let parse = |text: std::ffi::OsString| {
        let id = text.to_str().and_then(|text| text.parse().ok());
        id.filter(|&id| id != u32::MAX)
            .ok_or_else(|| Error::new(format!("{variable} is {text:?}, which is not an id")))
    };
    env::var_os(variable).map(parse).transpose()
}

/// Under `sudo`, makes `command` run as the user who called that, with the groups and limits of
/// that user's shell. Where there is no such shell, the limits are those that `sudo` left.
#[allow(unsafe_code)]
pub fn run_as_caller(command: &mut Command) -> Result<()> {
    let Some(uid) = sudo_id("SUDO_UID")?.filter(|&uid| uid != 0 && geteuid().is_root()) else {
        return Ok(());
    };
    let gid =
        sudo_id("SUDO_GID")?.ok_or_else(|| Error::new("SUDO_UID is set, and SUDO_GID is not"))?;
    let is_callers = |&pid: &u32| status(pid).is_some_and(|it| (it.ruid, it.euid) == (uid, uid));
    let shell = ancestors(std::process::id()).find(is_callers);

    if let Some(name) = env::var_os("SUDO_USER") {
        command.env("USER", &name).env("LOGNAME", &name);
    }
    let environment = shell.and_then(|pid| Process::new(pid as i32).ok()?.environ().ok());
    let home = environment.and_then(|mut it| it.remove(OsStr::new("HOME")));
    command.envs(env::var_os("SUDO_HOME").or(home).map(|home| ("HOME", home)));

    let limits = shell.map(limits_before_sudo).unwrap_or_default();
    let groups = shell.and_then(status).map(|it| it.groups);
    let groups = Vec::from_iter(groups.unwrap_or(vec![gid]).into_iter().map(Gid::from_raw));
    let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
    let become_caller = move || {
        for &(resource, limit) in &limits {
            setrlimit(resource, limit)?;
        }
        set_thread_groups(&groups)?;
        set_thread_res_gid(gid, gid, gid)?;
        Ok(set_thread_res_uid(uid, uid, uid)?)
    };
    // SAFETY: After the fork it only makes system calls: it neither allocates nor takes a lock.
    unsafe { command.pre_exec(become_caller) };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(current: Option<u64>, maximum: Option<u64>) -> Rlimit {
        Rlimit { current, maximum }
    }

    #[test]
    fn the_command_never_gets_more_than_its_caller_has() {
        let of_shell = limit(Some(64), Some(128));
        for (own, expected) in [
            (limit(None, None), of_shell),
            (limit(Some(8), None), limit(Some(8), Some(128))),
            (limit(Some(8), Some(16)), limit(Some(8), Some(16))),
        ] {
            assert_eq!(lowered(of_shell, own), expected);
        }
    }
}
