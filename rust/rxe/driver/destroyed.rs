// SPDX-License-Identifier: GPL-2.0

//! An object at the start of its destruction, and the process that made it.

use super::Object;
use crate::{
    bindings,
    wire::failed_file::{
        Name,
        Owner, //
    },
};
use kernel::pid_namespace::PidNamespace;

/// A process's QP or CQ that rxe is about to take apart.
///
/// # Invariants
///
/// `res` is the entry of `object`. It and `device`, the object's, are valid during `'a`, and it
/// holds a reference to its task.
pub(crate) struct Destroyed<'a> {
    object: Object<'a>,
    res: *mut bindings::rdma_restrack_entry,
    device: *mut bindings::ib_device,
}

impl<'a> Destroyed<'a> {
    /// # Safety
    ///
    /// rxe must have passed `res` to the provider's `destroying`, in a call that outlasts `'a`.
    pub(super) unsafe fn from_res(res: *mut bindings::rdma_restrack_entry) -> Option<Self> {
        // SAFETY: The object is rxe's, and stays whole until the call returns.
        let object = unsafe { Object::from_res(res) }?;
        let device = match object {
            Object::Qp(qp) => qp.device(),
            Object::Cq(cq) => cq.device(),
            Object::Mr(_) | Object::Srq(_) => return None,
        };
        // INVARIANT: rxe passes only a process's objects, which keep their task until it returns.
        Some(Self {
            object,
            res,
            device,
        })
    }

    pub(crate) fn object(&self) -> Object<'a> {
        self.object
    }

    /// The index and the name of its device.
    pub(crate) fn device(&self) -> (u32, Name<64>) {
        let mut name = [0; bindings::IB_DEVICE_NAME_MAX as usize];
        // SAFETY: By the invariant the device is valid. A rename only overwrites its array, which
        // is as long as ours, and `sized_strscpy()` tolerates that.
        unsafe {
            let source = (&raw const (*self.device).name).cast();
            bindings::sized_strscpy(name.as_mut_ptr(), source, name.len());
        }
        // SAFETY: By the invariant the device is valid, and its index is fixed.
        (unsafe { (*self.device).index }, Name::new(&name))
    }

    pub(crate) fn owner(&self) -> Process {
        let mut process = bindings::rxe_process::default();
        // SAFETY: By the invariant the entry holds its task, and `process` is writable.
        unsafe { bindings::rxe_get_process((*self.res).task, &mut process) };
        // INVARIANT: That took the reference.
        Process(process)
    }
}

/// What is left of a process once it has gone. It keeps no pid from being used again.
///
/// # Invariants
///
/// `pid` is null, or this owns a reference to it.
pub(crate) struct Process(bindings::rxe_process);

// SAFETY: Any thread may read a `struct pid`'s numbers and put its reference.
unsafe impl Send for Process {}

/// Equal for two [`Process`]es, while both exist, only if they are of one process.
#[derive(PartialEq)]
pub(crate) struct ProcessKey(usize, u64);

impl Process {
    pub(crate) fn key(&self) -> ProcessKey {
        ProcessKey(self.0.pid.addr(), self.0.start_ns)
    }

    pub(crate) fn seen_from(&self, namespace: &PidNamespace) -> Owner {
        // SAFETY: By the invariant `pid` is valid, or null, which gives 0.
        let pid = unsafe { bindings::pid_nr_ns(self.0.pid, namespace.as_ptr()) };
        Owner {
            pid: pid.try_into().unwrap_or(0),
            start_ns: self.0.start_ns,
            uid: self.0.uid,
            comm: Name::new(&self.0.comm),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // SAFETY: By the invariant the reference is ours. `put_pid()` takes null too.
        unsafe { bindings::put_pid(self.0.pid) };
    }
}
