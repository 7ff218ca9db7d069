// SPDX-License-Identifier: GPL-2.0

//! What sysfs tells of a device: its PCIe link, and its ports' GIDs and counters.

pub(super) mod counters;
mod pcie;

use std::collections::BTreeSet;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use crate::drivers::{self, Basis};
use crate::model::{Device, Gid, Sample};
use crate::sources::source::{Scan, Source};
use crate::sources::{files::read_text, netdev};
use crate::Result;

/// The kernel gives a new GID the lowest free index, so only many removals leave a gap as long.
const LONG_GAP: u32 = 16;

pub(super) fn device(device: &Device) -> PathBuf {
    Path::new("/sys/class/infiniband").join(&device.name)
}

pub(super) fn port(of: &Device, number: u32) -> PathBuf {
    device(of).join(format!("ports/{number}"))
}

#[derive(Default)]
pub(super) struct Sysfs;

impl Source for Sysfs {
    /// The GIDs are read after the objects, so that a new QP's is not missed.
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        let request = scan.request;
        for it in &mut sample.devices {
            if request.links {
                it.pcie = pcie::of(&device(it));
            }
            if request.port_tables || request.gids_in_use {
                let need = (!request.port_tables).then(|| indexes_in_use(it, request.basis));
                for position in 0..it.ports.len() {
                    let dir = port(it, it.ports[position].number);
                    it.ports[position].gids = gids(&dir, need.as_ref());
                    // A card is asked for it, so only a snapshot does.
                    if request.limits && request.port_tables && !scan.is_earlier {
                        it.ports[position].rate = read_text(dir.join("rate"));
                    }
                }
            }
        }
        Ok(())
    }
}

fn indexes_in_use(device: &Device, basis: Basis) -> BTreeSet<u32> {
    let (driver, quirks) = (drivers::of(device), drivers::quirks(device));
    let facts = device
        .qps
        .iter()
        .map(|qp| drivers::qp_facts(driver, &quirks, qp, basis));
    facts
        .filter_map(|qp| qp.path.source_index)
        .map(u32::from)
        .collect()
}

/// An entry that is not in use is zero, after the subnet prefix on InfiniBand.
pub(super) fn gid_at(port: &Path, index: u32) -> Option<Ipv6Addr> {
    let gid: Ipv6Addr = read_text(port.join(format!("gids/{index}")))?
        .parse()
        .ok()?;
    Some(gid).filter(|it| it.to_bits() as u64 != 0)
}

/// The entries of a port's table that are in use. Given the indexes that QPs `need`, it reads
/// those, and the others only up to a long gap: a table has up to 1,024 files, nearly all unused.
pub(super) fn gids(port: &Path, need: Option<&BTreeSet<u32>>) -> Vec<Gid> {
    let mut gids = Vec::new();
    let mut last = 0;
    for index in 0.. {
        if need.is_some_and(|need| index > last + LONG_GAP && !need.contains(&index)) {
            match need.and_then(BTreeSet::last) > Some(&index) {
                true => continue,
                false => break,
            }
        }
        let address = gid_at(port, index);
        // An older kernel fails the read of an unused entry.
        if address.is_none() && !port.join(format!("gids/{index}")).exists() {
            break;
        }
        if let Some(address) = address {
            last = index;
            let netdev = read_text(port.join(format!("gid_attrs/ndevs/{index}")));
            gids.push(Gid {
                index,
                address,
                gid_type: read_text(port.join(format!("gid_attrs/types/{index}"))),
                netdev_mtu: netdev.clone().and_then(|it| netdev::describe(it).mtu),
                netdev,
            });
        }
    }
    gids
}

#[cfg(test)]
pub(super) mod tests {
    use std::fs;

    use super::*;

    pub fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn a_gid_beyond_a_long_gap_is_read_for_the_whole_table_or_for_a_qp() {
        let address = |index| match index {
            1 | 17 | 60 | 90 => format!("fe80::{index}"),
            _ => "fe80::".into(),
        };
        let files = Vec::from_iter((0..100).map(|it| (format!("gids/{it}"), address(it))));
        let root = tree(&Vec::from_iter(files.iter().map(|it| (&*it.0, &*it.1))));
        let read = |need| Vec::from_iter(gids(root.path(), need).iter().map(|gid| gid.index));
        let (none, some) = ([].into(), [50, 90, 200].into());
        assert_eq!(read(None), [1, 17, 60, 90]);
        assert_eq!(read(Some(&none)), [1, 17]);
        assert_eq!(read(Some(&some)), [1, 17, 90]);
    }
}
