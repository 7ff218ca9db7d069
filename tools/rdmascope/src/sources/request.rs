// SPDX-License-Identifier: GPL-2.0

//! What a command wants of the sources.

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use glob::Pattern;

use crate::drivers::Basis;
use crate::model::{ObjectKind, Port};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

/// The options `--device` and `--exclude-device`.
#[derive(Clone, Debug, Default)]
pub struct DeviceFilter {
    pub only: Option<String>,
    pub excluded: Vec<Pattern>,
}

impl DeviceFilter {
    pub fn excludes(&self, name: &str) -> bool {
        self.excluded.iter().any(|pattern| pattern.matches(name))
    }

    pub fn includes(&self, name: &str) -> bool {
        self.only.as_deref().is_none_or(|only| only == name) && !self.excludes(name)
    }
}

/// The bytes of one device's rings after which a snapshot takes no more.
pub const RING_BUDGET: u64 = 32 << 20;

/// Whose work requests are wanted, slot by slot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Rings {
    #[default]
    None,
    /// Those of the QP and of the SRQ with this number, where a probe has to read them.
    Of(u32),
    All,
}

impl Rings {
    pub fn has(self, id: u32) -> bool {
        self == Self::All || self == Self::Of(id)
    }
}

/// What to collect. Asking for less is faster; the default is the devices alone.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub devices: DeviceFilter,
    pub kinds: Vec<ObjectKind>,
    /// Those of `kinds` whose raw records are wanted too.
    pub raw: Vec<ObjectKind>,
    /// The kinds whose raw records are wanted only where their driver makes facts of them.
    pub facts: Vec<ObjectKind>,
    pub basis: Basis,
    /// Whether to watch the kernel's queries of QPs with a probe, where they tell more.
    pub probe: bool,
    /// Whether to query the ports. What is read of ports, below, implies it.
    pub ports: bool,
    /// Whether to read each port's GIDs and counters.
    pub port_tables: bool,
    /// Whether to read the counters even without `port_tables`.
    pub port_counters: bool,
    /// Whether to read, even without `port_tables`, the GIDs of QPs and the start of each table.
    pub gids_in_use: bool,
    /// Whether to read each device's PCIe link, and its netdevs' counters.
    pub links: bool,
    /// Whether to read each device's limits, for which the kernel counts all its objects.
    pub limits: bool,
    /// Whether to read the ranks and the threads of the owners of QPs, and the kernel's own users.
    pub threads: bool,
    /// Whether to read the routes, the kernel's log and its drops, which add to findings.
    pub clues: bool,
    /// The process whose own view is wanted, and an address that it is to reach.
    pub access: Option<(u32, Option<IpAddr>)>,
    pub rings: Rings,
    pub rds: bool,
    /// A hint that only this process's objects matter. Others may still be listed.
    pub pid: Option<u32>,
    /// A hint that only this PD's objects matter. Others may still be listed.
    pub pd: Option<u32>,
    /// Take two samples, this far apart.
    pub interval: Option<Duration>,
    /// Whether the interval may grow while a diagnosis cannot tell slow from stuck.
    pub is_patient: bool,
    /// If given, a port that is down has its counters read only if it is one of these, each the
    /// index of a device and a number. Each read costs a card some forty commands.
    pub once_active: Option<HashSet<(u32, u32)>>,
}

impl Request {
    /// Lists these kinds, and nothing more.
    pub fn of(kinds: &[ObjectKind]) -> Self {
        Self {
            kinds: kinds.to_vec(),
            ..Self::default()
        }
    }

    /// Lists the objects that a diagnosis takes.
    pub fn of_queues() -> Self {
        use ObjectKind::*;
        Self::of(&[Ctx, Pd, Qp, Cq, Srq, Cm])
    }

    pub fn wants_counters_of(&self, device: u32, port: &Port) -> bool {
        let was_active = |ports: &HashSet<_>| ports.contains(&(device, port.number));
        port.is_active() || self.once_active.as_ref().is_none_or(was_active)
    }

    pub fn on(self, devices: &DeviceFilter) -> Self {
        Self {
            devices: devices.clone(),
            ..self
        }
    }

    /// Adds what `why` reasons from, to a request that lists every kind of queue.
    pub fn with_diagnosis(self, interval: Option<Duration>) -> Self {
        Self {
            facts: vec![ObjectKind::Qp, ObjectKind::Cq, ObjectKind::Srq],
            basis: Basis::Records,
            probe: true,
            port_counters: true,
            gids_in_use: true,
            links: true,
            limits: true,
            threads: true,
            clues: true,
            interval: interval.or(Some(DEFAULT_INTERVAL)),
            is_patient: interval.is_none(),
            ..self
        }
    }

    /// All that any command could need, in two samples.
    pub fn everything(interval: Option<Duration>) -> Self {
        Self {
            raw: ObjectKind::ALL.to_vec(),
            port_tables: true,
            rings: Rings::All,
            rds: true,
            ..Self::of(&ObjectKind::ALL).with_diagnosis(interval)
        }
    }
}
