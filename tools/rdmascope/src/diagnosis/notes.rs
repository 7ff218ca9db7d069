// SPDX-License-Identifier: GPL-2.0

//! What a diagnosis could not see, and what it saw and let pass.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use serde::Serialize;

use super::doubt::Doubt;
use super::finding::Finding;
use super::scope::Scope;
use crate::model::{Qp, QpState, QpView, Snapshot, Topic};
use crate::text::plural;
use crate::world::inference::owners_of_unlisted_queues;
use crate::world::subject::Entity;
use crate::world::World;
use crate::world::{counters, progress};

/// Beyond this, snapshots of two hosts may well show different runs of a program.
const MAX_SKEW: Duration = Duration::from_secs(60);
/// How many of the addresses that have no snapshot are named.
const MOST_ABSENT: usize = 16;
/// The note for filters that select no living owner.
pub const NOBODY_CHOSEN: &str = "no owner of a queue passes the filters";

#[derive(Serialize)]
#[serde(transparent)]
pub struct Note {
    pub text: String,
    /// Whether there is nothing to do about it, so that it is shown only on request.
    #[serde(skip)]
    pub is_detail: bool,
}

impl Note {
    pub fn detail(text: String) -> Self {
        Self {
            text,
            is_detail: true,
        }
    }
}

impl<T: Into<String>> From<T> for Note {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            is_detail: false,
        }
    }
}

pub(super) fn gather<'a: 'f, 'f>(
    world: &World<'a>,
    scope: &Scope,
    doubt: Doubt,
    findings: impl Iterator<Item = &'f Finding<'a>>,
) -> Vec<Note> {
    let window = world.window;
    let chosen = |qp: &QpView| scope.includes(&(*qp).into());
    let observations = findings.flat_map(Finding::observations);
    let named: HashSet<_> = observations.map(|seen| seen.subject.key()).collect();
    let (mut notes, mut details) = (Vec::<String>::new(), Vec::new());
    if window.is_set {
        notes.extend(absent_hosts(world, window.all::<Qp>().filter(chosen)));
    }
    notes.extend(skew(window.snapshots));
    if window.snapshots.iter().any(|it| it.host.redacted.is_some()) {
        notes.push("names, keys and addresses are stand-ins, from `snapshot --redact`".into());
    }
    for device in &window.devices {
        let hidden = || {
            let qps = device.all::<Qp>().filter(chosen);
            qps.filter(|qp| !qp.shows_its_queues())
        };
        let (label, count) = (&device.label, hidden().count() as u64);
        details.extend((count > 0).then(|| {
            let qps = plural(count, "QP");
            format!("{label}: only the state of {qps} was checked, with any PSNs and counters, and no work request")
        }));
        let is_closed =
            |&qp: &QpView| qp.state() == QpState::Err && !named.contains(&Entity::from(qp).key());
        let count = hidden().filter(is_closed).count() as u64;
        details.extend((count > 0).then(|| {
            let qps = plural(count, "QP");
            format!("{label}: {qps} in ERR, which is also how a connection that was closed looks")
        }));
        let interface = device.quirks.unlisted_queues.unwrap_or_default();
        let owners = owners_of_unlisted_queues(device);
        details.extend(owners.first().map(|owner| {
            let who = match (device.snapshot.sample.describe(owner), owners.len() - 1) {
                (owner, 0) => format!("{owner} has"),
                (owner, more) => format!("{owner} and {more} more have"),
            };
            format!(
                "{label}: {who} a PD and no listed connection; queues that are made through \
                 {interface}, as UCX's are, cannot be listed"
            )
        }));
        for port in &device.now.device.ports {
            let full = counters::saturated(port);
            details.extend(
                full.map(|name| {
                    format!("{label}: port {}'s {name} is at its maximum", port.number)
                }),
            );
        }
    }
    let interval = window.devices.iter().map(|it| it.interval()).min();
    notes.extend(interval.filter(|&it| it < doubt.for_timeouts).map(|_| {
        let seconds = doubt.for_timeouts.as_secs() + 1;
        format!("connections stand still; with their ACK timeout, it takes --interval {seconds} to tell whether they are retrying")
    }));
    notes.extend(window.undecodable_records());
    notes.extend(scope.matches_nothing().then(|| NOBODY_CHOSEN.into()));

    let count = |test: &dyn Fn(QpView) -> bool| {
        let qps = window
            .all::<Qp>()
            .filter(chosen)
            .filter(|&qp| qp.shows_its_queues() && test(qp));
        let count = qps
            .filter(|&qp| !named.contains(&Entity::from(qp).key()))
            .count();
        (count > 0).then(|| plural(count as u64, "QP"))
    };
    details.extend(
        count(&|qp| qp.state() == QpState::Err && !world.was_rejected(qp))
            .map(|qps| format!("{qps} in ERR at the owner's request, as after a disconnect")),
    );
    notes.extend(
        count(&|qp| progress::sends_stand_still(qp) == Some(true)).map(|qps| {
            format!("{qps} made no progress but may only be slow; a longer --interval will tell")
        }),
    );
    let halted = window
        .all::<Qp>()
        .filter(chosen)
        .filter_map(|qp| halted_owner(world, qp));
    notes.extend(halted.filter(|it| !named.contains(&it.key())).map(|owner| {
        format!(
            "{owner} is stopped or frozen and has connections, but no one was seen to wait for it"
        )
    }));
    let notes = notes
        .into_iter()
        .map(Note::from)
        .chain(omissions(window.snapshots));
    notes.chain(details.into_iter().map(Note::detail)).collect()
}

/// The owner of `qp`, once, if it is halted with nothing to poll, and not connected only to itself.
fn halted_owner<'a>(world: &World<'a>, qp: QpView<'a>) -> Option<Entity<'a>> {
    let owner = world.owners.of_qp(qp);
    let is_own = |peer| std::ptr::eq(world.owners.of_qp(peer), owner);
    (owner.run_state.is_halted()
        && owner.unattended.is_empty()
        && owner.connections?.0.is(qp)
        && !world.peers.peer_of(qp).is_some_and(is_own))
    .then(|| Entity::owner(qp.device, &qp.object.owner))
}

/// The addresses that `qps` are connected to, and that no snapshot has.
fn absent_hosts<'a>(world: &World, qps: impl Iterator<Item = QpView<'a>>) -> Option<String> {
    let gids = qps.filter_map(|qp| qp.now.path.destination);
    let absent = BTreeSet::from_iter(gids.filter(|&gid| !world.peers.is_in_view(gid)));
    let named = absent.iter().take(MOST_ABSENT);
    let mut named = Vec::from_iter(named.map(|gid| gid.to_canonical().to_string()));
    let more = absent.len() - named.len();
    named.extend((more > 0).then(|| format!("and {more} more")));
    (!named.is_empty()).then(|| {
        let named = named.join(", ");
        format!("hosts may be missing from the set: QPs are connected to {named}")
    })
}

fn omissions(snapshots: &[Snapshot]) -> Vec<Note> {
    let mut notes = Vec::new();
    for snapshot in snapshots {
        if snapshots.len() > 1 && snapshot.sample.devices.is_empty() {
            let host = &snapshot.host.name;
            notes.push(format!("{host}: nothing was checked, since it had no RDMA device").into());
        }
        for omission in &snapshot.omitted {
            if matches!(
                omission.topic,
                Topic::Objects
                    | Topic::Raw
                    | Topic::Ports
                    | Topic::Devices
                    | Topic::Probes
                    | Topic::Clues
            ) {
                let text = match snapshots.len() {
                    1 => omission.message.clone(),
                    _ => format!("{}: {}", snapshot.host.name, omission.message),
                };
                // What is blind for want of records or probes is in the coverage.
                let is_detail =
                    omission.permanent || matches!(omission.topic, Topic::Raw | Topic::Probes);
                notes.push(Note { text, is_detail });
            }
        }
    }
    notes
}

fn skew(snapshots: &[Snapshot]) -> Option<String> {
    let times = || snapshots.iter().map(|snapshot| snapshot.sample.time_ns);
    let skew = Duration::from_nanos(times().max()? - times().min()?);
    (skew > MAX_SKEW).then(|| {
        format!(
            "the snapshots are {} apart by their hosts' clocks; QPs may have come and gone between",
            humantime::format_duration(Duration::from_secs(skew.as_secs()))
        )
    })
}
