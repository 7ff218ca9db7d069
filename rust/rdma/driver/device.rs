// SPDX-License-Identifier: GPL-2.0

//! The callbacks about a device, its ports and its user contexts.

use super::{
    context::Context,
    Link,
    Operations, //
};
use crate::bindings::{
    self,
    ib_device,
    ib_ucontext,
    ib_udata, //
};
use core::{
    marker::PhantomData,
    ptr, //
};
use kernel::{
    error::from_result,
    module::this_module,
    prelude::*, //
};

/// How many objects of each kind a device claims to have room for: one for each QP number.
const MAX_OBJECTS: u32 = 1 << 24;
const DEFAULT_PKEY: u16 = 0xffff;

/// Gives the device its identity and these callbacks.
///
/// # Safety
///
/// `device` must point to `context` as [`Context::of`] expects, and not be registered yet.
pub(super) unsafe fn set_up<T: Operations>(device: *mut ib_device, context: &Context<T>) {
    let description = &context.description;
    // SAFETY: The core copies the table.
    unsafe { bindings::ib_set_device_ops(device, Callbacks::<T>::TABLE) };
    // SAFETY: By the caller's promise, nobody else uses the device.
    let device = unsafe { &mut *device };
    device.ops.driver_id = description.driver_id;
    device.node_guid = description.guid.to_be();
    device.node_type = match description.link {
        Link::InfiniBand | Link::Roce => bindings::RDMA_NODE_IB_CA,
        Link::Iwarp => bindings::RDMA_NODE_RNIC,
        Link::Other => bindings::RDMA_NODE_UNSPECIFIED,
    } as u8;
    device.phys_port_cnt = context.netdevs.len() as u32;
    device.num_comp_vectors = 1;
    device.uverbs_cmd_mask = (1 << bindings::ib_uverbs_write_cmds_IB_USER_VERBS_CMD_GET_CONTEXT)
        | (1 << bindings::ib_uverbs_write_cmds_IB_USER_VERBS_CMD_QUERY_DEVICE)
        | (1 << bindings::ib_uverbs_write_cmds_IB_USER_VERBS_CMD_QUERY_PORT);
}

fn pkey_table_len(link: Link) -> u16 {
    (link != Link::Iwarp).into()
}

struct Callbacks<T>(PhantomData<T>);

impl<T: Operations> Callbacks<T> {
    const TABLE: &'static bindings::ib_device_ops = &bindings::ib_device_ops {
        owner: this_module::<T::OwnerModule>().as_ptr(),
        uverbs_abi_ver: 1,
        query_device: Some(Self::query_device),
        get_dev_fw_str: Some(Self::firmware),
        get_port_immutable: Some(Self::port_immutable),
        get_link_layer: Some(Self::link_layer),
        get_netdev: Some(Self::netdev),
        query_port: Some(Self::query_port),
        query_gid: Some(Self::query_gid),
        query_pkey: Some(query_pkey),
        alloc_ucontext: Some(open_context),
        dealloc_ucontext: Some(leave_context),
        // With this, removing the device does not wait for processes.
        disassociate_ucontext: Some(leave_context),
        size_ib_ucontext: size_of::<ib_ucontext>(),
        ..super::objects::NO_OPERATIONS
    };

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn query_device(
        device: *mut ib_device,
        attr: *mut bindings::ib_device_attr,
        _udata: *mut ib_udata,
    ) -> c_int {
        // SAFETY: This is a callback of the device, and the core lends `attr`, zeroed.
        let (context, attr) = unsafe { (Context::<T>::of(device), &mut *attr) };
        attr.sys_image_guid = context.description.guid.to_be();
        // Without this, each PD would need an MR of its own.
        attr.kernel_cap_flags = bindings::ib_kernel_cap_flags_IBK_LOCAL_DMA_LKEY.into();
        attr.max_pkeys = pkey_table_len(context.description.link);
        for limit in [
            &mut attr.max_cq,
            &mut attr.max_mr,
            &mut attr.max_pd,
            &mut attr.max_qp,
            &mut attr.max_srq,
        ] {
            *limit = MAX_OBJECTS;
        }
        0
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn firmware(device: *mut ib_device, out: *mut c_char) {
        // SAFETY: This is a callback of the device.
        let text = unsafe { Context::<T>::of(device) }
            .description
            .firmware
            .as_deref();
        let text = text.map_or(c"", |text| text).to_bytes_with_nul();
        // SAFETY: `out` has `IB_FW_VERSION_NAME_MAX` bytes, and `Description::check` saw to it that
        // the text has no more.
        unsafe { out.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn port_immutable(
        device: *mut ib_device,
        _port: u32,
        out: *mut bindings::ib_port_immutable,
    ) -> c_int {
        // SAFETY: This is a callback of the device, and the core lends `out`, zeroed.
        let (description, out) = unsafe { (&Context::<T>::of(device).description, &mut *out) };
        out.gid_tbl_len = description.gid_table_len.into();
        out.pkey_tbl_len = pkey_table_len(description.link).into();
        // Only the protocol: there are no management datagrams and no connections.
        out.core_cap_flags = match description.link {
            Link::InfiniBand => bindings::RDMA_CORE_CAP_PROT_IB,
            Link::Roce => {
                bindings::RDMA_CORE_CAP_PROT_ROCE | bindings::RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP
            }
            Link::Iwarp => bindings::RDMA_CORE_CAP_PROT_IWARP,
            Link::Other => 0,
        };
        0
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn link_layer(
        device: *mut ib_device,
        _port: u32,
    ) -> bindings::rdma_link_layer {
        // SAFETY: This is a callback of the device.
        match unsafe { Context::<T>::of(device) }.description.link {
            Link::InfiniBand => bindings::rdma_link_layer::IB_LINK_LAYER_INFINIBAND,
            Link::Roce | Link::Iwarp => bindings::rdma_link_layer::IB_LINK_LAYER_ETHERNET,
            Link::Other => bindings::rdma_link_layer::IB_LINK_LAYER_UNSPECIFIED,
        }
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn netdev(device: *mut ib_device, port: u32) -> *mut bindings::net_device {
        // SAFETY: This is a callback of the device.
        let netdevs = &unsafe { Context::<T>::of(device) }.netdevs;
        let Some(Some(name)) = netdevs.get(port.wrapping_sub(1) as usize) else {
            return ptr::null_mut();
        };
        // SAFETY: The name is a C string. The core takes over the reference.
        unsafe { bindings::dev_get_by_name(&raw mut bindings::init_net, name.as_char_ptr()) }
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn query_port(
        device: *mut ib_device,
        port: u32,
        out: *mut bindings::ib_port_attr,
    ) -> c_int {
        // SAFETY: This is a callback of the device, and the core lends `out`, initialized.
        let (context, out) = unsafe { (Context::<T>::of(device), &mut *out) };
        from_result(|| {
            let port = context.driver.query_port(port)?;
            out.state = port.state.into();
            out.phys_state = port.phys_state;
            (out.lid, out.lmc, out.sm_lid) = (port.lid.into(), port.lmc, port.sm_lid.into());
            out.subnet_prefix = port.subnet_prefix;
            (out.active_mtu, out.max_mtu) = (port.active_mtu.0, port.max_mtu.0);
            (out.active_width, out.active_speed) = (port.width, port.speed);
            // The core indexes by these the tables that it sized from `port_immutable`.
            out.gid_tbl_len = context.description.gid_table_len.into();
            out.pkey_tbl_len = pkey_table_len(context.description.link);
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn query_gid(
        device: *mut ib_device,
        port: u32,
        index: c_int,
        out: *mut bindings::ib_gid,
    ) -> c_int {
        // SAFETY: This is a callback of the device.
        let context = unsafe { Context::<T>::of(device) };
        from_result(|| {
            let raw = match context.description.link {
                // An entry would hold the netdev until the device is removed.
                Link::Iwarp => [0; 16],
                _ => context
                    .driver
                    .query_gid(port, usize::try_from(index)?)?
                    .octets(),
            };
            // SAFETY: The core lends `out`.
            unsafe { out.write(bindings::ib_gid { raw }) };
            Ok(0)
        })
    }
}

/// # Safety
///
/// `out` must be writable.
unsafe extern "C" fn query_pkey(_: *mut ib_device, _port: u32, index: u16, out: *mut u16) -> c_int {
    if index != 0 {
        return EINVAL.to_errno();
    }
    // SAFETY: By the caller's promise.
    unsafe { out.write(DEFAULT_PKEY) };
    0
}

/// Refuses a vendor's library, which would act on an answer that was never written.
///
/// # Safety
///
/// `udata` must be valid.
unsafe extern "C" fn open_context(_: *mut ib_ucontext, udata: *mut ib_udata) -> c_int {
    // SAFETY: By the caller's promise.
    match unsafe { ((*udata).inlen, (*udata).outlen) } {
        (0, 0) => 0,
        _ => EOPNOTSUPP.to_errno(),
    }
}

extern "C" fn leave_context(_: *mut ib_ucontext) {}
