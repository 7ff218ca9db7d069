// SPDX-License-Identifier: GPL-2.0

//! A message from user space.

use super::{
    Attribute,
    Attributes, //
};
use crate::bindings;
use core::marker::PhantomData;
use kernel::prelude::*;

/// A request that is being served.
///
/// # Invariants
///
/// For `'a`, `skb` is a buffer that netlink received, `header` is a whole, unchanging message
/// inside it, and `extack` is valid and used by no other thread.
pub struct Request<'a> {
    skb: *const bindings::sk_buff,
    header: *const bindings::nlmsghdr,
    extack: *mut bindings::netlink_ext_ack,
    _request: PhantomData<&'a ()>,
}

impl<'a> Request<'a> {
    /// Wraps the arguments of a netlink handler.
    ///
    /// # Safety
    ///
    /// The pointers must meet the type's invariants.
    #[inline]
    pub unsafe fn from_raw(
        skb: *const bindings::sk_buff,
        header: *const bindings::nlmsghdr,
        extack: *mut bindings::netlink_ext_ack,
    ) -> Self {
        // INVARIANT: By the caller's promise.
        Self {
            skb,
            header,
            extack,
            _request: PhantomData,
        }
    }

    /// The buffer that the request came in.
    #[inline]
    pub fn skb(&self) -> *const bindings::sk_buff {
        self.skb
    }

    /// Where the cause of an error goes.
    #[inline]
    pub fn extack(&self) -> *mut bindings::netlink_ext_ack {
        self.extack
    }

    /// The message header. The pointer covers the payload too.
    #[inline]
    pub fn as_raw(&self) -> *const bindings::nlmsghdr {
        self.header
    }

    /// The message header.
    #[inline]
    pub fn header(&self) -> &'a bindings::nlmsghdr {
        // SAFETY: By the invariants, the header is valid and does not change.
        unsafe { &*self.header }
    }

    /// The attributes, in a protocol that has no header of its own.
    #[inline]
    pub fn attributes(&self) -> Attributes<'a> {
        let len = (self.header().nlmsg_len as usize).saturating_sub(size_of_val(self.header()));
        // SAFETY: By the invariants, `nlmsg_len` bytes are readable and do not change.
        Attributes(unsafe { core::slice::from_raw_parts(self.header.add(1).cast(), len) })
    }

    /// The attribute of that type. As in C, the last of several counts.
    #[inline]
    pub fn attribute(&self, kind: u16) -> Option<Attribute<'a>> {
        self.attributes().filter(|a| a.kind == kind).last()
    }

    /// Whether it asks for a dump. As in C, either of the two bits of `NLM_F_DUMP` does.
    #[inline]
    pub fn is_dump(&self) -> bool {
        u32::from(self.header().nlmsg_flags) & bindings::NLM_F_DUMP != 0
    }

    /// The sender's port id.
    #[inline]
    pub fn portid(&self) -> u32 {
        // SAFETY: By the invariants, netlink has set the buffer's control block.
        unsafe { bindings::netlink_sender_portid(self.skb) }
    }

    /// Whether both the socket's opener and the current task have `CAP_NET_ADMIN` over the host.
    #[inline]
    pub fn is_net_admin(&self) -> bool {
        // SAFETY: By the invariants, netlink has set the buffer's control block.
        unsafe { bindings::netlink_capable(self.skb, bindings::CAP_NET_ADMIN as c_int) }
    }

    /// Gives `error` a cause, which goes into the extended ack.
    pub fn fail(&self, error: Error, cause: &CStr) -> Error {
        // SAFETY: By the invariants, `extack` is ours to write. `cause` is copied.
        unsafe { bindings::netlink_set_error_message(self.extack, cause.as_char_ptr()) };
        error
    }
}
