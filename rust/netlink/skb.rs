// SPDX-License-Identifier: GPL-2.0

//! The kernel crate's `NetlinkSkBuff`, for a module that is built outside the kernel's tree.
//!
//! Such a module cannot reach that type's buffer. In the tree, the other files of this directory
//! are part of `kernel::net::netlink` and extend the real one, and this file is left out.

use crate::bindings;
use core::ptr::NonNull;
use kernel::{
    alloc::AllocError,
    net::netlink::GENLMSG_DEFAULT_SIZE, //
};

/// An owned buffer for one message.
///
/// # Invariants
///
/// It holds the only reference to a linear `sk_buff`, all of whose data has been written.
pub struct NetlinkSkBuff {
    pub(super) skb: NonNull<bindings::sk_buff>,
}

impl NetlinkSkBuff {
    /// Allocates a buffer of the size that every reader can receive. May sleep.
    pub fn with_default_size() -> Result<Self, AllocError> {
        // SAFETY: There are no preconditions.
        let skb = unsafe { bindings::genlmsg_new(GENLMSG_DEFAULT_SIZE, bindings::GFP_KERNEL) };
        // INVARIANT: The buffer is new and empty.
        NonNull::new(skb).map(|skb| Self { skb }).ok_or(AllocError)
    }
}

impl Drop for NetlinkSkBuff {
    fn drop(&mut self) {
        // SAFETY: By the invariants, the reference is ours.
        unsafe { bindings::nlmsg_free(self.skb.as_ptr()) }
    }
}
