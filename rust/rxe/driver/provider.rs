// SPDX-License-Identifier: GPL-2.0

//! Registration with rxe's provider hook.

use super::Object;
use crate::{bindings, netlink::Writer};
use core::marker::PhantomData;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
};

/// Describes rxe's objects to nldev. `EMSGSIZE` has a dump try again in its next message.
pub(crate) trait Provider: 'static {
    /// Adds the named driver attributes, which any user can read.
    fn fill(message: &mut Writer, object: Object<'_>) -> Result;

    /// Adds the raw record, which needs `CAP_NET_ADMIN`.
    fn fill_raw(message: &mut Writer, object: Object<'_>) -> Result;
}

/// Keeps a provider registered. Dropping it waits for calls in progress.
///
/// # Invariants
///
/// rxe has accepted the provider that this refers to.
pub(crate) struct Registration(&'static bindings::rxe_info_provider);

impl Registration {
    pub(crate) fn new<T: Provider>() -> Result<Self> {
        let provider = Adapter::<T>::PROVIDER;
        // SAFETY: `provider` is static, and `drop` unregisters it before the module can go.
        to_result(unsafe { bindings::rxe_add_provider(provider) })?;
        // INVARIANT: That succeeded.
        Ok(Self(provider))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: By the invariant this is the registered provider.
        unsafe { bindings::rxe_remove_provider(self.0) };
    }
}

struct Adapter<T>(PhantomData<T>);

impl<T: Provider> Adapter<T> {
    const PROVIDER: &'static bindings::rxe_info_provider = &bindings::rxe_info_provider {
        layout: bindings::rxe_info_layout {
            dev: size_of::<bindings::rxe_dev>(),
            qp: size_of::<bindings::rxe_qp>(),
            cq: size_of::<bindings::rxe_cq>(),
            mr: size_of::<bindings::rxe_mr>(),
            srq: size_of::<bindings::rxe_srq>(),
            queue: size_of::<bindings::rxe_queue>(),
        },
        fill_entry: Some(Self::fill::<false>),
        fill_entry_raw: Some(Self::fill::<true>),
    };

    /// # Safety
    ///
    /// Only for rxe to call, as `struct rxe_info_provider` describes.
    unsafe extern "C" fn fill<const RAW: bool>(
        skb: *mut bindings::sk_buff,
        res: *mut bindings::rdma_restrack_entry,
    ) -> c_int {
        from_result(|| {
            // SAFETY: The caller is building this message and lends it for the call.
            let message = unsafe { Writer::from_raw(skb) };
            // SAFETY: rxe passes one of its own objects, on which nldev holds a reference.
            let object = unsafe { Object::from_res(res) }.ok_or(EINVAL)?;
            match RAW {
                true => T::fill_raw(message, object)?,
                false => T::fill(message, object)?,
            }
            Ok(0)
        })
    }
}
