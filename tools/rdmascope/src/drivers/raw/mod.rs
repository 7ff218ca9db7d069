// SPDX-License-Identifier: GPL-2.0

//! Drivers' raw records: where they come from, and what is in them.

use serde::{ser::SerializeMap, Serialize, Serializer};

use super::context::{Context, Decoded, Listed};
use super::rxe::outline::Outline;
use crate::model::{Bytes, Cq, Device, Mr, Object, ObjectKind, Owner, Qp, Sample, Srq};
use crate::wire::{self, Record};

/// The kinds of object that have raw records.
pub const KINDS: [ObjectKind; 4] = [
    ObjectKind::Qp,
    ObjectKind::Cq,
    ObjectKind::Mr,
    ObjectKind::Srq,
];

/// The bytes that a driver gave for one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Raw {
    pub device: String,
    /// The kind of object and its id. Stock `rdma` saves neither, but an rxe record has both.
    pub object: Option<(ObjectKind, u32)>,
    /// Who holds the object, which stock `rdma` does not save either.
    pub owner: Option<Owner>,
    pub bytes: Bytes,
}

/// What a record turns out to be.
pub enum Contents<'a> {
    Rxe(Outline<'a>),
    /// Another driver's, whose format only its vendor knows.
    Opaque,
    /// One of rxe's that this reader cannot decode.
    Undecodable(wire::Error),
}

impl Raw {
    /// A record of `device` that came without its object, as stock `rdma` saves one.
    pub fn unattributed((device, bytes): (String, Bytes)) -> Self {
        // `contents` gives the error of a record that has one.
        let object = Record::parse(&bytes)
            .ok()
            .and_then(|Record { header, .. }| {
                let kind = KINDS
                    .into_iter()
                    .find(|kind| header.kind.name() == Some(kind.name()));
                Some((kind?, header.id))
            });
        Self {
            device,
            object,
            owner: None,
            bytes,
        }
    }

    /// The name of the driver of `device`, and the context that it finds in this record.
    pub fn on_card<'a>(&self, device: &'a Device) -> Option<(&'static str, Decoded<'a>)> {
        let (kind, id) = self.object?;
        let driver = super::of(device);
        let decoded = driver.context(Listed::find(device, kind, id)?)?;
        Some((driver.quirks().card_records?, decoded))
    }

    pub fn contents(&self) -> Contents<'_> {
        match Record::parse(&self.bytes) {
            Ok(record) => Contents::Rxe(Outline::new(&record)),
            Err(wire::Error::NotRxe) => Contents::Opaque,
            Err(error) => Contents::Undecodable(error),
        }
    }
}

/// A record, with the format and the context of a card's that is believed.
pub struct Shown<'a> {
    pub raw: &'a Raw,
    /// Its format and context.
    pub card: Option<(&'static str, Context<'a>)>,
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (raw, card) = (self, None);
        Shown { raw, card }.serialize(serializer)
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        let raw = self.raw;
        map.serialize_entry("device", &raw.device)?;
        map.serialize_entry("kind", &raw.object.map(|(kind, _)| kind))?;
        map.serialize_entry("id", &raw.object.map(|(_, id)| id))?;
        map.serialize_entry("owner", &raw.owner)?;
        match raw.contents() {
            Contents::Rxe(outline) => {
                map.serialize_entry("format", "rxe")?;
                map.serialize_entry("record", &outline)?;
            }
            Contents::Opaque => match &self.card {
                Some((format, context)) => {
                    map.serialize_entry("format", format)?;
                    map.serialize_entry("record", context)?;
                }
                None => map.serialize_entry("format", "opaque")?,
            },
            Contents::Undecodable(error) => {
                map.serialize_entry("format", "undecodable")?;
                map.serialize_entry("error", &error.to_string())?;
            }
        }
        map.serialize_entry("data", &raw.bytes)?;
        map.end()
    }
}

pub fn from_sample(sample: &Sample) -> impl Iterator<Item = Raw> + '_ {
    fn of<'a, T: Object + 'a>(
        device: &'a Device,
        raw: fn(&T) -> &Option<Bytes>,
    ) -> impl Iterator<Item = Raw> + 'a {
        T::of(device).iter().filter_map(move |object| {
            Some(Raw {
                bytes: raw(object).clone()?,
                device: device.name.clone(),
                object: Some((T::KIND, object.id())),
                owner: Some(object.owner().clone()),
            })
        })
    }

    sample.devices.iter().flat_map(|device| {
        of(device, |qp: &Qp| &qp.raw)
            .chain(of(device, |cq: &Cq| &cq.raw))
            .chain(of(device, |mr: &Mr| &mr.raw))
            .chain(of(device, |srq: &Srq| &srq.raw))
    })
}

/// Lines of sixteen bytes, in groups of four because that is how vendors lay their contexts out.
pub fn hex_dump(bytes: &[u8]) -> impl Iterator<Item = String> + '_ {
    bytes.chunks(16).enumerate().map(|(line, bytes)| {
        let words: Vec<String> = bytes.chunks(4).map(const_hex::encode).collect();
        format!("{:04x}  {}", line * 16, words.join(" "))
    })
}

#[cfg(test)]
mod tests;
