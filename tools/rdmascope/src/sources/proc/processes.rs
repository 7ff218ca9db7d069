// SPDX-License-Identifier: GPL-2.0

//! What `/proc` tells of one process.

use std::fs::File;
use std::io::{BufRead, BufReader};

use procfs::process::{LimitValue, Limits, Stat, StatM, Status};

use super::cgroups::{self, Hierarchy, FREEZER, RDMA};
use super::memory::unless_it_blocks;
use crate::model::{Charge, Process, ProcessState};
use crate::sources::files::{read_number, read_proc, read_text};

pub const CAP_IPC_LOCK: u64 = 1 << 14;

/// Whether `/proc` numbers processes as netlink does for us.
pub fn proc_is_ours() -> bool {
    // `NSpid` has a number for each namespace from /proc's down to ours.
    read_proc::<Status>("self", "status")
        .is_some_and(|it| it.nspid.is_none_or(|pids| pids.len() == 1))
}

pub fn describe(thread: u32, freezer: &Hierarchy) -> Option<Process> {
    // Memory and cgroup are read from the thread: a first thread that has exited has neither.
    let status: Status = read_proc(thread, "status")?;
    let (pid, memberships) = (status.tgid, cgroups::memberships(thread));
    let cgroup = cgroups::name(&memberships);
    let limits = read_proc::<Limits>(pid, "limits");
    Some(Process {
        uid: Some(status.ruid),
        rdma_cgroup: cgroups::path(RDMA, &memberships).filter(|it| Some(it) != cgroup.as_ref()),
        cgroup,
        pinned_bytes: status.vmpin.map(|kib| kib.saturating_mul(1024)),
        memlock_bytes: limits.and_then(|it| finite(it.max_locked_memory.soft_limit)),
        memlock_exempt: Some(status.capeff & CAP_IPC_LOCK != 0 && in_first_user_namespace(thread)),
        frozen: cgroups::path(FREEZER, &memberships).is_some_and(|path| freezer.is_frozen(&path)),
        accepting: read_text(format!("/proc/{pid}/wchan")).is_some_and(|at| at.contains("accept")),
        ..from_stat(read_proc(pid, "stat")?)
    })
}

pub fn descriptors(pid: u32) -> Option<Charge> {
    Some(Charge {
        used: procfs::process::Process::new(pid as i32)
            .ok()?
            .fd_count()
            .ok()? as u64,
        limit: finite(
            read_proc::<Limits>(pid, "limits")?
                .max_open_files
                .soft_limit,
        ),
    })
}

/// Nothing for a process with too few pages to be near the limit, since counting is slow.
pub fn mappings(pid: u32) -> Option<Charge> {
    let limit: u64 = read_number("/proc/sys/vm/max_map_count")?;
    read_proc::<StatM>(pid, "statm").filter(|it| it.size > limit / 10 * 9)?;
    let count = move |still_at_work: &dyn Fn()| {
        let lines = BufReader::new(File::open(format!("/proc/{pid}/maps")).ok()?).split(b'\n');
        Some(
            lines
                .map_while(Result::ok)
                .inspect(|_| still_at_work())
                .count() as u64,
        )
    };
    Some(Charge {
        used: unless_it_blocks(pid, count)??,
        limit: Some(limit),
    })
}

/// Only that one maps every id to itself, and only there does `CAP_IPC_LOCK` count.
fn in_first_user_namespace(thread: u32) -> bool {
    let map = read_text(format!("/proc/{thread}/uid_map"));
    map.is_none_or(|map| map.split_whitespace().eq(["0", "0", "4294967295"]))
}

fn from_stat(stat: Stat) -> Process {
    let cpu_ticks = stat.utime.saturating_add(stat.stime);
    Process {
        pid: stat.pid as u32,
        name: stat.comm,
        state: match stat.state {
            'R' => ProcessState::Running,
            'S' | 'D' | 'I' => ProcessState::Sleeping,
            'T' | 't' => ProcessState::Stopped,
            'Z' | 'X' => ProcessState::Zombie,
            _ => ProcessState::Other,
        },
        cpu_ms: cpu_ticks
            .saturating_mul(1000)
            .checked_div(procfs::ticks_per_second()),
        start_ticks: stat.starttime,
        ..Process::default()
    }
}

pub fn finite(limit: LimitValue) -> Option<u64> {
    match limit {
        LimitValue::Unlimited => None,
        LimitValue::Value(value) => Some(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = "7 (a) R 1\n(b) T 1 7 7 0 -1 4194304 9 0 0 0 30 12 5 5 20 0 1 0 4242 1 2";
        let stat = stat.to_owned() + &" 0".repeat(28);
        let stat = procfs::FromRead::from_read(stat.as_bytes()).unwrap();
        let expected = Process {
            pid: 7,
            name: "a) R 1\n(b".into(),
            state: ProcessState::Stopped,
            start_ticks: 4242,
            cpu_ms: Some(420),
            ..Process::default()
        };
        assert_eq!(from_stat(stat), expected);
    }

    #[test]
    fn a_thread_is_described_as_its_process() {
        let described = std::thread::spawn(|| {
            let thread = rustix::thread::gettid().as_raw_nonzero().get() as u32;
            assert_ne!(thread, std::process::id());
            rustix::thread::set_name(c"not \xff UTF-8").unwrap();
            describe(thread, &Hierarchy::of(FREEZER, &[]))
        });
        assert_eq!(described.join().unwrap().unwrap().pid, std::process::id());
    }

    #[test]
    fn an_unlimited_memlock_is_no_limit() {
        assert_eq!(finite("8388608".parse().unwrap()), Some(8388608));
        assert_eq!(finite("unlimited".parse().unwrap()), None);
    }
}
