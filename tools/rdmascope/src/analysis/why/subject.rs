// SPDX-License-Identifier: GPL-2.0

//! The object that something is said of.

use std::fmt;
use std::net::IpAddr;

use serde::{ser::SerializeStruct, Serialize, Serializer};

use crate::model::{DeviceView, HasFacts, Object, ObjectKind, Owner, Process, Qp, View};

/// What a [`Subject`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SubjectKind {
    /// A device as a whole.
    Device,
    /// A port.
    Port,
    /// An object.
    Object(ObjectKind),
}

impl SubjectKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Port => "port",
            Self::Object(kind) => kind.name(),
        }
    }
}

impl fmt::Display for SubjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(kind) => kind.fmt(f),
            _ => f.pad(self.name()),
        }
    }
}

/// A device, a port or an object.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Its device.
    pub device: &'a DeviceView<'a>,
    /// What it is.
    pub kind: SubjectKind,
    /// Its number.
    pub id: u32,
    /// Who holds it. Nobody holds a port.
    pub owner: Option<&'a Owner>,
    /// Tells apart the GSI QPs of a device's ports, which have one number.
    port: u32,
}

/// What tells one subject from another, and orders them.
pub(super) type SubjectKey = (usize, u32, SubjectKind, u32);

impl<'a> Subject<'a> {
    pub(super) fn device(device: &'a DeviceView<'a>) -> Self {
        Self {
            kind: SubjectKind::Device,
            ..Self::port(device, device.now.device.index)
        }
    }

    pub(super) fn port(device: &'a DeviceView<'a>, number: u32) -> Self {
        Self {
            device,
            kind: SubjectKind::Port,
            id: number,
            owner: None,
            port: 0,
        }
    }

    pub(super) fn object<T: Object>(device: &'a DeviceView<'a>, object: &'a T) -> Self {
        let (id, port) = object.key();
        Self {
            device,
            kind: SubjectKind::Object(T::KIND),
            id,
            owner: Some(object.owner()),
            port,
        }
    }

    pub(super) fn key(&self) -> SubjectKey {
        (self.device.position, self.port, self.kind, self.id)
    }

    /// The name of its host.
    pub fn host(&self) -> &'a str {
        &self.device.snapshot.host.name
    }

    /// Its owner, if that is a process that `/proc` described.
    pub fn process(&self) -> Option<&'a Process> {
        self.device.snapshot.sample.process(self.owner?)
    }

    /// Its owner, in words.
    pub fn owner_text(&self) -> Option<String> {
        Some(self.device.snapshot.sample.describe(self.owner?))
    }

    /// The address that it sends to, if it is a connected QP.
    pub fn peer(&self) -> Option<IpAddr> {
        let is_qp = self.kind == SubjectKind::Object(ObjectKind::Qp);
        let qp = self.device.find::<Qp>(self.id).filter(|_| is_qp)?;
        Some(qp.now.path.destination?.to_canonical())
    }
}

impl<'a, T: HasFacts> From<View<'a, T>> for Subject<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::object(view.device, view.object)
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} on {}", self.kind, self.id, self.device.label)
    }
}

impl Serialize for Subject<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut keys = serializer.serialize_struct("Subject", 6)?;
        keys.serialize_field("host", self.host())?;
        keys.serialize_field("device", &self.device.now.device.name)?;
        keys.serialize_field("kind", self.kind.name())?;
        keys.serialize_field("id", &self.id)?;
        keys.serialize_field("owner", &self.owner)?;
        keys.serialize_field("process", &self.process())?;
        keys.end()
    }
}
