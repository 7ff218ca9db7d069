// SPDX-License-Identifier: GPL-2.0

//! Parsing a snapshot without ever holding more of its first sample than a command needs.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess};
use serde::{Deserialize, Deserializer};

use crate::model::{Sample, Snapshot};

/// What is kept of a snapshot's first sample, which is half of the file.
#[derive(Clone, Copy, Default)]
pub enum Earlier {
    #[default]
    Whole,
    /// What this leaves of it, before the second sample is parsed.
    Reduced(fn(Sample) -> Option<Sample>),
    Nothing,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Key {
    Host,
    Omitted,
    Earlier,
    Sample,
    #[serde(other)]
    Other,
}

impl<'de> DeserializeSeed<'de> for Earlier {
    type Value = Snapshot;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Snapshot, D::Error> {
        from.deserialize_map(self)
    }
}

impl<'de> de::Visitor<'de> for Earlier {
    type Value = Snapshot;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a snapshot")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Snapshot, A::Error> {
        let (mut host, mut omitted, mut earlier, mut sample) = (None, Vec::new(), None, None);
        while let Some(key) = map.next_key()? {
            match (key, self) {
                (Key::Host, _) => host = Some(map.next_value()?),
                (Key::Omitted, _) => omitted = map.next_value()?,
                (Key::Sample, _) => sample = Some(map.next_value()?),
                (Key::Earlier, Self::Whole) => earlier = map.next_value()?,
                (Key::Earlier, Self::Reduced(reduce)) => {
                    earlier = map.next_value::<Option<Sample>>()?.and_then(reduce)
                }
                (Key::Earlier, Self::Nothing) | (Key::Other, _) => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(Snapshot {
            host: host.ok_or_else(|| de::Error::missing_field("host"))?,
            omitted,
            earlier,
            sample: sample.ok_or_else(|| de::Error::missing_field("sample"))?,
        })
    }
}
