// SPDX-License-Identifier: GPL-2.0

//! The debugfs file that lists the failed QPs and overrun CQs that have been destroyed.
//!
//! Read [`PATH`] to its end and give the bytes to [`Failures::parse`]. They are fixed at `open`,
//! which gives `EPERM` to a caller that lacks `CAP_NET_ADMIN`.
//!
//! The file is [`MAGIC`], [`VERSION`] and a [`Summary`]. Then, for each object, the oldest first,
//! come a [`Destruction`] and the object's last record. A summary and a destruction start with the
//! length of their fields, so that a reader skips any that were added since it was built.

use super::{
    decode::Record,
    encode::Full,
    field::{
        put_bytes,
        take_bytes,
        Field, //
    },
};
use core::{
    fmt,
    iter, //
};

/// Where the file is, with debugfs at its usual place.
pub const PATH: &str = "/sys/kernel/debug/rdma_rxe_info/failed";

/// The first bytes of the file.
pub const MAGIC: [u8; 4] = *b"RXEF";

/// The version of the file's layout. Appending a field does not change it.
pub const VERSION: u16 = 1;

/// A name of up to `N` bytes, padded with NULs. It need not be UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<const N: usize>(pub [u8; N]);

impl<const N: usize> Name<N> {
    /// As much of `text` as fits, up to any NUL.
    pub fn new(text: &[u8]) -> Self {
        let mut text = text.iter().copied().take_while(|&byte| byte != 0).fuse();
        Self(core::array::from_fn(|_| text.next().unwrap_or(0)))
    }

    /// The name without its padding.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

/// What the file says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// How many objects follow.
    pub count: u32,
    /// How many more have failed since the module was loaded, and are not kept.
    pub dropped: u64,
}

impl Summary {
    const FIELDS: u16 = 12;

    /// The bytes that it takes, with the magic and the version.
    pub const ENCODED: usize = 8 + Self::FIELDS as usize;

    /// Encodes the start of the file.
    pub fn encode(&self) -> Result<[u8; Self::ENCODED], Full> {
        encoded(|out| {
            let out = put_bytes(out, MAGIC)?;
            let out = VERSION.put(out)?;
            let out = Self::FIELDS.put(out)?;
            let out = self.count.put(out)?;
            self.dropped.put(out)
        })
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let fields = &mut take_fields(input)?;
        Some(Self {
            count: Field::take(fields)?,
            dropped: Field::take(fields)?,
        })
    }
}

/// The process that made an object, as it was when the object was destroyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// The pid that it has or had in the namespace of whoever opened the file, or 0.
    pub pid: u32,
    /// When it started, in nanoseconds of `CLOCK_BOOTTIME`.
    pub start_ns: u64,
    /// Its real uid.
    pub uid: u32,
    /// Its name, which it chose.
    pub comm: Name<16>,
}

/// When and where an object was destroyed, and whose it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destruction {
    /// When, in nanoseconds of `CLOCK_BOOTTIME`.
    pub time_ns: u64,
    /// The device's index in `rdma dev show`.
    pub device_index: u32,
    /// The device's name at the time.
    pub device_name: Name<64>,
    /// The object's owner.
    pub owner: Owner,
}

impl Destruction {
    const FIELDS: u16 = 108;

    /// The bytes that it takes.
    pub const ENCODED: usize = 2 + Self::FIELDS as usize;

    /// Encodes what comes before an object's record.
    pub fn encode(&self) -> Result<[u8; Self::ENCODED], Full> {
        encoded(|out| {
            let out = Self::FIELDS.put(out)?;
            let out = self.time_ns.put(out)?;
            let out = self.device_index.put(out)?;
            let out = put_bytes(out, self.device_name.0)?;
            let out = self.owner.pid.put(out)?;
            let out = self.owner.start_ns.put(out)?;
            let out = self.owner.uid.put(out)?;
            put_bytes(out, self.owner.comm.0)
        })
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let fields = &mut take_fields(input)?;
        Some(Self {
            time_ns: Field::take(fields)?,
            device_index: Field::take(fields)?,
            device_name: Name(take_bytes(fields)?),
            owner: Owner {
                pid: Field::take(fields)?,
                start_ns: Field::take(fields)?,
                uid: Field::take(fields)?,
                comm: Name(take_bytes(fields)?),
            },
        })
    }
}

/// A QP that failed or a CQ that overran.
#[derive(Clone, Copy, Debug)]
pub struct Failure<'a> {
    /// Its end.
    pub destruction: Destruction,
    /// Its last record.
    pub record: Record<'a>,
    /// The bytes of that record, as a raw dump would have given them.
    pub raw: &'a [u8],
}

impl<'a> Failure<'a> {
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let destruction = Destruction::take(input)?;
        let record = Record::parse(input).ok()?;
        let (raw, rest) = input.split_at_checked(record.header.length as usize)?;
        *input = rest;
        Some(Self {
            destruction,
            record,
            raw,
        })
    }
}

/// A file whose entries are all whole.
#[derive(Clone, Copy, Debug)]
pub struct Failures<'a> {
    /// How many it lists, and how many it does not.
    pub summary: Summary,
    entries: &'a [u8],
}

impl<'a> Failures<'a> {
    /// Checks a whole file.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut input = bytes.strip_prefix(&MAGIC).ok_or(Error::NotFailures)?;
        match u16::take(&mut input).ok_or(Error::Damaged(0))? {
            VERSION => (),
            version => return Err(Error::Version(version)),
        }
        let summary = Summary::take(&mut input).ok_or(Error::Damaged(0))?;
        let entries = input;
        for _ in 0..summary.count {
            let offset = bytes.len() - input.len();
            Failure::take(&mut input).ok_or(Error::Damaged(offset))?;
        }
        match input.len() {
            0 => Ok(Self { summary, entries }),
            extra => Err(Error::Damaged(bytes.len() - extra)),
        }
    }

    /// Every object, in the order of their destruction.
    pub fn entries(&self) -> impl Iterator<Item = Failure<'a>> {
        let mut input = self.entries;
        iter::from_fn(move || Failure::take(&mut input))
    }
}

/// Why bytes are not the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// They do not start with [`MAGIC`].
    NotFailures,
    /// They are in a version other than [`VERSION`].
    Version(u16),
    /// What starts at this offset is cut off, malformed, or more than the summary counts.
    Damaged(usize),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFailures => f.write_str("not a list of rxe's failed objects"),
            Self::Version(version) => write!(
                f,
                "the list has format version {version}, and this reader knows only {VERSION}"
            ),
            Self::Damaged(offset) => write!(f, "the list is damaged at byte {offset}"),
        }
    }
}

impl core::error::Error for Error {}

fn encoded<const N: usize>(
    put: impl FnOnce(&mut [u8]) -> Option<&mut [u8]>,
) -> Result<[u8; N], Full> {
    let mut bytes = [0; N];
    put(&mut bytes).ok_or(Full)?;
    Ok(bytes)
}

/// Steps over a length and that many bytes, and returns the bytes.
fn take_fields<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u16::take(input)?;
    let (fields, rest) = input.split_at_checked(length.into())?;
    *input = rest;
    Some(fields)
}
