// SPDX-License-Identifier: GPL-2.0

//! Parsing a snapshot without ever holding much more of it than a command needs.

use std::fmt::{self, Formatter};
use std::sync::Arc;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{json, Value};

use crate::model::{Device, Sample, Snapshot};

/// How many objects are parsed before they are thinned.
const BATCH: usize = 256;

/// What a command keeps of a file.
#[derive(Clone)]
pub struct Keep {
    earlier: Earlier,
    thin: Arc<dyn Fn(&mut Device) + Send + Sync>,
}

/// What is kept of a snapshot's first sample, which is half of the file.
#[derive(Clone, Copy)]
pub enum Earlier {
    Whole,
    /// What this leaves of it, before the second sample is parsed.
    Reduced(fn(Sample) -> Option<Sample>),
    Nothing,
}

impl Earlier {
    /// Lets `thin` drop parts of each device, to save memory.
    ///
    /// It is given a few objects at a time, on a device that has only its driver's name. It is not
    /// called where that name is unknown or comes late, so no result may depend on it.
    pub fn thinning(self, thin: impl Fn(&mut Device) + Send + Sync + 'static) -> Keep {
        Keep {
            earlier: self,
            thin: Arc::new(thin),
        }
    }
}

impl From<Earlier> for Keep {
    fn from(earlier: Earlier) -> Self {
        earlier.thinning(|_| {})
    }
}

impl Keep {
    pub(super) fn parse<'de, D: Deserializer<'de>>(&self, from: D) -> Result<Snapshot, D::Error> {
        from.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &Keep {
    type Value = Snapshot;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("a snapshot")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Snapshot, A::Error> {
        let (mut host, mut omitted, mut earlier, mut sample) = (None, Vec::new(), None, None);
        let seed = || Seed(OneSample(self));
        while let Some(key) = map.next_key::<String>()? {
            match (key.as_str(), self.earlier) {
                ("host", _) => host = Some(map.next_value()?),
                ("omitted", _) => omitted = map.next_value()?,
                ("sample", _) => sample = map.next_value_seed(seed())?,
                ("earlier", Earlier::Whole) => earlier = map.next_value_seed(seed())?,
                ("earlier", Earlier::Reduced(reduce)) => {
                    earlier = map.next_value_seed(seed())?.and_then(reduce)
                }
                _ => _ = map.next_value::<IgnoredAny>()?,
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

struct OneSample<'a>(&'a Keep);

impl<'de> Visitor<'de> for OneSample<'_> {
    type Value = Option<Sample>;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("a sample")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut devices = Vec::new();
        let rest = derived(map, |key, map| {
            if key != "devices" {
                return Ok(None);
            }
            devices = map.next_value_seed(Seed(Devices(self.0)))?;
            Ok(Some(json!([])))
        })?;
        Ok(Some(Sample { devices, ..rest }))
    }
}

struct Devices<'a>(&'a Keep);

impl<'de> Visitor<'de> for Devices<'_> {
    type Value = Vec<Device>;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("a list of devices")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let next = || list.next_element_seed(Seed(OneDevice(self.0))).transpose();
        let mut devices: Vec<_> = std::iter::from_fn(next).collect::<Result<_, _>>()?;
        devices.shrink_to_fit();
        Ok(devices)
    }
}

struct OneDevice<'a>(&'a Keep);

impl<'de> Visitor<'de> for OneDevice<'_> {
    type Value = Device;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("a device")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Device, A::Error> {
        let (mut batch, mut kept) = (Device::default(), Device::default());
        let rest = derived(map, |key, map| {
            macro_rules! thinned {
                ($list:ident) => {{
                    let objects = Objects(self.0, &mut batch, |it| &mut it.$list);
                    kept.$list = map.next_value_seed(Seed(objects))?;
                    Some(json!([]))
                }};
            }
            Ok(match key {
                "driver" => {
                    batch.driver = map.next_value()?;
                    Some(json!(batch.driver))
                }
                "qps" => thinned!(qps),
                "cqs" => thinned!(cqs),
                "mrs" => thinned!(mrs),
                "rings" => thinned!(rings),
                _ => None,
            })
        })?;
        Ok(Device {
            qps: kept.qps,
            cqs: kept.cqs,
            mrs: kept.mrs,
            rings: kept.rings,
            ..rest
        })
    }
}

/// A list of objects, which pass through that list of the device on their way.
struct Objects<'a, T>(&'a Keep, &'a mut Device, fn(&mut Device) -> &mut Vec<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Objects<'_, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut objects: A) -> Result<Vec<T>, A::Error> {
        let (Self(keep, batch, list), mut kept) = (self, Vec::new());
        loop {
            let next = objects.next_element()?;
            let is_last = next.is_none();
            list(batch).extend(next);
            if is_last || list(batch).len() == BATCH {
                if batch.driver.is_some() {
                    (keep.thin)(batch);
                }
                kept.append(list(batch));
            }
            if is_last {
                kept.shrink_to_fit();
                return Ok(kept);
            }
        }
    }
}

struct Seed<V>(V);

impl<'de, V: Visitor<'de>> DeserializeSeed<'de> for Seed<V> {
    type Value = V::Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<V::Value, D::Error> {
        from.deserialize_any(self.0)
    }
}

/// Runs the derived parser of `T` on `map`. `take` may parse a key's value itself, and then gives
/// what that parser is to see in its place.
fn derived<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    map: A,
    take: impl FnMut(&str, &mut A) -> Result<Option<Value>, A::Error>,
) -> Result<T, A::Error> {
    let key = String::new();
    T::deserialize(MapAccessDeserializer::new(Diverted { map, key, take }))
}

struct Diverted<A, F> {
    map: A,
    key: String,
    take: F,
}

impl<'de, A, F> MapAccess<'de> for Diverted<A, F>
where
    A: MapAccess<'de>,
    F: FnMut(&str, &mut A) -> Result<Option<Value>, A::Error>,
{
    type Error = A::Error;

    fn next_key_seed<K>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error>
    where
        K: DeserializeSeed<'de>,
    {
        let Some(key) = self.map.next_key()? else {
            return Ok(None);
        };
        self.key = key;
        seed.deserialize(StrDeserializer::new(&self.key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        match (self.take)(&self.key, &mut self.map)? {
            Some(stand_in) => seed.deserialize(stand_in).map_err(de::Error::custom),
            None => self.map.next_value_seed(seed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stored snapshot whose device has this driver, and that many MRs in each sample.
    fn stored(driver: Option<&str>, mrs: usize) -> Snapshot {
        let text = include_str!("../../tests/data/snapshot-v1.json");
        let mut snapshot: Snapshot = serde_json::from_str(text).unwrap();
        for sample in snapshot.earlier.iter_mut().chain([&mut snapshot.sample]) {
            let device = &mut sample.devices[0];
            device.driver = driver.map(String::from);
            device.mrs = vec![device.mrs[0].clone(); mrs];
            (device.mrs.iter_mut().zip(0..)).for_each(|(mr, id)| mr.id = id);
        }
        snapshot
    }

    fn reread(snapshot: &Snapshot, keep: Keep) -> Snapshot {
        let text = serde_json::to_string(snapshot).unwrap();
        keep.parse(&mut serde_json::Deserializer::from_str(&text))
            .unwrap()
    }

    #[test]
    fn every_object_is_thinned_once_wherever_a_batch_ends() {
        let thin = |device: &mut Device| device.mrs.iter_mut().for_each(|mr| mr.length += 1);
        for count in [0, 1, BATCH - 1, BATCH, 2 * BATCH + 1] {
            let mut snapshot = stored(Some("rxe"), count);
            let thinned = reread(&snapshot, Earlier::Whole.thinning(thin));
            thin(&mut snapshot.sample.devices[0]);
            thin(&mut snapshot.earlier.as_mut().unwrap().devices[0]);
            assert!(thinned == snapshot, "{count} MRs");
        }
    }

    #[test]
    fn a_device_whose_driver_is_not_named_stays_whole() {
        let snapshot = stored(None, 3);
        assert!(reread(&snapshot, Earlier::Whole.thinning(Device::keep_only_lists)) == snapshot);
    }
}
