// SPDX-License-Identifier: GPL-2.0

//! Events from the ports' counters of trouble, and from what the kernel keeps of failed objects.
//! Any thread may ask for them to be read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{mailbox::Mailbox, remains};
use crate::drivers;
use crate::model::{Device, Event, EventKind, Growth, PortEvent, Sample, Snapshot, Timestamp};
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
    pub devices: DeviceFilter,
    events: Mailbox<Event>,
    /// The ports of the latest reading, and when it began.
    last: Mutex<Option<(Sample, Timestamp)>>,
    /// The index of a device and the number of a port, for each that has been seen active.
    once_active: Mutex<HashSet<(u32, u32)>>,
    /// By the name of a device and the number of a port.
    lids: Mutex<HashMap<(String, u32), u32>>,
    drivers: Mutex<BTreeSet<String>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn only_ports(sample: &Sample) -> Sample {
    let device = |it: &Device| Device {
        index: it.index,
        name: it.name.clone(),
        driver: it.driver.clone(),
        ports: it.ports.clone(),
        ..Device::default()
    };
    Sample {
        devices: sample.devices.iter().map(device).collect(),
        ..Sample::default()
    }
}

impl Counters {
    pub fn new(devices: DeviceFilter, events: Mailbox<Event>) -> Self {
        Self {
            devices,
            events,
            last: Mutex::default(),
            once_active: Mutex::default(),
            lids: Mutex::default(),
            drivers: Mutex::default(),
        }
    }

    pub fn lid(&self, device: &str, port: u32) -> Option<u32> {
        lock(&self.lids).get(&(device.into(), port)).copied()
    }

    /// Those of the devices of the latest reading.
    pub fn drivers(&self) -> Vec<String> {
        lock(&self.drivers).iter().cloned().collect()
    }

    /// Sends an event for the counters that have grown since the last reading.
    pub fn read(&self) -> Result<()> {
        self.read_with(Request::default()).map(drop)
    }

    /// The same, and gives them with what `request` asks for.
    pub fn read_with(&self, request: Request) -> Result<Snapshot> {
        let mut last = lock(&self.last);
        let began = sources::now();
        let once_active = Some(lock(&self.once_active).clone());
        let request = Request {
            port_counters: true,
            links: true,
            once_active,
            ..request
        };
        let snapshot = match look::take(&request.on(&self.devices)) {
            // The drivers may yet be loaded.
            Err(error) if error.is_for_no_device && self.devices.only.is_none() => {
                Snapshot::default()
            }
            result => result?,
        };
        let devices = snapshot.sample.devices.iter();
        *lock(&self.drivers) = devices.clone().filter_map(|it| it.driver.clone()).collect();
        let ports = devices.flat_map(|device| device.ports.iter().map(move |port| (device, port)));
        let active = ports.clone().filter(|it| it.1.is_active());
        lock(&self.once_active).extend(active.map(|(device, port)| (device.index, port.number)));
        let lids = ports
            .filter_map(|(device, port)| Some(((device.name.clone(), port.number), port.lid?)));
        *lock(&self.lids) = lids.collect();

        let sample = only_ports(&snapshot.sample);
        if let Some((earlier, then)) = last.replace((sample.clone(), began)) {
            let pair = Snapshot {
                earlier: Some(earlier),
                sample,
                ..Snapshot::default()
            };
            self.report(&pair, then, began);
        }
        Ok(snapshot)
    }

    /// Sends the events of the time between two readings, which began `then` and at `began`.
    fn report(&self, snapshot: &Snapshot, then: Timestamp, began: Timestamp) {
        let at = sources::now();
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
        for view in &drivers::listed(snapshot).devices {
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
    }
}
