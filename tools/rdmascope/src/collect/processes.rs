// SPDX-License-Identifier: GPL-2.0

//! From the threads that the kernel names to the processes that people know.

use std::collections::BTreeMap;

use super::cgroups::{self, Hierarchy, FREEZER, RDMA};
use super::{read_text, status_field, Collector};
use crate::model::{Owner, Process, ProcessState, Sample, Topic};

const CAP_IPC_LOCK: u64 = 1 << 14;

impl Collector<'_> {
    /// Replaces each thread among `sample`'s owners by its process, and describes those.
    pub(super) fn processes(&mut self, sample: &mut Sample) {
        let owners = sample.devices.iter_mut().flat_map(|d| d.owners_mut());
        let mut pids = owners
            .filter_map(|owner| match owner {
                Owner::Process { pid } => Some(pid),
                _ => None,
            })
            .peekable();
        if pids.peek().is_none() {
            return;
        }
        if !proc_is_ours() {
            // Looking the pids up there would blame unrelated processes.
            return self.omit(
                Topic::Owners,
                "process names are left out: /proc is not this pid namespace's; mount its own",
            );
        }

        let mountinfo = read_text("/proc/self/mountinfo").unwrap_or_default();
        let freezer = Hierarchy::of(FREEZER, &mountinfo);
        let mut process_of = BTreeMap::new();
        let mut processes = BTreeMap::new();
        for pid in pids {
            let process = *process_of.entry(*pid).or_insert_with(|| {
                let process = describe(*pid, &freezer)?;
                Some(processes.entry(process.pid).or_insert(process).pid)
            });
            *pid = process.unwrap_or(*pid);
        }
        if process_of.values().any(Option::is_none) {
            self.omit(
                Topic::Owners,
                "some process names are left out: they have just exited, or /proc hides them (hidepid); \
                 try again as root",
            );
        }
        sample.processes = processes.into_values().collect();
        sample.cgroups = Hierarchy::of(RDMA, &mountinfo).usage(&sample.processes, &sample.devices);
    }
}

/// Whether `/proc` numbers processes as netlink does for us.
pub(super) fn proc_is_ours() -> bool {
    // `NSpid` has a number for each namespace from /proc's down to ours.
    read_text("/proc/self/status").is_some_and(|status| {
        status_field(&status, "NSpid").is_none_or(|pids| pids.split_whitespace().count() == 1)
    })
}

/// The process that `thread` belongs to.
fn describe(thread: u32, freezer: &Hierarchy) -> Option<Process> {
    // Memory and cgroup are read from the thread: a first thread that has exited has neither.
    let status = read_text(format!("/proc/{thread}/status"))?;
    let number = |key| first_word(status_field(&status, key)?)?.parse::<u64>().ok();
    let pid = number("Tgid")? as u32;
    let memberships = read_text(format!("/proc/{thread}/cgroup")).unwrap_or_default();
    let cgroup = cgroups::name(&memberships);
    Some(Process {
        pid,
        uid: number("Uid").map(|uid| uid as u32),
        rdma_cgroup: cgroups::path(RDMA, &memberships).filter(|it| Some(it) != cgroup.as_ref()),
        cgroup,
        pinned_bytes: number("VmPin").map(|kib| kib.saturating_mul(1024)),
        memlock_bytes: read_text(format!("/proc/{pid}/limits")).and_then(|text| memlock(&text)),
        memlock_exempt: is_memlock_exempt(thread, &status),
        frozen: cgroups::path(FREEZER, &memberships).is_some_and(|path| freezer.is_frozen(&path)),
        accepting: read_text(format!("/proc/{pid}/wchan")).is_some_and(|at| at.contains("accept")),
        ..parse_stat(&read_text(format!("/proc/{pid}/stat"))?)?
    })
}

/// The capability counts only in the first user namespace, which alone maps every id to itself.
fn is_memlock_exempt(thread: u32, status: &str) -> Option<bool> {
    let capabilities = u64::from_str_radix(status_field(status, "CapEff")?, 16).ok()?;
    let in_first_namespace = || {
        let map = read_text(format!("/proc/{thread}/uid_map"));
        map.is_none_or(|map| map.split_whitespace().eq(["0", "0", "4294967295"]))
    };
    Some(capabilities & CAP_IPC_LOCK != 0 && in_first_namespace())
}

fn first_word(text: &str) -> Option<&str> {
    text.split_whitespace().next()
}

/// What `/proc/PID/stat` tells of a process.
fn parse_stat(stat: &str) -> Option<Process> {
    // The name may hold anything, but no later field holds a parenthesis.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let mut fields = rest.split_whitespace();
    let state = match fields.next()? {
        "R" => ProcessState::Running,
        "S" | "D" | "I" => ProcessState::Sleeping,
        "T" | "t" => ProcessState::Stopped,
        "Z" | "X" => ProcessState::Zombie,
        _ => ProcessState::Other,
    };
    let mut after = |skipped| fields.nth(skipped)?.parse::<u64>().ok();
    let cpu_ticks = after(10)?.saturating_add(after(0)?);
    Some(Process {
        name: name.into(),
        state,
        cpu_ms: cpu_ticks
            .saturating_mul(1000)
            .checked_div(rustix::param::clock_ticks_per_second()),
        start_ticks: after(6)?,
        ..Process::default()
    })
}

/// The soft limit on locked memory in `/proc/PID/limits`.
fn memlock(limits: &str) -> Option<u64> {
    let mut lines = limits.lines();
    let values = lines.find_map(|line| line.strip_prefix("Max locked memory"))?;
    first_word(values)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = "7 (a) R 1\n(b) T 1 7 7 0 -1 4194304 9 0 0 0 30 12 5 5 20 0 1 0 4242 1 2";
        let expected = Process {
            name: "a) R 1\n(b".into(),
            state: ProcessState::Stopped,
            start_ticks: 4242,
            cpu_ms: Some(420),
            ..Process::default()
        };
        assert_eq!(parse_stat(stat), Some(expected));
    }

    #[test]
    fn a_thread_is_described_as_its_process() {
        let described = std::thread::spawn(|| {
            let thread = rustix::thread::gettid().as_raw_nonzero().get() as u32;
            assert_ne!(thread, std::process::id());
            describe(thread, &Hierarchy::of(FREEZER, ""))
        });
        assert_eq!(described.join().unwrap().unwrap().pid, std::process::id());
    }

    #[test]
    fn an_unlimited_memlock_is_no_limit() {
        assert_eq!(
            memlock("Max locked memory   8388608   16777216  bytes"),
            Some(8388608)
        );
        assert_eq!(
            memlock("Max locked memory   unlimited unlimited bytes"),
            None
        );
    }
}
