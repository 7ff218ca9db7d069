// SPDX-License-Identifier: GPL-2.0

//! A device's PCIe link, and those between it and the CPU.

use std::fs;
use std::path::Path;

use crate::model::Pcie;
use crate::sources::files::{read_number, read_text};

/// The link of the function under `device`. A virtual function has none of its own.
pub(super) fn of(device: &Path) -> Option<Pcie> {
    let function = fs::canonicalize(device.join("device/physfn"))
        .or_else(|_| fs::canonicalize(device.join("device")));
    link_above(&function.ok()?)
}

/// The link from `lower`, a function or a switch, up to the port whose directory holds it.
fn link_above(lower: &Path) -> Option<Pcie> {
    let port = lower.parent()?;
    // 0 and 255 are what a function that has no link, or does not answer, reads as.
    let width = |file: &Path| read_number(file).filter(|lanes| (1..=32).contains(lanes));
    let speed = |file: &Path| {
        let text = read_text(file)?;
        Some((text.split_once(" GT/s")?.0.parse::<f64>().ok()? * 1000.0) as u32)
    };
    let of_both_ends = |read: &dyn Fn(&Path) -> Option<u32>, file| {
        let own = read(&lower.join(file))?;
        Some(read(&port.join(file)).map_or(own, |ports| ports.min(own)))
    };
    let errors = ["correctable", "nonfatal", "fatal"].map(|class| {
        let text = read_text(lower.join(format!("aer_dev_{class}")))?;
        let total = text.lines().find(|line| line.starts_with("TOTAL_"))?;
        Some((class.into(), total.rsplit(' ').next()?.parse().ok()?))
    });
    let address = lower.file_name()?.to_string_lossy();
    lower.join("max_link_width").exists().then(|| Pcie {
        address: address.into(),
        width: width(&lower.join("current_link_width")),
        max_width: of_both_ends(&width, "max_link_width"),
        speed: speed(&lower.join("current_link_speed")),
        max_speed: of_both_ends(&speed, "max_link_speed"),
        errors: errors.into_iter().flatten().collect(),
        above: port.parent().and_then(link_above).map(Box::new),
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::super::tests::tree;
    use super::*;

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
        let alone = of(root.path()).unwrap();
        assert_eq!((alone.width, alone.speed), (None, None));

        symlink("../0000:3b:00.0", root.path().join("device/physfn")).unwrap();
        let expected = Pcie {
            address: "0000:3b:00.0".into(),
            width: Some(8),
            max_width: Some(16),
            speed: Some(2500),
            max_speed: Some(32000),
            errors: [("fatal".into(), 2)].into(),
            above: None,
        };
        assert_eq!(of(root.path()), Some(expected));
    }

    #[test]
    fn each_link_on_the_way_up_can_do_what_its_lesser_end_can() {
        let root = tree(&[
            ("slot/max_link_width", "8\n"),
            ("slot/switch/max_link_width", "16\n"),
            ("slot/switch/port/max_link_width", "32\n"),
            ("slot/switch/port/card/max_link_width", "16\n"),
        ]);
        symlink("slot/switch/port/card", root.path().join("device")).unwrap();
        let card = of(root.path()).unwrap();
        let links = Vec::from_iter(card.links().map(|it| (&*it.address, it.max_width)));
        assert_eq!(links, [("card", Some(16)), ("switch", Some(8))]);
    }
}
