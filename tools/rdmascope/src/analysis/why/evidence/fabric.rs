// SPDX-License-Identifier: GPL-2.0

//! Evidence about a card's links, and the paths that QPs take over them.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::seconds;
use crate::model::{Gid, Pcie};
use crate::world::counters::Count;

#[derive(Clone, Copy)]
pub enum OfFabric<'a> {
    ManagerLid(u32),
    Pcie(&'a Pcie),
    PcieErrors(Count<'a>, Duration),
    GidVersions { own: u8, v2: &'a Gid },
    PortMtu(u32),
}

fn link(lanes: Option<u32>, speed: Option<u32>) -> String {
    let lanes = lanes.map(|lanes| format!("x{lanes}"));
    let speed = speed.map(|speed| format!("{} GT/s", f64::from(speed) / 1000.0));
    Vec::from_iter(lanes.into_iter().chain(speed)).join(" at ")
}

impl Display for OfFabric<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ManagerLid(0) => f.write_str("it knows of no subnet manager's LID"),
            Self::ManagerLid(lid) => {
                write!(f, "the last subnet manager that it knew of had LID {lid}")
            }
            Self::Pcie(pcie) => write!(
                f,
                "{} runs {}, and can run {}",
                pcie.address,
                link(pcie.width, pcie.speed),
                link(pcie.max_width, pcie.max_speed)
            ),
            Self::PcieErrors(
                Count {
                    name,
                    total,
                    growth,
                },
                interval,
            ) => {
                write!(
                    f,
                    "AER's count of {name} errors grew by {growth} in {}, to {total}",
                    seconds(interval)
                )
            }
            Self::GidVersions { own, v2 } => write!(
                f,
                "GID index {own} is {} for RoCE v1, and index {} the same for v2",
                v2.address.to_canonical(),
                v2.index
            ),
            Self::PortMtu(mtu) => write!(f, "its netdev's MTU gives its port one of {mtu}"),
        }
    }
}
