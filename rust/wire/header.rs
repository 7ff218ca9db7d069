// SPDX-License-Identifier: GPL-2.0

//! The header of a record, and the ways in which bytes can fail to be one.

use super::{
    field::Field,
    names::Kind, //
};
use core::fmt;

/// The first bytes of a record, which tell it from another driver's.
pub const MAGIC: [u8; 4] = *b"RXEI";

/// The version of the format. Adding a field, a section or a kind does not change it.
pub const VERSION: u16 = 1;

/// The most bytes in a record, so that stock `rdma` can receive it in one message.
pub const MAX_RECORD: usize = 3072;

/// What follows [`MAGIC`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The version of the format.
    pub version: u16,
    /// What the record describes.
    pub kind: Kind,
    /// Bytes in the whole record.
    pub length: u32,
    /// The object's id in `rdma res show`: its `lqpn`, `cqn`, `mrn` or `srqn`.
    pub id: u32,
}

impl Header {
    /// Bytes in the header, with the magic.
    pub const SIZE: usize = 16;

    pub(super) fn encode(&self, out: &mut [u8]) -> Option<()> {
        let out = u32::from_le_bytes(MAGIC).put(out)?;
        let out = self.version.put(out)?;
        let out = self.kind.put(out)?;
        let out = self.length.put(out)?;
        self.id.put(out).map(|_| ())
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Error> {
        let mut input = bytes.strip_prefix(&MAGIC).ok_or(Error::NotRxe)?;
        let mut fields = || {
            Some(Self {
                version: Field::take(&mut input)?,
                kind: Field::take(&mut input)?,
                length: Field::take(&mut input)?,
                id: Field::take(&mut input)?,
            })
        };
        fields().ok_or(Error::Truncated {
            needed: Self::SIZE,
            found: bytes.len(),
        })
    }
}

/// Why bytes are not a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// They do not start with [`MAGIC`].
    NotRxe,
    /// They are in a version other than [`VERSION`].
    Version(u16),
    /// They end early.
    Truncated {
        /// Bytes in the whole record, or in the header if that is incomplete.
        needed: usize,
        /// Bytes given.
        found: usize,
    },
    /// The header gives a length that no record has.
    Length(u32),
    /// The section at this offset overruns the record or lacks some of its released fields.
    Section(usize),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotRxe => f.write_str("not an rxe record"),
            Self::Version(version) => write!(
                f,
                "the record has format version {version}, and this reader knows only {VERSION}"
            ),
            Self::Truncated { needed, found } => {
                write!(f, "the record is cut off after {found} of {needed} bytes")
            }
            Self::Length(length) => write!(
                f,
                "the record claims {length} bytes, outside {} to {MAX_RECORD}",
                Header::SIZE
            ),
            Self::Section(offset) => write!(f, "the section at byte {offset} is damaged"),
        }
    }
}

impl core::error::Error for Error {}
