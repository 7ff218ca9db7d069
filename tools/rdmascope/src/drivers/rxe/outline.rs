// SPDX-License-Identifier: GPL-2.0

//! An rxe record as a tree: a ring holds its work requests, and they their SGEs.

use serde::{ser::SerializeMap, Serialize, Serializer};

use crate::model::Bytes;
use crate::wire::{Destination, RawSection, Record, Ring, Section, Sge, Value, Wqe};

/// The sections of a record, sorted by their place in it.
#[derive(Clone, Debug, Default)]
pub struct Outline<'a> {
    /// The sections that describe the object.
    pub sections: Vec<Node<'a>>,
    pub rings: Vec<Node<'a>>,
    /// The sections that are newer than this reader, or have nothing to belong to.
    pub unknown: Vec<RawSection<'a>>,
}

/// A known section and those that belong to it.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub name: &'static str,
    pub section: RawSection<'a>,
    /// A ring's work requests, or a work request's SGEs and then a datagram's destination.
    pub children: Vec<Node<'a>>,
}

impl<'a> Outline<'a> {
    pub fn new(record: &Record<'a>) -> Self {
        let mut outline = Self::default();
        for section in record.sections() {
            match (section.layout(), outline.home_of(&section)) {
                (Some(layout), Some(siblings)) => siblings.push(Node {
                    name: layout.name,
                    section,
                    children: Vec::new(),
                }),
                _ => outline.unknown.push(section),
            }
        }
        outline
    }

    fn home_of(&mut self, section: &RawSection) -> Option<&mut Vec<Node<'a>>> {
        Some(if is::<Ring>(section) {
            &mut self.rings
        } else if is::<Wqe>(section) {
            &mut self.rings.last_mut()?.children
        } else if is::<Sge>(section) || is::<Destination>(section) {
            &mut self.rings.last_mut()?.children.last_mut()?.children
        } else {
            &mut self.sections
        })
    }
}

fn is<S: Section>(section: &RawSection) -> bool {
    section.id == S::LAYOUT.id
}

impl Serialize for Outline<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Unknown {
            id: u16,
            data: Bytes,
        }

        let unknown = self.unknown.iter().map(|section| Unknown {
            id: section.id,
            data: section.bytes.into(),
        });
        let mut map = serializer.serialize_map(None)?;
        for node in &self.sections {
            map.serialize_entry(node.name, node)?;
        }
        map.serialize_entry("rings", &self.rings)?;
        map.serialize_entry("unknown", &unknown.collect::<Vec<_>>())?;
        map.end()
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (field, value) in self.section.fields() {
            map.serialize_entry(field.name, &Json(value))?;
        }
        if is::<Ring>(&self.section) {
            map.serialize_entry("wqes", &self.children)?;
        } else if is::<Wqe>(&self.section) {
            let (sges, others): (Vec<_>, Vec<_>) = self
                .children
                .iter()
                .partition(|node| is::<Sge>(&node.section));
            map.serialize_entry("sges", &sges)?;
            for node in others {
                map.serialize_entry(node.name, node)?;
            }
        }
        map.end()
    }
}

struct Json(Value);

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Absent => serializer.serialize_none(),
            Value::Bool(yes) => serializer.serialize_bool(yes),
            Value::U32(number) => serializer.serialize_u32(number),
            Value::U64(number) | Value::Hex(number) => serializer.serialize_u64(number),
            Value::Choice { .. } | Value::Gid(_) => serializer.collect_str(&self.0),
            Value::Flags { bits, names } => {
                let set = (0..u32::BITS)
                    .map(|n| bits & (1 << n))
                    .filter(|&bit| bit != 0);
                serializer.collect_seq(set.map(|bits| Value::Flags { bits, names }.to_string()))
            }
        }
    }
}
