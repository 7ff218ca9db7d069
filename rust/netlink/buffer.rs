// SPDX-License-Identifier: GPL-2.0

//! Fills an owned buffer.

use super::{
    NetlinkSkBuff,
    Writer, //
};
use crate::bindings;
use core::mem::ManuallyDrop;

impl NetlinkSkBuff {
    /// Appends to the buffer.
    #[inline]
    pub fn writer(&mut self) -> &mut Writer {
        // SAFETY: By the invariants, and because the writer borrows `self`.
        unsafe { Writer::from_raw(self.skb.as_ptr()) }
    }

    /// What has been written.
    pub fn bytes(&self) -> &[u8] {
        let skb = self.skb.as_ptr();
        // SAFETY: A linear buffer has `len` bytes of data, all of which were written. They cannot
        // change while `self` is borrowed.
        unsafe { core::slice::from_raw_parts((*skb).data, (*skb).len as usize) }
    }

    /// Hands the reference to the caller.
    pub fn into_raw(self) -> *mut bindings::sk_buff {
        ManuallyDrop::new(self).skb.as_ptr()
    }
}
