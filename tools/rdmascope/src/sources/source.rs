// SPDX-License-Identifier: GPL-2.0

//! What every source is, and what it is given.

use std::os::fd::BorrowedFd;

use super::request::Request;
use crate::model::{Births, Event, Gap, Host, Sample, Topic};
use crate::Result;

/// One of the kernel's interfaces. A value lasts for one snapshot, or starts one [`Watch`].
pub trait Source {
    /// Adds to `sample`, which has what the sources before this one gave.
    ///
    /// What cannot be read is a gap. An error ends the command.
    fn sample(&mut self, _sample: &mut Sample, _scan: &mut Scan) -> Result<()> {
        Ok(())
    }

    /// Is called often between two samples, unless no source says that it has something to see.
    fn glance(&mut self) -> bool {
        false
    }

    /// Starts to give events to a recorder, and adds a gap for what it cannot watch.
    fn watch(&mut self, _host: &Host, _gaps: &mut Vec<Gap>) -> Option<Box<dyn Watch>> {
        None
    }
}

pub trait Watch {
    /// It is readable while there are events.
    fn descriptor(&self) -> BorrowedFd<'_>;

    /// Some of the oldest events, each with whether its process descends from this one.
    fn take(&mut self) -> Vec<(Event, bool)>;

    /// Whether it tells what processes call, and when they end.
    fn sees_calls(&self) -> bool {
        false
    }

    /// Whether something that it is to watch is not there yet.
    fn is_waiting(&self) -> bool {
        false
    }

    /// Starts to watch what has come since the last call, and gives the events that tell of that.
    fn look_again(&mut self) -> Vec<Event> {
        Vec::new()
    }

    /// When the objects were made, if this source sees that.
    fn births(&self) -> Option<Births> {
        None
    }
}

/// The taking of one snapshot.
pub struct Scan<'a> {
    pub request: &'a Request,
    pub host: Host,
    /// Whether this is the first of two samples.
    pub is_earlier: bool,
    pub gaps: Gaps,
}

/// A snapshot's gaps, each once.
#[derive(Default)]
pub struct Gaps(pub Vec<Gap>);

impl Gaps {
    /// Adds a gap that the user may be able to close.
    pub fn add(&mut self, topic: Topic, message: impl Into<String>) {
        self.insert(Gap::new(topic, message, false));
    }

    pub fn insert(&mut self, gap: Gap) {
        if !self.0.contains(&gap) {
            self.0.push(gap);
        }
    }
}
