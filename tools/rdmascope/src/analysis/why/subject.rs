// SPDX-License-Identifier: GPL-2.0

//! The object that something is said of.

use std::fmt;
use std::net::IpAddr;

use serde::{ser::SerializeStruct, Serialize, Serializer};

use crate::model::{
    Cgroup, DeviceView, HasFacts, Named, Object, ObjectKind, Owner, Process, Qp, View,
};

/// What a [`Subject`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SubjectKind {
    /// A device as a whole.
    Device,
    /// A port.
    Port,
    /// An owner, with all that it holds.
    Process,
    /// A cgroup, on one device.
    Cgroup,
    /// An object.
    Object(ObjectKind),
}

impl SubjectKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Port => "port",
            Self::Process => "process",
            Self::Cgroup => "cgroup",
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

/// A device, a port, an owner, a cgroup or an object.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// Its device.
    pub device: &'a DeviceView<'a>,
    /// What it is.
    pub kind: SubjectKind,
    /// Its number. A cgroup's is its place among those of its snapshot.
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

    pub(super) fn owner(device: &'a DeviceView<'a>, owner: &'a Owner) -> Self {
        Self {
            kind: SubjectKind::Process,
            owner: Some(owner),
            ..Self::port(device, owner.pid().unwrap_or(0))
        }
    }

    /// `cgroup` is one of those of the device's snapshot.
    pub(super) fn cgroup(device: &'a DeviceView<'a>, cgroup: &Cgroup) -> Self {
        let cgroups = &device.snapshot.sample.cgroups;
        let position = cgroups.partition_point(|it| it.path < cgroup.path);
        Self {
            kind: SubjectKind::Cgroup,
            ..Self::port(device, position as u32)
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

    pub(super) fn named(&self) -> Named {
        Named {
            host: self.host().into(),
            device: self.device.now.device.name.clone(),
            kind: self.kind.name().into(),
            id: self.id,
            owner: self.owner.cloned(),
            process: self.process().cloned(),
            path: self.cgroup_path().map(String::from),
            text: self.to_string(),
        }
    }

    /// The name of its host.
    pub fn host(&self) -> &'a str {
        &self.device.snapshot.host.name
    }

    /// The same, if other hosts are in view.
    pub fn host_among_several(&self) -> Option<&'a str> {
        (self.device.label != self.device.now.device.name).then(|| self.host())
    }

    /// Its path, if it is a cgroup.
    pub fn cgroup_path(&self) -> Option<&'a str> {
        let cgroup = self.device.snapshot.sample.cgroups.get(self.id as usize)?;
        (self.kind == SubjectKind::Cgroup).then_some(&cgroup.path)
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
        let (kind, label) = (self.kind, &self.device.label);
        match kind {
            SubjectKind::Device => f.write_str(label),
            SubjectKind::Process => {
                f.write_str(&self.owner_text().unwrap_or_default())?;
                let host = self.host_among_several();
                host.map_or(Ok(()), |host| write!(f, " on {host}"))
            }
            SubjectKind::Cgroup => {
                write!(
                    f,
                    "{kind} {} on {label}",
                    self.cgroup_path().unwrap_or_default()
                )
            }
            _ => write!(f, "{kind} {} on {label}", self.id),
        }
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
        if let Some(path) = self.cgroup_path() {
            keys.serialize_field("path", path)?;
        }
        keys.end()
    }
}
