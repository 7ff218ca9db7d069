// SPDX-License-Identifier: GPL-2.0

//! Answers a request for one object.

use crate::{
    kind::{
        Context,
        Fit,
        Kind, //
    },
    netlink::{
        NetlinkSkBuff,
        Request, //
    },
    query::Query, //
};
use kernel::prelude::*;

#[inline(never)] // Keeps the kinds from adding up to one stack frame.
pub(crate) fn get<K: Kind>(request: &Request<'_>) -> Result<NetlinkSkBuff> {
    let query = Query::of(request)?;
    let Some(id) = request.attribute(K::ID as u16) else {
        return Err(request.fail(EINVAL, c"The request names no object"));
    };
    let device = query.device(request)?;
    match (K::PER_PORT, query.port.is_some_and(|port| port != 0)) {
        (true, false) => {
            return Err(request.fail(EINVAL, c"A request for such an object needs a port"))
        }
        (false, true) => {
            return Err(request.fail(EINVAL, c"A request for such an object takes no port"))
        }
        _ => {}
    }

    let object = device.get::<K::Object>(id.u32()?)?;
    if !K::is_on_port(&object, &query) {
        return Err(request.fail(EAGAIN, c"The object is not on that port"));
    }

    let mut cx = Context {
        request,
        query: &query,
        device: &device,
        index: &mut None,
        is_dump: false,
        shows_keys: K::HAS_KEYS && request.is_net_admin(),
        fit: Fit::Whole,
    };
    let mut answer = NetlinkSkBuff::with_default_size()?;
    let mut message = answer.writer().answer(request, 0)?;
    cx.put_device(&mut message)?;
    cx.put_alone::<K>(&object, &mut message)?;
    message.end();
    Ok(answer)
}
