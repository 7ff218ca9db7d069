// SPDX-License-Identifier: GPL-2.0

//! What moves and what grows from one sample to the next: the numbers behind `top`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{Device, Kind, Object, Owner, Qp, QpState, Sample};
use crate::queues::Fill;
use crate::select::OwnerFilter;
use crate::usage::{self, Counts, Usage};

/// A count is growing once it has risen this often without falling,
const RISES: u32 = 3;
/// and until it has stood still for this many samples.
const QUIET_SAMPLES: u32 = 30;

/// The state at one sample, against those before it.
#[derive(Debug, Serialize)]
pub struct Frame<'a> {
    /// When the sample was taken, in nanoseconds since the Unix epoch.
    pub time_ns: u64,
    /// The owners: growing ones first, then those with the most objects.
    pub owners: Vec<OwnerActivity<'a>>,
    /// The QPs, CQs and SRQs: those with the most work waiting first, then the fastest.
    pub queues: Vec<QueueActivity<'a>>,
}

/// What an owner holds, and how that has changed.
#[derive(Debug, Serialize)]
pub struct OwnerActivity<'a> {
    /// The owner.
    pub owner: &'a Owner,
    /// Its name, if it is a process.
    pub name: Option<&'a str>,
    /// What it holds.
    #[serde(flatten)]
    pub usage: Usage,
    /// How each count has changed since the owner was first seen.
    pub change: BTreeMap<Kind, i64>,
    /// The counts that keep rising: likely leaks.
    pub growing: Vec<Kind>,
}

/// One QP, CQ or SRQ.
#[derive(Debug, Serialize)]
pub struct QueueActivity<'a> {
    /// Its device.
    pub device: &'a str,
    /// Its kind.
    pub kind: Kind,
    /// Its id.
    pub id: u32,
    /// Its owner.
    pub owner: &'a Owner,
    /// A QP's state.
    pub state: Option<QpState>,
    /// A QP's send queue.
    pub send: Option<Fill>,
    /// A QP's receive queue, or an SRQ.
    pub receive: Option<Fill>,
    /// A CQ's completions.
    pub completions: Option<Fill>,
    /// Packets that a QP has sent, a second.
    pub sent_per_second: Option<u64>,
    /// Packets that it has received.
    pub received_per_second: Option<u64>,
}

impl<'a> QueueActivity<'a> {
    fn new<T: Object>(device: &'a Device, object: &'a T) -> Self {
        Self {
            device: &device.name,
            kind: T::KIND,
            id: object.id(),
            owner: object.owner(),
            state: None,
            send: None,
            receive: None,
            completions: None,
            sent_per_second: None,
            received_per_second: None,
        }
    }

    /// Sends and completions that wait. Posted receives are room, not work.
    pub fn backlog(&self) -> u64 {
        self.send.or(self.completions).map_or(0, |fill| fill.depth)
    }

    /// Packets a second, both ways.
    pub fn rate(&self) -> u64 {
        let sent = self.sent_per_second.unwrap_or(0);
        sent.saturating_add(self.received_per_second.unwrap_or(0))
    }
}

/// The course of one owner's counts.
#[derive(Clone, Copy, Default)]
struct Trend {
    first: Counts,
    last: Counts,
    rises: [u32; Kind::ALL.len()],
    quiet: [u32; Kind::ALL.len()],
}

impl Trend {
    fn starting_at(counts: Counts) -> Self {
        Self {
            first: counts,
            last: counts,
            ..Self::default()
        }
    }

    fn observe(&mut self, counts: Counts) {
        for kind in Kind::ALL {
            let (rises, quiet) = (
                &mut self.rises[kind as usize],
                &mut self.quiet[kind as usize],
            );
            (*rises, *quiet) = match counts[kind].cmp(&self.last[kind]) {
                std::cmp::Ordering::Greater => (rises.saturating_add(1), 0),
                std::cmp::Ordering::Equal if *quiet + 1 < QUIET_SAMPLES => (*rises, *quiet + 1),
                _ => (0, 0),
            };
        }
        self.last = counts;
    }

    fn growing(&self) -> Vec<Kind> {
        let kinds = Kind::ALL.into_iter();
        kinds
            .filter(|&kind| self.rises[kind as usize] >= RISES)
            .collect()
    }
}

/// Follows a series of samples.
#[derive(Default)]
pub struct Monitor {
    earlier: Option<Sample>,
    latest: Sample,
    /// Keyed with a process's start, so that a reused pid begins afresh.
    trends: BTreeMap<(Owner, Option<u64>), Trend>,
}

fn trend_key(sample: &Sample, owner: &Owner) -> (Owner, Option<u64>) {
    (owner.clone(), sample.process(owner).map(|p| p.start_ticks))
}

impl Monitor {
    /// Begins with `sample`.
    pub fn new(sample: Sample) -> Self {
        let mut monitor = Self::default();
        monitor.observe(sample);
        monitor.earlier = None;
        monitor
    }

    /// Takes in the next sample.
    pub fn observe(&mut self, sample: Sample) {
        let trends = usage::by_owner(&sample).into_iter().map(|(owner, usage)| {
            let key = trend_key(&sample, owner);
            let known = self.trends.get(&key).copied();
            let mut trend = known.unwrap_or(Trend::starting_at(usage.objects));
            trend.observe(usage.objects);
            (key, trend)
        });
        self.trends = trends.collect();
        self.earlier = Some(std::mem::replace(&mut self.latest, sample));
    }

    /// The latest sample.
    pub fn sample(&self) -> &Sample {
        &self.latest
    }

    /// The latest state of the owners that `filter` accepts.
    pub fn frame(&self, filter: &OwnerFilter) -> Frame<'_> {
        let sample = &self.latest;
        let mut owners = self.owners();
        owners.retain(|row| filter.matches(sample, row.owner));
        owners.sort_by_key(|row| {
            std::cmp::Reverse((!row.growing.is_empty(), row.usage.objects.total()))
        });
        let mut queues: Vec<_> = sample.devices.iter().flat_map(|d| self.queues(d)).collect();
        queues.retain(|row| filter.matches(sample, row.owner));
        queues.sort_by_key(|row| std::cmp::Reverse((row.backlog(), row.rate())));
        Frame {
            time_ns: sample.time_ns,
            owners,
            queues,
        }
    }

    fn owners(&self) -> Vec<OwnerActivity<'_>> {
        let sample = &self.latest;
        let rows = usage::by_owner(sample).into_iter().map(|(owner, usage)| {
            let trend = &self.trends[&trend_key(sample, owner)];
            let change = |kind| (kind, trend.last[kind] as i64 - trend.first[kind] as i64);
            OwnerActivity {
                owner,
                name: sample.process(owner).map(|process| process.name.as_str()),
                usage,
                change: Kind::ALL.map(change).into(),
                growing: trend.growing(),
            }
        });
        rows.collect()
    }

    fn queues<'a>(&'a self, device: &'a Device) -> impl Iterator<Item = QueueActivity<'a>> {
        let per_second = move |qp: &Qp, packets: fn(&Qp, &Qp) -> Option<u32>| {
            let earlier = self.earlier.as_ref()?;
            let before = &earlier
                .devices
                .iter()
                .find(|d| d.index == device.index)?
                .qps;
            let before = &before[before.binary_search_by_key(&qp.key(), Qp::key).ok()?];
            let seconds = self.latest.since(earlier).as_secs_f64();
            // Rounded up, so that only a queue that has not moved at all shows 0.
            let rate = (f64::from(packets(qp, before)?) / seconds).ceil();
            (before.owner == qp.owner && seconds > 0.0).then_some(rate as u64)
        };
        let qps = device.qps.iter().map(move |qp| QueueActivity {
            state: Some(qp.state),
            send: qp.send_fill(),
            receive: qp.receive_fill(),
            sent_per_second: per_second(qp, Qp::sent_since),
            received_per_second: per_second(qp, Qp::received_since),
            ..QueueActivity::new(device, qp)
        });
        let cqs = device.cqs.iter().map(|cq| QueueActivity {
            completions: cq.fill(),
            ..QueueActivity::new(device, cq)
        });
        let srqs = device.srqs.iter().map(|srq| QueueActivity {
            receive: srq.fill(),
            ..QueueActivity::new(device, srq)
        });
        // Without its depth there is nothing to say about a CQ or an SRQ.
        qps.chain(
            cqs.chain(srqs)
                .filter(|row| row.completions.or(row.receive).is_some()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(mr_counts: impl IntoIterator<Item = u64>) -> bool {
        let mut trend = Trend::default();
        for count in mr_counts {
            let mut counts = Counts::default();
            counts[Kind::Mr] = count;
            trend.observe(counts);
        }
        trend.growing() == [Kind::Mr]
    }

    #[test]
    fn only_a_count_that_keeps_rising_is_growing() {
        assert!(grows([1, 2, 2, 2, 3]));
        assert!(!grows([500, 500, 500, 500]), "one burst");
        assert!(!grows([1, 2, 3, 2, 3, 4]), "it fell");
        assert!(!grows([1, 2].into_iter().chain([3; 31])), "it settled");
    }
}
