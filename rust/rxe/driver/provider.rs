// SPDX-License-Identifier: GPL-2.0

//! Registration with rxe's provider hook.

use super::Object;
use crate::{
    bindings,
    netlink::Writer, //
};
use kernel::{
    error::{
        from_result,
        to_result, //
    },
    prelude::*,
    sync::Arc, //
};

/// Describes rxe's objects to nldev. `EMSGSIZE` has a dump try again in its next message.
pub(crate) trait Provider: Send + Sync + 'static {
    /// Adds the named driver attributes, which any user can read.
    fn fill(message: &mut Writer, object: Object<'_>) -> Result;

    /// Adds the raw record, which needs `CAP_NET_ADMIN`.
    fn fill_raw(message: &mut Writer, object: Object<'_>) -> Result;

    /// Takes a last look at a process's QP or CQ. May sleep, but not wait for user space.
    #[cfg(CONFIG_RDMA_RXE_HISTORY)]
    fn destroying(&self, destroyed: &super::Destroyed<'_>);
}

/// Keeps a provider registered. Dropping it waits for calls in progress.
///
/// # Invariants
///
/// rxe has accepted the adapter's `hooks`.
pub(crate) struct Registration<T>(Arc<Adapter<T>>);

impl<T: Provider> Registration<T> {
    pub(crate) fn new(provider: Arc<T>) -> Result<Self> {
        let hooks = Adapter::<T>::HOOKS;
        let adapter = Arc::new(Adapter { hooks, provider }, GFP_KERNEL)?;
        // SAFETY: The hooks come first in the adapter, which neither moves nor changes. `drop`
        // unregisters them before it is freed, and before the module can go.
        to_result(unsafe { bindings::rxe_add_provider(Arc::as_ptr(&adapter).cast()) })?;
        // INVARIANT: That succeeded.
        Ok(Self(adapter))
    }
}

impl<T> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariant this is the registered provider.
        unsafe { bindings::rxe_remove_provider(&self.0.hooks) };
    }
}

#[repr(C)]
struct Adapter<T> {
    hooks: bindings::rxe_info_provider,
    provider: Arc<T>,
}

impl<T: Provider> Adapter<T> {
    const HOOKS: bindings::rxe_info_provider = bindings::rxe_info_provider {
        layout: bindings::rxe_info_layout {
            #[cfg(CONFIG_RDMA_RXE_HISTORY)]
            provider: size_of::<bindings::rxe_info_provider>(),
            dev: size_of::<bindings::rxe_dev>(),
            qp: size_of::<bindings::rxe_qp>(),
            cq: size_of::<bindings::rxe_cq>(),
            mr: size_of::<bindings::rxe_mr>(),
            srq: size_of::<bindings::rxe_srq>(),
            queue: size_of::<bindings::rxe_queue>(),
        },
        fill_entry: Some(Self::fill::<false>),
        fill_entry_raw: Some(Self::fill::<true>),
        #[cfg(CONFIG_RDMA_RXE_HISTORY)]
        destroying: Some(Self::destroying),
    };

    /// # Safety
    ///
    /// Only for rxe to call, as `struct rxe_info_provider` describes.
    #[cfg(CONFIG_RDMA_RXE_HISTORY)]
    unsafe extern "C" fn destroying(
        hooks: *const bindings::rxe_info_provider,
        res: *mut bindings::rdma_restrack_entry,
    ) {
        // SAFETY: rxe passes back what was registered, and unregistering waits for this call.
        let adapter = unsafe { &*hooks.cast::<Self>() };
        // SAFETY: This is that call, and the provider cannot keep what it borrows.
        if let Some(destroyed) = unsafe { super::Destroyed::from_res(res) } {
            adapter.provider.destroying(&destroyed);
        }
    }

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
