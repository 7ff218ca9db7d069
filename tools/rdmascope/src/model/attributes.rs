// SPDX-License-Identifier: GPL-2.0

//! The named attributes that a driver adds to an object.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

/// How many shapes are remembered, should a driver give each object a string of its own.
const REMEMBERED_SHAPES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum AttributeValue<'a> {
    Number(u64),
    Negative(i64),
    Text(&'a Arc<str>),
}

/// A number is given by the position of its first word. Most need only one.
#[derive(Debug)]
enum Slot {
    Narrow(usize),
    Wide(usize),
    Negative(usize),
    Text(Arc<str>),
}

/// The names and strings of a list, which a hundred thousand objects have in common.
type Shape = Arc<Vec<(Arc<str>, Slot)>>;

/// An object's named attributes, in the driver's order. A JSON object.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    shape: Option<Shape>,
    words: Box<[u32]>,
}

impl Attributes {
    pub fn is_empty(&self) -> bool {
        self.shape.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Arc<str>, AttributeValue<'_>)> {
        let slots = self.shape.as_deref().map_or(&[][..], |it| it).iter();
        slots.map(|(name, slot)| (name, self.value(slot)))
    }

    #[inline]
    fn value<'a>(&self, slot: &'a Slot) -> AttributeValue<'a> {
        let wide = |at: usize| u64::from(self.words[at]) | (u64::from(self.words[at + 1]) << 32);
        match *slot {
            Slot::Narrow(at) => AttributeValue::Number(self.words[at].into()),
            Slot::Wide(at) => AttributeValue::Number(wide(at)),
            Slot::Negative(at) => AttributeValue::Negative(wide(at) as i64),
            Slot::Text(ref text) => AttributeValue::Text(text),
        }
    }

    pub fn get(&self, name: &str) -> Option<AttributeValue<'_>> {
        self.get_joined("", name)
    }

    pub fn get_joined(&self, prefix: &str, rest: &str) -> Option<AttributeValue<'_>> {
        let length = prefix.len() + rest.len();
        let slots = self.shape.as_deref()?;
        // The end first: it tells most names apart, and comparing an empty prefix is slow.
        let (_, slot) = slots.iter().find(|(name, _)| {
            name.len() == length
                && name.ends_with(rest)
                && (prefix.is_empty() || name.starts_with(prefix))
        })?;
        Some(self.value(slot))
    }

    /// The attribute called `name`, if it is a number that fits a `T`.
    pub fn number<T: TryFrom<u64>>(&self, name: &str) -> Option<T> {
        match self.get(name)? {
            AttributeValue::Number(number) => number.try_into().ok(),
            _ => None,
        }
    }

    pub fn build<E>(fill: impl FnOnce(&mut Builder) -> Result<(), E>) -> Result<Self, E> {
        thread_local!(static BUILDER: RefCell<Builder> = RefCell::default());
        BUILDER.with_borrow_mut(|builder| {
            builder.key.clear();
            builder.words.clear();
            fill(builder).map(|()| builder.finish())
        })
    }
}

/// Ignores the order, which a JSON tool may change.
impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        let within = |a: &Self, b: &Self| a.iter().all(|pair| b.iter().any(|it| it == pair));
        self.iter().eq(other.iter()) || (within(self, other) && within(other, self))
    }
}

/// A list in the making. Each name is followed by one value.
#[derive(Default)]
pub struct Builder {
    /// All but the numbers: a string is its length and its bytes, and a value starts with a tag.
    key: Vec<u8>,
    words: Vec<u32>,
    last: (Vec<u8>, Option<Shape>),
    shapes: HashMap<Vec<u8>, Option<Shape>>,
}

impl Builder {
    const NARROW: u8 = 0;
    const WIDE: u8 = 1;
    const NEGATIVE: u8 = 2;
    const TEXT: u8 = 3;

    pub fn name(&mut self, name: &[u8]) -> &mut Self {
        self.key.extend((name.len() as u32).to_ne_bytes());
        self.key.extend_from_slice(name);
        self
    }

    fn wide(&mut self, tag: u8, number: u64) {
        self.key.push(tag);
        self.words.extend([number as u32, (number >> 32) as u32]);
    }

    pub fn number(&mut self, number: u64) {
        let Ok(narrow) = number.try_into() else {
            return self.wide(Self::WIDE, number);
        };
        self.key.push(Self::NARROW);
        self.words.push(narrow);
    }

    pub fn signed(&mut self, number: i64) {
        match number {
            ..0 => self.wide(Self::NEGATIVE, number as u64),
            0.. => self.number(number as u64),
        }
    }

    pub fn text(&mut self, text: &[u8]) {
        self.key.push(Self::TEXT);
        self.name(text);
    }

    fn finish(&mut self) -> Attributes {
        if self.last.0 != self.key {
            if self.shapes.len() == REMEMBERED_SHAPES {
                self.shapes.clear();
            }
            let known = self.shapes.entry(self.key.clone());
            let shape = known.or_insert_with_key(|key| Self::shape(key));
            self.last.1.clone_from(shape);
            self.last.0.clone_from(&self.key);
        }
        Attributes {
            shape: self.last.1.clone(),
            words: self.words.as_slice().into(),
        }
    }

    fn shape(mut key: &[u8]) -> Option<Shape> {
        fn string(key: &mut &[u8]) -> Option<Arc<str>> {
            let (length, rest) = key.split_first_chunk()?;
            let (bytes, rest) = rest.split_at_checked(u32::from_ne_bytes(*length) as usize)?;
            *key = rest;
            Some(String::from_utf8_lossy(bytes).into())
        }

        let mut used = 0;
        let mut take = |words: usize| {
            used += words;
            used - words
        };
        let slots = std::iter::from_fn(|| {
            let name = string(&mut key)?;
            let (&tag, rest) = key.split_first()?;
            key = rest;
            Some(match tag {
                Self::NARROW => (name, Slot::Narrow(take(1))),
                Self::WIDE => (name, Slot::Wide(take(2))),
                Self::NEGATIVE => (name, Slot::Negative(take(2))),
                _ => (name, Slot::Text(string(&mut key)?)),
            })
        });
        Some(Shape::new(slots.collect())).filter(|shape| !shape.is_empty())
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(InOrder)
    }
}

struct InOrder;

impl<'de> de::Visitor<'de> for InOrder {
    type Value = Attributes;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of driver attributes")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Attributes, A::Error> {
        Attributes::build(|builder| {
            while map.next_key_seed(Append(builder, Token::Name))?.is_some() {
                map.next_value_seed(Append(builder, Token::Value))?;
            }
            Ok(())
        })
    }
}

enum Token {
    Name,
    Value,
}

/// Hands a name or a value to a [`Builder`], without a copy in between.
struct Append<'a>(&'a mut Builder, Token);

impl<'de> de::DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl de::Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a driver attribute, which must be an integer or a string")
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.0.number(number);
        Ok(())
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.0.signed(number);
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        match self.1 {
            Token::Name => _ = self.0.name(text.as_bytes()),
            Token::Value => self.0.text(text.as_bytes()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Attributes {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn every_kind_of_value_comes_back_in_order() {
        let edges = r#"{"a":4294967295,"b":4294967296,"c":-4294967297,"d":7}"#;
        for json in [
            r#"{"z":18446744073709551615,"t":"","a":-1,"":0}"#,
            edges,
            "{}",
        ] {
            assert_eq!(serde_json::to_string(&parse(json)).unwrap(), json);
        }
    }

    #[test]
    fn lists_that_differ_only_in_numbers_share_their_strings() {
        let lists = [
            r#"{"a":1,"s":"x"}"#,
            r#"{"a":1,"s":"y"}"#,
            r#"{"a":2,"s":"x"}"#,
        ]
        .map(parse);
        let shape = |index: usize| lists[index].shape.as_ref().unwrap();
        assert!(Arc::ptr_eq(shape(0), shape(2)));
        assert!(lists[0] != lists[1] && lists[0] != lists[2]);
        assert_eq!(lists[0], parse(r#"{"s":"x","a":1}"#));
    }
}
