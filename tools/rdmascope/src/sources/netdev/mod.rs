// SPDX-License-Identifier: GPL-2.0

//! The network devices under RoCE and iWARP ports.

mod ethtool;

use crate::model::{Netdev, Sample, Topic};
use crate::sources::files::read_number;
use crate::sources::source::{Scan, Source};
use crate::Result;

/// The counters of faults on its link that every network device has, each after its folder.
const FAULTS: [(&str, &str); 2] = [("", "carrier_down_count"), ("statistics/", "rx_crc_errors")];

#[derive(Default)]
pub(super) struct Netdevs;

impl Source for Netdevs {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let ports = sample.devices.iter_mut().flat_map(|it| &mut it.ports);
        // On InfiniBand the netdev is IPoIB's, and knows nothing of the link.
        for port in ports.filter(|it| scan.request.links && it.lid.is_none()) {
            let Some(Netdev { name, .. }) = &port.netdev else {
                continue;
            };
            for (folder, file) in FAULTS {
                let count = read_number(format!("/sys/class/net/{name}/{folder}{file}"));
                port.netdev_counters
                    .extend(count.map(|count| (file.into(), count)));
            }
            match ethtool::statistics(name, counts_congestion) {
                Ok(statistics) => port.netdev_counters.extend(statistics),
                Err(error)
                    if matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::ENODEV)) => {}
                Err(error) => {
                    let message = format!("{name}'s counts of pauses are left out: {error}");
                    scan.gaps.add(Topic::Ports, message);
                }
            }
        }
        Ok(())
    }
}

pub(super) fn describe(name: String) -> Netdev {
    let mtu = read_number(format!("/sys/class/net/{name}/mtu"));
    Netdev { name, mtu }
}

/// Whether one of a card's thousands of statistics counts what it held back or threw away.
fn counts_congestion(name: &str) -> bool {
    let words = ["pause", "pfc", "xoff", "discard", "drops"];
    name.contains("rx") && words.iter().any(|word| name.contains(word))
}
