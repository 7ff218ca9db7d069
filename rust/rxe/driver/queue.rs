// SPDX-License-Identifier: GPL-2.0

//! The memory of a ring, which its owner can write at any moment.

use super::ah;
use crate::{
    bindings::{self, read_once},
    ring::{Geometry, Header, Memory},
    slot::Format,
    wire,
};
use core::marker::PhantomData;
use kernel::{
    page::PAGE_SIZE,
    sync::barrier::{smp_mb, Read},
};

/// A ring.
///
/// # Invariants
///
/// `raw` points to an `rxe_queue` that is neither freed nor resized during `'a`, and `geometry`
/// is taken from it. Any `qp` is alive during `'a`.
pub(crate) struct Queue<'a> {
    raw: *const bindings::rxe_queue,
    geometry: Geometry,
    qp: Option<*mut bindings::rxe_qp>,
    _held: PhantomData<&'a ()>,
}

impl Queue<'_> {
    /// A CQ has no `format`.
    ///
    /// # Safety
    ///
    /// `raw` must be neither freed nor resized during the lifetime of the result.
    pub(super) unsafe fn new(
        raw: *const bindings::rxe_queue,
        queue: wire::Queue,
        format: Option<Format>,
    ) -> Self {
        // SAFETY: `raw` is valid, and only a resize writes these fields.
        let geometry = unsafe {
            Geometry {
                queue,
                index_mask: (*raw).index_mask,
                log2_slot_bytes: (*raw).log2_elem_size,
                ring_bytes: (*raw).buf_size.next_multiple_of(PAGE_SIZE) as u64,
                format,
            }
        };
        // INVARIANT: The caller vouches for `raw`.
        Self {
            raw,
            geometry,
            qp: None,
            _held: PhantomData,
        }
    }

    /// Lets the ring find the AHs that `qp` may use.
    ///
    /// # Safety
    ///
    /// `qp` must be alive during the lifetime of the result.
    pub(super) unsafe fn sent_by(self, qp: *mut bindings::rxe_qp) -> Self {
        // INVARIANT: The caller vouches for `qp`.
        Self {
            qp: Some(qp),
            ..self
        }
    }

    /// How many bytes rxe allocated for the slots.
    fn data_bytes(&self) -> usize {
        // SAFETY: By the invariant `raw` is valid and not being resized.
        let total = unsafe { (*self.raw).buf_size };
        total.saturating_sub(size_of::<bindings::rxe_queue_buf>())
    }
}

impl Memory for Queue<'_> {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn header(&self) -> Header {
        let raw = self.raw;
        smp_mb(Read);
        // SAFETY: By the invariant `raw` and its buffer are valid. Any bits are a `u32`.
        let header = unsafe {
            // The private index comes first: a consumer read later could be past the producer.
            let private_index = read_once!((*raw).index);
            smp_mb(Read);
            let buf = (*raw).buf;
            Header {
                index_mask: read_once!((*buf).index_mask),
                log2_slot_bytes: read_once!((*buf).log2_elem_size),
                producer: read_once!((*buf).producer_index),
                consumer: read_once!((*buf).consumer_index),
                private_index,
            }
        };
        smp_mb(Read);
        header
    }

    fn copy<'a>(&self, index: u32, offset: usize, out: &'a mut [u8]) -> &'a [u8] {
        let slot = (index & self.geometry.index_mask) as usize;
        let start = (slot << self.geometry.log2_slot_bytes).saturating_add(offset);
        // SAFETY: By the invariant `raw` is valid and not being resized.
        let (buf, used) = unsafe { ((*self.raw).buf, (*self.raw).elem_size) };
        let length = (out.len())
            .min(used.saturating_sub(offset))
            .min(self.data_bytes().saturating_sub(start));
        let out = &mut out[..length];
        let data = buf.wrapping_add(1).cast::<u8>();
        // SAFETY: The slots follow the header, and `length` bytes from `start` lie within them.
        // The source may change meanwhile, so C copies it and Rust sees only the copy.
        unsafe {
            bindings::rxe_copy_shared(out.as_mut_ptr(), data.wrapping_add(start), length);
        }
        out
    }

    fn destination(&self, ah: u32) -> Option<wire::Destination> {
        // SAFETY: By the invariant the QP is alive.
        unsafe { ah::destination(self.qp?, ah) }
    }
}
