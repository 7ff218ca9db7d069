// SPDX-License-Identifier: GPL-2.0

//! How an object's owner is reported and matched.

use crate::{
    netlink::Writer,
    rdma::{
        nldev::Attr,
        Creator,
        Owner, //
    },
};
use kernel::prelude::*;

/// The `RES_PID` filter that selects the objects whose process has exited.
pub(crate) const EXITED: u32 = 0;

/// The creating thread while it lives, and after that its process.
#[inline]
pub(crate) fn pid(creator: Creator<'_>) -> Option<u32> {
    creator.thread().or_else(|| creator.process())
}

#[inline]
pub(crate) fn put_pid(out: &mut Writer, pid: Option<u32>) -> Result {
    pid.map_or(Ok(()), |pid| out.put_u32(Attr::Pid, pid))
}

#[inline]
pub(crate) fn put(out: &mut Writer, owner: Owner<'_>) -> Result {
    match owner {
        Owner::Kernel(name) => out.put_str(Attr::KernName, name),
        Owner::User(creator) => put_pid(out, pid(creator)),
    }
}

/// Whether a `RES_PID` filter selects what `owner` made.
#[inline]
pub(crate) fn matches(owner: Owner<'_>, pid: u32) -> bool {
    match owner {
        Owner::Kernel(_) => false,
        Owner::User(creator) if pid == EXITED => creator.has_exited(),
        Owner::User(creator) => creator.process() == Some(pid) || creator.thread() == Some(pid),
    }
}
