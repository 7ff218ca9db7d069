// SPDX-License-Identifier: GPL-2.0

//! The entry of a completion queue.

use crate::{
    kind::{Context, Kind},
    netlink::Writer,
    owner,
    raw::Identify,
    rdma::{nldev::attr, Cq, Tracked},
};
use kernel::prelude::*;

impl Kind for Cq {
    type Object = Self;

    const TABLE: u16 = attr::RES_CQ;
    const ENTRY: u16 = attr::RES_CQ_ENTRY;
    const ID: u16 = attr::RES_CQN;

    fn put(cq: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        cq.identify(out, cx)?;
        cx.put_driver_attributes(cq, out)
    }
}

impl Identify for Cq {
    #[inline]
    fn identify(&self, out: &mut Writer, _: &Context<'_>) -> Result {
        out.put_u32(attr::RES_CQE, self.capacity())?;
        out.put_u64(attr::RES_USECNT, self.users(), attr::PAD)?;
        if !self.is_user() {
            out.put_u8(attr::RES_POLL_CTX, self.poll_context())?;
        }
        out.put_u8(attr::DEV_DIM, self.has_adaptive_moderation().into())?;
        out.put_u32(attr::RES_CQN, self.id())?;
        if let Some(context) = self.context() {
            out.put_u32(attr::RES_CTXN, context)?;
        }
        owner::put(out, self.owner())
    }
}
