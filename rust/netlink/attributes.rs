// SPDX-License-Identifier: GPL-2.0

//! Reads a run of attributes that user space wrote.

#![forbid(unsafe_code)]

use kernel::prelude::*;

const HEADER_LEN: usize = 4;
const ALIGN: usize = 4;
/// Leaves out `NLA_F_NESTED` and `NLA_F_NET_BYTEORDER`.
const TYPE_MASK: u16 = 0x3fff;

/// One attribute.
#[derive(Clone, Copy)]
pub struct Attribute<'a> {
    /// The type, without flags.
    pub kind: u16,
    /// The bytes after the header, without padding.
    pub payload: &'a [u8],
}

impl Attribute<'_> {
    /// The value of a `u8` attribute. As in C, surplus bytes are ignored.
    pub fn u8(&self) -> Result<u8> {
        self.payload.first().copied().ok_or(EINVAL)
    }

    /// The value of a `u32` attribute. As in C, surplus bytes are ignored.
    pub fn u32(&self) -> Result<u32> {
        Ok(u32::from_ne_bytes(
            *self.payload.first_chunk().ok_or(EINVAL)?,
        ))
    }
}

/// The attributes in some bytes, up to the first that is malformed, like `nla_for_each_attr()`.
///
/// # Examples
///
/// ```
/// use crate::netlink::{Attributes, NetlinkSkBuff};
///
/// let mut buffer = NetlinkSkBuff::with_default_size()?;
/// buffer.writer().put_u32(1u16, 4096)?;
/// buffer.writer().put_u8(2u16, 1)?;
///
/// let mut attributes = Attributes(buffer.bytes());
/// assert_eq!(attributes.next().ok_or(ENOENT)?.u32(), Ok(4096));
/// // This one is too short for a `u32`.
/// assert_eq!(attributes.next().ok_or(ENOENT)?.u32(), Err(EINVAL));
///
/// // An attribute that is cut off ends the run.
/// assert_eq!(Attributes(&buffer.bytes()[..12]).count(), 1);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Attributes<'a>(pub &'a [u8]);

impl<'a> Iterator for Attributes<'a> {
    type Item = Attribute<'a>;

    fn next(&mut self) -> Option<Attribute<'a>> {
        let &[len0, len1, kind0, kind1] = self.0.first_chunk()?;
        let len = usize::from(u16::from_ne_bytes([len0, len1]));
        let payload = self.0.get(HEADER_LEN..len)?;
        self.0 = self.0.get(len.next_multiple_of(ALIGN)..).unwrap_or(&[]);
        Some(Attribute {
            kind: u16::from_ne_bytes([kind0, kind1]) & TYPE_MASK,
            payload,
        })
    }
}
