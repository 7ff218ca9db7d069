// SPDX-License-Identifier: GPL-2.0

//! How much of a span of time one host's history has seen.

use std::collections::BTreeSet;

use super::coverage::{BlindSpot, Coverage};
use crate::model::{Event, EventKind, Recording};
use crate::text::{plural, span, time};

/// A shorter time without a recorder, as when one is restarted, is not told of.
const LEAST_GAP_NS: u64 = 2_000_000_000;
const MOST_GAPS: usize = 4;
const CHECK: &str = "history";

/// What probes would have watched, or how many if they are more than a few.
pub fn name_few(unwatched: &[String]) -> String {
    match unwatched.len() {
        ..=2 => unwatched.join(", "),
        count => format!("{count} kernel functions"),
    }
}

/// It is shown the events of one host, in order.
pub struct Span {
    pub host: String,
    label: String,
    since_ns: u64,
    /// Up to when all is accounted for.
    seen_to_ns: u64,
    gaps: Vec<(u64, u64)>,
    lost: u64,
    /// How long modules have been without their probes.
    unattached_ns: u64,
    /// The reason, whether it can be cured, and what was not watched for it.
    unwatched: BTreeSet<(String, bool, String)>,
    damage: Vec<String>,
    is_noted: bool,
    /// How many events fell in the span.
    pub events: u64,
}

impl Span {
    pub fn new(host: &str, since_ns: u64) -> Self {
        Self {
            host: host.into(),
            label: format!("the past of {host}"),
            since_ns,
            seen_to_ns: since_ns,
            gaps: Vec::new(),
            lost: 0,
            unattached_ns: 0,
            unwatched: BTreeSet::new(),
            damage: Vec::new(),
            is_noted: false,
            events: 0,
        }
    }

    /// Takes the next event, which `is_first` of what is left of its `recording`, or not.
    pub fn see(&mut self, event: &Event, recording: &Recording, is_first: bool) {
        let at = event.at.time_ns;
        if is_first {
            self.unrecorded_to(at);
            self.is_noted = false;
        }
        self.seen_to_ns = self.seen_to_ns.max(at);
        if at < self.since_ns {
            return;
        }
        self.events += 1;
        match event.what {
            EventKind::Lost { count } => self.lost = self.lost.saturating_add(count),
            EventKind::ProbesAttached { span_ns } => {
                self.unattached_ns = self.unattached_ns.saturating_add(span_ns)
            }
            _ => {}
        }
        self.note_unwatched(recording);
    }

    /// Says that `recording` goes on to this moment.
    pub fn note_unwatched(&mut self, recording: &Recording) {
        if !std::mem::replace(&mut self.is_noted, true) {
            let all = recording.unwatched.iter().cloned();
            self.unwatched
                .extend(all.map(|it| (it.message, !it.permanent, it.unwatched)));
        }
    }

    /// Says that nothing is known from the last event to `time_ns`.
    pub fn unrecorded_to(&mut self, time_ns: u64) {
        if time_ns.saturating_sub(self.seen_to_ns) >= LEAST_GAP_NS {
            self.gaps.push((self.seen_to_ns, time_ns));
        }
    }

    pub fn damaged(&mut self, damage: impl IntoIterator<Item = String>) {
        self.damage.extend(damage);
    }

    pub fn coverage(&self) -> Coverage<'_> {
        let spot = |missing: &str, objects, reason, curable| BlindSpot {
            check: CHECK,
            objects,
            missing: missing.into(),
            reason,
            curable,
            unwatched: Vec::new(),
        };
        let latest = self
            .gaps
            .iter()
            .skip(self.gaps.len().saturating_sub(MOST_GAPS));
        let mut blind = Vec::from_iter(latest.map(|&(from, to)| {
            let reason = format!("nothing is recorded from {} to {}", time(from), time(to));
            spot("events", 0, reason, true)
        }));
        blind.extend((self.lost > 0).then(|| {
            let reason = format!("lost or dropped: {}", plural(self.lost, "event"));
            spot("events", self.lost, reason, true)
        }));
        blind.extend(
            self.damage
                .iter()
                .map(|it| spot("events", 0, it.clone(), true)),
        );
        blind.extend((self.unattached_ns > 0).then(|| {
            let reason = format!(
                "a module that was loaded late had no probes for up to {}",
                span(self.unattached_ns)
            );
            spot("probes", 0, reason, true)
        }));
        let unwatched = Vec::from_iter(&self.unwatched);
        blind.extend(unwatched.chunk_by(|a, b| a.0 == b.0).map(|alike| {
            let what = Vec::from_iter(alike.iter().map(|it| it.2.clone()));
            let reason = format!("no probe watched {}: {}", name_few(&what), alike[0].0);
            BlindSpot {
                unwatched: what,
                ..spot("probes", alike.len() as u64, reason, alike[0].1)
            }
        }));
        let advice = "keep `rdmascope record` running, or start the job with `rdmascope run`";
        Coverage {
            host: &self.host,
            device: "",
            label: &self.label,
            checked: Vec::from_iter(blind.is_empty().then_some(CHECK)),
            step: (self.events == 0 && !self.gaps.is_empty()).then(|| advice.into()),
            blind,
        }
    }
}
