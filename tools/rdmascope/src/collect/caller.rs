// SPDX-License-Identifier: GPL-2.0

//! The processes above and below this one: the user who called `sudo`, and our descendants.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{cmp, env, fs, iter};

use rustix::process::{geteuid, setrlimit, Gid, Resource, Rlimit, Uid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use super::{read_text, status_field};
use crate::{Error, Result};

/// The limits in `/proc/PID/limits`, in its order.
const RESOURCES: [Resource; 16] = {
    use Resource::*;
    [
        Cpu, Fsize, Data, Stack, Core, Rss, Nproc, Nofile, Memlock, As, Locks, Sigpending,
        Msgqueue, Nice, Rtprio, Rttime,
    ]
};
/// The width of that file's column of names.
const NAME_WIDTH: usize = 26;

fn numbers(pid: u32, key: &str) -> Option<Vec<u32>> {
    let status = read_text(format!("/proc/{pid}/status"))?;
    let words = status_field(&status, key)?.split_whitespace();
    words.map(|word| word.parse().ok()).collect()
}

/// The parent of `pid`, then that one's, and so on.
fn ancestors(pid: u32) -> impl Iterator<Item = u32> {
    let parent = |&pid: &u32| numbers(pid, "PPid")?.first().copied();
    iter::successors(parent(&pid), parent).take_while(|&pid| pid != 0)
}

/// Whether the living process `pid` descends from this one.
pub fn is_descendant(pid: u32) -> bool {
    ancestors(pid).any(|it| it == std::process::id())
}

/// Whether this process was started with `signal` ignored, as `nohup` does it.
pub fn ignores(signal: i32) -> bool {
    let status = read_text("/proc/self/status").unwrap_or_default();
    let mask = status_field(&status, "SigIgn").and_then(|it| u64::from_str_radix(it, 16).ok());
    mask.is_some_and(|mask| (mask >> (signal - 1)) & 1 != 0)
}

fn limits(pid: u32) -> Vec<Rlimit> {
    let text = read_text(format!("/proc/{pid}/limits")).unwrap_or_default();
    let limit = |line: &str| {
        let mut words = line.get(NAME_WIDTH..)?.split_whitespace();
        Some(Rlimit {
            current: words.next()?.parse().ok(),
            maximum: words.next()?.parse().ok(),
        })
    };
    text.lines().skip(1).map_while(limit).collect()
}

/// The limits of the shell `pid`, which `sudo` may have replaced by root's or by those of init.
fn limits_before_sudo(pid: u32) -> Vec<(Resource, Rlimit)> {
    let (own, of_init) = (limits(std::process::id()), limits(1));
    let choose = |(at, of_shell): (usize, Rlimit)| match own.get(at) {
        Some(own) if Some(own) != of_init.get(at) => lowered(of_shell, *own),
        _ => of_shell,
    };
    let chosen = limits(pid).into_iter().enumerate().map(choose);
    RESOURCES.into_iter().zip(chosen).collect()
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
    let is_callers = |&pid: &u32| numbers(pid, "Uid").is_some_and(|it| it.starts_with(&[uid, uid]));
    let shell = ancestors(std::process::id()).find(is_callers);

    if let Some(name) = env::var_os("SUDO_USER") {
        command.env("USER", &name).env("LOGNAME", &name);
    }
    let environment = shell.and_then(|pid| fs::read(format!("/proc/{pid}/environ")).ok());
    let mut variables = environment
        .iter()
        .flat_map(|it| it.split(|&byte| byte == 0));
    let home = variables.find_map(|it| Some(OsStr::from_bytes(it.strip_prefix(b"HOME=")?).into()));
    command.envs(env::var_os("SUDO_HOME").or(home).map(|home| ("HOME", home)));

    let limits = shell.map(limits_before_sudo).unwrap_or_default();
    let groups = shell.and_then(|pid| numbers(pid, "Groups"));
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
