// SPDX-License-Identifier: GPL-2.0

//! What moves and what grows from one sample to the next: the numbers behind `top`.

use std::collections::{BTreeMap, HashSet};

use rdmascope_internal::analysis::activity as current;
use rdmascope_internal::cli::top::monitor;
use serde::Serialize;

use crate::convert::Released;
use crate::model::{Kind, Owner, QpState, Sample};
use crate::queues::Fill;
use crate::select::OwnerFilter;
use crate::usage::Usage;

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
    /// Sends and completions that wait. Posted receives are room, not work.
    pub fn backlog(&self) -> u64 {
        self.current().backlog()
    }

    /// Packets a second, both ways.
    pub fn rate(&self) -> u64 {
        self.current().rate()
    }

    fn current(&self) -> current::QueueActivity<'a> {
        current::QueueActivity {
            state: self.state,
            send: self.send,
            receive: self.receive,
            completions: self.completions,
            sent_per_second: self.sent_per_second,
            received_per_second: self.received_per_second,
            ..current::QueueActivity::bare(self.device, self.kind, self.id, self.owner)
        }
    }
}

/// Follows a series of samples.
#[derive(Default)]
pub struct Monitor {
    current: monitor::Monitor,
    latest: Sample,
}

impl Monitor {
    /// Begins with `sample`.
    pub fn new(sample: Sample) -> Self {
        Self {
            current: monitor::Monitor::new(sample.alone()),
            latest: sample,
        }
    }

    /// Takes in the next sample.
    pub fn observe(&mut self, sample: Sample) {
        self.current.observe(sample.current());
        self.latest = sample;
    }

    /// The latest sample.
    pub fn sample(&self) -> &Sample {
        &self.latest
    }

    /// The latest state of the owners that `filter` accepts.
    pub fn frame(&self, filter: &OwnerFilter) -> Frame<'_> {
        let sample = &self.latest;
        let owners = sample.owners();
        let devices: HashSet<&str> = sample.devices.iter().map(|device| &*device.name).collect();
        let owner = |row: current::OwnerActivity| {
            Some(OwnerActivity {
                owner: owners.get(row.owner)?,
                name: sample.process(row.owner).map(|process| &*process.name),
                usage: Usage::released(&row.usage),
                change: row.change,
                growing: row.growing,
            })
        };
        let queue = |row: current::QueueActivity| {
            Some(QueueActivity {
                device: devices.get(row.device)?,
                owner: owners.get(row.owner)?,
                kind: row.kind,
                id: row.id,
                state: row.state,
                send: row.send,
                receive: row.receive,
                completions: row.completions,
                sent_per_second: row.sent_per_second,
                received_per_second: row.received_per_second,
            })
        };
        self.current.with_frame(&filter.current(), |frame| Frame {
            time_ns: frame.time_ns,
            owners: frame.owners.into_iter().filter_map(owner).collect(),
            queues: frame.queues.into_iter().filter_map(queue).collect(),
        })
    }
}
