// SPDX-License-Identifier: GPL-2.0

//! The RDMA core's netlink interface: devices, ports, their counters, and every object.

mod collector;
mod counters;
mod devices;
mod entries;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod limits;
mod netlink;
mod objects;
mod records;
mod salvage;
mod uapi;

use std::collections::HashMap;

use crate::model::{Device, Sample, Topic};
use crate::sources::qp_query::Probe;
use crate::sources::request::Rings;
use crate::sources::source::{Scan, Source};
use crate::{Error, Result};
use collector::Collector;
use netlink::Netlink;

#[derive(Default)]
pub(super) struct Nldev {
    /// Kept from one sample to the next, since loading it is slow.
    probe: Probe,
}

impl Source for Nldev {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let mut collector = Collector {
            nldev: Netlink::open()?,
            host: &scan.host,
            request: scan.request,
            rings: if scan.is_earlier {
                Rings::None
            } else {
                scan.request.rings
            },
            gaps: &mut scan.gaps,
            probe: &mut self.probe,
        };
        collector.note_namespaces();
        collector.sample(sample, scan.is_earlier)?;
        self.probe.detach();
        Ok(())
    }
}

impl Collector<'_> {
    fn sample(&mut self, sample: &mut Sample, is_earlier: bool) -> Result<()> {
        let (devices, last_ports): (_, Vec<_>) = self.devices()?.into_values().unzip();
        sample.devices = devices;
        let indexes = sample.devices.iter().map(|device| device.index);
        let last_ports: HashMap<_, _> = indexes.zip(last_ports).collect();
        if let Some(name) = &self.request.devices.only {
            sample.keep_device(name)?;
        }
        sample.keep_devices(|name| self.request.devices.includes(name));
        for mut device in std::mem::take(&mut sample.devices) {
            let last_port = last_ports[&device.index];
            match self.fill(&mut device, last_port, is_earlier) {
                Err(_) if self.has_gone(&device) => continue,
                Err(error) => self.give_up_on(&mut device, &error),
                Ok(()) => {}
            }
            sample.devices.push(device);
        }
        Ok(())
    }

    /// Fails only if `device` has gone, or the kernel's answers make no sense.
    fn fill(&mut self, device: &mut Device, last_port: u32, is_earlier: bool) -> Result<()> {
        device.driver = self.driver(device);
        // A switch has the one port 0.
        let numbers = last_port.min(1)..=last_port;
        // Whatever the counters gain between two samples, they gain while the PSNs are watched.
        if !is_earlier {
            self.ports(device, numbers.clone())?;
        }
        if self.request.limits {
            self.limits(device)?;
        }
        self.objects(device, numbers.clone())?;
        if is_earlier {
            self.ports(device, numbers)?;
        }
        Ok(())
    }

    fn give_up_on(&mut self, device: &mut Device, error: &Error) {
        let kinds = self.request.kinds.iter();
        device.unlisted = kinds.map(|kind| (kind.name().into(), None)).collect();
        let message = format!("some of {} is left out: {error}", device.name);
        self.gaps.add(Topic::Objects, message);
    }
}
