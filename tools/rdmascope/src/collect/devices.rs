// SPDX-License-Identifier: GPL-2.0

//! Devices and ports: their list from netlink, their tables from sysfs.

use std::collections::BTreeMap;
use std::fs;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use super::netlink::{Fields, Query};
use super::uapi::{self, attr, cmd};
use super::{read_text, Collector};
use crate::drivers::rxe;
use crate::model::{Device, Gid, Netdev, Port, Topic};
use crate::Result;

impl Collector<'_> {
    /// The devices, without their ports and objects.
    pub(super) fn devices(&mut self) -> Result<Vec<Device>> {
        let mut devices = Vec::new();
        let listed = self.nldev.dump(&Query::new(cmd::GET), |message| {
            let fields = Fields::parse(message)?;
            devices.push(Device {
                index: fields.required(attr::DEV_INDEX)?.u32()?,
                name: fields.required(attr::DEV_NAME)?.string(),
                protocol: fields.string(attr::DEV_PROTOCOL),
                node_guid: fields.u64(attr::NODE_GUID)?.map(guid),
                firmware: fields.string(attr::FW_VERSION),
                ..Device::default()
            });
            Ok(())
        });
        listed.map_err(|error| error.context("cannot list RDMA devices"))?;
        Ok(devices)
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
        if sysfs(device).join("parent").is_file() {
            return Some(rxe::NAME.into());
        }
        let link = fs::read_link(sysfs(device).join("device/driver")).ok()?;
        Some(link.file_name()?.to_string_lossy().into_owned())
    }

    pub(super) fn ports(&mut self, device: &Device) -> Result<Vec<Port>> {
        let mut ports = Vec::new();
        let query = Query::new(cmd::PORT_GET).u32(attr::DEV_INDEX, device.index);
        self.nldev.dump(&query, |message| {
            let fields = Fields::parse(message)?;
            ports.push(Port {
                number: fields.required(attr::PORT_INDEX)?.u32()?,
                state: fields.required(attr::PORT_STATE)?.u32()?.into(),
                phys_state: fields.required(attr::PORT_PHYS_STATE)?.u32()?.into(),
                lid: fields.u32(attr::LID)?,
                netdev: fields.string(attr::NDEV_NAME).map(netdev),
                gids: Vec::new(),
                counters: BTreeMap::new(),
            });
            Ok(())
        })?;
        let wanted = self.request.port_tables || self.request.port_counters;
        for port in ports.iter_mut().filter(|_| wanted) {
            let dir = sysfs(device).join(format!("ports/{}", port.number));
            if !dir.exists() {
                let message = format!(
                    "GIDs and counters of {} are left out: it is not in /sys/class/infiniband; \
                     mount sysfs from the device's network namespace",
                    device.name
                );
                self.omit(Topic::Ports, message);
            }
            if self.request.port_tables {
                port.gids = gids(&dir);
            }
            port.counters = files(&dir.join("counters"))
                .chain(files(&dir.join("hw_counters")))
                // `lifespan` is a setting that lives among the counters.
                .filter(|(name, _)| name != "lifespan")
                .filter_map(|(name, text)| Some((name, text.parse().ok()?)))
                .collect();
        }
        Ok(ports)
    }
}

fn sysfs(device: &Device) -> PathBuf {
    Path::new("/sys/class/infiniband").join(&device.name)
}

fn guid(guid: u64) -> String {
    let groups = [48, 32, 16, 0].map(|shift| format!("{:04x}", (guid >> shift) & 0xffff));
    groups.join(":")
}

fn netdev(name: String) -> Netdev {
    let mtu = read_text(format!("/sys/class/net/{name}/mtu")).and_then(|mtu| mtu.parse().ok());
    Netdev { name, mtu }
}

fn gids(port: &Path) -> Vec<Gid> {
    let mut gids: Vec<_> = files(&port.join("gids"))
        .filter_map(|(index, text)| {
            let address: Ipv6Addr = text.parse().ok()?;
            // An unused entry is zero, after the subnet prefix on InfiniBand.
            (address.to_bits() as u64 != 0).then_some(Gid {
                index: index.parse().ok()?,
                address,
                gid_type: None,
                netdev: None,
            })
        })
        .collect();
    for gid in &mut gids {
        gid.gid_type = read_text(port.join(format!("gid_attrs/types/{}", gid.index)));
        gid.netdev = read_text(port.join(format!("gid_attrs/ndevs/{}", gid.index)));
    }
    gids.sort_by_key(|gid| gid.index);
    gids
}

/// The name and text of each readable file in `dir`.
fn files(dir: &Path) -> impl Iterator<Item = (String, String)> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        Some((
            entry.file_name().into_string().ok()?,
            read_text(entry.path())?,
        ))
    })
}
