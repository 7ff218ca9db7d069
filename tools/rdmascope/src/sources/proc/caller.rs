// SPDX-License-Identifier: GPL-2.0

//! The user who called `sudo`, and what a command of theirs would have had without it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{cmp, env, fs};

use procfs::process::{Limit, Limits, Process};
use rustix::fs::Mode;
use rustix::process::{geteuid, setrlimit, umask, Gid, Resource, Rlimit, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::family::{ancestors, status};
use super::processes::finite;
use crate::sources::files::read_proc;
use crate::{Error, Result};

/// What `sudo` runs for a root shell. One of those may replace itself by its last command.
const SHELLS: [&str; 11] = [
    "ash", "bash", "csh", "dash", "fish", "ksh", "runuser", "sh", "su", "tcsh", "zsh",
];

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

/// The user who started this program with `sudo`.
pub struct Caller {
    pub uid: u32,
    pub gid: u32,
    /// The pid of that `sudo`. With a terminal it is the parent of another, which is our parent.
    sudo: u32,
}

impl Caller {
    /// Nothing, unless `sudo` started this program itself, and not a root shell that then did.
    pub fn find() -> Result<Option<Self>> {
        let is_sudo =
            |&pid: &u32| status(pid).is_some_and(|it| matches!(&*it.name, "sudo" | "sudo-rs"));
        let sudo = ancestors(std::process::id()).take_while(is_sudo).last();
        let command = env::var("SUDO_COMMAND").unwrap_or_default();
        let program = command
            .split(' ')
            .next()
            .and_then(|it| Path::new(it).file_name()?.to_str());
        let is_direct = geteuid().is_root() && !program.is_some_and(|it| SHELLS.contains(&it));
        let Some(sudo) = sudo.filter(|_| is_direct) else {
            return Ok(None);
        };
        let Some(uid) = sudo_id("SUDO_UID")?.filter(|&uid| uid != 0) else {
            return Ok(None);
        };
        let gid = sudo_id("SUDO_GID")?
            .ok_or_else(|| Error::new("SUDO_UID is set, and SUDO_GID is not"))?;
        Ok(Some(Self { uid, gid, sudo }))
    }

    /// What `sudo` was started with, and what its arguments set.
    fn environment(&self) -> Option<HashMap<OsString, OsString>> {
        let mut environment = Process::new(self.sudo as i32).ok()?.environ().ok()?;
        let arguments = fs::read(format!("/proc/{}/cmdline", self.sudo)).ok()?;
        let is_argument = |(name, value): &(OsString, OsString)| {
            let setting = [name, OsStr::new("="), value].map(OsStr::as_bytes).concat();
            arguments.split(|&it| it == 0).any(|it| it == setting)
        };
        environment.extend(env::vars_os().filter(is_argument));
        Some(environment)
    }

    /// Makes `command` run as this user, with their environment, groups, limits and umask.
    #[allow(unsafe_code)]
    pub fn adopt(&self, command: &mut Command) -> Result<()> {
        // The new process takes it on only as it execs, when it is no longer root.
        let environment = self.environment();
        let environment = environment
            .ok_or_else(|| Error::new("cannot read the environment of sudo in /proc"))?;
        command.env_clear().envs(environment);

        let is_callers =
            |&pid: &u32| status(pid).is_some_and(|it| (it.ruid, it.euid) == (self.uid, self.uid));
        let shell = ancestors(self.sudo).find(is_callers);
        // Where there is no such shell, the limits are those that `sudo` left.
        let limits = shell.map(limits_before_sudo).unwrap_or_default();
        let groups = shell.and_then(status).map(|it| it.groups);
        let groups = Vec::from_iter(
            groups
                .unwrap_or(vec![self.gid])
                .into_iter()
                .map(Gid::from_raw),
        );
        let mask = shell
            .and_then(|it| status(it)?.umask)
            .map(Mode::from_raw_mode);
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        let become_caller = move || {
            for &(resource, limit) in &limits {
                setrlimit(resource, limit)?;
            }
            mask.map(umask);
            set_thread_groups(&groups)?;
            set_thread_res_gid(gid, gid, gid)?;
            Ok(set_thread_res_uid(uid, uid, uid)?)
        };
        // SAFETY: After the fork it only makes system calls: it neither allocates nor takes a lock.
        unsafe { command.pre_exec(become_caller) };
        Ok(())
    }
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
