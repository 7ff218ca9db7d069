// SPDX-License-Identifier: GPL-2.0

//! The entry of an rdma_cm id.

use crate::{
    kind::{
        Context,
        Kind, //
    },
    netlink::Writer,
    owner,
    rdma::{
        nldev::Attr,
        Address,
        CmId,
        Tracked, //
    },
};
use kernel::prelude::*;

impl Kind for CmId {
    type Object = Self;

    const TABLE: Attr = Attr::CmId;
    const ENTRY: Attr = Attr::CmIdEntry;
    const ID: Attr = Attr::CmIdn;
    const PER_PORT: bool = true;

    fn port(id: &Self) -> Option<u32> {
        id.port()
    }

    fn put(id: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        if let Some(port) = id.port() {
            out.put_u32(Attr::PortIndex, port)?;
        }
        if let Some((number, kind)) = id.qp() {
            out.put_u32(Attr::Lqpn, number)?;
            out.put_u8(Attr::Type, u32::from(kind) as u8)?;
        }
        out.put_u32(Attr::Ps, id.port_space())?;
        out.put_u8(Attr::State, u32::from(id.state()) as u8)?;

        let mut address = [0; size_of::<Address>()];
        id.source(&mut address);
        put_address(out, Attr::SrcAddr, &address)?;
        id.destination(&mut address);
        put_address(out, Attr::DstAddr, &address)?;

        out.put_u32(Attr::CmIdn, id.id())?;
        owner::put(out, id.owner())?;
        cx.put_driver_attributes(id, out)
    }
}

/// An address that has no family has not been set.
#[inline]
fn put_address(out: &mut Writer, kind: Attr, address: &Address) -> Result {
    match address {
        [0, 0, ..] => Ok(()),
        _ => out.put_bytes(kind, address),
    }
}
