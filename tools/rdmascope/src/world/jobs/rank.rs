// SPDX-License-Identifier: GPL-2.0

//! One process of a job, and what it did between the samples.

use crate::model::{Cq, DeviceView, Owner, Process, Profile, Thread, Threads, View, Wait};
use crate::world::owners::OwnerState;
use crate::world::polling::{RunState, UnpolledReason};
use crate::world::subject::Entity;

/// Fewer glances than this say little of a share of the time.
const FEWEST_GLANCES: u32 = 16;
const FEWEST_SAMPLES: u32 = 8;
/// A thread that polls from an interpreter is in the library for no more than one sample in so many.
const POLLING_ONE_IN: u32 = 50;

/// What a rank mostly did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stance<'a> {
    /// It was stopped or frozen.
    Halted(RunState),
    /// This thread waited for a lock or a disk, and never woke.
    Blocked(&'a Thread),
    /// It was in a wait that no message ends, or with `Cpu` in its own code.
    Away(Wait),
    /// It spun in a library that communicates.
    Polling,
    /// It slept until a completion, or an event of any descriptor.
    OnEvent,
    /// It slept until another of its threads would wake it, as in Gloo and NCCL.
    OnThread,
    /// It ran, or with `false` slept, and no more is known.
    Unclear(bool),
}

impl Stance<'_> {
    pub fn is_held(self) -> bool {
        matches!(self, Self::Halted(_) | Self::Blocked(_))
    }

    pub fn is_away(self) -> bool {
        matches!(self, Self::Away(_))
    }

    /// Whether it does what a rank does that waits for a message.
    pub fn waits(self) -> bool {
        matches!(self, Self::Polling | Self::OnEvent | Self::OnThread)
    }

    pub fn may_wait(self) -> bool {
        self.waits() || matches!(self, Self::Unclear(_))
    }

    pub fn waits_for_io(self) -> bool {
        matches!(self, Self::Blocked(it) if matches!(it.wait, Wait::Disk | Wait::Kernel))
    }
}

pub struct Rank<'a> {
    /// The first that it has a QP on.
    pub device: &'a DeviceView<'a>,
    pub owner: &'a Owner,
    pub process: &'a Process,
    pub threads: &'a Threads,
    pub stance: Stance<'a>,
    /// The CQ whose completions it leaves, and why, if there is one.
    pub unattended: Option<(View<'a, Cq>, UnpolledReason)>,
    /// The positions in its job of the ranks that it is connected to.
    pub peers: Vec<usize>,
    /// Those of them that it has sent to, or may have.
    pub listeners: Vec<usize>,
    /// How many messages they have had from it, if all its connections are in view and count that.
    pub sent: Option<u64>,
    pub has_moved: bool,
    /// Whether it is connected to a process that is not in view.
    pub has_absent_peers: bool,
    /// Whether it has connections that are not listed, or that do not show whether they move.
    pub has_hidden_connections: bool,
    /// The ports of its QPs.
    pub ports: Vec<(&'a DeviceView<'a>, u32)>,
}

fn polls(profile: Profile) -> Option<bool> {
    let all = profile.communicating.saturating_add(profile.computing);
    (all >= FEWEST_SAMPLES).then_some(profile.communicating > all / POLLING_ONE_IN)
}

fn is_elsewhere(wait: Wait) -> bool {
    use Wait::*;
    !matches!(wait, Cpu | Completion | Thread | Descriptors | Other)
}

fn stance<'a>(before: &Threads, now: &'a Threads, state: &OwnerState) -> Stance<'a> {
    if state.run_state.is_halted() {
        return Stance::Halted(state.run_state);
    }
    let earlier = || [&before.first].into_iter().chain(&before.blocked);
    let never_woke =
        |it: &Thread| earlier().any(|old| (old.tid, old.switches) == (it.tid, it.switches));
    let mut threads = [&now.first].into_iter().chain(&now.blocked);
    if let Some(thread) = threads.find(|it| it.wait.is_blockage() && never_woke(it)) {
        return Stance::Blocked(thread);
    }
    let commonest = now.glances.iter().max_by_key(|it| it.1).map(|it| *it.0);
    let both = Some(now.first.wait).filter(|&it| it == before.first.wait);
    let wait = commonest.or(both).unwrap_or(Wait::Other);
    let mut reasons = state.unattended.iter().map(|it| it.reason);
    let leaves_messages = reasons.any(|it| it == UnpolledReason::Elsewhere);
    match (wait, now.profile.and_then(polls)) {
        (Wait::Cpu, Some(true)) => Stance::Polling,
        (Wait::Cpu, Some(false)) => Stance::Away(wait),
        _ if is_elsewhere(wait) || leaves_messages => Stance::Away(wait),
        (Wait::Completion | Wait::Descriptors, _) => Stance::OnEvent,
        (Wait::Thread, _) => Stance::OnThread,
        _ => Stance::Unclear(wait == Wait::Cpu),
    }
}

impl<'a> Rank<'a> {
    /// Nothing, unless both samples tell of the threads of `owner`.
    pub(super) fn new(
        device: &'a DeviceView<'a>,
        owner: &'a Owner,
        state: &OwnerState<'a>,
    ) -> Option<Self> {
        let process = device.snapshot.sample.process(owner)?;
        let before = device.snapshot.earlier.as_ref()?.process(owner);
        let before = before.filter(|it| it.key() == process.key())?;
        let threads = process.threads.as_deref()?;
        Some(Self {
            device,
            owner,
            process,
            threads,
            stance: stance(before.threads.as_deref()?, threads, state),
            unattended: state.unattended.first().map(|it| (it.cq, it.reason)),
            peers: Vec::new(),
            listeners: Vec::new(),
            sent: Some(0),
            has_moved: false,
            has_absent_peers: false,
            has_hidden_connections: state.connections.is_none(),
            ports: Vec::new(),
        })
    }

    pub fn entity(&self) -> Entity<'a> {
        Entity::owner(self.device, self.owner)
    }

    /// The share of the time in which it did not wait for messages, and what took most of that.
    pub fn time_away(&self) -> Option<(f64, Wait)> {
        let glances = || {
            self.threads
                .glances
                .iter()
                .map(|(&wait, &n)| (wait, f64::from(n)))
        };
        let all: f64 = glances().map(|it| it.1).sum();
        let computing = self.threads.profile.filter(|&it| polls(it).is_some());
        let computing = computing.map(|it| {
            f64::from(it.computing) / (f64::from(it.computing) + f64::from(it.communicating))
        });
        let away = |(wait, count): (Wait, f64)| match wait {
            // Without a profile, a thread that runs is taken to poll.
            Wait::Cpu => (count / all * computing.unwrap_or(0.0), wait),
            _ if is_elsewhere(wait) => (count / all, wait),
            _ => (0.0, wait),
        };
        let most = glances().map(away).max_by(|a, b| a.0.total_cmp(&b.0))?.1;
        (all >= FEWEST_GLANCES.into()).then(|| (glances().map(|it| away(it).0).sum(), most))
    }
}
