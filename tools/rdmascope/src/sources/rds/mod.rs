// SPDX-License-Identifier: GPL-2.0

//! Reading RDS's sockets and pools.

mod query;
pub mod stock;
#[path = "../../../../../rust/wire/rds.rs"]
mod wire;

pub use query::Info;
use query::InfoOption;
use wire::MrRecord;

use crate::model::{Host, Pool, Rds, Sample, SocketMrs, Topic};
use crate::sources::source::{Scan, Source};
use crate::{text::from_c, Result};

const MRS: InfoOption<MrRecord, { MrRecord::SIZE }> = InfoOption {
    option: wire::RDS_INFO_MRS,
    subject: "MRs",
    module: Host::RDS_MODULE,
    decode: MrRecord::from_bytes,
};

#[derive(Default)]
pub(super) struct RdsInfo;

impl Source for RdsInfo {
    fn sample(&mut self, sample: &mut Sample, scan: &mut Scan) -> Result<()> {
        match scan.request.rds.then(read).transpose() {
            Ok(rds) => sample.rds = rds,
            // A host without RDS has no sockets to miss.
            Err(error) if error.errno() == Some(libc::EAFNOSUPPORT) => {}
            Err(error) => scan.gaps.add(Topic::Rds, error.to_string()),
        }
        Ok(())
    }
}

/// If RDS is not loaded, the error's number is `EAFNOSUPPORT`.
pub fn read() -> Result<Rds> {
    let info = Info::open()?;
    Ok(Rds {
        sockets: info.mrs()?,
        pools: info.pools()?,
    })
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
            program: from_c(&record.comm),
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
