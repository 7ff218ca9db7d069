// SPDX-License-Identifier: GPL-2.0

//! What sysfs tells of a device: its PCIe link, and its ports' GIDs and counters.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use crate::drivers::{self, Basis};
use crate::model::{Device, Gid, Pcie, Sample};
use crate::sources::files::{read_number, read_text};
use crate::sources::source::{Scan, Source};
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
                it.pcie = pcie(&device(it));
            }
            if request.port_tables || request.gids_in_use {
                let need = (!request.port_tables).then(|| indexes_in_use(it, request.basis));
                for position in 0..it.ports.len() {
                    let dir = port(it, it.ports[position].number);
                    it.ports[position].gids = gids(&dir, need.as_ref());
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

/// The entries of a port's table that are in use. Given the indexes that QPs `need`, it reads
/// those, and the others only up to a long gap: a table has up to 1,024 files, nearly all unused.
fn gids(port: &Path, need: Option<&BTreeSet<u32>>) -> Vec<Gid> {
    let mut gids = Vec::new();
    let mut last = 0;
    for index in 0.. {
        if need.is_some_and(|need| index > last + LONG_GAP && !need.contains(&index)) {
            match need.and_then(BTreeSet::last) > Some(&index) {
                true => continue,
                false => break,
            }
        }
        let path = port.join(format!("gids/{index}"));
        let Some(text) = read_text(&path) else {
            // An older kernel fails the read of an unused entry.
            match path.exists() {
                true => continue,
                false => break,
            }
        };
        // An unused entry is zero, after the subnet prefix on InfiniBand.
        if let Some(address) = text
            .parse()
            .ok()
            .filter(|it: &Ipv6Addr| it.to_bits() as u64 != 0)
        {
            last = index;
            gids.push(Gid {
                index,
                address,
                gid_type: read_text(port.join(format!("gid_attrs/types/{index}"))),
                netdev: read_text(port.join(format!("gid_attrs/ndevs/{index}"))),
            });
        }
    }
    gids
}

/// The counters in `dir`. One that the card lacks reads `N/A (no PMA)`, and is left out.
pub(super) fn counters(dir: &Path) -> BTreeMap<String, u64> {
    files(dir)
        // `lifespan` is a setting that lives among the counters.
        .filter(|(name, _)| name != "lifespan")
        .filter_map(|(name, text)| Some((name, text.parse().ok()?)))
        .collect()
}

/// The link of the PCIe function under `device`. A virtual function has none of its own.
fn pcie(device: &Path) -> Option<Pcie> {
    let function = fs::canonicalize(device.join("device/physfn"))
        .or_else(|_| fs::canonicalize(device.join("device")))
        .ok()?;
    // 0 and 255 are what a function that has no link, or does not answer, reads as.
    let width = |file| read_number(function.join(file)).filter(|lanes| (1..=32).contains(lanes));
    let speed = |file| {
        let text = read_text(function.join(file))?;
        Some((text.split_once(" GT/s")?.0.parse::<f64>().ok()? * 1000.0) as u32)
    };
    let errors = ["correctable", "nonfatal", "fatal"].map(|class| {
        let text = read_text(function.join(format!("aer_dev_{class}")))?;
        let total = text.lines().find(|line| line.starts_with("TOTAL_"))?;
        Some((class.into(), total.rsplit(' ').next()?.parse().ok()?))
    });
    function.join("max_link_width").exists().then(|| Pcie {
        address: function
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        width: width("current_link_width"),
        max_width: width("max_link_width"),
        speed: speed("current_link_speed"),
        max_speed: speed("max_link_speed"),
        errors: errors.into_iter().flatten().collect(),
    })
}

fn files(dir: &Path) -> impl Iterator<Item = (String, String)> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        Some((
            entry.file_name().into_string().ok()?,
            read_text(entry.path())?,
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    #[test]
    fn only_numbers_are_counters_with_a_newline_or_without() {
        let root = tree(&[
            ("link_downed", "3"),
            ("symbol_error", "7\n"),
            ("port_xmit_wait", "N/A (no PMA)\n"),
            ("lifespan", "10\n"),
        ]);
        let expected = [("link_downed".into(), 3), ("symbol_error".into(), 7)];
        assert_eq!(counters(root.path()), expected.into());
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

    #[test]
    fn a_virtual_function_has_the_link_of_its_physical_one() {
        let root = tree(&[
            ("device/max_link_width", "16\n"),
            ("device/current_link_width", "0\n"),
            ("device/current_link_speed", "Unknown\n"),
            ("0000:3b:00.0/max_link_width", "16\n"),
            ("0000:3b:00.0/current_link_width", "8\n"),
            ("0000:3b:00.0/max_link_speed", "32.0 GT/s PCIe\n"),
            ("0000:3b:00.0/current_link_speed", "2.5 GT/s\n"),
            ("0000:3b:00.0/aer_dev_fatal", "DLP 1\nTOTAL_ERR_FATAL 2\n"),
        ]);
        let alone = pcie(root.path()).unwrap();
        assert_eq!((alone.width, alone.speed), (None, None));

        symlink("../0000:3b:00.0", root.path().join("device/physfn")).unwrap();
        let expected = Pcie {
            address: "0000:3b:00.0".into(),
            width: Some(8),
            max_width: Some(16),
            speed: Some(2500),
            max_speed: Some(32000),
            errors: [("fatal".into(), 2)].into(),
        };
        assert_eq!(pcie(root.path()), Some(expected));
    }
}
