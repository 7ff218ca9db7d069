// SPDX-License-Identifier: GPL-2.0

//! What moves and what grows from one sample to the next: the numbers behind `top`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::inactive::{InactiveOwners, Inactivity};
use super::leaks::CountHistory;
use super::rates::{RetryHistory, RetryRates, Throughput};
use super::usage::{self, Counts, Usage};
use crate::model::{
    Cq, DeviceView, Fill, HasFacts, ObjectKind, Owner, Qp, QpState, QpView, Sample, Srq, View,
    Window,
};
use crate::world::counters;
use crate::world::progress::{self, QpReading};
use crate::world::select::OwnerFilter;

/// The state at one sample, against those before it.
#[derive(Debug, Serialize)]
pub struct Frame<'a> {
    /// When the sample was taken, in nanoseconds since the Unix epoch.
    pub time_ns: u64,
    /// The devices, the busiest first.
    pub devices: Vec<DeviceActivity<'a>>,
    /// The owners: growing ones first, then stalled ones, then those with the most objects.
    pub owners: Vec<OwnerActivity<'a>>,
    /// The QPs, CQs and SRQs: those with the most work waiting first, then the fastest.
    pub queues: Vec<QueueActivity<'a>>,
}

/// What a device carries, for all its owners.
#[derive(Debug, Serialize)]
pub struct DeviceActivity<'a> {
    pub device: &'a str,
    #[serde(flatten)]
    pub throughput: Throughput,
    /// Whether it carried so many packets that a QP's PSNs may have gone all the way round.
    pub psns_may_lap: bool,
}

#[derive(Debug, Serialize)]
pub struct OwnerActivity<'a> {
    pub owner: &'a Owner,
    pub name: Option<&'a str>,
    #[serde(flatten)]
    pub usage: Usage,
    /// How each count has changed since the owner was first seen.
    pub change: BTreeMap<ObjectKind, i64>,
    /// The counts whose low-water mark keeps rising: likely leaks.
    pub growing: Vec<ObjectKind>,
    #[serde(flatten)]
    pub throughput: Throughput,
    pub stalled: Option<Inactivity>,
}

impl OwnerActivity<'_> {
    pub fn needs_a_look(&self) -> bool {
        !self.growing.is_empty() || self.stalled.is_some()
    }
}

/// One QP, CQ or SRQ.
#[derive(Debug, Serialize)]
pub struct QueueActivity<'a> {
    pub device: &'a str,
    pub kind: ObjectKind,
    pub id: u32,
    pub owner: &'a Owner,
    /// A QP's state.
    pub state: Option<QpState>,
    pub send: Option<Fill>,
    /// A QP's receive queue, or an SRQ.
    pub receive: Option<Fill>,
    /// A CQ's completions.
    pub completions: Option<Fill>,
    /// Packets that a QP has sent, a second.
    pub sent_per_second: Option<u64>,
    /// Packets that a QP has received, a second.
    pub received_per_second: Option<u64>,
    #[serde(flatten)]
    pub throughput: Throughput,
    pub retries_per_second: Option<RetryRates>,
    /// Their total in each of the last intervals, the latest last. Empty if all are 0.
    pub retry_history: Vec<u64>,
    pub stalled: Option<Inactivity>,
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
            throughput: Throughput::default(),
            retries_per_second: None,
            retry_history: Vec::new(),
            stalled: None,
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

struct Trend {
    first: Counts,
    histories: [CountHistory; ObjectKind::ALL.len()],
}

impl Trend {
    fn growing(&self) -> Vec<ObjectKind> {
        let kinds = ObjectKind::ALL.into_iter();
        kinds
            .filter(|&kind| self.histories[kind as usize].is_growing())
            .collect()
    }
}

/// The history of each owner's counts and each QP's retries, over a series of samples of one host.
#[derive(Default)]
pub struct Trends {
    owners: BTreeMap<Identity, Trend>,
    retries: RetryHistory,
}

/// An owner and its process's start, so that a reused pid begins afresh.
type Identity = (Owner, Option<u64>);

fn identity(window: &Window, owner: &Owner) -> Identity {
    (owner.clone(), window.process(owner).map(|p| p.start_ticks))
}

impl Trends {
    pub fn observe<'a>(&mut self, window: &'a Window<'a>) {
        let mut known = std::mem::take(&mut self.owners);
        for (owner, usage) in usage::by_owner(window) {
            let key = identity(window, owner);
            let mut trend = known.remove(&key).unwrap_or_else(|| Trend {
                first: usage.objects,
                histories: Default::default(),
            });
            for kind in ObjectKind::ALL {
                trend.histories[kind as usize].observe(usage.objects[kind]);
            }
            self.owners.insert(key, trend);
        }
        self.retries.observe(window);
    }

    /// The state of the owners that `filter` accepts. `window` ends with `sample`, the last observed.
    pub fn frame<'a>(
        &self,
        window: &'a Window<'a>,
        sample: &Sample,
        stalls: &InactiveOwners,
        filter: &OwnerFilter,
    ) -> Frame<'a> {
        let devices = window.devices.iter().map(|device| DeviceActivity {
            device: &device.now.device.name,
            throughput: Throughput::of_device(device),
            psns_may_lap: psns_may_lap(device),
        });
        let mut devices = Vec::from_iter(devices);
        devices.sort_by_key(|row| Reverse(row.throughput.total()));
        let mut owners = self.owners(window, stalls);
        owners.retain(|row| filter.matches(sample, row.owner));
        owners.sort_by_key(|row| {
            Reverse((
                !row.growing.is_empty(),
                row.needs_a_look(),
                row.usage.objects.total(),
            ))
        });
        let queues = window
            .devices
            .iter()
            .flat_map(|it| queues(it, &self.retries));
        let mut queues: Vec<_> = queues
            .filter(|row| filter.matches(sample, row.owner))
            .map(|row| QueueActivity {
                stalled: stalls.of(row.owner),
                ..row
            })
            .collect();
        queues.sort_by_key(|row| Reverse((row.backlog(), row.rate())));
        Frame {
            time_ns: sample.time_ns,
            devices,
            owners,
            queues,
        }
    }

    fn owners<'a>(
        &self,
        window: &'a Window<'a>,
        stalls: &InactiveOwners,
    ) -> Vec<OwnerActivity<'a>> {
        let throughputs = Throughput::by_owner(window);
        let rows = usage::by_owner(window).into_iter().map(|(owner, usage)| {
            let trend = self.owners.get(&identity(window, owner));
            let first = trend.map_or(usage.objects, |trend| trend.first);
            let change = |kind| (kind, usage.objects[kind] as i64 - first[kind] as i64);
            OwnerActivity {
                owner,
                name: window.process(owner).map(|process| process.name.as_str()),
                usage,
                change: ObjectKind::ALL.map(change).into(),
                growing: trend.map(Trend::growing).unwrap_or_default(),
                throughput: throughputs.get(owner).copied().unwrap_or_default(),
                stalled: stalls.of(owner),
            }
        });
        rows.collect()
    }
}

fn psns_may_lap(device: &DeviceView) -> bool {
    let mut ports = device.now.device.ports.iter();
    let laps = |port| counters::packets(device, port) >= Some(progress::STEP_BACK.into());
    !device.quirks.stale_psns && ports.any(|port| laps(port.number))
}

fn per_second(qp: QpView, packets: fn(QpReading, QpReading) -> Option<u32>) -> Option<u64> {
    let before = qp
        .earlier
        .filter(|(before, _)| before.owner == qp.object.owner)?;
    counters::per_second(qp.device, packets(before, (qp.object, qp.now))?.into())
}

fn queues<'a, 'h>(
    device: &'a DeviceView<'a>,
    history: &'h RetryHistory,
) -> impl Iterator<Item = QueueActivity<'a>> + use<'a, 'h> {
    let qps = device.all::<Qp>().map(|qp| QueueActivity {
        state: Some(qp.state()),
        send: qp.now.send_queue.fill,
        receive: qp.now.receive_queue.fill,
        sent_per_second: per_second(qp, progress::packets_sent),
        received_per_second: per_second(qp, progress::packets_received),
        throughput: Throughput::of_qp(qp),
        retries_per_second: RetryRates::of(qp),
        retry_history: history.of(qp).into(),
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
