// SPDX-License-Identifier: GPL-2.0

//! Safe access to RDS sockets, for the provider of `RDS_INFO_MRS`.
//!
//! C headers: `net/rds/rds.h` and `net/rds/info.h`.

mod creator;
mod info;
mod layout;
mod output;

pub(crate) use creator::Creator;
pub(crate) use info::{
    Registration,
    Report, //
};

use crate::bindings::{
    self,
    read_once, //
};
use core::net::Ipv6Addr;
use kernel::types::Opaque;

/// An RDS socket, seen during a walk of the socket list.
///
/// # Invariants
///
/// The `struct rds_sock` is on the list, and `rds_sock_lock` is held.
#[repr(transparent)]
pub(crate) struct Socket(Opaque<bindings::rds_sock>);

impl Socket {
    /// Borrows a socket from the walk.
    ///
    /// # Safety
    ///
    /// `ptr` must be on the socket list, and `rds_sock_lock` must be held for all of `'a`.
    unsafe fn from_raw<'a>(ptr: *mut bindings::rds_sock) -> &'a Self {
        // SAFETY: A socket is taken off the list, under the lock, before it is freed. `Socket` is
        // transparent.
        // INVARIANT: Guaranteed by the caller.
        unsafe { &*ptr.cast() }
    }

    /// The process that made the socket.
    #[inline]
    pub(crate) fn creator(&self) -> Creator<'_> {
        let rs = self.0.get();
        // SAFETY: Both fields are constant, and `rs_owner_pid` is a counted reference, while the
        // socket is on the list. C's `char` is `u8` in the kernel.
        unsafe { Creator::new((*rs).rs_owner_pid, &(*rs).rs_owner_comm) }
    }

    /// How many MRs the socket has obtained. Later loads are ordered after this one.
    #[inline]
    pub(crate) fn mr_gets(&self) -> u64 {
        // SAFETY: The socket is valid, and C uses the counter only through `atomic64_*()`.
        unsafe { read_once!((*self.0.get()).rs_mr_gets.counter, Acquire) as u64 }
    }

    /// How many MRs it has given back. A later [`Self::mr_gets`] includes the get of each.
    #[inline]
    pub(crate) fn mr_puts(&self) -> u64 {
        // SAFETY: The socket is valid, and C uses the counter only through `atomic64_*()`.
        unsafe { read_once!((*self.0.get()).rs_mr_puts.counter, Acquire) as u64 }
    }

    /// The bound address. It can be torn while `bind()` or `close()` is writing it.
    #[inline]
    pub(crate) fn bound_addr(&self) -> Ipv6Addr {
        // SAFETY: The socket is valid. Its writers do not take the list's lock, so each word is read
        // once.
        let words = unsafe { read_once!((*self.0.get()).rs_bound_sin6.sin6_addr.in6_u.u6_addr32) };
        let [a, b, c, d] = words.map(|word| u128::from(u32::from_be(word)));
        Ipv6Addr::from_bits((a << 96) | (b << 64) | (c << 32) | d)
    }

    /// The bound port. It means nothing while the address is unspecified.
    #[inline]
    pub(crate) fn bound_port(&self) -> u16 {
        // SAFETY: The socket is valid. Its writers do not take the list's lock.
        u16::from_be(unsafe { read_once!((*self.0.get()).rs_bound_sin6.sin6_port) })
    }

    /// The type of service.
    #[inline]
    pub(crate) fn tos(&self) -> u8 {
        // SAFETY: The socket is valid, and `rs_tos` changes only under `rds_sock_lock`.
        unsafe { (*self.0.get()).rs_tos }
    }
}
