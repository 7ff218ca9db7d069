// SPDX-License-Identifier: GPL-2.0

//! The raw entry of any kind of object: who it is, then the driver's bytes.

use crate::{
    kind::{
        Context,
        Fit,
        Kind, //
    },
    netlink::Writer,
    rdma::{
        nldev::Attr,
        Hook,
        Hooked, //
    },
};
use core::marker::PhantomData;
use kernel::prelude::*;

/// An object that has a raw entry.
pub(crate) trait Identify {
    /// Writes those attributes of the plain entry that cost no call to the driver and no search.
    fn identify(&self, out: &mut Writer, cx: &Context<'_>) -> Result;
}

/// The raw command of the objects that `K` reports.
pub(crate) struct Raw<K>(PhantomData<K>);

impl<K: Kind<Object: Identify + Hooked>> Kind for Raw<K> {
    type Object = K::Object;

    const TABLE: Attr = K::TABLE;
    const ENTRY: Attr = K::ENTRY;
    const ID: Attr = K::ID;
    const PER_PORT: bool = K::PER_PORT;
    const HAS_KEYS: bool = K::HAS_KEYS;

    fn port(object: &K::Object) -> Option<u32> {
        K::port(object)
    }

    fn pd(object: &K::Object) -> Option<u32> {
        K::pd(object)
    }

    fn put(object: &K::Object, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        // Bytes that fit only on their own are sent as C sends them. A dump that goes on needs the
        // identity for the error instead.
        if cx.fit == Fit::Whole || cx.reports(EMSGSIZE) {
            object.identify(out, cx)?;
        }
        let before = out.written();
        let mut bytes = out.attempt();
        match object.ask_driver(Hook::Raw, &mut bytes) {
            Some(Ok(())) => bytes.end(),
            Some(Err(error)) if cx.reports(error) => {
                drop(bytes);
                return cx.put_driver_error(out, error);
            }
            Some(Err(error @ (EMSGSIZE | EAGAIN))) => return Err(error),
            Some(Err(error)) => return Err(cx.request.fail(error, c"The driver gave no raw data")),
            None => {
                let cause = c"The driver has no raw data for this kind of object";
                return Err(cx.request.fail(EINVAL, cause));
            }
        }
        // Stock `rdma` gives up on a listing at the first entry without bytes.
        if cx.is_dump && out.written() == before {
            return Err(EAGAIN);
        }
        Ok(())
    }
}
