// SPDX-License-Identifier: GPL-2.0

//! RDS: which socket holds how many MRs, and the state of the pools that they come from.

mod query;
pub mod stock;
#[path = "../../../../rust/wire/rds.rs"]
mod wire;

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub use query::Info;
use query::Source;
use wire::MrRecord;

use crate::{model::Host, Result};

/// RDS's use of MRs in one network namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rds {
    /// The sockets, oldest first.
    pub sockets: Vec<SocketMrs>,
    /// The pools, if the IB transport is loaded.
    #[serde(default)]
    pub pools: Vec<Pool>,
}

/// One socket's use of MRs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SocketMrs {
    /// The name that its creator had: untrusted text.
    pub program: String,
    /// Its creator, unless that is outside this pid namespace or another task now has the pid.
    pub pid: Option<u32>,
    /// MRs obtained.
    pub gets: u64,
    /// MRs given back.
    pub puts: u64,
    /// MRs held.
    pub in_use: u64,
    /// The bound address, if there is one.
    pub address: Option<IpAddr>,
    /// The bound port, or 0.
    pub port: u16,
    /// The type of service.
    pub tos: u8,
}

/// One size of MR. Each device has a pool of each size, and the counters cover them all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// `8k` for MRs of up to two pages, `1m` for larger ones.
    pub name: String,
    /// The nominal number of MRs: the lowest, if devices differ. The kernel gives it for `1m`
    /// only, and only while a connection is up.
    pub limit: Option<u32>,
    /// How often a request found the pool at its limit and had to flush it.
    pub waits: u64,
    /// How often flushing did not help, and an MR was made beyond the limit.
    pub depleted: u64,
}

const MRS: Source<MrRecord, { MrRecord::SIZE }> = Source {
    option: wire::RDS_INFO_MRS,
    subject: "MRs",
    module: Host::RDS_MODULE,
    decode: MrRecord::from_bytes,
};

impl Rds {
    /// Reads the running kernel. If RDS is not loaded, the error's number is `EAFNOSUPPORT`.
    pub fn collect() -> Result<Self> {
        let info = Info::open()?;
        Ok(Self {
            sockets: info.mrs()?,
            pools: info.pools()?,
        })
    }
}

impl Info {
    /// The MRs of every socket but this one, oldest socket first.
    pub fn mrs(&self) -> Result<Vec<SocketMrs>> {
        let mut records = self.read(&MRS)?;
        let us = std::process::id();
        let is_ours = |record: &MrRecord| record.pid == us && record.addr.is_unspecified();
        if let Some(index) = records.iter().rposition(is_ours) {
            records.remove(index);
        }
        Ok(records.into_iter().map(SocketMrs::from).collect())
    }

    fn pools(&self) -> Result<Vec<Pool>> {
        let counters = self.counters()?;
        let counter = |pool: &str, event: &str| {
            let name = format!("ib_rdma_mr_{pool}_pool_{event}");
            Some(counters.iter().find(|counter| counter.name == name)?.value)
        };
        // Without the IB transport this fails, and there are no counters of pools either.
        let connections = self.ib_connections().unwrap_or_default();
        let limits = connections.iter().map(|connection| connection.pool_mrs);
        let limit = limits.filter(|&limit| limit != 0).min();

        let pools = [("8k", None), ("1m", limit)].map(|(name, limit)| {
            Some(Pool {
                name: name.into(),
                limit,
                waits: counter(name, "wait")?,
                depleted: counter(name, "depleted")?,
            })
        });
        Ok(pools.into_iter().flatten().collect())
    }
}

impl From<MrRecord> for SocketMrs {
    fn from(record: MrRecord) -> Self {
        Self {
            program: name(&record.comm),
            pid: Some(record.pid).filter(|&pid| pid != 0),
            gets: record.gets,
            puts: record.puts,
            in_use: record.gets.saturating_sub(record.puts),
            address: Some(record.addr.to_canonical()).filter(|address| !address.is_unspecified()),
            port: record.port,
            tos: record.tos,
        }
    }
}

/// The text in a field that is padded with NULs.
fn name(field: &[u8]) -> String {
    let text = field.split(|&byte| byte == 0).next().unwrap_or(field);
    String::from_utf8_lossy(text).into_owned()
}
