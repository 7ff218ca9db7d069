// SPDX-License-Identifier: GPL-2.0

//! The entry of a completion queue.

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
        Cq,
        Tracked, //
    },
};
use kernel::prelude::*;

impl Kind for Cq {
    type Object = Self;

    const TABLE: Attr = Attr::Cq;
    const ENTRY: Attr = Attr::CqEntry;
    const ID: Attr = Attr::Cqn;

    fn put(cq: &Self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        cq.identify(out, cx)?;
        cx.put_driver_attributes(cq, out)
    }
}

impl Identify for Cq {
    #[inline]
    fn identify(&self, out: &mut Writer, _: &Context<'_>) -> Result {
        out.put_u32(Attr::Cqe, self.capacity())?;
        out.put_u64(Attr::Usecnt, self.users(), Attr::Pad)?;
        if !self.is_user() {
            out.put_u8(Attr::PollCtx, u32::from(self.poll_context()) as u8)?;
        }
        out.put_u8(Attr::DevDim, self.has_adaptive_moderation().into())?;
        out.put_u32(Attr::Cqn, self.id())?;
        if let Some(context) = self.context() {
            out.put_u32(Attr::Ctxn, context)?;
        }
        owner::put(out, self.owner())
    }
}
