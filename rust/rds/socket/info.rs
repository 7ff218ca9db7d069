// SPDX-License-Identifier: GPL-2.0

//! Answering `RDS_INFO_MRS` by the RDS info protocol.

use super::{
    output::Output,
    Socket, //
};
use crate::bindings;
use core::marker::PhantomData;
use kernel::{
    pid_namespace::PidNamespace,
    prelude::*,
    sync::atomic::{
        Acquire,
        AtomicFlag,
        Release, //
    },
    transmute::AsBytes, //
};

const OPTION: c_int = bindings::RDS_INFO_MRS as c_int;

/// A source of one fixed-size record per socket. Each request gets a new one.
pub(crate) trait Report: Default {
    /// The bytes that user space gets.
    type Record: AsBytes;

    /// Describes `socket` to a process in the pid namespace `reader`. Runs under a spinlock.
    fn record(&mut self, socket: &Socket, reader: &PidNamespace) -> Self::Record;
}

/// RDS only warns of a second provider, and then would not wait for its callers when it leaves.
static REGISTERED: AtomicFlag = AtomicFlag::new(false);

/// Makes `T` the provider of `RDS_INFO_MRS` until it is dropped.
///
/// # Invariants
///
/// [`Self::answer`] was passed to `rds_info_register_func()`, and `REGISTERED` is set.
pub(crate) struct Registration<T: Report> {
    /// The address that RDS was given: a generic function can have several.
    func: bindings::rds_info_func,
    _report: PhantomData<fn() -> T>,
}

impl<T: Report> Registration<T> {
    /// Registers `T`, or fails with `EBUSY` if there is a registration already.
    pub(crate) fn new() -> Result<Self> {
        if REGISTERED.xchg(true, Acquire) {
            return Err(EBUSY);
        }

        let func: bindings::rds_info_func = Some(Self::answer);
        // SAFETY: The option is in RDS's range, and `drop` removes the function again.
        unsafe { bindings::rds_info_register_func(OPTION, func) };
        // INVARIANT: Established just above.
        Ok(Self {
            func,
            _report: PhantomData,
        })
    }

    /// Copies the records that fit and counts them all. RDS turns an excess into `ENOSPC`.
    ///
    /// # Safety
    ///
    /// The arguments must be those of an `rds_info_func`: `iter` has room for `len` bytes.
    unsafe extern "C" fn answer(
        sock: *mut bindings::socket,
        len: c_uint,
        iter: *mut bindings::rds_info_iterator,
        lens: *mut bindings::rds_info_lengths,
    ) {
        // RDS treats a record size of 0 as a bug.
        const { assert!(size_of::<T::Record>() > 0) };
        let each = size_of::<T::Record>() as c_uint;
        let mut nr = 0;

        // Only a task that has been reaped has no pid namespace.
        if let Some(reader) = current!().active_pid_ns() {
            let mut walk = Walk {
                // SAFETY: `iter` has room for `len` bytes until this function returns, and RDS
                // then ends its mapping. Nothing sleeps in between.
                output: unsafe { Output::new(iter, len as usize) },
                count: 0,
                reader,
                report: T::default(),
            };
            // SAFETY: `sock` is the caller's socket, and `visit` gets the `Walk` that it expects.
            unsafe { bindings::rds_walk_socks(sock, Some(Self::visit), (&raw mut walk).cast()) };
            walk.output.flush();
            nr = walk.count;
        }

        // SAFETY: `lens` is ours to fill in.
        unsafe { lens.write(bindings::rds_info_lengths { nr, each }) };
    }

    /// Adds one socket to the reply.
    ///
    /// # Safety
    ///
    /// Must be called by `rds_walk_socks()`, with `data` an unshared `Walk<T>`.
    unsafe extern "C" fn visit(rs: *mut bindings::rds_sock, data: *mut c_void) {
        // SAFETY: Guaranteed by the caller.
        let walk = unsafe { &mut *data.cast::<Walk<'_, T>>() };
        // SAFETY: The walk holds the list's lock until this function returns.
        let socket = unsafe { Socket::from_raw(rs) };

        walk.output.push(|| walk.report.record(socket, walk.reader));
        walk.count = walk.count.saturating_add(1);
    }
}

impl<T: Report> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: `func` is the registered function. This waits for the calls in progress, so its
        // code can go away afterwards.
        unsafe { bindings::rds_info_deregister_func(OPTION, self.func) };
        REGISTERED.store(false, Release);
    }
}

/// The state of one request.
struct Walk<'a, T> {
    output: Output,
    /// The sockets seen, whether or not their records fitted.
    count: c_uint,
    reader: &'a PidNamespace,
    report: T,
}
