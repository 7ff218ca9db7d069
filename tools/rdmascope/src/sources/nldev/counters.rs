// SPDX-License-Identifier: GPL-2.0

//! The counters of a port. They are read beside the QPs, since the two are compared.

use std::collections::BTreeMap;

use super::collector::Collector;
use super::netlink::{Fields, Query};
use super::uapi::{attr, cmd};
use crate::drivers::{rxe::Rxe, Driver};
use crate::model::{Device, Port, Topic};
use crate::sources::sysfs;

impl Collector<'_> {
    pub(super) fn port_counters(&mut self, device: &Device, port: &Port) -> BTreeMap<String, u64> {
        let dir = sysfs::port(device, port.number);
        let mut counters = sysfs::counters::standard(device, port);
        // A container's sysfs has neither directory, and this is one command for all the driver's.
        let query = Query::new(cmd::STAT_GET)
            .u32(attr::DEV_INDEX, device.index)
            .u32(attr::PORT_INDEX, port.number);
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
            // The reply is one page, which hfi1's counters do not fit.
            Err(error) if error.errno() == Some(libc::EMSGSIZE) && dir.exists() => {
                counters.extend(sysfs::counters::of_driver(&dir));
                return counters;
            }
            Err(error) => format!("the driver's counters of {name} are left out: {error}"),
            Ok(()) if dir.join("hw_counters").exists() || Rxe.drives(device) => return counters,
            Ok(()) => format!(
                "{name}'s counts of link errors and of bytes are left out: sysfs has them only \
                 in the device's own network namespace"
            ),
        };
        self.gaps.add(Topic::Ports, message);
        counters
    }
}
