// SPDX-License-Identifier: GPL-2.0

//! The contexts that share a protection domain.

use super::{
    Creator,
    Pd, //
};
use crate::bindings::{
    self,
    read_once, //
};
use kernel::{
    container_of,
    interop::list::clist_create,
    sync::{
        atomic::{
            atomic_load,
            Acquire, //
        },
        rcu,
        SpinLock,
        SpinLockGuard, //
    },
    types::Opaque,
};

impl Pd {
    /// The oldest handle of a user PD. It may be destroyed at once, but is freed only after `_rcu`.
    #[inline]
    fn oldest_handle(&self, _rcu: &rcu::Guard) -> Option<*mut bindings::ib_upd_object> {
        // SAFETY: The PD is valid.
        let uobject = unsafe { read_once!((*self.as_raw()).uobject) };
        if uobject.is_null() {
            return None;
        }
        // SAFETY: uverbs embeds the user object of each PD in one of these.
        Some(unsafe { container_of!(uobject, bindings::ib_upd_object, uobject) })
    }

    /// The id of the oldest context that holds a user PD.
    #[inline]
    pub fn context(&self) -> Option<u32> {
        let rcu = rcu::read_lock();
        let handle = self.oldest_handle(&rcu)?;
        // SAFETY: The handle is not freed before `rcu` is dropped, and the id is fixed.
        Some(unsafe { (*handle).ctxn })
    }

    /// Takes the spinlock of the list of contexts that hold the PD, if it has ever been exported.
    #[inline]
    pub fn sharers(&self) -> Option<Sharers<'_>> {
        let rcu = rcu::read_lock();
        let handle = self.oldest_handle(&rcu)?;
        // SAFETY: The handle is not freed before `rcu` is dropped. C sets the pointer once, with
        // release ordering.
        let share = unsafe { atomic_load(&raw mut (*handle).share, Acquire) };
        drop(rcu);
        if share.is_null() {
            return None;
        }
        // SAFETY: A share is initialised before it is set, and lives as long as its PD. Its lock is
        // never taken from an interrupt.
        let lock = unsafe { SpinLock::from_raw(&raw mut (*share).sharers_lock) };
        // INVARIANT: That is the lock of this share.
        Some(Sharers {
            share,
            _guard: lock.lock(),
        })
    }
}

/// The contexts that hold an exported PD. There is at least one.
///
/// # Invariants
///
/// `share` is valid during `'a`, and the guard is that of its `sharers_lock`.
pub struct Sharers<'a> {
    share: *mut bindings::ib_pd_share,
    _guard: SpinLockGuard<'a, ()>,
}

impl Sharers<'_> {
    /// How many there are.
    #[inline]
    pub fn count(&self) -> usize {
        // SAFETY: By the invariants, the count's lock is held.
        unsafe { (*self.share).num_sharers as usize }
    }

    /// Each of them, oldest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Sharer> {
        // SAFETY: The list links `struct ib_upd_object` by `share_entry`, and by the invariants it
        // cannot change while `self` is borrowed.
        let list = unsafe {
            let head = &raw mut (*self.share).sharers;
            clist_create!(head, Sharer, bindings::ib_upd_object, share_entry)
        };
        list.iter()
    }
}

/// One context's hold on a PD.
///
/// # Invariants
///
/// It stays on its PD's list while it is borrowed.
#[repr(transparent)]
pub struct Sharer(Opaque<bindings::ib_upd_object>);

impl Sharer {
    /// The id of the context.
    #[inline]
    pub fn context(&self) -> u32 {
        // SAFETY: The id of a listed handle is fixed.
        unsafe { (*self.0.get()).ctxn }
    }

    /// The thread that allocated or imported the PD.
    #[inline]
    pub fn creator(&self) -> Creator<'_> {
        // SAFETY: A listed handle holds a reference to its task.
        unsafe { Creator::from_raw((*self.0.get()).task) }
    }
}
