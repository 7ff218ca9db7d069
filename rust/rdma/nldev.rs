// SPDX-License-Identifier: GPL-2.0

//! nldev, the netlink interface of the `rdma` tool, and a way to answer in its place.
//!
//! C header: [`include/rdma/rdma_netlink.h`](srctree/include/rdma/rdma_netlink.h)

use super::Device;
use crate::{
    bindings,
    netlink::{Buffer, Dump, DumpAdapter, Request},
};
use core::marker::PhantomData;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
};

/// Gives the members of a C enumeration their short names.
macro_rules! numbers {
    ($prefix:ident: $($name:ident)*) => {
        kernel::macros::paste! {$(
            #[doc = concat!("See `", stringify!($prefix), stringify!($name), "`.")]
            pub const $name: u16 = crate::bindings::[<$prefix $name>] as u16;
        )*}
    };
}

/// The attribute types, `RDMA_NLDEV_ATTR_*`.
pub mod attr {
    numbers! {
        rdma_nldev_attr_RDMA_NLDEV_ATTR_:
        PAD DEV_INDEX DEV_NAME DEV_DIM PORT_INDEX DRIVER DRIVER_DETAILS DRIVER_PRINT_TYPE
        DRIVER_S32 DRIVER_STRING DRIVER_U32 DRIVER_U64 MIN_RANGE MAX_RANGE RES_CQ RES_CQ_ENTRY
        RES_CQE RES_CQN RES_CTX RES_CTX_ENTRY RES_CTXN RES_KERN_NAME RES_LKEY RES_LOCAL_DMA_LKEY
        RES_LQPN RES_MR RES_MR_ENTRY RES_MRLEN RES_MRN RES_PATH_MIG_STATE RES_PD RES_PD_ENTRY
        RES_PDN RES_PID RES_POLL_CTX RES_QP RES_QP_ENTRY RES_RAW RES_RKEY RES_RQ_PSN RES_RQPN
        RES_SQ_PSN RES_SRQ RES_SRQ_ENTRY RES_SRQN RES_STATE RES_SUMMARY_ENTRY_CURR RES_TYPE
        RES_UNSAFE_GLOBAL_RKEY RES_USECNT
    }
}

/// The commands, `RDMA_NLDEV_CMD_*`.
pub mod command {
    numbers! {
        rdma_nldev_command_RDMA_NLDEV_CMD_:
        RES_CQ_GET RES_CTX_GET RES_MR_GET RES_PD_GET RES_QP_GET RES_SRQ_GET RES_CQ_GET_RAW
        RES_MR_GET_RAW RES_QP_GET_RAW RES_SRQ_GET_RAW
    }
}

/// The command of a request, as `RDMA_NL_GET_OP()` finds it.
pub fn command_of(request: &Request<'_>) -> u16 {
    request.header().nlmsg_type & 0x3ff
}

/// Checks a request's attributes against nldev's policy, and explains a failure in the ack.
pub fn validate(request: &Request<'_>) -> Result {
    // SAFETY: By the invariants of `Request`, the message is whole and `extack` is ours to write.
    to_result(unsafe { bindings::rdma_nldev_validate(request.as_raw(), request.extack()) })
}

/// The device with that index, if the sender's network namespace has access to it.
pub fn device(request: &Request<'_>, index: u32) -> Option<Device> {
    // SAFETY: By the invariants of `Request`, netlink received the buffer, so it has a socket. A
    // device that is found comes with a reference.
    unsafe { Device::from_raw(bindings::rdma_nldev_get_device(request.skb(), index)) }
}

/// Handlers that answer some of nldev's commands. nldev still decides who may send them.
pub trait Overlay {
    /// The commands to take over.
    const COMMANDS: &'static [u16];

    /// Answers a dump request.
    type Dump: Dump;

    /// Answers a request for one object.
    fn get(request: &Request<'_>) -> Result<Buffer>;
}

/// Keeps an [`Overlay`] in place.
///
/// # Invariants
///
/// The registered overlay is the one that this value registered.
pub struct Registration<T: Overlay>(PhantomData<fn() -> T>);

impl<T: Overlay> Registration<T> {
    const OVERLAY: &'static bindings::rdma_nldev_overlay = &bindings::rdma_nldev_overlay {
        ops: {
            let (mut mask, mut i) = (0, 0);
            while i < T::COMMANDS.len() {
                mask |= 1 << T::COMMANDS[i];
                i += 1;
            }
            mask
        },
        doit: Some(Self::doit),
        dump: Some(DumpAdapter::<T::Dump>::dump),
        done: Some(DumpAdapter::<T::Dump>::done),
    };

    /// Takes the commands over, or fails with `EBUSY` if there is an overlay already.
    ///
    /// [`module_nldev_overlay!`](crate::module_nldev_overlay) is the safe way to call this.
    ///
    /// # Safety
    ///
    /// The module's `init` must not fail after this has succeeded: an unfinished dump pins the
    /// module, but one that fails to load is freed regardless. The result must be dropped before
    /// the module is unloaded.
    pub unsafe fn new<M: kernel::ModuleMetadata>() -> Result<Self> {
        let module = kernel::module::this_module::<M>().as_ptr();
        // SAFETY: The table and its functions are static in the module, which by the caller's
        // promise outlives every request. C starts dumps with null `data`, as `DumpAdapter` needs.
        to_result(unsafe { bindings::rdma_nldev_register_overlay(Self::OVERLAY, module) })?;
        // INVARIANT: It was just registered, and there can be only one.
        Ok(Self(PhantomData))
    }

    /// # Safety
    ///
    /// The arguments must be those of a netlink request that is being served.
    unsafe extern "C" fn doit(
        skb: *mut bindings::sk_buff,
        header: *mut bindings::nlmsghdr,
        extack: *mut bindings::netlink_ext_ack,
    ) -> c_int {
        from_result(|| {
            // SAFETY: By the caller's promise.
            let request = unsafe { Request::from_raw(skb, header, extack) };
            let answer = T::get(&request)?;
            // SAFETY: `skb` has a socket, and the answer's reference is passed on.
            Ok(unsafe { bindings::rdma_nl_reply(skb, answer.into_raw()) })
        })
    }
}

impl<T: Overlay> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariants, the overlay is ours to remove.
        unsafe { bindings::rdma_nldev_unregister_overlay() }
    }
}

/// Declares a kernel module that does nothing but keep an [`Overlay`] in place.
///
/// After `overlay: Type,` come the keys of `module!`, except for `type`.
#[macro_export]
macro_rules! module_nldev_overlay {
    (overlay: $overlay:ty, $($keys:tt)*) => {
        struct Module {
            _overlay: $crate::rdma::nldev::Registration<$overlay>,
        }

        #[allow(unsafe_code)]
        impl kernel::Module for Module {
            fn init(_: &'static kernel::ThisModule) -> kernel::error::Result<Self> {
                // SAFETY: Nothing follows that could fail, and unloading drops the result. Any
                // other caller of this function runs while that exists, and so gets `EBUSY`.
                let _overlay = unsafe { $crate::rdma::nldev::Registration::new::<Self>() }?;
                Ok(Self { _overlay })
            }
        }

        kernel::prelude::module! {
            type: Module,
            $($keys)*
        }
    };
}
