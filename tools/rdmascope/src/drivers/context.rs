// SPDX-License-Identifier: GPL-2.0

//! A card's context of a QP, CQ, MR or SRQ: a block of bit fields.

use std::collections::HashMap;
use std::fmt;
use std::net::Ipv6Addr;

use serde::{Serialize, Serializer};

use super::Driver;
use crate::model::{
    AccessFlags, Cq, Device, DeviceFacts, Fill, Mr, ObjectKind, Qp, RetryBudget, Srq,
};

/// An object whose raw record may hold a context.
#[derive(Clone, Copy)]
pub enum Listed<'a> {
    Qp(&'a Qp),
    Cq(&'a Cq),
    Mr(&'a Mr),
    Srq(&'a Srq),
}

impl<'a> Listed<'a> {
    pub fn find(device: &'a Device, kind: ObjectKind, id: u32) -> Option<Self> {
        match kind {
            ObjectKind::Qp => device.find(id).map(Self::Qp),
            ObjectKind::Cq => device.find(id).map(Self::Cq),
            ObjectKind::Mr => device.find(id).map(Self::Mr),
            ObjectKind::Srq => device.find(id).map(Self::Srq),
            _ => None,
        }
    }
}

/// A context that agrees with the kernel's list, or why a record is not believed.
pub type Decoded<'a> = Result<Context<'a>, Box<str>>;

/// A field's name in the kernel's header, its first bit, and its width.
#[derive(Clone, Copy)]
pub struct Field(pub &'static str, pub usize, pub usize);

/// Declares a module with a constant for each field, and `ALL`.
macro_rules! layout {
    ($module:ident { $($constant:ident $name:literal $at:literal / $width:literal,)* }) => {
        mod $module {
            use $crate::drivers::context::Field;

            $(pub const $constant: Field = Field($name, $at, $width);)*
            pub const ALL: &[Field] = &[$($constant),*];
        }
    };
}

pub(super) use layout;

/// Where bit 0 is.
#[derive(Clone, Copy)]
pub enum Order {
    /// At the top of the first byte.
    Big,
    /// At the bottom of the first byte.
    Little,
}

/// The bytes of a context, which are long enough for its fields.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    bytes: &'a [u8],
    order: Order,
    fields: &'static [Field],
    /// The card's number for the object, where the record has it outside the context.
    pub index: Option<u32>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(u64),
    Gid(Ipv6Addr),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number @ ..0x100_0000) => number.fmt(f),
            Self::Number(number) => write!(f, "{number:#x}"),
            Self::Gid(gid) => gid.fmt(f),
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn new(bytes: &'a [u8], order: Order, fields: &'static [Field]) -> Decoded<'a> {
        let bits = fields.iter().map(|Field(_, at, width)| at + width).max();
        match Some(bytes.len() * 8) >= bits {
            true => Ok(Self {
                bytes,
                order,
                fields,
                index: None,
            }),
            false => Err(format!("its context has only {} bytes", bytes.len()).into()),
        }
    }

    fn bits(&self, Field(_, at, width): Field) -> u128 {
        let bytes = &self.bytes[at / 8..(at + width).div_ceil(8)];
        let join = |value: u128, &byte: &u8| (value << 8) | u128::from(byte);
        let (value, below) = match self.order {
            Order::Little if width < 128 => (bytes.iter().rev().fold(0, join), at % 8),
            // A GID is in network order in any context.
            _ => (bytes.iter().fold(0, join), bytes.len() * 8 - at % 8 - width),
        };
        (value >> below) & (u128::MAX >> (128 - width))
    }

    /// A field of up to 64 bits.
    pub(super) fn wide(&self, field: Field) -> u64 {
        self.bits(field) as u64
    }

    /// A field of up to 32 bits.
    pub(super) fn get(&self, field: Field) -> u32 {
        self.bits(field) as u32
    }

    /// A field of up to 8 bits.
    pub(super) fn byte(&self, field: Field) -> u8 {
        self.bits(field) as u8
    }

    /// A GID, unless it is unset.
    pub(super) fn gid(&self, field: Field) -> Option<Ipv6Addr> {
        Some(self.bits(field))
            .filter(|&gid| gid != 0)
            .map(Into::into)
    }

    /// The access that three bits allow a peer.
    pub(super) fn access(&self, write: Field, read: Field, atomic: Field) -> AccessFlags {
        AccessFlags((self.get(write) << 1) | (self.get(read) << 2) | (self.get(atomic) << 3))
    }

    pub(super) fn retries(&self, limit: Field, left: Field) -> Option<RetryBudget> {
        Some(RetryBudget {
            limit: self.byte(limit),
            left: Some(self.byte(left)),
        })
    }

    /// What lies between two indexes of `bits` bits, which wrap, in a ring of 2^`log_size`.
    pub(super) fn fill(&self, ends: [Field; 2], bits: u32, log_size: Field) -> Fill {
        let [producer, consumer] = ends.map(|field| self.get(field));
        Fill {
            depth: (producer.wrapping_sub(consumer) & ((1 << bits) - 1)).into(),
            capacity: 1 << self.get(log_size),
        }
    }

    /// Its bytes, with `stand_in` for each GID and 0 in every bit that is of no known field.
    pub fn known(&self, mut stand_in: impl FnMut(Ipv6Addr) -> Ipv6Addr) -> Vec<u8> {
        let mut known = vec![0; self.bytes.len()];
        for &field @ Field(_, at, width) in self.fields {
            if width == 128 {
                let gid = stand_in(self.bits(field).into());
                known[at / 8..][..16].copy_from_slice(&gid.octets());
                continue;
            }
            for bit in at..at + width {
                known[bit / 8] |= self.bytes[bit / 8]
                    & match self.order {
                        Order::Big => 0x80 >> (bit % 8),
                        Order::Little => 1 << (bit % 8),
                    };
            }
        }
        known
    }

    /// Each field that is known, with its value.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Value)> + '_ {
        let index = self.index.map(|it| ("index", Value::Number(it.into())));
        let fields = self.fields.iter().map(|&field| match field.2 {
            128 => (field.0, Value::Gid(self.bits(field).into())),
            _ => (field.0, Value::Number(self.wide(field))),
        });
        index.into_iter().chain(fields)
    }
}

impl Serialize for Context<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.values())
    }
}

/// Checks `what` a record holds against what the kernel `listed`, if it did.
pub(super) fn agree<T: PartialEq + fmt::Display>(
    what: &str,
    found: T,
    listed: impl Into<Option<T>>,
) -> Result<(), Box<str>> {
    match listed.into() {
        Some(listed) if listed != found => {
            Err(format!("its {what} is {found}, where the kernel lists {listed}").into())
        }
        _ => Ok(()),
    }
}

/// `fill`, unless its indexes are further apart than any ring's can be.
pub(super) fn plausible(fill: Fill) -> Option<Fill> {
    (fill.depth <= fill.capacity).then_some(fill)
}

/// Gives each QP the ids of its CQs, which its context has by the card's own `number` for them.
pub(super) fn join_cqs(
    driver: &dyn Driver,
    device: &Device,
    facts: &mut DeviceFacts,
    [send, receive]: [Field; 2],
    number: fn(Context) -> Option<u32>,
) {
    let numbered = |cq| Some((number(driver.context(Listed::Cq(cq))?.ok()?)?, cq.id));
    let ids: HashMap<_, _> = device.cqs.iter().filter_map(numbered).collect();
    for (qp, facts) in device.qps.iter().zip(&mut facts.qps) {
        if let Some(Ok(context)) = driver.context(Listed::Qp(qp)) {
            let cq = |field| ids.get(&context.get(field)).copied();
            facts.send_cq = facts.send_cq.or(cq(send));
            facts.receive_cq = facts.receive_cq.or(cq(receive));
        }
    }
}
