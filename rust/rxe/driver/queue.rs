// SPDX-License-Identifier: GPL-2.0

//! The memory of a ring, which its owner can write at any moment.

use super::{
    ah,
    live::{
        field,
        Live, //
    },
    Qp, //
};
use crate::{
    bindings,
    ring::{
        Geometry,
        Header,
        Memory, //
    },
    slot::Format,
    wire, //
};
use kernel::{
    page::PAGE_SIZE,
    sync::barrier::{
        smp_mb,
        Read, //
    },
};

/// A ring.
///
/// # Invariants
///
/// `raw` is not resized during `'a`, and `geometry` is taken from it.
pub(crate) struct Queue<'a> {
    raw: Live<'a, bindings::rxe_queue>,
    geometry: Geometry,
    qp: Option<Qp<'a>>,
}

impl<'a> Queue<'a> {
    /// A CQ has no `format`.
    ///
    /// # Safety
    ///
    /// `raw` must be neither freed nor resized during `'a`.
    pub(super) unsafe fn new(
        raw: *mut bindings::rxe_queue,
        queue: wire::Queue,
        format: Option<Format>,
    ) -> Self {
        // SAFETY: The caller vouches for `raw`.
        let raw = unsafe { Live::new(raw) };
        let geometry = Geometry {
            queue,
            index_mask: field!(raw.index_mask),
            log2_slot_bytes: field!(raw.log2_elem_size),
            ring_bytes: field!(raw.buf_size).next_multiple_of(PAGE_SIZE) as u64,
            format,
        };
        // INVARIANT: By the caller's promise.
        Self {
            raw,
            geometry,
            qp: None,
        }
    }

    /// Lets the ring find the AHs that `qp` may use.
    pub(super) fn sent_by(self, qp: Qp<'a>) -> Self {
        Self {
            qp: Some(qp),
            ..self
        }
    }

    /// How many bytes rxe allocated for the slots.
    fn data_bytes(&self) -> usize {
        let raw = self.raw;
        field!(raw.buf_size).saturating_sub(size_of::<bindings::rxe_queue_buf>())
    }
}

impl Memory for Queue<'_> {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn header(&self) -> Header {
        let raw = self.raw;
        let buf = field!(raw.buf);
        // SAFETY: By the invariant the ring is not resized, so it keeps this buffer.
        let buf = unsafe { Live::new(buf) };
        smp_mb(Read);
        // The private index comes first: a consumer read later could be past the producer.
        let private_index = field!(raw.index);
        smp_mb(Read);
        let header = Header {
            index_mask: field!(buf.index_mask),
            log2_slot_bytes: field!(buf.log2_elem_size),
            producer: field!(buf.producer_index),
            consumer: field!(buf.consumer_index),
            private_index,
        };
        smp_mb(Read);
        header
    }

    fn copy<'a>(&self, index: u32, offset: usize, out: &'a mut [u8]) -> &'a [u8] {
        let slot = (index & self.geometry.index_mask) as usize;
        let start = (slot << self.geometry.log2_slot_bytes).saturating_add(offset);
        let raw = self.raw;
        let (buf, used) = (field!(raw.buf), field!(raw.elem_size));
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
        ah::destination(self.qp?, ah)
    }
}
