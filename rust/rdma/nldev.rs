// SPDX-License-Identifier: GPL-2.0

//! nldev, the netlink interface of the `rdma` tool, and a way to answer in its place.
//!
//! C header: [`include/rdma/rdma_netlink.h`](srctree/include/rdma/rdma_netlink.h)

use super::Device;
use crate::{
    bindings,
    netlink::{
        Dump,
        DumpAdapter,
        NetlinkSkBuff,
        Request, //
    },
};
use core::marker::PhantomData;
use kernel::{
    error::{
        from_result,
        to_result, //
    },
    prelude::*, //
};

pub use super::protocol::{
    Attr,
    Command, //
};

/// The command of a request, as `RDMA_NL_GET_OP()` finds it.
pub fn command_of(request: &Request<'_>) -> Option<Command> {
    Command::from_raw(request.header().nlmsg_type & 0x3ff)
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
    const COMMANDS: &'static [Command];

    /// Answers a dump request.
    type Dump: Dump;

    /// Whether to answer this request for one of the commands, or else to leave it to nldev.
    fn wants(request: &Request<'_>) -> bool;

    /// Answers a request for one object.
    fn get(request: &Request<'_>) -> Result<NetlinkSkBuff>;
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
                mask |= 1 << T::COMMANDS[i] as u16;
                i += 1;
            }
            mask
        },
        wants: Some(Self::wants),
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
    unsafe extern "C" fn wants(
        skb: *mut bindings::sk_buff,
        header: *mut bindings::nlmsghdr,
        extack: *mut bindings::netlink_ext_ack,
    ) -> bool {
        // SAFETY: By the caller's promise.
        T::wants(&unsafe { Request::from_raw(skb, header, extack) })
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
