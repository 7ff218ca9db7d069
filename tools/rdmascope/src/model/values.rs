// SPDX-License-Identifier: GPL-2.0

//! What a driver adds to an object: named attributes and raw bytes.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

/// Bytes, which are hexadecimal digits in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Box<[u8]>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?)
            .map_err(|error| de::Error::custom(format_args!("bad hexadecimal bytes ({error})")))?;
        Ok(Self(bytes.into()))
    }
}

/// The value of a named driver attribute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a driver attribute must be an integer or a string"
)]
pub enum DriverValue {
    /// Zero or more.
    Number(u64),
    /// Less than zero.
    Negative(i64),
    /// A string.
    Text(Arc<str>),
}

impl From<i64> for DriverValue {
    fn from(number: i64) -> Self {
        u64::try_from(number).map_or(Self::Negative(number), Self::Number)
    }
}

impl fmt::Display for DriverValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Negative(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// An object's named driver attributes, in the driver's order. A JSON object.
///
/// The strings are shared, because a hundred thousand objects repeat the same few.
#[derive(Clone, Debug, Default, Eq)]
pub struct DriverAttrs(pub Box<[(Arc<str>, DriverValue)]>);

/// Ignores the order, which a JSON tool may change.
impl PartialEq for DriverAttrs {
    fn eq(&self, other: &Self) -> bool {
        let within = |a: &Self, b: &Self| a.0.iter().all(|pair| b.0.contains(pair));
        self.0 == other.0 || (within(self, other) && within(other, self))
    }
}

impl DriverAttrs {
    /// Whether the driver gave none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The attribute called `name`.
    pub fn get(&self, name: &str) -> Option<&DriverValue> {
        let (_, value) = self.0.iter().find(|(key, _)| **key == *name)?;
        Some(value)
    }

    /// The attribute called `name`, if it is a number.
    pub fn number(&self, name: &str) -> Option<u64> {
        match self.get(name)? {
            DriverValue::Number(number) => Some(*number),
            _ => None,
        }
    }
}

impl Serialize for DriverAttrs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for DriverAttrs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;

        impl<'de> de::Visitor<'de> for InOrder {
            type Value = DriverAttrs;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object of driver attributes")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<DriverAttrs, A::Error> {
                let pairs = std::iter::from_fn(|| map.next_entry().transpose());
                pairs.collect::<Result<_, _>>().map(DriverAttrs)
            }
        }

        deserializer.deserialize_map(InOrder)
    }
}
