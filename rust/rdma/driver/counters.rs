// SPDX-License-Identifier: GPL-2.0

//! The callbacks about counters: of the device, of each port, and of sets that QPs are bound to.
//!
//! C header: [`include/rdma/rdma_counter.h`](srctree/include/rdma/rdma_counter.h)

use super::{
    context::Context,
    objects::{
        optional,
        Slot,
        NO_OPERATIONS, //
    },
    CounterNames,
    Description,
    Operations,
    Scope,
    Values, //
};
use crate::bindings::{
    self,
    ib_device,
    ib_qp,
    rdma_counter,
    rdma_hw_stats, //
};
use core::{
    marker::PhantomData,
    ptr, //
};
use kernel::{
    error::from_result,
    prelude::*,
    sync::atomic::{
        cmpxchg,
        xchg,
        Full,
        Relaxed, //
    },
};

/// Gives the device the callbacks for the counters that it is described as having.
///
/// # Safety
///
/// `device` must be as [`Context::<T>::of`] expects, and not be registered yet.
pub(super) unsafe fn set_up<T: Operations>(device: *mut ib_device, description: &Description) {
    for (names, table) in [
        (&description.device_counters, Callbacks::<T>::DEVICE),
        (&description.port_counters, Callbacks::<T>::PORT),
    ] {
        if T::HAS_READ_COUNTERS && names.is_some() {
            // SAFETY: The core copies the table.
            unsafe { bindings::ib_set_device_ops(device, table) };
        }
    }
}

/// # Safety
///
/// `names` must live for as long as the core reads the result's descriptors.
unsafe fn new_stats(names: Option<&CounterNames>) -> *mut rdma_hw_stats {
    let Some((names, Ok(count))) = names.map(|names| (names, names.count().try_into())) else {
        return ptr::null_mut();
    };
    let lifespan = bindings::RDMA_HW_STATS_DEFAULT_LIFESPAN as c_ulong;
    // SAFETY: There are that many descriptors, and the caller promises the rest.
    unsafe { bindings::rdma_alloc_hw_stats_struct(names.descriptors().as_ptr(), count, lifespan) }
}

struct Callbacks<T>(PhantomData<T>);

impl<T: Operations> Callbacks<T> {
    const DEVICE: &'static bindings::ib_device_ops = &bindings::ib_device_ops {
        alloc_hw_device_stats: Some(Self::new_for_device),
        get_hw_stats: optional!(T::HAS_READ_COUNTERS, Self::read),
        ..NO_OPERATIONS
    };

    const HAS_SETS: bool = T::HAS_READ_COUNTERS && T::HAS_BIND_COUNTERS;

    const PORT: &'static bindings::ib_device_ops = &bindings::ib_device_ops {
        alloc_hw_port_stats: Some(Self::new_for_port),
        get_hw_stats: optional!(T::HAS_READ_COUNTERS, Self::read),
        counter_init: optional!(Self::HAS_SETS, Self::number_set),
        counter_alloc_stats: optional!(Self::HAS_SETS, Self::new_for_set),
        counter_update_stats: optional!(Self::HAS_SETS, Self::read_set),
        counter_bind_qp: optional!(Self::HAS_SETS, Self::bind),
        counter_unbind_qp: optional!(Self::HAS_SETS, Self::unbind),
        counter_dealloc: optional!(Self::HAS_SETS, Self::release),
        size_rdma_counter: size_of::<rdma_counter>(),
        ..NO_OPERATIONS
    };

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn new_for_device(device: *mut ib_device) -> *mut rdma_hw_stats {
        // SAFETY: This is a callback of the device.
        let description = &unsafe { Context::<T>::of(device) }.description;
        // SAFETY: The device's names live until it is unregistered.
        unsafe { new_stats(description.device_counters.as_deref()) }
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn new_for_port(device: *mut ib_device, _port: u32) -> *mut rdma_hw_stats {
        // SAFETY: This is a callback of the device.
        let description = &unsafe { Context::<T>::of(device) }.description;
        // SAFETY: The device's names live until it is unregistered.
        unsafe { new_stats(description.port_counters.as_deref()) }
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn new_for_set(set: *mut rdma_counter) -> *mut rdma_hw_stats {
        // SAFETY: This is a callback of the set's device. The core adds a set's values to its
        // port's by index, so they must have the same names.
        unsafe { Self::new_for_port((*set).device, (*set).port) }
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn read(
        device: *mut ib_device,
        stats: *mut rdma_hw_stats,
        port: u32,
        _index: c_int,
    ) -> c_int {
        // SAFETY: This is a callback of the device, and the core lends `stats`.
        let (context, count) = unsafe { (Context::<T>::of(device), (*stats).num_counters) };
        let scope = if port == 0 {
            Scope::Device
        } else {
            Scope::Port(port)
        };
        // SAFETY: The core holds the lock of `stats`, or has not published them yet.
        let values = unsafe { Values::from_raw(stats) };
        from_result(|| context.driver.read_counters(scope, values).map(|()| count))
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn read_set(set: *mut rdma_counter) -> c_int {
        // SAFETY: This is a callback of the set's device, and these fields are fixed.
        let (context, id, stats) =
            unsafe { (Context::<T>::of((*set).device), (*set).id, (*set).stats) };
        // SAFETY: The core holds the set's lock.
        let values = unsafe { Values::from_raw(stats) };
        from_result(|| {
            context
                .driver
                .read_counters(Scope::Set(id), values)
                .map(|()| 0)
        })
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn number_set(set: *mut rdma_counter) {
        // SAFETY: This is a callback of the set's device.
        let earlier = unsafe { Context::<T>::of((*set).device) }
            .sets
            .fetch_add(1, Relaxed);
        // SAFETY: Nobody else can reach the set yet.
        unsafe { (*set).id = earlier % u32::MAX + 1 };
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn bind(set: *mut rdma_counter, qp: *mut ib_qp, _port: u32) -> c_int {
        // The core holds no lock of the QP, so two requests can get here for the same one.
        // SAFETY: The core holds a reference to the QP, and only these callbacks write the field.
        if unsafe { cmpxchg(&raw mut (*qp).counter, ptr::null_mut(), set, Full) }.is_err() {
            return EINVAL.to_errno();
        }
        // SAFETY: This is a callback of the QP's device, and the core holds both QP and set.
        let (context, data, id) = unsafe {
            (
                Context::<T>::of((*qp).device),
                Slot::<_, T::Qp>::data(qp),
                (*set).id,
            )
        };
        context.driver.bind_counters(data, Some(id));
        0
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn unbind(qp: *mut ib_qp, _port: u32) -> c_int {
        // SAFETY: The core holds the QP, and only these callbacks write the field.
        if unsafe { xchg(&raw mut (*qp).counter, ptr::null_mut(), Full) }.is_null() {
            return EINVAL.to_errno();
        }
        // SAFETY: This is a callback of the QP's device, and comes before the QP is destroyed.
        let (context, data) =
            unsafe { (Context::<T>::of((*qp).device), Slot::<_, T::Qp>::data(qp)) };
        context.driver.bind_counters(data, None);
        0
    }

    /// # Safety
    ///
    /// Only for the core to call, as that operation of a device of `T`.
    unsafe extern "C" fn release(set: *mut rdma_counter) -> c_int {
        // SAFETY: This is a callback of the set's device, and the id is fixed.
        let (context, id) = unsafe { (Context::<T>::of((*set).device), (*set).id) };
        context.driver.release_counters(id);
        0
    }
}
