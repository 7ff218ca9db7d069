// SPDX-License-Identifier: GPL-2.0

//! The callbacks about objects, and where their driver data is kept.

use super::{
    context::Context,
    Description,
    Object,
    Operations, //
};
use crate::{
    bindings::{
        self,
        ib_cq,
        ib_device,
        ib_mr,
        ib_pd,
        ib_qp,
        ib_srq,
        ib_udata,
        sk_buff, //
    },
    netlink::Writer, //
};
use core::{
    marker::PhantomData,
    mem::MaybeUninit, //
};
use kernel::{
    alloc::flags::__GFP_ZERO,
    error::from_result,
    prelude::*, //
};

// SAFETY: The table holds only integers, pointers and optional functions.
pub(super) const NO_OPERATIONS: bindings::ib_device_ops = unsafe { core::mem::zeroed() };

/// The allocation of an object: the core's structure, and then the driver's data.
#[repr(C)]
pub(super) struct Slot<C, D> {
    core: C,
    data: D,
}

impl<C, D> Slot<C, D> {
    const SIZE: usize = {
        assert!(align_of::<Self>() <= bindings::ARCH_KMALLOC_MINALIGN);
        size_of::<Self>()
    };

    fn data_at(core: *mut C) -> *mut D {
        core.wrapping_byte_add(core::mem::offset_of!(Self, data))
            .cast()
    }

    /// # Safety
    ///
    /// `core` must start such a slot, whose object has been created and outlives `'a`.
    pub(super) unsafe fn data<'a>(core: *mut C) -> &'a D {
        // SAFETY: Creating the object wrote the data, and only destroying it drops them.
        unsafe { &*Self::data_at(core) }
    }
}

/// Gives the device these callbacks, except for those that it is described as lacking.
///
/// # Safety
///
/// `device` must be as [`Context::<T>::of`] expects, and not be registered yet.
pub(super) unsafe fn set_up<T: Operations>(device: *mut ib_device, description: &Description) {
    // SAFETY: The core copies the table.
    unsafe { bindings::ib_set_device_ops(device, Callbacks::<T>::TABLE) };
    // SAFETY: By the caller's promise, nobody else uses the device.
    let ops = unsafe { &mut (*device).ops };
    ops.query_qp.take_if(|_| !description.query_qp);
    ops.fill_res_cq_entry.take_if(|_| !description.named.cq);
    ops.fill_res_mr_entry.take_if(|_| !description.named.mr);
    ops.fill_res_qp_entry.take_if(|_| !description.named.qp);
    ops.fill_res_srq_entry.take_if(|_| !description.named.srq);
    ops.fill_res_cq_entry_raw.take_if(|_| !description.raw.cq);
    ops.fill_res_mr_entry_raw.take_if(|_| !description.raw.mr);
    ops.fill_res_qp_entry_raw.take_if(|_| !description.raw.qp);
    ops.fill_res_srq_entry_raw.take_if(|_| !description.raw.srq);
}

/// Only a request from user space comes with its data.
fn kernel_only<U>(user_data: *mut U) -> Result {
    user_data.is_null().then_some(()).ok_or(EOPNOTSUPP)
}

/// The table's entry for a method that the driver may lack.
macro_rules! optional {
    ($has:expr, $callback:expr) => {
        if $has {
            Some($callback)
        } else {
            None
        }
    };
}
pub(super) use optional;

/// Defines the `fill_res_*` callback of one kind of object.
macro_rules! fill {
    ($name:ident, $core:ty, $kind:ident) => {
        /// # Safety
        ///
        /// Only for nldev to call, as that operation of a device of `T`.
        unsafe extern "C" fn $name<const RAW: bool>(skb: *mut sk_buff, core: *mut $core) -> c_int {
            // SAFETY: nldev holds a reference to the object, which a callback here has created.
            let (context, data) = unsafe {
                (
                    Context::<T>::of((*core).device),
                    Slot::<$core, T::$kind>::data(core),
                )
            };
            // SAFETY: nldev is building this message, and lends it for the call.
            let out = unsafe { Writer::from_raw(skb) };
            from_result(|| {
                if RAW {
                    context.driver.fill_raw(Object::$kind(data), out)?;
                } else {
                    context.driver.fill_named(Object::$kind(data), out)?;
                }
                Ok(0)
            })
        }
    };
}

struct Callbacks<T>(PhantomData<T>);

impl<T: Operations> Callbacks<T> {
    const TABLE: &'static bindings::ib_device_ops = &bindings::ib_device_ops {
        alloc_pd: Some(alloc_pd),
        dealloc_pd: Some(dealloc_pd),
        size_ib_pd: size_of::<ib_pd>(),
        create_cq: Some(Self::create_cq),
        destroy_cq: Some(destroy::<ib_cq, T::Cq>),
        size_ib_cq: Slot::<ib_cq, T::Cq>::SIZE,
        create_qp: Some(Self::create_qp),
        destroy_qp: Some(destroy::<ib_qp, T::Qp>),
        size_ib_qp: Slot::<ib_qp, T::Qp>::SIZE,
        create_srq: Some(Self::create_srq),
        destroy_srq: Some(destroy::<ib_srq, T::Srq>),
        size_ib_srq: Slot::<ib_srq, T::Srq>::SIZE,
        alloc_mr: Some(Self::alloc_mr),
        dereg_mr: Some(Self::dereg_mr),
        query_qp: optional!(T::HAS_QUERY_QP, Self::query_qp),
        fill_res_cq_entry: optional!(T::HAS_FILL_NAMED, Self::fill_cq::<false>),
        fill_res_mr_entry: optional!(T::HAS_FILL_NAMED, Self::fill_mr::<false>),
        fill_res_qp_entry: optional!(T::HAS_FILL_NAMED, Self::fill_qp::<false>),
        fill_res_srq_entry: optional!(T::HAS_FILL_NAMED, Self::fill_srq::<false>),
        fill_res_cq_entry_raw: optional!(T::HAS_FILL_RAW, Self::fill_cq::<true>),
        fill_res_mr_entry_raw: optional!(T::HAS_FILL_RAW, Self::fill_mr::<true>),
        fill_res_qp_entry_raw: optional!(T::HAS_FILL_RAW, Self::fill_qp::<true>),
        fill_res_srq_entry_raw: optional!(T::HAS_FILL_RAW, Self::fill_srq::<true>),
        ..NO_OPERATIONS
    };

    fill!(fill_cq, ib_cq, Cq);
    fill!(fill_mr, ib_mr, Mr);
    fill!(fill_qp, ib_qp, Qp);
    fill!(fill_srq, ib_srq, Srq);

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn create_cq(
        cq: *mut ib_cq,
        attr: *const bindings::ib_cq_init_attr,
        user: *mut bindings::uverbs_attr_bundle,
    ) -> c_int {
        from_result(|| {
            kernel_only(user)?;
            // SAFETY: This is a callback of the CQ's device, and the core lends `attr`.
            let (context, entries) = unsafe { (Context::<T>::of((*cq).device), (*attr).cqe) };
            let capacity = entries.try_into()?;
            let data = context.driver.create_cq(entries)?;
            // SAFETY: The core has allocated a slot, which nobody else can reach yet.
            unsafe {
                (*cq).cqe = capacity;
                Slot::<ib_cq, T::Cq>::data_at(cq).write(data);
            }
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn create_qp(
        qp: *mut ib_qp,
        _attr: *mut bindings::ib_qp_init_attr,
        user: *mut ib_udata,
    ) -> c_int {
        from_result(|| {
            kernel_only(user)?;
            // SAFETY: This is a callback of the QP's device.
            let (number, data) = unsafe { Context::<T>::of((*qp).device) }
                .driver
                .create_qp()?;
            if number >> 24 != 0 {
                return Err(EINVAL);
            }
            // SAFETY: The core has allocated a slot, which nobody else can reach yet.
            unsafe {
                (*qp).qp_num = number;
                Slot::<ib_qp, T::Qp>::data_at(qp).write(data);
            }
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn create_srq(
        srq: *mut ib_srq,
        _attr: *mut bindings::ib_srq_init_attr,
        user: *mut ib_udata,
    ) -> c_int {
        from_result(|| {
            kernel_only(user)?;
            // SAFETY: This is a callback of the SRQ's device.
            let data = unsafe { Context::<T>::of((*srq).device) }
                .driver
                .create_srq()?;
            // SAFETY: The core has allocated a slot, which nobody else can reach yet.
            unsafe { Slot::<ib_srq, T::Srq>::data_at(srq).write(data) };
            Ok(0)
        })
    }

    /// Unlike other objects, an MR is allocated by its driver.
    ///
    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn alloc_mr(pd: *mut ib_pd, _: bindings::ib_mr_type, _: u32) -> *mut ib_mr {
        // SAFETY: This is a callback of the PD's device.
        let context = unsafe { Context::<T>::of((*pd).device) };
        let create = || -> Result<_> {
            let slot = KBox::<Slot<ib_mr, T::Mr>>::new_uninit(GFP_KERNEL | __GFP_ZERO)?;
            let (region, data) = context.driver.create_mr()?;
            let mr = KBox::into_raw(slot).cast::<ib_mr>();
            // SAFETY: The slot is new, and the core takes zeros for the rest of the MR.
            unsafe {
                ((*mr).lkey, (*mr).rkey, (*mr).length) = (region.key, region.key, region.length);
                Slot::<ib_mr, T::Mr>::data_at(mr).write(data);
            }
            Ok(mr)
        };
        create().unwrap_or_else(Error::to_ptr)
    }

    /// # Safety
    ///
    /// Only for the core to call, as the last use of an MR from [`Self::alloc_mr`].
    unsafe extern "C" fn dereg_mr(mr: *mut ib_mr, user: *mut ib_udata) -> c_int {
        // SAFETY: By the caller's promise, this is the box that `alloc_mr` filled.
        unsafe {
            destroy::<ib_mr, T::Mr>(mr, user);
            drop(KBox::<MaybeUninit<Slot<ib_mr, T::Mr>>>::from_raw(mr.cast()));
        }
        0
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn query_qp(
        qp: *mut ib_qp,
        out: *mut bindings::ib_qp_attr,
        _mask: c_int,
        init: *mut bindings::ib_qp_init_attr,
    ) -> c_int {
        // SAFETY: The caller keeps the QP, whose device, type and port are fixed.
        let (device, qp_type, port_num) = unsafe { ((*qp).device, (*qp).qp_type, (*qp).port) };
        // SAFETY: This is a callback of the device.
        let context = unsafe { Context::<T>::of(device) };
        // SAFETY: `create_qp` has created the QP.
        let data = unsafe { Slot::<ib_qp, T::Qp>::data(qp) };
        from_result(|| {
            let qp = context.driver.query_qp(data)?;
            let mut attr = bindings::ib_qp_attr {
                qp_state: qp.state.into(),
                cur_qp_state: qp.state.into(),
                path_mig_state: qp.path_mig_state.into(),
                path_mtu: qp.path_mtu.map_or(0, |mtu| mtu.0),
                dest_qp_num: qp.dest_qp_num,
                rq_psn: qp.rq_psn,
                sq_psn: qp.sq_psn,
                qkey: qp.qkey,
                qp_access_flags: qp.access.into(),
                timeout: qp.timeout,
                retry_cnt: qp.retry_cnt,
                rnr_retry: qp.rnr_retry,
                min_rnr_timer: qp.min_rnr_timer,
                port_num,
                ..Default::default()
            };
            if let Some(dgid) = qp.dgid {
                attr.ah_attr.ah_flags = bindings::ib_ah_flags_IB_AH_GRH as u8;
                attr.ah_attr.grh.dgid.raw = dgid.octets();
                attr.ah_attr.grh.sgid_index = qp.sgid_index;
            }
            let init_attr = bindings::ib_qp_init_attr {
                qp_type,
                port_num,
                ..Default::default()
            };
            // SAFETY: The caller lends both structures, which need not be initialized.
            unsafe {
                out.write(attr);
                init.write(init_attr);
            }
            Ok(0)
        })
    }
}

extern "C" fn alloc_pd(_: *mut ib_pd, user: *mut ib_udata) -> c_int {
    from_result(|| kernel_only(user).map(|()| 0))
}

extern "C" fn dealloc_pd(_: *mut ib_pd, _: *mut ib_udata) -> c_int {
    0
}

/// # Safety
///
/// `core` must start a `Slot<C, D>` whose object has been created, and is used no more.
unsafe extern "C" fn destroy<C, D>(core: *mut C, _: *mut ib_udata) -> c_int {
    // SAFETY: By the caller's promise.
    unsafe { Slot::<C, D>::data_at(core).drop_in_place() };
    0
}
