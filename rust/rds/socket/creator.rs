// SPDX-License-Identifier: GPL-2.0

//! The process that made a socket, which may since have exited.

use crate::bindings::{
    self,
    read_once, //
};
use kernel::{
    pid_namespace::PidNamespace,
    sync::rcu, //
};

/// A process's `struct pid` and name.
///
/// # Invariants
///
/// `pid` is valid for `'a`.
pub(crate) struct Creator<'a> {
    pid: *mut bindings::pid,
    comm: &'a [u8; 16],
}

impl<'a> Creator<'a> {
    /// Pairs a pid with a name.
    ///
    /// # Safety
    ///
    /// `pid` must be valid for `'a`.
    #[inline]
    pub(super) unsafe fn new(pid: *mut bindings::pid, comm: &'a [u8; 16]) -> Self {
        // INVARIANT: Guaranteed by the caller.
        Self { pid, comm }
    }

    /// A number that no other socket's creator has during one walk of the socket list.
    #[inline]
    pub(crate) fn identity(&self) -> usize {
        self.pid.addr()
    }

    /// The name that the process had when it made the socket, padded with NULs.
    #[inline]
    pub(crate) fn comm(&self) -> &'a [u8; 16] {
        self.comm
    }

    /// The pid that the process has, or had, in `ns`.
    #[inline]
    pub(crate) fn pid_in(&self, ns: &PidNamespace) -> Option<u32> {
        // SAFETY: `self.pid` is valid by the type invariant, and `ns` is a reference.
        let nr = unsafe { bindings::pid_nr_ns(self.pid, ns.as_ptr()) };
        u32::try_from(nr).ok().filter(|&nr| nr != 0)
    }

    /// Whether the process has gone and its pid in `ns` now belongs to another task.
    #[inline]
    pub(crate) fn pid_is_reused_in(&self, ns: &PidNamespace) -> bool {
        if self.exists() {
            return false;
        }

        let _rcu = rcu::read_lock();
        // SAFETY: `self.pid` and `ns` are valid, and `find_pid_ns()` has its RCU read lock.
        let holder = unsafe {
            bindings::find_pid_ns(bindings::pid_nr_ns(self.pid, ns.as_ptr()), ns.as_ptr())
        };
        // A process group or session keeps its leader's `struct pid` after the leader has gone.
        !holder.is_null() && holder != self.pid
    }

    /// `pid_has_task(pid, PIDTYPE_TGID)`, which spares living processes a lookup.
    #[inline]
    fn exists(&self) -> bool {
        const TGID: usize = bindings::pid_type_PIDTYPE_TGID as usize;

        // SAFETY: `self.pid` is valid by the type invariant. This is the `READ_ONCE()` of
        // `hlist_empty()`, and the pointer is not followed.
        !unsafe { read_once!((*self.pid).tasks[TGID].first) }.is_null()
    }
}
