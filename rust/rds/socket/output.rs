// SPDX-License-Identifier: GPL-2.0

//! Writing to the buffer of an info request.

use crate::bindings;
use kernel::transmute::AsBytes;

/// Each call of `rds_info_copy()` has a cost, so records go to it this many bytes at a time.
const BATCH: usize = 448;

/// The user's buffer. `rds_info_copy()` checks no bounds, so this does.
///
/// # Invariants
///
/// `iter` is valid and has room for `pending + room` more bytes, and `pending <= BATCH`.
pub(super) struct Output {
    iter: *mut bindings::rds_info_iterator,
    room: usize,
    pending: usize,
    batch: [u8; BATCH],
}

impl Output {
    /// Wraps a request's iterator.
    ///
    /// # Safety
    ///
    /// `iter` must be valid, and have room for `room` bytes, while the result is used. Writing may
    /// leave it with an atomic mapping, which the caller must have ended before anything sleeps.
    pub(super) unsafe fn new(iter: *mut bindings::rds_info_iterator, room: usize) -> Self {
        // INVARIANT: Guaranteed by the caller.
        Self {
            iter,
            room,
            pending: 0,
            batch: [0; BATCH],
        }
    }

    /// Makes a record and appends it, if there is room for all of it.
    #[inline]
    pub(super) fn push<R: AsBytes>(&mut self, record: impl FnOnce() -> R) {
        const { assert!(size_of::<R>() <= BATCH) };
        let Some(room) = self.room.checked_sub(size_of::<R>()) else {
            return;
        };
        if self.pending + size_of::<R>() > BATCH {
            self.flush();
        }
        self.batch[self.pending..][..size_of::<R>()].copy_from_slice(record().as_bytes());
        // INVARIANT: The sum is unchanged, and the record fitted in the batch.
        self.pending += size_of::<R>();
        self.room = room;
    }

    /// Copies out what has been pushed.
    pub(super) fn flush(&mut self) {
        // SAFETY: By the type invariant, both `batch` and `iter` cover `pending` bytes.
        unsafe { bindings::rds_info_copy(self.iter, self.batch.as_mut_ptr().cast(), self.pending) };
        self.pending = 0;
    }
}
