// SPDX-License-Identifier: GPL-2.0

//! Devices and ports: their list, their states and their counters.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use super::collector::Collector;
use super::netlink::{Fields, Query};
use super::uapi::{self, attr, cmd};
use crate::drivers::rxe;
use crate::model::{Device, Port, Topic};
use crate::sources::{netdev, sysfs};
use crate::Result;

const MOST_LISTINGS: usize = 8;

/// Devices by index, without their ports and objects, each with the number of its last port.
type Listing = BTreeMap<u32, (Device, u32)>;

impl Collector<'_> {
    /// A stock kernel resumes its dump by counting, and so skips a device when one that it has sent
    /// goes. A listing is whole if the next still has all of its devices.
    pub(super) fn devices(&mut self) -> Result<Listing> {
        let mut devices = self.list_devices()?;
        for _ in 1..MOST_LISTINGS {
            let next = self.list_devices()?;
            if devices.keys().all(|index| next.contains_key(index)) {
                return Ok(devices);
            }
            devices = next;
        }
        let message = "a device may be left out: others kept going while they were listed";
        self.gaps.add(Topic::Devices, message);
        Ok(devices)
    }

    fn list_devices(&mut self) -> Result<Listing> {
        let mut devices = Listing::new();
        let listed = self.nldev.dump(&Query::new(cmd::GET), |message| {
            let fields = Fields::parse(message)?;
            let device = Device {
                index: fields.required(attr::DEV_INDEX)?.u32()?,
                name: fields.required(attr::DEV_NAME)?.string(),
                protocol: fields.string(attr::DEV_PROTOCOL),
                node_guid: fields.u64(attr::NODE_GUID)?.map(guid),
                firmware: fields.string(attr::FW_VERSION),
                ..Device::default()
            };
            let last_port = fields.required(attr::PORT_INDEX)?.u32()?;
            devices.insert(device.index, (device, last_port));
            Ok(())
        });
        listed.map_err(|error| error.context("cannot list RDMA devices"))?;
        Ok(devices)
    }

    pub(super) fn has_gone(&mut self, device: &Device) -> bool {
        let query = Query::new(cmd::GET).u32(attr::DEV_INDEX, device.index);
        let answer = self.nldev.get(&query, |_| Ok(()));
        answer.is_err_and(|error| matches!(error.errno(), Some(libc::EINVAL | libc::ENODEV)))
    }

    /// Says so if there may be devices that cannot be listed from here.
    pub(super) fn note_namespaces(&mut self) {
        let mut shared = None;
        // A kernel that cannot answer has no other mode.
        let _ = self.nldev.get(&Query::new(cmd::SYS_GET), |reply| {
            shared = Fields::parse(reply)?.u32(attr::SYS_NETNS_MODE)?;
            Ok(())
        });
        if shared == Some(0) && self.request.devices.only.is_none() {
            self.gaps.add(
                Topic::Devices,
                "devices of other network namespaces are left out: RDMA is in exclusive mode; \
                 run in each, as with `ip netns exec`",
            );
        }
    }

    /// The driver's name, which a device's own name need not give away.
    pub(super) fn driver(&mut self, device: &Device) -> Option<String> {
        let query = Query::new(cmd::GET_CHARDEV)
            .u32(attr::DEV_INDEX, device.index)
            .bytes(attr::CHARDEV_TYPE, b"uverbs\0");
        // The query would load ib_uverbs, and looking should change nothing.
        let mut id = None;
        if Path::new("/sys/class/infiniband_verbs").exists() {
            // Fails for a device that user space cannot open; sysfs then has to do.
            let _ = self.nldev.get(&query, |reply| {
                id = Fields::parse(reply)?.u32(attr::UVERBS_DRIVER_ID)?;
                Ok(())
            });
        }
        if let Some(name) = id.and_then(uapi::driver_name) {
            return Some(name.into());
        }
        // Only rxe has this file.
        if sysfs::device(device).join("parent").is_file() {
            return Some(rxe::NAME.into());
        }
        let link = fs::read_link(sysfs::device(device).join("device/driver")).ok()?;
        Some(link.file_name()?.to_string_lossy().into_owned())
    }

    /// Asks for each port by itself: a dump would end, with no error, at the first that fails.
    pub(super) fn ports(
        &mut self,
        device: &mut Device,
        numbers: RangeInclusive<u32>,
    ) -> Result<()> {
        let request = self.request;
        let counters = request.port_tables || request.port_counters;
        if !(request.ports || counters || request.links) {
            return Ok(());
        }
        for number in numbers {
            match self.port(device, number) {
                Ok(port) => device.ports.extend(port),
                Err(error) if self.has_gone(device) => return Err(error),
                Err(error) => {
                    let name = &device.name;
                    let message = format!("port {number} of {name} cannot be queried: {error}");
                    self.gaps.add(Topic::Devices, message);
                    device.unread_ports.push(number);
                }
            }
        }
        if counters && !sysfs::device(device).exists() {
            let message = format!(
                "GIDs and some counters of {} are left out: it is not in /sys/class/infiniband; \
                 mount sysfs from the device's network namespace",
                device.name
            );
            self.gaps.add(Topic::Ports, message);
        }
        if counters {
            for position in 0..device.ports.len() {
                let port = &device.ports[position];
                if request.wants_counters_of(device.index, port) {
                    device.ports[position].counters = self.port_counters(device, port);
                }
            }
            device.counters = sysfs::counters::of_driver(&sysfs::device(device));
        }
        Ok(())
    }

    fn port(&mut self, device: &Device, number: u32) -> Result<Option<Port>> {
        let query = Query::new(cmd::PORT_GET)
            .u32(attr::DEV_INDEX, device.index)
            .u32(attr::PORT_INDEX, number);
        let mut port = None;
        self.nldev.get(&query, |reply| {
            let fields = Fields::parse(reply)?;
            port = Some(Port {
                number,
                state: fields.required(attr::PORT_STATE)?.u32()?.into(),
                phys_state: fields.required(attr::PORT_PHYS_STATE)?.u32()?.into(),
                lid: fields.u32(attr::LID)?,
                sm_lid: fields.u32(attr::SM_LID)?,
                netdev: fields.string(attr::NDEV_NAME).map(netdev::describe),
                rate: None,
                gids: Vec::new(),
                counters: BTreeMap::new(),
                netdev_counters: BTreeMap::new(),
            });
            Ok(())
        })?;
        Ok(port)
    }
}

fn guid(guid: u64) -> String {
    let groups = [48, 32, 16, 0].map(|shift| format!("{:04x}", (guid >> shift) & 0xffff));
    groups.join(":")
}
