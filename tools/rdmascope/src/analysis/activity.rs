// SPDX-License-Identifier: GPL-2.0

//! What moves and what grows from one sample to the next: the numbers behind `top`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::progress::{self, Moment};
use super::select::OwnerFilter;
use super::usage::{self, Counts, Usage};
use crate::model::{
    Cq, DeviceView, Fill, HasFacts, ObjectKind, Owner, Qp, QpState, QpView, Sample, Srq, View,
    Window,
};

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
    pub change: BTreeMap<ObjectKind, i64>,
    /// The counts that keep rising: likely leaks.
    pub growing: Vec<ObjectKind>,
}

/// One QP, CQ or SRQ.
#[derive(Debug, Serialize)]
pub struct QueueActivity<'a> {
    /// Its device.
    pub device: &'a str,
    /// Its kind.
    pub kind: ObjectKind,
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
    fn new<T: HasFacts>(View { device, object, .. }: View<'a, T>) -> Self {
        Self {
            device: &device.now.device.name,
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
    rises: [u32; ObjectKind::ALL.len()],
    quiet: [u32; ObjectKind::ALL.len()],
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
        for kind in ObjectKind::ALL {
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

    fn growing(&self) -> Vec<ObjectKind> {
        let kinds = ObjectKind::ALL.into_iter();
        kinds
            .filter(|&kind| self.rises[kind as usize] >= RISES)
            .collect()
    }
}

/// The course of each owner's counts over a series of samples of one host.
#[derive(Default)]
pub struct Trends(BTreeMap<Identity, Trend>);

/// An owner and its process's start, so that a reused pid begins afresh.
type Identity = (Owner, Option<u64>);

fn identity(window: &Window, owner: &Owner) -> Identity {
    (owner.clone(), window.process(owner).map(|p| p.start_ticks))
}

impl Trends {
    /// Takes in the latest sample of `window`.
    pub fn observe(&mut self, window: &Window) {
        let trends = usage::by_owner(window).into_iter().map(|(owner, usage)| {
            let key = identity(window, owner);
            let known = self.0.get(&key).copied();
            let mut trend = known.unwrap_or(Trend::starting_at(usage.objects));
            trend.observe(usage.objects);
            (key, trend)
        });
        self.0 = trends.collect();
    }

    /// The state of the owners that `filter` accepts. `window` ends with `sample`, the last observed.
    pub fn frame<'a>(
        &self,
        window: &'a Window<'a>,
        sample: &Sample,
        filter: &OwnerFilter,
    ) -> Frame<'a> {
        let mut owners = self.owners(window);
        owners.retain(|row| filter.matches(sample, row.owner));
        owners.sort_by_key(|row| {
            std::cmp::Reverse((!row.growing.is_empty(), row.usage.objects.total()))
        });
        let queues = window.devices.iter().flat_map(queues);
        let mut queues: Vec<_> = queues
            .filter(|row| filter.matches(sample, row.owner))
            .collect();
        queues.sort_by_key(|row| std::cmp::Reverse((row.backlog(), row.rate())));
        Frame {
            time_ns: sample.time_ns,
            owners,
            queues,
        }
    }

    fn owners<'a>(&self, window: &Window<'a>) -> Vec<OwnerActivity<'a>> {
        let rows = usage::by_owner(window).into_iter().map(|(owner, usage)| {
            let trend = self
                .0
                .get(&identity(window, owner))
                .copied()
                .unwrap_or_default();
            let change = |kind| (kind, trend.last[kind] as i64 - trend.first[kind] as i64);
            OwnerActivity {
                owner,
                name: window.process(owner).map(|process| process.name.as_str()),
                usage,
                change: ObjectKind::ALL.map(change).into(),
                growing: trend.growing(),
            }
        });
        rows.collect()
    }
}

fn per_second(qp: QpView, packets: fn(Moment, Moment) -> Option<u32>) -> Option<u64> {
    let before = qp
        .earlier
        .filter(|(before, _)| before.owner == qp.object.owner)?;
    let seconds = qp.device.interval().as_secs_f64();
    // Rounded up, so that only a queue that has not moved at all shows 0.
    let rate = (f64::from(packets(before, (qp.object, qp.now))?) / seconds).ceil();
    (seconds > 0.0).then_some(rate as u64)
}

fn queues<'a>(device: &'a DeviceView<'a>) -> impl Iterator<Item = QueueActivity<'a>> {
    let qps = device.all::<Qp>().map(|qp| QueueActivity {
        state: Some(qp.state()),
        send: qp.now.send_queue.fill,
        receive: qp.now.receive_queue.fill,
        sent_per_second: per_second(qp, progress::packets_sent),
        received_per_second: per_second(qp, progress::packets_received),
        ..QueueActivity::new(qp)
    });
    let cqs = device.all::<Cq>().map(|cq| QueueActivity {
        completions: cq.now.queue.fill,
        ..QueueActivity::new(cq)
    });
    let srqs = device.all::<Srq>().map(|srq| QueueActivity {
        receive: srq.now.queue.fill,
        ..QueueActivity::new(srq)
    });
    // Without its depth there is nothing to say about a CQ or an SRQ.
    qps.chain(
        cqs.chain(srqs)
            .filter(|row| row.completions.or(row.receive).is_some()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(mr_counts: impl IntoIterator<Item = u64>) -> bool {
        let mut trend = Trend::default();
        for count in mr_counts {
            let mut counts = Counts::default();
            counts[ObjectKind::Mr] = count;
            trend.observe(counts);
        }
        trend.growing() == [ObjectKind::Mr]
    }

    #[test]
    fn only_a_count_that_keeps_rising_is_growing() {
        assert!(grows([1, 2, 2, 2, 3]));
        assert!(!grows([500, 500, 500, 500]), "one burst");
        assert!(!grows([1, 2, 3, 2, 3, 4]), "it fell");
        assert!(!grows([1, 2].into_iter().chain([3; 31])), "it settled");
    }
}
