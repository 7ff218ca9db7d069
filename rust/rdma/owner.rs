// SPDX-License-Identifier: GPL-2.0

//! Who made an object.

use crate::bindings;
use kernel::{
    prelude::*,
    task::Task, //
};

/// Who made an object.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    /// The kernel module of that name.
    Kernel(&'a CStr),
    /// A thread in user space.
    User(Creator<'a>),
}

/// The thread that made an object. It may have exited.
///
/// Pids are those of the current task's namespace. Nothing here sleeps.
#[derive(Clone, Copy)]
pub struct Creator<'a>(&'a Task);

impl Creator<'_> {
    /// Borrows a task.
    ///
    /// # Safety
    ///
    /// Someone must hold a reference to `task` for as long as the result lives.
    #[inline]
    pub(super) unsafe fn from_raw(task: *mut bindings::task_struct) -> Self {
        // SAFETY: `Task` is transparent, and the caller promises the rest.
        Self(unsafe { &*task.cast() })
    }

    #[inline]
    fn number(self, kind: bindings::pid_type) -> Option<u32> {
        // SAFETY: The task is valid, and so is its `signal`, which is freed with the last of its
        // tasks. A null namespace means the current one.
        let pid =
            unsafe { bindings::__task_pid_nr_ns(self.0.as_ptr(), kind, core::ptr::null_mut()) };
        (pid != 0).then_some(pid as u32)
    }

    /// The thread's id, while it lives and is visible.
    #[inline]
    pub fn thread(self) -> Option<u32> {
        self.number(bindings::pid_type_PIDTYPE_PID)
    }

    /// The id of the thread's process, while that lives and is visible.
    #[inline]
    pub fn process(self) -> Option<u32> {
        self.number(bindings::pid_type_PIDTYPE_TGID)
    }

    /// Whether the thread's process is gone, as opposed to outside the namespace.
    #[inline]
    pub fn has_exited(self) -> bool {
        // SAFETY: The task is valid.
        unsafe { bindings::task_process_exited(self.0.as_ptr()) }
    }
}
