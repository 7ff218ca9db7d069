// SPDX-License-Identifier: GPL-2.0

//! The network devices under RoCE and iWARP ports.

mod ethtool;
mod network;
mod rtnetlink;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::model::{Netdev, Sample, Topic, MEMBER_SEPARATOR};
use crate::sources::files::{read_number, read_text};
use crate::sources::source::{Gaps, Scan, Source};
use crate::Result;
use network::NETDEVS;

/// The counters of faults on its link that every network device has, each after its folder.
const FAULTS: [(&str, &str); 2] = [("", "carrier_down_count"), ("statistics/", "rx_crc_errors")];

#[derive(Default)]
pub(super) struct Netdevs;

impl Source for Netdevs {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        if scan.request.clues && !scan.is_earlier {
            sample.network = network::read(sample);
        }
        for device in sample.devices.iter_mut().filter(|_| scan.request.links) {
            // On InfiniBand the netdev is IPoIB's, and knows nothing of the link.
            for port in device.ports.iter_mut().filter(|it| it.lid.is_none()) {
                let Some(Netdev { name, .. }) = &port.netdev else {
                    continue;
                };
                if !scan.request.wants_counters_of(device.index, port) {
                    continue;
                }
                let members = bonded(Path::new(NETDEVS), name, &device.name);
                if members.len() < 2 {
                    port.netdev_counters = counters(name, &mut scan.gaps);
                    continue;
                }
                for member in members {
                    let named =
                        |(name, count)| (format!("{member}{MEMBER_SEPARATOR}{name}"), count);
                    let counters = counters(&member, &mut scan.gaps).into_iter();
                    port.netdev_counters.extend(counters.map(named));
                }
            }
        }
        Ok(())
    }
}

/// The members of the bond that `name` is in, but for those with another RDMA device than `device`.
/// A card that bonds its ports has one device for them all, which names one member at a time.
fn bonded(netdevs: &Path, name: &str, device: &str) -> Vec<String> {
    let members = read_text(netdevs.join(name).join("master/bonding/slaves")).unwrap_or_default();
    let is_ours = |member: &&str| {
        let devices = fs::read_dir(netdevs.join(member).join("device/infiniband"));
        devices
            .into_iter()
            .flatten()
            .flatten()
            .all(|it| it.file_name() == device)
    };
    members
        .split_whitespace()
        .filter(is_ours)
        .map(String::from)
        .collect()
}

fn counters(name: &str, gaps: &mut Gaps) -> BTreeMap<String, u64> {
    let read = |(folder, file): (&str, &str)| {
        Some((
            file.into(),
            read_number(format!("{NETDEVS}/{name}/{folder}{file}"))?,
        ))
    };
    let mut counters = BTreeMap::from_iter(FAULTS.into_iter().filter_map(read));
    match ethtool::statistics(name, counts_congestion) {
        Ok(statistics) => counters.extend(statistics),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EOPNOTSUPP | libc::ENODEV)) => {}
        Err(error) => gaps.add(
            Topic::Ports,
            format!("{name}'s counts of pauses are left out: {error}"),
        ),
    }
    counters
}

pub(super) fn describe(name: String) -> Netdev {
    let mtu = read_number(format!("{NETDEVS}/{name}/mtu"));
    Netdev { name, mtu }
}

/// Whether one of a card's thousands of statistics counts what it held back or threw away.
fn counts_congestion(name: &str) -> bool {
    let words = ["pause", "pfc", "xoff", "discard", "drops"];
    name.contains("rx") && words.iter().any(|word| name.contains(word))
}

#[test]
fn a_bonds_members_are_a_ports_unless_they_have_devices_of_their_own() {
    let root = crate::sources::sysfs::tests::tree(&[
        ("a/master/bonding/slaves", "a b c\n"),
        ("a/device/infiniband/bond_0/fw_ver", ""),
        ("c/device/infiniband/other/fw_ver", ""),
    ]);
    assert_eq!(bonded(root.path(), "a", "bond_0"), ["a", "b"]);
    assert!(bonded(root.path(), "c", "other").is_empty());
}
