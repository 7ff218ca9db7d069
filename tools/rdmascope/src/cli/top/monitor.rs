// SPDX-License-Identifier: GPL-2.0

//! A host's last two samples, and the trends of all before them.

use std::mem;

use crate::drivers;
use crate::model::{Sample, Snapshot};
use crate::views::activity::{Frame, Trends};
use crate::views::inactive::InactiveOwners;
use crate::world::select::OwnerFilter;

#[derive(Default)]
pub struct Monitor {
    snapshot: Snapshot,
    trends: Trends,
    stalls: InactiveOwners,
}

impl Monitor {
    pub fn new(mut snapshot: Snapshot) -> Self {
        let next = snapshot.earlier.take();
        let next = next.map(|first| mem::replace(&mut snapshot.sample, first));
        let mut monitor = Self {
            snapshot,
            ..Self::default()
        };
        monitor.analyse();
        if let Some(sample) = next {
            monitor.observe(sample);
        }
        monitor
    }

    pub fn observe(&mut self, sample: Sample) {
        self.snapshot.earlier = Some(mem::replace(&mut self.snapshot.sample, sample));
        self.analyse();
    }

    fn analyse(&mut self) {
        let window = drivers::listed(&self.snapshot);
        self.trends.observe(&window);
        self.stalls = InactiveOwners::halted(&self.snapshot.sample);
        self.stalls.add_unattended(&window);
    }

    pub fn sample(&self) -> &Sample {
        &self.snapshot.sample
    }

    /// Gives `show` the latest state of the owners that `filter` accepts.
    pub fn with_frame<T>(&self, filter: &OwnerFilter, show: impl FnOnce(Frame) -> T) -> T {
        let window = drivers::listed(&self.snapshot);
        show(
            self.trends
                .frame(&window, self.sample(), &self.stalls, filter),
        )
    }
}
