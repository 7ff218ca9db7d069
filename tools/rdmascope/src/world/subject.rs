// SPDX-License-Identifier: GPL-2.0

//! The object that something is said of.

use std::fmt;
use std::net::IpAddr;
use std::rc::Rc;

use serde::{ser::SerializeStruct, Serialize, Serializer};

use crate::model::{
    Cgroup, DeviceView, HasFacts, Named, Object, ObjectKind, Owner, Process, ProcessKey, Qp, Role,
    View,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SubjectKind {
    Device,
    Port,
    /// An owner, with all that it holds.
    Process,
    /// A cgroup, on one device.
    Cgroup,
    Object(ObjectKind),
    /// An NVMe controller, an NFS mount, or an end of RDS.
    KernelUser,
}

impl SubjectKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Port => "port",
            Self::Process => "process",
            Self::Cgroup => "cgroup",
            Self::KernelUser => "kernel_user",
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

/// A device, a port, an owner, a cgroup or an object of a sample.
#[derive(Clone, Copy)]
pub struct Entity<'a> {
    pub device: &'a DeviceView<'a>,
    pub kind: SubjectKind,
    /// Its number. A cgroup's or a kernel user's is its place among those of its snapshot.
    pub id: u32,
    /// Who holds it. Nobody holds a port.
    pub owner: Option<&'a Owner>,
    /// Tells apart the GSI QPs of a device's ports, which have one number.
    port: u32,
}

/// What tells one subject from another, and orders them.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SubjectKey {
    /// A device's position, a port, a kind and a number.
    Sampled(usize, u32, SubjectKind, u32),
    /// A host, a device and a kind; a number; and the process that held it.
    Recorded(Rc<([String; 3], u32, Option<ProcessKey>)>),
}

/// What tells one owner from every other: its host, and its process there.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OwnerKey(Box<str>, Option<Box<str>>, Owner, Option<u64>);

impl<'a> Entity<'a> {
    pub fn device(device: &'a DeviceView<'a>) -> Self {
        Self {
            kind: SubjectKind::Device,
            ..Self::port(device, device.now.device.index)
        }
    }

    pub fn port(device: &'a DeviceView<'a>, number: u32) -> Self {
        Self {
            device,
            kind: SubjectKind::Port,
            id: number,
            owner: None,
            port: 0,
        }
    }

    pub fn owner(device: &'a DeviceView<'a>, owner: &'a Owner) -> Self {
        Self {
            kind: SubjectKind::Process,
            owner: Some(owner),
            ..Self::port(device, owner.pid().unwrap_or(0))
        }
    }

    /// `cgroup` is one of those of the device's snapshot.
    pub fn cgroup(device: &'a DeviceView<'a>, cgroup: &Cgroup) -> Self {
        let cgroups = &device.snapshot.sample.cgroups;
        let position = cgroups.partition_point(|it| it.path < cgroup.path);
        Self {
            kind: SubjectKind::Cgroup,
            ..Self::port(device, position as u32)
        }
    }

    /// The user at `position` among those of the device's snapshot.
    pub fn kernel_user(device: &'a DeviceView<'a>, position: usize) -> Self {
        Self {
            kind: SubjectKind::KernelUser,
            owner: Some(&device.snapshot.sample.kernel_users[position].owner),
            ..Self::port(device, position as u32)
        }
    }

    pub fn object<T: Object>(device: &'a DeviceView<'a>, object: &'a T) -> Self {
        let (id, port) = object.key();
        Self {
            device,
            kind: SubjectKind::Object(T::KIND),
            id,
            owner: Some(object.owner()),
            port,
        }
    }

    pub fn key(&self) -> SubjectKey {
        SubjectKey::Sampled(self.device.position, self.port, self.kind, self.id)
    }

    pub fn named(&self) -> Named {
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

    pub fn host(&self) -> &'a str {
        &self.device.snapshot.host.name
    }

    /// The name of its host, if other hosts are in view.
    pub fn host_among_several(&self) -> Option<&'a str> {
        (self.device.label != self.device.now.device.name).then(|| self.host())
    }

    pub fn cgroup_path(&self) -> Option<&'a str> {
        let cgroup = self.device.snapshot.sample.cgroups.get(self.id as usize)?;
        (self.kind == SubjectKind::Cgroup).then_some(&cgroup.path)
    }

    /// Its owner, if that is a process that `/proc` described.
    pub fn process(&self) -> Option<&'a Process> {
        self.device.snapshot.sample.process(self.owner?)
    }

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

impl<'a, T: HasFacts> From<View<'a, T>> for Entity<'a> {
    fn from(view: View<'a, T>) -> Self {
        Self::object(view.device, view.object)
    }
}

impl fmt::Display for Entity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, label) = (self.kind, &self.device.label);
        match kind {
            SubjectKind::Device => f.write_str(label),
            SubjectKind::Process => {
                f.write_str(&self.owner_text().unwrap_or_default())?;
                let host = self.host_among_several();
                host.map_or(Ok(()), |host| write!(f, " on {host}"))
            }
            SubjectKind::KernelUser => {
                let user = &self.device.snapshot.sample.kernel_users[self.id as usize];
                match (user.role, user.owner.user(), user.address) {
                    (Role::NvmeController, Some(name), _) => write!(f, "NVMe controller {name}"),
                    (Role::NfsMount, Some(name), _) => write!(f, "NFS mount {name}"),
                    (role, _, Some(address)) if role.receives() => {
                        write!(f, "RDS socket {address}")
                    }
                    _ => f.write_str(&self.owner_text().unwrap_or_default()),
                }?;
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

impl<T: HasFacts> fmt::Display for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Entity::from(*self).fmt(f)
    }
}

impl Serialize for Entity<'_> {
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

/// What an observation is about.
#[derive(Clone)]
pub enum Subject<'a> {
    /// It is in a sample, with all its facts.
    Sampled(Entity<'a>),
    /// Only a history names it, and it may be gone.
    Recorded(Rc<Named>),
}

impl<'a> Subject<'a> {
    pub fn sampled(&self) -> Option<Entity<'a>> {
        match self {
            Self::Sampled(entity) => Some(*entity),
            Self::Recorded(_) => None,
        }
    }

    pub fn key(&self) -> SubjectKey {
        match self {
            Self::Sampled(it) => it.key(),
            Self::Recorded(it) => {
                let (device, id) = match it.kind.as_str() {
                    // A process is one, on however many devices it is met.
                    "process" => ("", it.id),
                    // Its place in a list changes as others come and go.
                    "kernel_user" => (
                        it.owner.as_ref().and_then(Owner::user).unwrap_or(&it.text),
                        0,
                    ),
                    _ => (it.device.as_str(), it.id),
                };
                let names = [&it.host, device, &it.kind].map(String::from);
                SubjectKey::Recorded(Rc::new((names, id, self.process().map(Process::key))))
            }
        }
    }

    /// The form in which it is stored.
    pub fn named(&self) -> Named {
        match self {
            Self::Sampled(it) => it.named(),
            Self::Recorded(it) => Named::clone(it),
        }
    }

    pub fn process(&self) -> Option<&Process> {
        match self {
            Self::Sampled(it) => it.process(),
            Self::Recorded(it) => it.process.as_ref(),
        }
    }

    pub fn host(&self) -> &str {
        match self {
            Self::Sampled(it) => it.host(),
            Self::Recorded(it) => &it.host,
        }
    }

    pub fn owner_text(&self) -> Option<String> {
        match self {
            Self::Sampled(it) => it.owner_text(),
            Self::Recorded(it) => it.owner_text(),
        }
    }

    pub fn owner_key(&self) -> Option<OwnerKey> {
        let (host, boot, owner) = match self {
            Self::Sampled(it) => (
                it.host(),
                it.device.snapshot.host.boot_id.as_deref(),
                it.owner?,
            ),
            // Without a process, the users of a host's kernel cannot be told apart.
            Self::Recorded(it) => (
                it.host.as_str(),
                None,
                it.process.as_ref().and(it.owner.as_ref())?,
            ),
        };
        let started = self.process().map(|process| process.start_ticks);
        Some(OwnerKey(
            host.into(),
            boot.map(Box::from),
            owner.clone(),
            started,
        ))
    }

    /// Its kind, unless it is no object.
    pub fn object_kind(&self) -> Option<ObjectKind> {
        let name = match self {
            Self::Sampled(it) => it.kind.name(),
            Self::Recorded(it) => &it.kind,
        };
        ObjectKind::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

impl<'a, T: Into<Entity<'a>>> From<T> for Subject<'a> {
    fn from(entity: T) -> Self {
        Self::Sampled(entity.into())
    }
}

impl From<Named> for Subject<'_> {
    fn from(named: Named) -> Self {
        Self::Recorded(Rc::new(named))
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sampled(it) => it.fmt(f),
            Self::Recorded(it) => f.write_str(&it.text),
        }
    }
}
