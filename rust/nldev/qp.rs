// SPDX-License-Identifier: GPL-2.0

//! The entry of a queue pair.

use crate::{
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{
        nldev::Attr,
        Qp,
        QpType,
        Tracked, //
    },
};
use kernel::prelude::*;

impl Kind for Qp {
    type Object = Self;

    const TABLE: Attr = Attr::Qp;
    const ENTRY: Attr = Attr::QpEntry;
    const ID: Attr = Attr::Lqpn;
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
                out.put_u8(Attr::Type, qp.kind().public())?;
                return cx.put_driver_error(out, error);
            }
        };
        let has_peer = matches!(qp.kind(), QpType::Rc | QpType::Uc);
        if has_peer {
            out.put_u32(Attr::Rqpn, queried.remote_number)?;
            out.put_u32(Attr::RqPsn, queried.rq_psn)?;
        }
        out.put_u32(Attr::SqPsn, queried.sq_psn)?;
        if has_peer || matches!(qp.kind(), QpType::XrcInitiator | QpType::XrcTarget) {
            out.put_u8(Attr::PathMigState, u32::from(queried.migration_state) as u8)?;
        }
        // The low byte even of a private type, as in C.
        out.put_u8(Attr::Type, u32::from(qp.kind()) as u8)?;
        out.put_u8(Attr::State, u32::from(queried.state) as u8)?;
        cx.put_driver_attributes(qp, out)
    }
}

impl Identify for Qp {
    fn identify(&self, out: &mut Writer, _: &Context<'_>) -> Result {
        put_names(self, out)?;
        out.put_u8(Attr::Type, self.kind().public())
    }
}

#[inline]
fn put_names(qp: &Qp, out: &mut Writer) -> Result {
    if let Some(port) = qp.port() {
        out.put_u32(Attr::PortIndex, port)?;
    }
    out.put_u32(Attr::Lqpn, qp.number())?;
    if let Some(pd) = qp.pd() {
        out.put_u32(Attr::Pdn, pd)?;
    }
    owner::put(out, qp.owner())
}
