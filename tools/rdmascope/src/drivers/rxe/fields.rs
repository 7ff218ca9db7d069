// SPDX-License-Identifier: GPL-2.0

//! The fields of an object by name, whether from its raw record or from its named attributes.
//!
//! The attributes are the record's public fields, so the same code takes facts from both.

use std::net::Ipv6Addr;

use crate::model::{AttributeValue, Attributes};
use crate::wire::{self, attribute_prefix, Layout, Queue, RawSection, Record, Show, Value};

/// All that is known of an object.
#[derive(Clone, Copy)]
pub enum Fields<'a> {
    Named(&'a Attributes),
    Raw(Record<'a>),
}

/// The fields of one section. A field that is absent or hidden reads as `None`.
#[derive(Clone, Copy)]
pub enum Section<'a> {
    Named(&'a Attributes, &'static Layout, Option<Queue>),
    Raw(Option<RawSection<'a>>),
}

impl<'a> Fields<'a> {
    pub fn section<S: wire::Section>(self) -> Section<'a> {
        self.find(S::LAYOUT, None)
    }

    pub fn ring(self, queue: Queue) -> Section<'a> {
        self.find(<wire::Ring as wire::Section>::LAYOUT, Some(queue))
    }

    fn find(self, layout: &'static Layout, queue: Option<Queue>) -> Section<'a> {
        match self {
            Self::Named(attributes) => Section::Named(attributes, layout, queue),
            Self::Raw(record) => Section::Raw(record.sections().find(|section| {
                section.id == layout.id && section.get::<wire::Ring>().map(|r| r.queue) == queue
            })),
        }
    }
}

/// A value of either source.
enum Found<'a> {
    Number(u64),
    Text(&'a str),
    Gid(Ipv6Addr),
}

impl<'a> Section<'a> {
    /// A number, or a set of flags.
    pub fn number<T: TryFrom<u64>>(self, field: &str) -> Option<T> {
        match self.get(field)? {
            Found::Number(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// Yes or no; or whether a count is above 0.
    pub fn flag(self, field: &str) -> Option<bool> {
        self.number(field).map(|number: u64| number != 0)
    }

    /// The number of a choice, which an attribute gives by one of these `names`.
    pub fn choice<T: TryFrom<u64>>(self, field: &str, names: &[(u32, &str)]) -> Option<T> {
        let number = match self.get(field)? {
            Found::Number(number) => number,
            Found::Text(text) => names.iter().find(|(_, name)| *name == text)?.0.into(),
            Found::Gid(_) => return None,
        };
        number.try_into().ok()
    }

    pub fn gid(self, field: &str) -> Option<Ipv6Addr> {
        match self.get(field)? {
            Found::Gid(gid) => Some(gid),
            Found::Text(text) => text.parse().ok(),
            Found::Number(_) => None,
        }
    }

    /// Whether the field has a value, even one that this reader cannot name.
    pub fn has(self, field: &str) -> bool {
        self.get(field).is_some()
    }

    fn get(self, field: &str) -> Option<Found<'a>> {
        match self {
            Self::Named(attributes, layout, queue) => {
                let info = layout.fields.iter().find(|info| info.name == field);
                debug_assert!(info.is_some(), "{} has no {field}", layout.name);
                info.filter(|info| info.show == Show::Named)?;
                let prefix = attribute_prefix(layout.id, queue, field);
                match attributes.get_joined(prefix, field)? {
                    AttributeValue::Number(number) => Some(Found::Number(number)),
                    AttributeValue::Text(text) => Some(Found::Text(text)),
                    AttributeValue::Negative(_) => None,
                }
            }
            Self::Raw(section) => {
                let (_, value) = section?.fields().find(|(info, _)| info.name == field)?;
                Some(match value {
                    Value::Absent => return None,
                    Value::Bool(yes) => Found::Number(yes.into()),
                    Value::U32(number)
                    | Value::Choice { raw: number, .. }
                    | Value::Flags { bits: number, .. } => Found::Number(number.into()),
                    Value::U64(number) | Value::Hex(number) => Found::Number(number),
                    Value::Gid(gid) => Found::Gid(gid.0.into()),
                })
            }
        }
    }
}
