// SPDX-License-Identifier: GPL-2.0

//! The types that a field can have: their bytes and their displayed values.

use core::{
    fmt,
    net::Ipv6Addr, //
};

/// A type with a fixed-size encoding.
pub(super) trait Field: Sized {
    /// Bytes in the encoding.
    const SIZE: usize;

    /// Encodes at the front of `out` and returns the rest of it.
    fn put<'a>(&self, out: &'a mut [u8]) -> Option<&'a mut [u8]>;

    /// Decodes from the front of `input` and steps over the field.
    fn take(input: &mut &[u8]) -> Option<Self>;

    /// The value for display.
    fn value(self) -> Value;
}

pub(super) fn put_bytes<const N: usize>(out: &mut [u8], bytes: [u8; N]) -> Option<&mut [u8]> {
    let (head, rest) = out.split_first_chunk_mut()?;
    *head = bytes;
    Some(rest)
}

pub(super) fn take_bytes<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = input.split_first_chunk()?;
    *input = rest;
    Some(*head)
}

macro_rules! integers {
    ($($int:ty => $variant:ident),*) => {$(
        impl Field for $int {
            const SIZE: usize = size_of::<$int>();

            fn put<'a>(&self, out: &'a mut [u8]) -> Option<&'a mut [u8]> {
                put_bytes(out, self.to_le_bytes())
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                take_bytes(input).map(Self::from_le_bytes)
            }

            fn value(self) -> Value {
                Value::$variant(self.into())
            }
        }
    )*};
}

integers!(u8 => U32, u16 => U32, u32 => U32, u64 => U64);

impl Field for bool {
    const SIZE: usize = 1;

    fn put<'a>(&self, out: &'a mut [u8]) -> Option<&'a mut [u8]> {
        u8::from(*self).put(out)
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u8::take(input).map(|byte| byte != 0)
    }

    fn value(self) -> Value {
        Value::Bool(self)
    }
}

/// A byte that says whether there is a value, then the value or as many zeros.
impl<T: Field + Copy + Default> Field for Option<T> {
    const SIZE: usize = 1 + T::SIZE;

    fn put<'a>(&self, out: &'a mut [u8]) -> Option<&'a mut [u8]> {
        let out = self.is_some().put(out)?;
        self.unwrap_or_default().put(out)
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let present = bool::take(input)?;
        Some(present.then_some(T::take(input)?))
    }

    fn value(self) -> Value {
        self.map_or(Value::Absent, T::value)
    }
}

/// A GID, in network byte order. On rxe it is an IPv6 or IPv4-mapped address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gid(pub [u8; 16]);

impl Field for Gid {
    const SIZE: usize = 16;

    fn put<'a>(&self, out: &'a mut [u8]) -> Option<&'a mut [u8]> {
        put_bytes(out, self.0)
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        take_bytes(input).map(Self)
    }

    fn value(self) -> Value {
        Value::Gid(self)
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(self.0).fmt(f)
    }
}

/// The value of any field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// The field does not apply, or is withheld because it could be a kernel address.
    Absent,
    /// Yes or no.
    Bool(bool),
    /// A number of up to 32 bits.
    U32(u32),
    /// A number of 64 bits.
    U64(u64),
    /// A key, an address or a cookie: a number best read in hexadecimal.
    Hex(u64),
    /// One of a list of choices.
    Choice {
        /// The number in the record.
        raw: u32,
        /// Its name, unless it has none in this version.
        name: Option<&'static str>,
    },
    /// A set of flags.
    Flags {
        /// The bits in the record.
        bits: u32,
        /// Every known bit, set or not, with its name.
        names: &'static [(u32, &'static str)],
    },
    /// A GID.
    Gid(Gid),
}

impl Value {
    /// Turns a number into [`Value::Hex`].
    pub(super) fn hex(self) -> Self {
        match self {
            Self::U32(number) => Self::Hex(number.into()),
            Self::U64(number) => Self::Hex(number),
            other => other,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Absent => f.write_str("-"),
            Self::Bool(yes) => f.write_str(if yes { "yes" } else { "no" }),
            Self::U32(number) => write!(f, "{number}"),
            Self::U64(number) => write!(f, "{number}"),
            Self::Hex(number) => write!(f, "{number:#x}"),
            Self::Choice { raw, name } => match name {
                Some(name) => f.write_str(name),
                None => write!(f, "unknown({raw})"),
            },
            Self::Flags { bits: 0, .. } => f.write_str("none"),
            Self::Flags { mut bits, names } => {
                for &(bit, name) in names {
                    if bits & bit != 0 {
                        bits &= !bit;
                        write!(f, "{name}{}", if bits == 0 { "" } else { "|" })?;
                    }
                }
                if bits != 0 {
                    write!(f, "{bits:#x}")?;
                }
                Ok(())
            }
            Self::Gid(gid) => write!(f, "{gid}"),
        }
    }
}
