// SPDX-License-Identifier: GPL-2.0

//! Writes messages and attributes into a socket buffer.

use super::Request;
use crate::bindings;
use core::{
    mem::ManuallyDrop,
    ops::{
        Deref,
        DerefMut, //
    },
};
use kernel::{
    error::to_result,
    prelude::*,
    types::Opaque, //
};

const ATTRIBUTE_HEADER_LEN: usize = size_of::<bindings::nlattr>();
const MAX_PAYLOAD: usize = u16::MAX as usize - ATTRIBUTE_HEADER_LEN;

/// A buffer to append to. What does not fit fails with `EMSGSIZE` and writes nothing.
///
/// It has no size, so that safe code can neither move nor swap one: a `&mut Writer` that a
/// [`Section`] lends stays that section's buffer.
///
/// # Invariants
///
/// `skb` is a valid linear buffer that only the borrower uses, and whose data does not move. The
/// data need not be aligned: in a dump, its address follows from the length that the reader gave
/// to `recvmsg()`.
#[repr(C)]
pub struct Writer {
    skb: Opaque<bindings::sk_buff>,
    _unsized: [()],
}

static_assert!(size_of::<&Writer>() > size_of::<&()>());

impl Writer {
    /// Borrows a buffer.
    ///
    /// # Safety
    ///
    /// `skb` must meet the type's invariants for `'a`.
    #[inline]
    pub unsafe fn from_raw<'a>(skb: *mut bindings::sk_buff) -> &'a mut Self {
        let this = core::ptr::slice_from_raw_parts_mut(skb.cast::<()>(), 0) as *mut Self;
        // SAFETY: `Self` is an `sk_buff` and an empty slice. The caller promises the rest.
        // INVARIANT: By the caller's promise.
        unsafe { &mut *this }
    }

    /// The buffer, for C code that appends attributes.
    #[inline]
    pub fn as_raw(&mut self) -> *mut bindings::sk_buff {
        self.skb.get()
    }

    /// How many bytes the buffer holds.
    #[inline]
    pub fn written(&self) -> usize {
        // SAFETY: By the invariants, the buffer is valid.
        unsafe { (*self.skb.get()).len as usize }
    }

    /// How many more bytes fit.
    #[inline]
    pub fn room(&self) -> usize {
        // SAFETY: By the invariants, the buffer is valid.
        let (tail, end) = unsafe { ((*self.skb.get()).tail, (*self.skb.get()).end) };
        // They are both offsets or both pointers, depending on the machine.
        end as usize - tail as usize
    }

    /// The most payload that one more attribute can have.
    #[inline]
    pub fn payload_room(&self) -> usize {
        self.room().saturating_sub(ATTRIBUTE_HEADER_LEN) & !3
    }

    /// Appends `len` bytes, which the caller must set. This is `skb_put()`, inlined.
    #[inline]
    fn grow(&mut self, len: usize) -> Result<*mut u8> {
        if len > self.room() {
            return Err(EMSGSIZE);
        }
        let skb = self.as_raw();
        // On a 64-bit machine `tail` is an offset, and on another a pointer.
        let step = len;
        #[cfg(CONFIG_64BIT)]
        let step = step as c_uint;
        // SAFETY: By the invariants, the buffer is ours to append to, and linear, so its tail is
        // `skb.len` bytes into its data. It has room for `len` more.
        unsafe {
            let start = (*skb).data.add((*skb).len as usize);
            (*skb).len = (*skb).len.wrapping_add(len as c_uint);
            (*skb).tail = (*skb).tail.wrapping_add(step);
            Ok(start)
        }
    }

    /// Appends an attribute, and returns its `len` bytes of payload, which the caller must set.
    ///
    /// This is `nla_reserve()`, inlined: its three calls per attribute are most of a dump's time.
    #[inline]
    fn reserve(&mut self, kind: u16, len: usize) -> Result<*mut u8> {
        if len > MAX_PAYLOAD {
            return Err(EMSGSIZE);
        }
        let len = ATTRIBUTE_HEADER_LEN + len;
        let padded = len.next_multiple_of(4);
        let start = self.grow(padded)?;
        let header = bindings::nlattr {
            nla_len: len as u16,
            nla_type: kind,
        };
        // SAFETY: `padded` is at least four, and any padding is within its last four bytes.
        unsafe { start.add(padded - 4).cast::<u32>().write_unaligned(0) };
        // SAFETY: The attribute is at least as long as its header.
        unsafe { start.cast::<bindings::nlattr>().write_unaligned(header) };
        Ok(start.wrapping_add(ATTRIBUTE_HEADER_LEN))
    }

    /// Appends an attribute with that payload.
    #[inline]
    pub fn put_bytes(&mut self, kind: impl Into<u16>, bytes: &[u8]) -> Result {
        let payload = self.reserve(kind.into(), bytes.len())?;
        // SAFETY: That many bytes were reserved, past anything that could be borrowed.
        unsafe { payload.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Appends a `u8` attribute.
    #[inline]
    pub fn put_u8(&mut self, kind: impl Into<u16>, value: u8) -> Result {
        self.put_bytes(kind, &[value])
    }

    /// Appends a `u32` attribute.
    #[inline]
    pub fn put_u32(&mut self, kind: impl Into<u16>, value: u32) -> Result {
        self.put_bytes(kind, &value.to_ne_bytes())
    }

    /// Appends a `u64` attribute, after one of type `pad` where the machine needs it aligned.
    #[inline]
    pub fn put_u64(&mut self, kind: impl Into<u16>, value: u64, pad: impl Into<u16>) -> Result {
        if cfg!(CONFIG_HAVE_EFFICIENT_UNALIGNED_ACCESS) {
            return self.put_bytes(kind, &value.to_ne_bytes());
        }
        let (kind, pad): (u16, u16) = (kind.into(), pad.into());
        let value = (&raw const value).cast();
        // SAFETY: By the invariants, the buffer is ours to append to. `value` has eight bytes.
        to_result(unsafe {
            bindings::nla_put_64bit(self.as_raw(), kind.into(), 8, value, pad.into())
        })
    }

    /// Appends a string attribute, with its terminator.
    #[inline]
    pub fn put_str(&mut self, kind: impl Into<u16>, text: &CStr) -> Result {
        self.put_bytes(kind, text.to_bytes_with_nul())
    }

    /// Appends a string attribute that is `head`, `tail` and a terminator.
    #[inline]
    pub fn put_joined(&mut self, kind: impl Into<u16>, head: &str, tail: &str) -> Result {
        // Neither length is above `isize::MAX`, so the sum does not wrap.
        let payload = self.reserve(kind.into(), head.len() + tail.len() + 1)?;
        // SAFETY: That many bytes were reserved, past anything that could be borrowed.
        unsafe {
            payload.copy_from_nonoverlapping(head.as_ptr(), head.len());
            let rest = payload.add(head.len());
            rest.copy_from_nonoverlapping(tail.as_ptr(), tail.len());
            rest.add(tail.len()).write(0);
        }
        Ok(())
    }

    /// Appends an attribute whose payload `encode` writes in place.
    ///
    /// `encode` is given `max_len` zeros and returns how many bytes it used.
    pub fn put_with(
        &mut self,
        kind: impl Into<u16>,
        max_len: usize,
        encode: impl FnOnce(&mut [u8]) -> Result<usize>,
    ) -> Result {
        let mut section = self.section(Framing::None);
        let payload = section.reserve(kind.into(), max_len)?;
        // SAFETY: That many bytes were reserved, and nothing else refers to them.
        let bytes = unsafe {
            payload.write_bytes(0, max_len);
            core::slice::from_raw_parts_mut(payload, max_len)
        };
        let used = encode(bytes)?;
        bytes.get_mut(used..).ok_or(EINVAL)?.fill(0);

        let len = ATTRIBUTE_HEADER_LEN + used;
        // SAFETY: The attribute's header, which starts with its length, precedes the payload.
        unsafe {
            payload
                .sub(ATTRIBUTE_HEADER_LEN)
                .cast::<u16>()
                .write_unaligned(len as u16)
        };
        // Dropping the section trims the buffer to this.
        section.start += len.next_multiple_of(4);
        Ok(())
    }

    #[inline]
    fn section(&mut self, framing: Framing) -> Section<'_> {
        // INVARIANT: Each caller that passes a framing appends its header before `end` can run.
        Section {
            start: self.written(),
            framing,
            writer: self,
        }
    }

    /// Starts a run of attributes that is taken back unless it is ended.
    #[inline]
    pub fn attempt(&mut self) -> Section<'_> {
        self.section(Framing::None)
    }

    /// Starts a nested attribute.
    ///
    /// # Examples
    ///
    /// A nest is kept only if it is ended, so `?` never leaves half of one behind:
    ///
    /// ```
    /// use crate::netlink::{Attributes, NetlinkSkBuff};
    ///
    /// let mut buffer = NetlinkSkBuff::with_default_size()?;
    ///
    /// let mut kept = buffer.writer().nest(1u16)?;
    /// kept.put_u32(2u16, 7)?;
    /// kept.end();
    ///
    /// let mut dropped = buffer.writer().nest(3u16)?;
    /// assert_eq!(dropped.put_bytes(4u16, &[0; 1 << 16]), Err(EMSGSIZE));
    /// drop(dropped);
    ///
    /// assert!(Attributes(buffer.bytes()).map(|nest| nest.kind).eq([1]));
    /// # Ok::<(), Error>(())
    /// ```
    #[inline]
    pub fn nest(&mut self, kind: impl Into<u16>) -> Result<Section<'_>> {
        self.nest_noflag(kind.into() | bindings::NLA_F_NESTED as u16)
    }

    /// Starts a nested attribute without `NLA_F_NESTED`, for protocols that are older than that.
    #[inline]
    pub fn nest_noflag(&mut self, kind: impl Into<u16>) -> Result<Section<'_>> {
        let mut nest = self.section(Framing::Attribute);
        nest.reserve(kind.into(), 0)?;
        Ok(nest)
    }

    /// Starts a message that answers `request`, with its type.
    #[inline]
    pub fn answer(&mut self, request: &Request<'_>, flags: u16) -> Result<Section<'_>> {
        let (portid, header) = (request.portid(), request.header());
        let (sequence, kind) = (header.nlmsg_seq, header.nlmsg_type.into());
        let mut message = self.section(Framing::Message);
        // SAFETY: By the invariants, the buffer is valid and ours to append to.
        let header = unsafe {
            bindings::nlmsg_put(message.as_raw(), portid, sequence, kind, 0, flags.into())
        };
        if header.is_null() {
            return Err(EMSGSIZE);
        }
        Ok(message)
    }
}

/// The header that tells a section's length.
enum Framing {
    None,
    Attribute,
    Message,
}

/// A message, a nest or a run of attributes. Dropping it without [`Section::end`] removes it.
///
/// # Invariants
///
/// The buffer holds the header of `framing` at the offset `start`. Only a section that was started
/// later can trim the buffer, and only back to its own start.
#[must_use]
pub struct Section<'a> {
    start: usize,
    framing: Framing,
    writer: &'a mut Writer,
}

impl Section<'_> {
    /// Keeps what was written.
    #[inline]
    pub fn end(self) {
        let mut this = ManuallyDrop::new(self);
        let (skb, len) = (this.as_raw(), this.written().saturating_sub(this.start));
        // SAFETY: By the invariants, the buffer is valid, and `start` is inside it.
        let header = unsafe { (*skb).data.add(this.start) };
        match this.framing {
            Framing::None => {}
            // SAFETY: By the invariants an attribute's header is there. It starts with its length.
            Framing::Attribute => unsafe { header.cast::<u16>().write_unaligned(len as u16) },
            // SAFETY: By the invariants a message's header is there. It starts with its length.
            Framing::Message => unsafe { header.cast::<u32>().write_unaligned(len as u32) },
        }
    }
}

impl Drop for Section<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the invariants, the buffer is valid and linear. Trimming never lengthens it.
        unsafe { bindings::skb_trim(self.as_raw(), self.start as c_uint) }
    }
}

impl Deref for Section<'_> {
    type Target = Writer;

    #[inline]
    fn deref(&self) -> &Writer {
        self.writer
    }
}

impl DerefMut for Section<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.writer
    }
}
