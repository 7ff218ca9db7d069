// SPDX-License-Identifier: GPL-2.0

//! Events from the ports' counters of trouble, and from what the kernel keeps of failed objects.
//! Any thread may ask for them to be read.

use std::sync::{Mutex, PoisonError};

use super::{mailbox::Mailbox, remains};
use crate::drivers;
use crate::model::{Event, EventKind, Growth, PortEvent, Sample, Timestamp};
use crate::sources::{self, DeviceFilter, Request};
use crate::world::counters;
use crate::{look, Result};

/// The counters of packets and bytes grow all the time, and belong in `rdmascope metrics`.
const OF_TROUBLE: [PortEvent; 13] = {
    use PortEvent::*;
    [
        NoReceive,
        RnrNak,
        Timeout,
        GaveUp,
        GaveUpOnRnr,
        Refused,
        OutOfSequence,
        SequenceNak,
        Congestion,
        Paused,
        Discard,
        LinkDown,
        LinkError,
    ]
};

pub struct Counters {
    devices: DeviceFilter,
    events: Mailbox<Event>,
    /// The latest reading, and when it began.
    last: Mutex<Option<(Sample, Timestamp)>>,
}

impl Counters {
    pub fn new(devices: DeviceFilter, events: Mailbox<Event>) -> Self {
        Self {
            devices,
            events,
            last: Mutex::default(),
        }
    }

    /// Sends an event for the counters that have grown since the last call.
    pub fn read(&self) -> Result<()> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let began = sources::now();
        let mut snapshot = look::take(&Request {
            port_counters: true,
            links: true,
            ..Request::default().on(&self.devices)
        })?;
        let at = sources::now();
        let Some((earlier, then)) = last.replace((snapshot.sample.clone(), began)) else {
            return Ok(());
        };
        // Without privilege there are none, and then the lack of probes has been told of.
        let (dead, _) = remains::since(then.boot_ns).unwrap_or_default();
        let is_due = |it: &Event| {
            let is_included = it
                .device
                .as_deref()
                .is_none_or(|it| self.devices.includes(it));
            is_included && it.at.boot_ns <= began.boot_ns
        };
        dead.into_iter()
            .filter(is_due)
            .for_each(|it| self.events.send(it));
        snapshot.earlier = Some(earlier);
        for view in &drivers::listed(&snapshot).devices {
            for port in view.now.device.ports.iter().map(|port| port.number) {
                let growth = |counts| {
                    let count = counters::grown(view, port, counts, 1)?;
                    let (counter, by) = (count.name.into(), count.growth);
                    Some(Growth {
                        counter,
                        counts,
                        by,
                    })
                };
                let grown = Vec::from_iter(OF_TROUBLE.into_iter().filter_map(growth));
                if !grown.is_empty() {
                    let span_ns = at.boot_ns - then.boot_ns;
                    self.events.send(Event {
                        device: Some(view.now.device.name.clone()),
                        ..Event::new(
                            at,
                            EventKind::Counted {
                                port,
                                span_ns,
                                grown,
                            },
                        )
                    });
                }
            }
        }
        Ok(())
    }
}
