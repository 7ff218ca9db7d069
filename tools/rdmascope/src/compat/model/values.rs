// SPDX-License-Identifier: GPL-2.0

//! A driver's named attributes.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use rdmascope_internal::model::{AttributeValue, Attributes};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::convert::Released;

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
#[derive(Clone, Debug, Default, Eq)]
pub struct DriverAttrs(pub Box<[(Arc<str>, DriverValue)]>);

/// Ignores the order, which a JSON tool may change.
impl PartialEq for DriverAttrs {
    fn eq(&self, other: &Self) -> bool {
        self.current() == other.current()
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
        Ok(Self::released(&Attributes::deserialize(deserializer)?))
    }
}

impl Released for DriverAttrs {
    type Current = Attributes;

    fn current(&self) -> Attributes {
        let Ok(attributes) = Attributes::build(|list| {
            for (name, value) in &self.0 {
                let list = list.name(name.as_bytes());
                match value {
                    DriverValue::Number(number) => list.number(*number),
                    DriverValue::Negative(number) => list.signed(*number),
                    DriverValue::Text(text) => list.text(text.as_bytes()),
                }
            }
            Ok::<_, Infallible>(())
        });
        attributes
    }

    fn released(attributes: &Attributes) -> Self {
        let pairs = attributes.iter().map(|(name, value)| {
            let value = match value {
                AttributeValue::Number(number) => DriverValue::Number(number),
                AttributeValue::Negative(number) => DriverValue::Negative(number),
                AttributeValue::Text(text) => DriverValue::Text(text.clone()),
            };
            (name.clone(), value)
        });
        Self(pairs.collect())
    }
}
