// SPDX-License-Identifier: GPL-2.0

//! The dump protocol: an answer that is written as its reader asks for more.

use super::{
    Request,
    Writer, //
};
use crate::bindings;
use core::marker::PhantomData;
use kernel::{
    alloc::flags::GFP_KERNEL_ACCOUNT,
    error::from_result,
    prelude::*, //
};

/// Whether a dump goes on.
pub enum Progress {
    /// There is more to send. Something must have been written.
    More,
    /// What was written is the last of it.
    Done,
}

/// What a dump remembers between messages.
///
/// The reader decides how long that is, so it must hold no lock and keep no object in use.
pub trait Dump: Sized + Send + 'static {
    /// Examines the request. An error ends the dump.
    fn start(request: &Request<'_>) -> Result<Self>;

    /// Writes the next part. An error ends the dump.
    fn write(&mut self, request: &Request<'_>, writer: &mut Writer) -> Result<Progress>;
}

/// The callbacks of a `struct netlink_dump_control` whose `data` is null.
///
/// They keep the `T` in the `data` of the `struct netlink_callback`.
pub struct DumpAdapter<T>(PhantomData<T>);

impl<T: Dump> DumpAdapter<T> {
    /// The `dump` callback.
    ///
    /// # Safety
    ///
    /// Only netlink may call this, for a dump whose `data` no other code sets.
    pub unsafe extern "C" fn dump(
        skb: *mut bindings::sk_buff,
        callback: *mut bindings::netlink_callback,
    ) -> c_int {
        from_result(|| {
            // SAFETY: Netlink holds the socket's callback mutex, so nobody else uses `callback`.
            let callback = unsafe { &mut *callback };
            // SAFETY: Netlink keeps the request until the dump is done, and lends `extack` for
            // this call.
            let request = unsafe { Request::from_raw(callback.skb, callback.nlh, callback.extack) };
            // SAFETY: Netlink lends a new, linear buffer for this call.
            let writer = unsafe { Writer::from_raw(skb) };

            // Not in the `start` callback, whose errors come as `NLMSG_ERROR` where readers
            // expect `NLMSG_DONE`.
            if callback.data.is_null() {
                let state = KBox::new(T::start(&request)?, GFP_KERNEL_ACCOUNT)?;
                callback.data = KBox::into_raw(state).cast();
            }
            // SAFETY: `data` is the box made above, which lives until `done`.
            let state = unsafe { &mut *callback.data.cast::<T>() };

            Ok(match state.write(&request, writer)? {
                Progress::More => 1,
                Progress::Done => 0,
            })
        })
    }

    /// The `done` callback.
    ///
    /// # Safety
    ///
    /// Only netlink may call this, for a dump that [`Self::dump`] served.
    pub unsafe extern "C" fn done(callback: *mut bindings::netlink_callback) -> c_int {
        // SAFETY: `callback` is valid during the call.
        let state = unsafe { (*callback).data };
        if !state.is_null() {
            // SAFETY: `dump` stored a box there, and netlink calls neither callback again.
            drop(unsafe { KBox::<T>::from_raw(state.cast()) });
        }
        0
    }
}
