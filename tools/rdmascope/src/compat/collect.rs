// SPDX-License-Identifier: GPL-2.0

//! Reading the running kernel: netlink for objects, sysfs for ports, `/proc` for owners.

use std::time::Duration;

use rdmascope_internal::collect as current;
#[cfg(feature = "fuzz")]
pub use rdmascope_internal::collect::fuzz;

use crate::convert::{mirror, Released};
use crate::model::{Device, Kind, Ring, RingQueue, Snapshot};
use crate::Result;

mirror! {
    /// What to collect. Asking for less is faster; the default is the devices and their ports alone.
    #[derive(Clone, Debug, Default)]
    pub struct Request = current::Request {
        /// Only this device.
        pub device: Option<String>,
        /// The kinds of object to list.
        pub kinds: Vec<Kind>,
        /// Those of `kinds` whose raw records are wanted too.
        pub raw: Vec<Kind>,
        /// Whether to read each port's GIDs and counters.
        pub port_tables: bool,
        /// Whether to read whole rings of work requests.
        pub rings: bool,
        /// Whether to read RDS's sockets and pools.
        pub rds: bool,
        /// A hint that only this process's objects matter. Others may still be listed.
        pub pid: Option<u32>,
        /// A hint that only this PD's objects matter. Others may still be listed.
        pub pd: Option<u32>,
        /// Take two samples, this far apart.
        pub interval: Option<Duration>,
    } + excluded, ports, port_counters, gids_in_use, links, limits, facts, basis, probe
}

impl Request {
    /// Lists these kinds, and nothing more.
    pub fn of(kinds: &[Kind]) -> Self {
        Self::released(&current::Request::of(kinds))
    }

    /// All that any command could need, in two samples.
    pub fn everything(interval: Duration) -> Self {
        Self::released(&current::Request::everything(interval))
    }
}

/// Takes a snapshot of this machine.
pub fn snapshot(request: &Request) -> Result<Snapshot> {
    let request = current::Request {
        ports: true,
        ..request.current()
    };
    Ok(Snapshot::released(&current::snapshot(&request)?))
}

/// `rdma_rxe_info`'s file of whole rings, in debugfs.
pub struct RingFile(current::RingFile);

impl RingFile {
    /// Opens it.
    pub fn open() -> Result<Self> {
        current::RingFile::open().map(Self)
    }

    /// Reads one ring of `device`, unless the queue no longer exists.
    pub fn read(&mut self, device: &Device, queue: RingQueue, id: u32) -> Result<Option<Ring>> {
        self.0.read(device.index, queue, id)
    }
}
