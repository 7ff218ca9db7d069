// SPDX-License-Identifier: GPL-2.0

//! The contexts that share a protection domain.

use super::{
    Creator,
    Pd, //
};
use crate::bindings;
use kernel::{
    interop::list::clist_create,
    types::{
        NotThreadSafe,
        Opaque, //
    },
};

impl Pd {
    /// Takes the spinlock of the list of contexts that hold the PD.
    #[inline]
    pub fn sharers(&self) -> Sharers<'_> {
        // SAFETY: The lock of every PD is initialized, and is never taken from an interrupt.
        unsafe { bindings::spin_lock(&raw mut (*self.as_raw()).sharers_lock) };
        // INVARIANT: The lock was just taken.
        Sharers(self, NotThreadSafe)
    }
}

/// The contexts that hold a PD. A kernel PD has none.
///
/// # Invariants
///
/// This thread holds the PD's `sharers_lock`.
pub struct Sharers<'a>(&'a Pd, NotThreadSafe);

impl Sharers<'_> {
    /// How many there are.
    #[inline]
    pub fn count(&self) -> usize {
        // SAFETY: By the invariants, the count's lock is held.
        unsafe { (*self.0.as_raw()).num_sharers as usize }
    }

    /// Each of them, oldest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Sharer> {
        // SAFETY: The list links `struct ib_pd_sharer` by `pd_entry`, and by the invariants it
        // cannot change while `self` is borrowed.
        let list = unsafe {
            let head = &raw mut (*self.0.as_raw()).sharers;
            clist_create!(head, Sharer, bindings::ib_pd_sharer, pd_entry)
        };
        list.iter()
    }
}

impl Drop for Sharers<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the invariants, this thread holds the lock.
        unsafe { bindings::spin_unlock(&raw mut (*self.0.as_raw()).sharers_lock) }
    }
}

/// One context's hold on a PD.
///
/// # Invariants
///
/// It stays on its PD's list while it is borrowed.
#[repr(transparent)]
pub struct Sharer(Opaque<bindings::ib_pd_sharer>);

impl Sharer {
    /// The id of the context.
    #[inline]
    pub fn context(&self) -> u32 {
        // SAFETY: The fields of a listed sharer are fixed.
        unsafe { (*self.0.get()).ctxn }
    }

    /// The thread that allocated or imported the PD.
    #[inline]
    pub fn creator(&self) -> Creator<'_> {
        // SAFETY: A listed sharer holds a reference to its task.
        unsafe { Creator::from_raw((*self.0.get()).task) }
    }
}
