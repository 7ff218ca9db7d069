// SPDX-License-Identifier: GPL-2.0

//! What a driver implements, and what its methods are given.

use super::{
    PortAttributes,
    QpAttributes,
    Region, //
};
use crate::{
    bindings::rdma_hw_stats,
    netlink::Writer, //
};
use core::{
    marker::PhantomData,
    net::Ipv6Addr, //
};
use kernel::{
    error::VTABLE_DEFAULT_ERROR,
    prelude::*, //
};

/// The driver's data of an object that nldev reports.
pub enum Object<'a, T: Operations> {
    /// A completion queue.
    Cq(&'a T::Cq),
    /// A memory region.
    Mr(&'a T::Mr),
    /// A queue pair.
    Qp(&'a T::Qp),
    /// A shared receive queue.
    Srq(&'a T::Srq),
}

/// Whose counters are meant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The whole device's.
    Device,
    /// A port's. The core adds those of its sets, past and present.
    Port(u32),
    /// Those of the set with that id, which is never 0.
    Set(u32),
}

/// Where counters are read to.
///
/// # Invariants
///
/// For `'a`, `stats` is valid and no other thread writes its values.
pub struct Values<'a> {
    stats: *mut rdma_hw_stats,
    _lent: PhantomData<&'a mut ()>,
}

impl Values<'_> {
    /// # Safety
    ///
    /// While the result lives, `stats` must be valid and no other thread may write its values.
    pub(super) unsafe fn from_raw(stats: *mut rdma_hw_stats) -> Self {
        // INVARIANT: By the caller's promise.
        Self {
            stats,
            _lent: PhantomData,
        }
    }

    /// Sets all of the counters. Those for which there is no value are zero.
    pub fn set(self, values: &[u64]) {
        // SAFETY: By the invariants, `stats` is valid. Its count is fixed.
        let (first, count) = unsafe { (&raw mut (*self.stats).value, (*self.stats).num_counters) };
        for index in 0..count as usize {
            let value = values.get(index).copied().unwrap_or(0);
            // SAFETY: That many values follow. The core reads some with no lock, hence this
            // `WRITE_ONCE()` and no slice.
            unsafe { first.cast::<u64>().add(index).write_volatile(value) };
        }
    }
}

/// What a device does. Any thread may call these at any time, and each may sleep.
///
/// What a `create_*` method returns is stored with the object, and dropped when that is destroyed.
/// No method may drop an object or the registration, which would wait for the method.
#[vtable]
pub trait Operations: Send + Sync + Sized + 'static {
    /// The driver's data of a CQ.
    type Cq: Send + Sync;
    /// The driver's data of an MR.
    type Mr: Send + Sync;
    /// The driver's data of a QP.
    type Qp: Send + Sync;
    /// The driver's data of an SRQ.
    type Srq: Send + Sync;

    /// The state of a port. They are numbered from 1.
    fn query_port(&self, port: u32) -> Result<PortAttributes>;

    /// An entry of a port's GID table, or zeros. RoCE and iWARP devices are not asked.
    fn query_gid(&self, _port: u32, _index: usize) -> Result<Ipv6Addr> {
        Ok(Ipv6Addr::UNSPECIFIED)
    }

    /// Accepts a CQ.
    fn create_cq(&self, _entries: u32) -> Result<Self::Cq> {
        Err(EOPNOTSUPP)
    }

    /// Accepts an MR, and says what it covers.
    fn create_mr(&self) -> Result<(Region, Self::Mr)> {
        Err(EOPNOTSUPP)
    }

    /// Accepts a QP, and gives it a number of 24 bits.
    fn create_qp(&self) -> Result<(u32, Self::Qp)> {
        Err(EOPNOTSUPP)
    }

    /// Accepts an SRQ.
    fn create_srq(&self) -> Result<Self::Srq> {
        Err(EOPNOTSUPP)
    }

    /// The state of a QP.
    fn query_qp(&self, _qp: &Self::Qp) -> Result<QpAttributes> {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Appends named attributes to an object's entry. After an error, nldev takes them back.
    fn fill_named(&self, _object: Object<'_, Self>, _out: &mut Writer) -> Result {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Appends `RDMA_NLDEV_ATTR_RES_RAW` to an object's raw entry.
    fn fill_raw(&self, _object: Object<'_, Self>, _out: &mut Writer) -> Result {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// Gives the counters of `scope`, in the order of their names in the device's description.
    fn read_counters(&self, _scope: Scope, _values: Values<'_>) -> Result {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// From now on the QP counts into that [`Scope::Set`], or with `None` into its port.
    fn bind_counters(&self, _qp: &Self::Qp, _set: Option<u32>) {
        build_error!(VTABLE_DEFAULT_ERROR)
    }

    /// The set has lost its last QP, and has been read for the last time.
    fn release_counters(&self, _set: u32) {}
}
