// SPDX-License-Identifier: GPL-2.0

//! Sets of hardware counters, to which QPs are bound.
//!
//! C header: [`include/rdma/rdma_counter.h`](srctree/include/rdma/rdma_counter.h)

use super::QpType;
use crate::bindings::{
    self,
    c_enum,
    read_once, //
};
use kernel::{
    error::to_result,
    prelude::*,
    sync::{
        Mutex,
        MutexGuard, //
    },
};

tracked! {
    /// A set of counters.
    Counter, rdma_counter, rdma_restrack_type_RDMA_RESTRACK_COUNTER,

    // A set has the name of its first QP, and other QPs can keep it after that module has gone.
    const KEEPS_NAME: bool = false;

    // The tracker copies this into its entry only after the set can be found.
    #[inline]
    fn id(&self) -> u32 {
        // SAFETY: The set is valid, and the driver gave it its id when it bound the first QP.
        unsafe { (*self.as_raw()).id }
    }
}

c_enum! {
    /// How QPs come to be bound to a set, `RDMA_COUNTER_MODE_*`.
    pub enum CounterMode: u32 = rdma_nl_counter_mode_RDMA_COUNTER_MODE_ {
        Auto = AUTO,
        Manual = MANUAL,
        _ => Other,
    }
}

/// Tells apart the sets that exist at one time. A later set may get the key of one that has gone.
///
/// It is a kernel address, and must not be shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CounterKey(pub(super) usize);

impl From<CounterKey> for usize {
    fn from(key: CounterKey) -> Self {
        key.0
    }
}

impl Counter {
    /// What [`Qp::counter`](super::Qp::counter) gives for the QPs of this set.
    #[inline]
    pub fn key(&self) -> CounterKey {
        CounterKey(self.as_raw().addr())
    }

    /// The port.
    #[inline]
    pub fn port(&self) -> u32 {
        // SAFETY: The set is valid, and its port is fixed.
        unsafe { (*self.as_raw()).port }
    }

    /// How its QPs were bound.
    #[inline]
    pub fn mode(&self) -> CounterMode {
        CounterMode::from_raw(self.settings().mode)
    }

    /// The type that all its QPs have, if they were sorted into sets by that.
    pub fn qp_type(&self) -> Option<QpType> {
        self.is_sorted_by(bindings::rdma_nl_counter_mask_RDMA_COUNTER_MASK_QP_TYPE)
            .then(|| QpType::from_raw(self.settings().param.qp_type as u32))
    }

    /// Whether QPs were sorted into sets by their owner.
    pub fn has_one_owner(&self) -> bool {
        self.is_sorted_by(bindings::rdma_nl_counter_mask_RDMA_COUNTER_MASK_PID)
    }

    fn is_sorted_by(&self, mask: bindings::rdma_nl_counter_mask) -> bool {
        self.mode() == CounterMode::Auto && self.settings().mask & mask != 0
    }

    fn settings(&self) -> &bindings::rdma_counter_mode {
        // SAFETY: The set is valid, and these are fixed before it can be found.
        unsafe { &(*self.as_raw()).mode }
    }

    /// Has the driver bring the values up to date. May sleep.
    pub fn refresh(&self) -> Result {
        // SAFETY: The set is valid.
        to_result(unsafe { bindings::rdma_counter_query_stats(self.as_raw()) })
    }

    /// Takes the mutex of the values. May sleep.
    pub fn values(&self) -> CounterValues<'_> {
        // SAFETY: The set is valid, and keeps the values that it was made with.
        let stats = unsafe { (*self.as_raw()).stats };
        // SAFETY: `rdma_alloc_hw_stats_struct()` has initialized the mutex, which lives as long.
        let lock = unsafe { Mutex::from_raw(&raw mut (*stats).lock) };
        // INVARIANT: That is the mutex of these values.
        CounterValues {
            stats,
            _guard: lock.lock(),
        }
    }
}

/// The values of a [`Counter`].
///
/// # Invariants
///
/// `stats` is that of the borrowed set, and the guard is that of its mutex.
pub struct CounterValues<'a> {
    stats: *mut bindings::rdma_hw_stats,
    _guard: MutexGuard<'a, ()>,
}

impl CounterValues<'_> {
    /// The name and the value of each counter that is enabled.
    pub fn iter(&self) -> impl Iterator<Item = (&CStr, u64)> {
        // SAFETY: By the invariants `stats` is valid, and its length is fixed.
        let count = usize::try_from(unsafe { (*self.stats).num_counters }).unwrap_or(0);
        // SAFETY: The index is below the length.
        (0..count).filter_map(|index| unsafe { self.get(index) })
    }

    /// # Safety
    ///
    /// `index` must be below `num_counters`.
    unsafe fn get(&self, index: usize) -> Option<(&CStr, u64)> {
        let (stats, bits) = (self.stats, usize::BITS as usize);
        // SAFETY: The bitmap has a bit for each counter.
        let disabled = unsafe { read_once!(*(*stats).is_disabled.add(index / bits)) };
        if disabled & (1 << (index % bits)) != 0 {
            return None;
        }
        // SAFETY: The driver gives each counter a name, which outlives the set.
        let name = unsafe { CStr::from_char_ptr((*(*stats).descs.add(index)).name) };
        // SAFETY: The array has a value for each counter. Drivers write it under another mutex.
        let value = unsafe { read_once!(*(&raw const (*stats).value).cast::<u64>().add(index)) };
        Some((name, value))
    }
}
