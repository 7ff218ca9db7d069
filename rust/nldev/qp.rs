// SPDX-License-Identifier: GPL-2.0

//! The entry of a queue pair.

use crate::{
    kind::{Context, Kind},
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{nldev::attr, Qp, QpType, Tracked},
};
use kernel::prelude::*;

impl Kind for Qp {
    type Object = Self;

    const TABLE: u16 = attr::RES_QP;
    const ENTRY: u16 = attr::RES_QP_ENTRY;
    const ID: u16 = attr::RES_LQPN;
    const PER_PORT: bool = true;

    fn port(qp: &Self) -> Option<u32> {
        qp.port()
    }

    fn pd(qp: &Self) -> Option<u32> {
        qp.pd()
    }

    fn put(qp: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        put_names(qp, out)?;

        let queried = match qp.query() {
            Ok(queried) => queried,
            Err(error) => {
                out.put_u8(attr::RES_TYPE, qp.kind().public())?;
                return cx.put_driver_error(out, error);
            }
        };
        let has_peer = matches!(qp.kind(), QpType::RC | QpType::UC);
        if has_peer {
            out.put_u32(attr::RES_RQPN, queried.remote_number)?;
            out.put_u32(attr::RES_RQ_PSN, queried.rq_psn)?;
        }
        out.put_u32(attr::RES_SQ_PSN, queried.sq_psn)?;
        if has_peer || matches!(qp.kind(), QpType::XRC_INI | QpType::XRC_TGT) {
            out.put_u8(attr::RES_PATH_MIG_STATE, queried.path_migration_state)?;
        }
        // The low byte even of a private type, as in C.
        out.put_u8(attr::RES_TYPE, qp.kind().0 as u8)?;
        out.put_u8(attr::RES_STATE, queried.state)?;
        cx.put_driver_attributes(qp, out)
    }
}

impl Identify for Qp {
    fn identify(&self, out: &mut Writer, _: &Context<'_>) -> Result {
        put_names(self, out)?;
        out.put_u8(attr::RES_TYPE, self.kind().public())
    }
}

#[inline]
fn put_names(qp: &Qp, out: &mut Writer) -> Result {
    if let Some(port) = qp.port() {
        out.put_u32(attr::PORT_INDEX, port)?;
    }
    out.put_u32(attr::RES_LQPN, qp.number())?;
    if let Some(pd) = qp.pd() {
        out.put_u32(attr::RES_PDN, pd)?;
    }
    owner::put(out, qp.owner())
}
