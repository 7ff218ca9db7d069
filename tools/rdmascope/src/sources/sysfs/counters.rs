// SPDX-License-Identifier: GPL-2.0

//! Directories of counters. Some cards refuse to read them, and log each refusal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use crate::model::{Device, Port};

/// What the VPD has of a ConnectX function that manages NVLink, and has no port counters.
const MANAGES_SWITCH: &[u8] = b"SW_MNG";

/// For each port, by its device's index and its directory: whether its standard counters are read.
static IS_READ: Mutex<BTreeMap<(u32, PathBuf), bool>> = Mutex::new(BTreeMap::new());

/// Adds the counters in `dir`, up to the first that `read` finds refused.
fn add(
    dir: &Path,
    read: impl Fn(PathBuf) -> io::Result<String>,
    counters: &mut BTreeMap<String, u64>,
) -> io::Result<()> {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        // `lifespan` is a setting. A counter that the card lacks reads `N/A (no PMA)`.
        match read(entry.path()) {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => return Err(error),
            Ok(text) if name != "lifespan" => {
                counters.extend(text.trim_end().parse().map(|count| (name, count)))
            }
            _ => {}
        }
    }
    Ok(())
}

/// The driver's own counters of the device or the port that has the directory `dir`.
pub(in crate::sources) fn of_driver(dir: &Path) -> BTreeMap<String, u64> {
    let mut counters = BTreeMap::new();
    let _ = add(&dir.join("hw_counters"), fs::read_to_string, &mut counters);
    counters
}

/// The counters that the InfiniBand specification gives `port`.
pub(in crate::sources) fn standard(device: &Device, port: &Port) -> BTreeMap<String, u64> {
    let may_refuse = || {
        let vpd = || fs::read(super::device(device).join("device/vpd")).unwrap_or_default();
        let is_connectx = port.lid.is_some() && device.driver.as_deref() == Some("mlx5");
        is_connectx
            && vpd()
                .windows(MANAGES_SWITCH.len())
                .any(|it| it == MANAGES_SWITCH)
    };
    let dir = super::port(device, port.number).join("counters");
    unless_refused((device.index, dir), may_refuse, fs::read_to_string)
}

fn unless_refused(
    port: (u32, PathBuf),
    may_refuse: impl Fn() -> bool,
    read: impl Fn(PathBuf) -> io::Result<String>,
) -> BTreeMap<String, u64> {
    let (mut counters, dir) = (BTreeMap::new(), port.1.clone());
    let mut ports = IS_READ.lock().unwrap_or_else(PoisonError::into_inner);
    let is_read = ports.entry(port).or_insert_with(|| !may_refuse());
    *is_read = *is_read && add(&dir, read, &mut counters).is_ok();
    counters
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::super::tests::tree;
    use super::*;

    #[test]
    fn only_numbers_are_counters_with_a_newline_or_without() {
        let root = tree(&[
            ("hw_counters/link_downed", "3"),
            ("hw_counters/symbol_error", "7\n"),
            ("hw_counters/port_xmit_wait", "N/A (no PMA)\n"),
            ("hw_counters/lifespan", "10\n"),
        ]);
        let expected = [("link_downed".into(), 3), ("symbol_error".into(), 7)];
        assert_eq!(of_driver(root.path()), expected.into());
    }

    #[test]
    fn a_port_that_refuses_is_asked_once_and_one_that_is_known_to_never() {
        let root = tree(&[("a", "1"), ("b", "2")]);
        let reads = |index, is_marked, errno| {
            let count = Cell::new(0);
            let refuse = |_| {
                count.set(count.get() + 1);
                Err(io::Error::from_raw_os_error(errno))
            };
            for _ in 0..3 {
                unless_refused((index, root.path().into()), || is_marked, refuse);
            }
            count.get()
        };
        assert_eq!(reads(0, false, libc::EINVAL), 1);
        assert_eq!(reads(1, true, libc::EINVAL), 0);
        assert_eq!(reads(2, false, libc::EAGAIN), 6);
    }
}
