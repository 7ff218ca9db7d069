// SPDX-License-Identifier: GPL-2.0

//! The owners that do not poll, as the tables and `top` mark them.

use std::collections::HashMap;

use serde::Serialize;

use crate::model::{Owner, ProcessState, Sample, Window};
use crate::world::polling::{self, UnpolledReason};

/// Why a process takes no completions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Inactivity {
    /// A signal or a debugger holds it.
    Stopped,
    /// A cgroup's freezer holds it.
    Frozen,
    /// It could run, and has left messages in a CQ since the first sample.
    NotPolling,
}

impl Inactivity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Frozen => "frozen",
            Self::NotPolling => "not-polling",
        }
    }
}

/// The stalled processes of one host.
#[derive(Default)]
pub struct InactiveOwners(HashMap<u32, Inactivity>);

impl InactiveOwners {
    /// The stopped and the frozen processes, which one sample shows.
    pub fn halted(sample: &Sample) -> Self {
        let halted = sample.processes.iter().filter_map(|process| {
            let stall = match (process.frozen, process.state) {
                (_, ProcessState::Stopped) => Inactivity::Stopped,
                (true, _) => Inactivity::Frozen,
                _ => return None,
            };
            Some((process.pid, stall))
        });
        Self(halted.collect())
    }

    /// Adds the processes that both samples of `window` show not to poll.
    pub fn add_unattended<'a>(&mut self, window: &'a Window<'a>) {
        let found = window.devices.iter().flat_map(polling::unattended);
        // What may be only completions of sends is no stall: many programs leave those.
        let sure = found.filter(|it| {
            matches!(
                it.reason,
                UnpolledReason::MissedWakeup | UnpolledReason::Elsewhere
            )
        });
        for pid in sure.filter_map(|it| it.cq.object.owner.pid()) {
            self.0.entry(pid).or_insert(Inactivity::NotPolling);
        }
    }

    pub fn of(&self, owner: &Owner) -> Option<Inactivity> {
        self.0.get(&owner.pid()?).copied()
    }
}
