// SPDX-License-Identifier: GPL-2.0

//! A host's last two samples, and the trends of all before them.

use crate::analysis::activity::{Frame, Trends};
use crate::analysis::select::OwnerFilter;
use crate::drivers;
use crate::model::{Sample, Snapshot};

/// Follows a series of samples.
#[derive(Default)]
pub struct Monitor {
    snapshot: Snapshot,
    trends: Trends,
}

impl Monitor {
    /// Begins with the samples of `snapshot`.
    pub fn new(snapshot: Snapshot) -> Self {
        let mut monitor = Self::default();
        let single = snapshot.earlier.is_none();
        for sample in snapshot.earlier.into_iter().chain([snapshot.sample]) {
            monitor.observe(sample);
        }
        monitor.snapshot.earlier.take_if(|_| single);
        monitor
    }

    /// Takes in the next sample.
    pub fn observe(&mut self, sample: Sample) {
        self.snapshot.earlier = None;
        let earlier = std::mem::replace(&mut self.snapshot.sample, sample);
        self.trends.observe(&drivers::listed(&self.snapshot));
        self.snapshot.earlier = Some(earlier);
    }

    /// The latest sample.
    pub fn sample(&self) -> &Sample {
        &self.snapshot.sample
    }

    /// Gives `show` the latest state of the owners that `filter` accepts.
    pub fn with_frame<T>(&self, filter: &OwnerFilter, show: impl FnOnce(Frame) -> T) -> T {
        show(
            self.trends
                .frame(&drivers::listed(&self.snapshot), self.sample(), filter),
        )
    }
}
