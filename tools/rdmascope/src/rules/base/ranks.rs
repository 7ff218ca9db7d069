// SPDX-License-Identifier: GPL-2.0

//! Words for the ranks of a job, in a few lines however many they are.

use std::collections::BTreeMap;

use crate::model::{Thread, Wait};
use crate::text::thousands;
use crate::world::jobs::{Job, Rank, Stance};
use crate::world::polling::RunState;

/// How many runs of numbers, or processes without one, are named.
const MOST_NAMED: usize = 4;

/// Some ranks of one job, in order.
pub struct Ranks<'j, 'a>(pub Vec<&'j Rank<'a>>);

impl<'j, 'a> Ranks<'j, 'a> {
    pub fn of(job: &'j Job<'a>, positions: &[usize]) -> Self {
        Self(positions.iter().map(|&at| &job.ranks[at]).collect())
    }

    /// As `ranks 0-6, 8`, or by their processes if they have no numbers.
    pub fn names(&self) -> String {
        let numbers: Option<Vec<_>> = self.0.iter().map(|it| it.process.rank).collect();
        let (noun, pieces) = match &numbers {
            Some(numbers) => {
                let runs = numbers.chunk_by(|&a, &b| a.checked_add(1) == Some(b));
                let runs = runs.take(MOST_NAMED).map(|run| match run {
                    [first, .., last] => (format!("{first}-{last}"), run.len()),
                    _ => (run[0].to_string(), 1),
                });
                (self.agree("rank ", "ranks "), Vec::from_iter(runs))
            }
            None => {
                let named = self.0.iter().take(MOST_NAMED);
                ("", named.map(|it| (it.entity().to_string(), 1)).collect())
            }
        };
        let (pieces, counts): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
        match self.0.len() - counts.iter().sum::<usize>() {
            0 => format!("{noun}{}", pieces.join(", ")),
            more => format!("{noun}{} and {} more", pieces.join(", "), thousands(more)),
        }
    }

    pub fn agree<'w>(&self, one: &'w str, many: &'w str) -> &'w str {
        match self.0.len() {
            1 => one,
            _ => many,
        }
    }

    /// What they are doing, the fewest first, as `rank 2 is in a sleep; ranks 0-1 are polling`.
    pub fn stances(&self) -> String {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for &rank in &self.0 {
            alike.entry(doing(rank.stance)).or_default().push(rank);
        }
        let mut alike = Vec::from_iter(alike.into_iter().map(|(it, all)| (it, Self(all))));
        alike.sort_by_key(|it| it.1 .0.len());
        let clause = |(doing, it): &(&str, Self)| {
            format!("{} {} {doing}", it.names(), it.agree("is", "are"))
        };
        Vec::from_iter(alike.iter().map(clause)).join("; ")
    }
}

/// What follows "it is".
pub fn doing(stance: Stance) -> &'static str {
    match stance {
        Stance::Halted(RunState::Frozen) => "frozen",
        Stance::Halted(_) => "stopped",
        Stance::Blocked(&Thread { wait, .. }) | Stance::Away(wait) => waiting_for(wait),
        Stance::Polling => "polling for messages",
        Stance::OnEvent => "asleep until an event",
        Stance::OnThread => waiting_for(Wait::Thread),
        Stance::Unclear(true) => "on a CPU",
        Stance::Unclear(false) => "asleep",
    }
}

pub fn waiting_for(wait: Wait) -> &'static str {
    match wait {
        Wait::Cpu => "computing",
        Wait::Completion | Wait::Descriptors => "asleep until an event",
        Wait::Thread => "waiting for another thread",
        Wait::Sleep => "in a sleep",
        Wait::Pipe => "waiting on a pipe",
        Wait::Socket => "waiting on a socket",
        Wait::Device => "waiting on a terminal or a device",
        Wait::Child => "waiting for a child process",
        Wait::Mutex => "blocked on a mutex",
        Wait::FileLock => "blocked on a file's lock",
        Wait::Disk => "blocked on a disk or a file system",
        Wait::Kernel => "blocked in the kernel",
        Wait::Other => "busy elsewhere",
    }
}

/// How to let a halted process go on.
pub fn resume(pid: u32, run_state: RunState) -> String {
    match run_state {
        RunState::Frozen => {
            format!("find out what froze its cgroup, and thaw that (/proc/{pid}/cgroup names it)")
        }
        _ => format!("resume it with `kill -CONT {pid}`, or in the debugger that holds it"),
    }
}
