// SPDX-License-Identifier: GPL-2.0

//! The facts about one or many hosts, over the time between two samples.

use std::time::Duration;

use super::{
    Cq, Device, DeviceFacts, FirstError, Gid, Mr, MrFacts, Object, ObjectKind, Obstacle, Owner,
    Port, Process, Qp, QpFacts, QpState, QpType, Quirks, SharedQueueFacts, Snapshot, Srq,
};
use crate::text::plural;

/// Every device in view, once.
pub struct Window<'a> {
    pub snapshots: &'a [Snapshot],
    pub devices: Vec<DeviceView<'a>>,
    /// Whether the snapshots are meant to be those of all of a job's hosts.
    pub is_set: bool,
}

impl<'a> Window<'a> {
    /// No host, for a world that only a history tells of.
    pub const EMPTY: &'static Window<'static> = &Window {
        snapshots: &[],
        devices: Vec::new(),
        is_set: false,
    };

    pub fn all<T: HasFacts + 'a>(&'a self) -> impl Iterator<Item = View<'a, T>> {
        self.devices.iter().flat_map(DeviceView::all)
    }

    /// The process behind `owner`, in a window on one host.
    pub fn process(&self, owner: &Owner) -> Option<&'a Process> {
        self.snapshots.first()?.sample.process(owner)
    }

    /// A sentence for each device that has records which cannot be decoded.
    pub fn undecodable_records(&self) -> impl Iterator<Item = String> + '_ {
        self.devices.iter().filter_map(|device| {
            let readings = [&device.now].into_iter().chain(&device.before);
            readings.into_iter().find_map(|Reading { facts, .. }| {
                let shared = facts
                    .cqs
                    .iter()
                    .chain(&facts.srqs)
                    .map(|queue| &queue.undecodable);
                let mut errors = facts
                    .qps
                    .iter()
                    .map(|qp| &qp.undecodable)
                    .chain(shared)
                    .flatten();
                let first = errors.next()?;
                let records = plural(1 + errors.count() as u64, "raw record");
                Some(format!(
                    "{}: {records} cannot be decoded: {first}",
                    device.label
                ))
            })
        })
    }
}

/// A device at one moment.
pub struct Reading<'a> {
    /// What the kernel listed.
    pub device: &'a Device,
    /// What its driver makes of that.
    pub facts: DeviceFacts,
}

/// A device, in both samples.
pub struct DeviceView<'a> {
    /// Its place in [`Window::devices`].
    pub position: usize,
    /// Its name, after its host's if several hosts are in view.
    pub label: String,
    pub snapshot: &'a Snapshot,
    pub quirks: Quirks,
    /// Why a fact about one of its objects would be unknown.
    pub obstacle: Obstacle,
    /// The second sample.
    pub now: Reading<'a>,
    /// The first, unless there is none or the device was added since.
    pub before: Option<Reading<'a>>,
}

impl<'a> DeviceView<'a> {
    pub fn interval(&self) -> Duration {
        let Snapshot {
            earlier, sample, ..
        } = self.snapshot;
        earlier
            .as_ref()
            .map_or(Duration::ZERO, |earlier| sample.since(earlier))
    }

    /// Whether none of its lists of objects was left out or cut short.
    pub fn lists_are_whole(&self) -> bool {
        self.now.device.unlisted.is_empty() && self.knows_what_is_unlisted()
    }

    /// Whether its list of that kind is whole. Before Linux 5.14, some kinds have none.
    pub fn lists_every(&self, kind: ObjectKind) -> bool {
        !self.now.device.unlisted.contains_key(kind.name()) && self.knows_what_is_unlisted()
    }

    /// An older snapshot does not say which device an omission is of.
    fn knows_what_is_unlisted(&self) -> bool {
        let mut devices = self.snapshot.sample.devices.iter();
        self.snapshot.lists_are_whole() || devices.any(|it| !it.unlisted.is_empty())
    }

    /// The numbers of each context's QPs that the kernel does not list, if all are known.
    pub fn unlisted_qps(&self) -> Option<impl Iterator<Item = &'a Vec<u32>>> {
        let all = self.now.device.contexts.iter().map(|it| &it.unlisted_qps);
        (all.len() > 0 && all.clone().all(Option::is_some)).then(|| all.flatten())
    }

    pub fn driver_name(&self) -> &'a str {
        self.now.device.driver.as_deref().unwrap_or("the driver")
    }

    /// Whether the two were read together, so that their states can be compared.
    pub fn was_read_with(&self, other: &Self) -> bool {
        std::ptr::eq(self.snapshot, other.snapshot)
    }

    /// `object` as the first sample listed it.
    pub fn earlier<T: Object>(&self, object: &T) -> Option<&'a T> {
        let objects = T::of(self.before.as_ref()?.device);
        objects.get(objects.binary_search_by_key(&object.key(), T::key).ok()?)
    }

    pub fn at<T: HasFacts>(&'a self, position: usize) -> View<'a, T> {
        let object = &T::of(self.now.device)[position];
        let earlier = self.before.as_ref().and_then(|before| {
            let objects = T::of(before.device);
            let position = match objects.get(position) {
                Some(same) if same.key() == object.key() => position,
                _ => objects.binary_search_by_key(&object.key(), T::key).ok()?,
            };
            Some((&objects[position], &T::facts(&before.facts)[position]))
        });
        View {
            device: self,
            position,
            object,
            now: &T::facts(&self.now.facts)[position],
            earlier,
        }
    }

    pub fn all<T: HasFacts + 'a>(&'a self) -> impl Iterator<Item = View<'a, T>> {
        (0..T::of(self.now.device).len()).map(|position| self.at(position))
    }

    pub fn find<T: HasFacts>(&'a self, id: u32) -> Option<View<'a, T>> {
        Some(self.at(self.now.device.position::<T>(id)?))
    }
}

/// A kind of object that drivers give facts about.
pub trait HasFacts: Object {
    type Facts: 'static;

    fn facts(all: &DeviceFacts) -> &[Self::Facts];
}

macro_rules! has_facts {
    ($($type:ident: $facts:ident in $list:ident),*) => {$(
        impl HasFacts for $type {
            type Facts = $facts;

            fn facts(all: &DeviceFacts) -> &[$facts] {
                &all.$list
            }
        }
    )*};
}

has_facts!(Qp: QpFacts in qps, Cq: SharedQueueFacts in cqs, Srq: SharedQueueFacts in srqs, Mr: MrFacts in mrs);

/// An object and its facts, in both samples.
pub struct View<'a, T: HasFacts> {
    pub device: &'a DeviceView<'a>,
    pub position: usize,
    /// What the kernel listed.
    pub object: &'a T,
    /// Its facts in the second sample.
    pub now: &'a T::Facts,
    /// The object with its id in the first sample, and that one's facts.
    pub earlier: Option<(&'a T, &'a T::Facts)>,
}

impl<T: HasFacts> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: HasFacts> Copy for View<'_, T> {}

impl<T: HasFacts> View<'_, T> {
    pub fn is(self, other: Self) -> bool {
        (self.device.position, self.position) == (other.device.position, other.position)
    }
}

pub type QpView<'a> = View<'a, Qp>;

impl<'a> QpView<'a> {
    pub fn state(self) -> QpState {
        self.now.state.unwrap_or(self.object.state)
    }

    /// Whether it is one end of a connection, and takes packets.
    pub fn is_connected(self) -> bool {
        matches!(self.object.qp_type, QpType::Rc | QpType::Uc)
            && matches!(self.state(), QpState::Rtr | QpState::Rts | QpState::Sqd)
    }

    pub fn port(self) -> Option<&'a Port> {
        self.device.now.device.port(self.object.port?)
    }

    /// Whether the indexes of its queues are in view, and not only its state and PSNs.
    pub fn shows_its_queues(self) -> bool {
        self.now.send_queue.indexes.is_some()
    }

    /// Whether it has counts of its own of timeouts and RNR NAKs, so that its port's are not needed.
    pub fn counts_its_retries(self) -> bool {
        self.shows_its_queues() && self.now.requester.timeouts.is_some()
    }

    /// Whether its port's table is in view, and no longer has its GID at its index.
    pub fn has_lost_its_gid(self) -> bool {
        let path = &self.now.path;
        let port = self.port();
        let (Some(port), Some(index), Some(own)) = (port, path.source_index, path.source) else {
            return false;
        };
        let is_own = |gid: &Gid| (gid.index, gid.address) == (index.into(), own);
        !port.gids.is_empty() && !port.gids.iter().any(is_own)
    }

    /// Its facts in the first sample, unless it had another state or another peer then.
    pub fn steady(self) -> Option<&'a QpFacts> {
        let (object, facts) = self.earlier?;
        let peer = |facts: &QpFacts| facts.path.destination.zip(facts.path.remote_qpn);
        let same_peer = peer(facts).zip(peer(self.now)).is_none_or(|(a, b)| a == b);
        (same_peer && facts.state.unwrap_or(object.state) == self.state()).then_some(facts)
    }

    pub fn first_error_with_origin(self) -> Option<&'a FirstError> {
        self.now
            .first_error
            .as_deref()
            .filter(|it| it.origin.is_some())
    }

    pub fn srq(self) -> Option<View<'a, Srq>> {
        self.device.find(self.now.srq?)
    }

    pub fn receive_cq(self) -> Option<View<'a, Cq>> {
        self.device.find(self.now.receive_cq?)
    }

    /// The ids of the CQs that it completes into, each once.
    pub fn cqs(self) -> impl Iterator<Item = u32> {
        let (send, receive) = (self.now.send_cq, self.now.receive_cq);
        send.into_iter().chain(receive.filter(|_| receive != send))
    }
}
