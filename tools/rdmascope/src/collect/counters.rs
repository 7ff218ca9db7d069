// SPDX-License-Identifier: GPL-2.0

//! The counters of a port, and of its network device.

use std::collections::BTreeMap;

use super::netlink::{Fields, Query};
use super::uapi::{attr, cmd};
use super::{ethtool, sysfs, Collector};
use crate::drivers::{rxe::Rxe, Driver};
use crate::model::{Device, Topic};

/// Of a card's thousands of statistics, those on what it was made to hold back or throw away.
fn tells_of_congestion(name: &str) -> bool {
    let words = ["pause", "pfc", "xoff", "discard", "drops"];
    name.contains("rx") && words.iter().any(|word| name.contains(word))
}

impl Collector<'_> {
    pub(super) fn port_counters(&mut self, device: &Device, port: u32) -> BTreeMap<String, u64> {
        let dir = sysfs::port(device, port);
        let mut counters = sysfs::counters(&dir.join("counters"));
        // A container's sysfs has neither directory, and this is one command for all the driver's.
        let query = Query::new(cmd::STAT_GET)
            .u32(attr::DEV_INDEX, device.index)
            .u32(attr::PORT_INDEX, port);
        let asked = self.nldev.get(&query, |reply| {
            for entry in Fields::parse(reply)?.table(attr::STAT_HWCOUNTERS) {
                let entry = Fields::parse(entry?)?;
                let name = entry.required(attr::STAT_HWCOUNTER_ENTRY_NAME)?.string();
                counters.insert(
                    name,
                    entry.required(attr::STAT_HWCOUNTER_ENTRY_VALUE)?.u64()?,
                );
            }
            Ok(())
        });
        let name = &device.name;
        let message = match asked {
            // The driver has none.
            Err(error) if error.errno() == Some(libc::EINVAL) => return counters,
            Err(error) => format!("the driver's counters of {name} are left out: {error}"),
            Ok(()) if dir.join("hw_counters").exists() || Rxe.drives(device) => return counters,
            Ok(()) => format!(
                "{name}'s counts of link errors and of bytes are left out: sysfs has them only \
                 in the device's own network namespace"
            ),
        };
        self.omit(Topic::Ports, message);
        counters
    }

    pub(super) fn netdev_counters(&mut self, netdev: &str) -> BTreeMap<String, u64> {
        let mut counters = BTreeMap::from_iter(sysfs::netdev_counters(netdev));
        match ethtool::statistics(netdev, tells_of_congestion) {
            Ok(statistics) => counters.extend(statistics),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::ENODEV)) => {
            }
            Err(error) => {
                let message = format!("{netdev}'s counts of pauses are left out: {error}");
                self.omit(Topic::Ports, message);
            }
        }
        counters
    }
}
