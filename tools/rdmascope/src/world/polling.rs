// SPDX-License-Identifier: GPL-2.0

//! Completions that nobody takes, and what their owner is doing instead.

use std::collections::{HashMap, HashSet};

use super::progress::completions_at_most;
use crate::model::{
    Armed, Cq, DeviceView, Owner, Process, ProcessState, Qp, QpState, SharedQueueFacts, View,
};

/// The share of one CPU above which a process is taken to spin or compute, and not to sleep.
const BUSY_CPU_SHARE: f64 = 0.2;

/// What a process did between the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunState {
    /// A signal or a debugger held it in both samples.
    Stopped,
    /// A cgroup's freezer held it in both samples.
    Frozen,
    Asleep,
    MostlyAsleep,
    Running,
    Unknown,
}

impl RunState {
    /// What `owner` did, on the host of `device`.
    pub fn of(device: &DeviceView, owner: &Owner) -> Self {
        let earlier = device.snapshot.earlier.as_ref();
        let before = earlier.and_then(|sample| sample.process(owner));
        let both = before.zip(device.snapshot.sample.process(owner));
        let Some((before, now)) = both.filter(|(a, b)| a.start_ticks == b.start_ticks) else {
            return Self::Unknown;
        };
        let throughout = |test: fn(&Process) -> bool| test(before) && test(now);
        let used = now.cpu_ms.zip(before.cpu_ms);
        let busy = device.interval().as_millis() as f64 * BUSY_CPU_SHARE;
        match used.map(|(now, before)| now.saturating_sub(before)) {
            // A tracer stops its process at each system call, and lets it run between them.
            Some(0) | None if throughout(|it| it.state == ProcessState::Stopped) => Self::Stopped,
            _ if throughout(|it| it.frozen) => Self::Frozen,
            Some(0) if throughout(|it| it.state == ProcessState::Sleeping) => Self::Asleep,
            Some(used) if (used as f64) < busy && !throughout(is_runnable) => Self::MostlyAsleep,
            Some(_) => Self::Running,
            None => Self::Unknown,
        }
    }

    /// Whether something outside it keeps it from running.
    pub fn is_halted(self) -> bool {
        matches!(self, Self::Stopped | Self::Frozen)
    }
}

fn is_runnable(process: &Process) -> bool {
    process.state == ProcessState::Running
}

/// Why completions are not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnpolledReason {
    /// The owner is stopped or frozen.
    Halted,
    /// It sleeps on the CQ's channel, which has no event for them and will get none.
    MissedWakeup,
    /// It does something else, while messages wait.
    Elsewhere,
    /// It does something else, and whether they are messages is unknown.
    Unclear,
}

/// A CQ of a live QP, from which nothing was taken between the samples.
#[derive(Clone, Copy)]
pub struct Unattended<'a> {
    pub cq: View<'a, Cq>,
    /// How many completions it held throughout.
    pub completions: u64,
    pub run_state: RunState,
    pub reason: UnpolledReason,
}

#[derive(Default)]
struct CqUsers {
    live: bool,
    sends: bool,
    receives: bool,
    /// Whether any that receive are of a connected type.
    has_connections: bool,
    /// A bound on the completions that came between the samples.
    completions: u64,
}

/// The unattended CQs of `device`, in order.
///
/// Completions of sends alone do not count while the owner runs: many programs leave those until
/// the send queue is short of room. Nor do datagrams, if it takes messages from connections: UCX
/// only sets those up by datagram, and leaves the rest to a thread that may be late.
pub fn unattended<'a>(device: &'a DeviceView<'a>) -> Vec<Unattended<'a>> {
    let mut users = HashMap::<u32, CqUsers>::new();
    let mut connected = HashSet::new();
    for qp in device.all::<Qp>() {
        if qp.is_connected() && (qp.now.srq.is_some() || qp.now.receive_queue.depth() > Some(0)) {
            connected.insert(&qp.object.owner);
        }
        let (sent, received) = completions_at_most(qp).unwrap_or((u64::MAX, u64::MAX));
        for (cq, is_send, count) in [
            (qp.now.send_cq, true, sent),
            (qp.now.receive_cq, false, received),
        ] {
            let Some(cq) = cq else { continue };
            let users = users.entry(cq).or_default();
            users.live |= matches!(qp.state(), QpState::Rtr | QpState::Rts | QpState::Sqd);
            users.sends |= is_send;
            users.receives |= !is_send;
            users.has_connections |= !is_send && !qp.object.qp_type.is_datagram();
            users.completions = users.completions.saturating_add(count);
        }
    }
    let cqs = device.all::<Cq>().filter(|cq| !cq.object.owner.is_kernel());
    cqs.filter_map(|cq| {
        let users = users.get(&cq.object.id).filter(|users| users.live)?;
        let is_aside = !users.has_connections && connected.contains(&cq.object.owner);
        judge(cq, users).filter(|it| !is_aside || it.reason < UnpolledReason::Elsewhere)
    })
    .collect()
}

fn judge<'a>(cq: View<'a, Cq>, users: &CqUsers) -> Option<Unattended<'a>> {
    let (before, now) = (cq.earlier?.1, cq.now);
    let fill = before.queue.fill.filter(|fill| fill.depth > 0)?;
    let run_state = RunState::of(cq.device, &cq.object.owner);
    // A busy ring can go exactly round.
    let lapped = users.completions > fill.capacity && !run_state.is_halted();
    if before.queue.indexes?.1 != now.queue.indexes?.1 || lapped {
        return None;
    }
    let has_receives = match before.completions.receives {
        Some(count) => Some(count > 0),
        None => (users.sends != users.receives).then_some(users.receives),
    };
    let unwoken = |facts: &SharedQueueFacts| match facts.completions.armed {
        Some(Armed::Next) => is_slept_on(facts, run_state),
        Some(Armed::No) => has_receives == Some(true) && is_slept_on(facts, run_state),
        // Leaving unsolicited completions until a solicited one comes is what that is for.
        Some(Armed::Solicited) | None => false,
    };
    let reason = match has_receives {
        _ if run_state.is_halted() => UnpolledReason::Halted,
        _ if unwoken(before) && unwoken(now) => UnpolledReason::MissedWakeup,
        Some(true) => UnpolledReason::Elsewhere,
        Some(false) => return None,
        None => UnpolledReason::Unclear,
    };
    Some(Unattended {
        cq,
        completions: fill.depth,
        run_state,
        reason,
    })
}

/// Whether a CQ's owner waits for an event on its channel, and does little else.
pub fn is_slept_on(cq: &SharedQueueFacts, run_state: RunState) -> bool {
    let channel = cq.completions.channel.filter(|it| !it.has_events);
    channel.is_some_and(|channel| match run_state {
        RunState::Asleep => channel.has_sleeper || channel.is_watched,
        RunState::MostlyAsleep | RunState::Unknown => channel.has_sleeper,
        RunState::Stopped | RunState::Frozen | RunState::Running => false,
    })
}
