// SPDX-License-Identifier: GPL-2.0

//! The settings of a device, which are fixed while it is on.

use crate::{
    bindings,
    driver::{
        CounterNames,
        Description,
        Kinds,
        Link, //
    },
    line, //
};
use kernel::{
    prelude::*,
    sync::Arc, //
};

const DRIVERS: &[(&str, u32)] = &[
    ("bnxt_re", bindings::rdma_driver_id_RDMA_DRIVER_BNXT_RE),
    ("cxgb4", bindings::rdma_driver_id_RDMA_DRIVER_CXGB4),
    ("efa", bindings::rdma_driver_id_RDMA_DRIVER_EFA),
    ("hns", bindings::rdma_driver_id_RDMA_DRIVER_HNS),
    ("irdma", bindings::rdma_driver_id_RDMA_DRIVER_IRDMA),
    ("mana", bindings::rdma_driver_id_RDMA_DRIVER_MANA),
    ("mlx5", bindings::rdma_driver_id_RDMA_DRIVER_MLX5),
];

pub(crate) fn set(device: &mut Description, key: &str, value: &str) -> Result {
    match key {
        "driver" => device.driver_id = line::named(value, DRIVERS)?,
        "link" => device.link = link(value)?,
        "guid" => device.guid = line::number(value)?,
        "firmware" => device.firmware = line::string(value)?,
        "gid_table" => device.gid_table_len = line::number(value)?,
        "query_qp" => device.query_qp = line::flag(value)?,
        "named" => device.named = kinds(value)?,
        "raw" => device.raw = kinds(value)?,
        "device_counters" => device.device_counters = names(value)?,
        "port_counters" => device.port_counters = names(value)?,
        _ => return Err(EINVAL),
    }
    device.check()
}

fn link(text: &str) -> Result<Link> {
    match text {
        "ib" => Ok(Link::InfiniBand),
        "roce" => Ok(Link::Roce),
        "iwarp" => Ok(Link::Iwarp),
        "other" => Ok(Link::Other),
        _ => Err(EINVAL),
    }
}

fn kinds(text: &str) -> Result<Kinds> {
    let mut kinds = Kinds::default();
    for kind in line::list(text) {
        match kind {
            "cq" => kinds.cq = true,
            "mr" => kinds.mr = true,
            "qp" => kinds.qp = true,
            "srq" => kinds.srq = true,
            _ => return Err(EINVAL),
        }
    }
    Ok(kinds)
}

fn names(text: &str) -> Result<Option<Arc<CounterNames>>> {
    if text.is_empty() {
        return Ok(None);
    }
    Ok(Some(Arc::new(
        CounterNames::new(line::list(text))?,
        GFP_KERNEL,
    )?))
}
