// SPDX-License-Identifier: GPL-2.0

//! The other end of each connected QP.

use std::collections::HashMap;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use serde::Serialize;

use super::routes::{End, Route, Routes};
use crate::model::{DeviceView, ObjectKind, Owner, Qp, QpType, QpView, Window};

/// A GID that more devices than this have tells nothing about where a packet went.
const MOST_NAMESAKES: usize = 16;

/// What names a QP on a network. A QPN alone does not: each device counts from the same start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub gid: Ipv6Addr,
    pub qpn: u32,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QP {} at {}", self.qpn, self.gid.to_canonical())
    }
}

impl QpView<'_> {
    /// Where it takes packets, once it is connected.
    pub fn address(self) -> Option<Address> {
        let (gid, qpn) = (self.now.path.source?, self.object.id);
        Some(Address { gid, qpn })
    }

    pub fn destination(self) -> Option<Address> {
        let (gid, qpn) = (self.now.path.destination?, self.now.path.remote_qpn?);
        Some(Address { gid, qpn })
    }

    pub fn sends_to(self, other: QpView) -> bool {
        self.destination().is_some() && self.destination() == other.address()
    }

    /// Whether it is an RC QP, and no more than a QPN is known of where it sends.
    fn has_only_numbers(self) -> bool {
        let path = &self.now.path;
        let is_bare = path.destination.is_none() && path.destination_lid.is_none();
        is_bare && path.remote_qpn.is_some() && self.object.qp_type == QpType::Rc
    }

    /// What tells it from every other QP in its window.
    pub fn place(self) -> Place {
        (self.device.position, self.position)
    }
}

impl End for QpView<'_> {
    fn route(self) -> Route {
        let path = &self.now.path;
        Route {
            from: (path.destination.and(path.source), self.object.id),
            to: (path.destination, path.remote_qpn.unwrap_or(0)),
        }
    }
}

/// The positions of a device in the window, and of a QP on it.
pub type Place = (usize, usize);

/// What is at the address that a QP sends to.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// This QP, which need not send back.
    Qp(QpView<'a>),
    /// This device has the GID, and in neither sample a QP with the number.
    Missing(&'a DeviceView<'a>),
    /// No snapshot settles it.
    Unknown,
}

/// The QP that another one sends to, as the tables show it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Peer {
    pub qpn: u32,
    /// Its GID or IP address, from a raw record or an rdma_cm id.
    pub address: Option<IpAddr>,
    /// Its device, if it is on this host.
    pub device: Option<String>,
    /// Its owner, if it is on this host.
    pub owner: Option<Owner>,
}

/// Pairs a window's QPs, in time proportional to their number.
pub struct Peers<'a> {
    window: &'a Window<'a>,
    /// The positions of the devices that have a GID, in order.
    devices_with: HashMap<Ipv6Addr, Vec<usize>>,
    /// The QPs that an address does not find: several devices have their GID, or none is known.
    routes: Routes<QpView<'a>>,
    /// For a QP, the first one that sends to it while it sends elsewhere.
    unanswered: HashMap<Place, Place>,
}

impl<'a> Peers<'a> {
    pub fn new(window: &'a Window<'a>) -> Self {
        let mut devices_with = HashMap::<_, Vec<_>>::new();
        for device in &window.devices {
            let table = device.now.device.ports.iter().flat_map(|port| &port.gids);
            // A GID table can be out of the reader's sight while its QPs are not.
            let in_use = device.now.facts.qps.iter().filter_map(|qp| qp.path.source);
            for gid in table.map(|gid| gid.address).chain(in_use) {
                let positions = devices_with.entry(gid).or_default();
                if positions.last() != Some(&device.position) {
                    positions.push(device.position);
                }
            }
        }
        let is_ambiguous = |qp: &QpView| match qp.address().zip(qp.destination()) {
            Some((own, _)) => devices_with[&own.gid].len() > 1,
            None => qp.has_only_numbers(),
        };
        let mut peers = Self {
            routes: Routes::new(window.all::<Qp>().filter(is_ambiguous)),
            window,
            devices_with,
            unanswered: HashMap::new(),
        };
        for qp in window.all::<Qp>() {
            match peers.target_of(qp) {
                Target::Qp(other) if qp.sends_to(other) && !other.sends_to(qp) => {
                    peers.unanswered.entry(other.place()).or_insert(qp.place());
                }
                _ => {}
            }
        }
        peers
    }

    fn at(&self, (device, qp): Place) -> QpView<'a> {
        self.window.devices[device].at(qp)
    }

    /// The device that has `gid`, if only one in view does.
    pub fn only_device_with(&self, gid: Ipv6Addr) -> Option<&'a DeviceView<'a>> {
        match self.devices_with.get(&gid)?.as_slice() {
            &[position] => Some(&self.window.devices[position]),
            _ => None,
        }
    }

    pub fn is_in_view(&self, gid: Ipv6Addr) -> bool {
        self.devices_with.contains_key(&gid)
    }

    /// Follows the destination GID and QPN of `qp`.
    pub fn target_of(&self, qp: QpView<'a>) -> Target<'a> {
        let Some(destination) = qp.destination() else {
            return Target::Unknown;
        };
        let devices = self
            .devices_with
            .get(&destination.gid)
            .map_or(&[][..], Vec::as_slice);
        // Separate networks can repeat an address, but a device's own never leaves it.
        if devices.binary_search(&qp.device.position).is_ok() {
            return look_up(qp.device, destination.qpn);
        }
        match self.routes.on(qp.route().reversed()) {
            [] => {}
            &[only] => return Target::Qp(only),
            _ => return Target::Unknown,
        }
        let Some(&first) = devices.first().filter(|_| devices.len() <= MOST_NAMESAKES) else {
            return Target::Unknown;
        };
        let targets = devices
            .iter()
            .map(|&at| look_up(&self.window.devices[at], destination.qpn));
        let mut possible = targets.filter(|target| !matches!(target, Target::Missing(_)));
        match (possible.next(), possible.next()) {
            (None, _) => Target::Missing(&self.window.devices[first]),
            (Some(only), None) => only,
            _ => Target::Unknown,
        }
    }

    /// The QP that `qp` sends to, if it sends back.
    pub fn peer_of(&self, qp: QpView<'a>) -> Option<QpView<'a>> {
        match self.target_of(qp) {
            Target::Qp(peer) if peer.sends_to(qp) => Some(peer),
            _ => None,
        }
    }

    /// With no address in view: the only QP whose numbers mirror those of `qp`. It may be a
    /// stranger, since hosts that run one program give out the same numbers.
    pub fn presumed_peer_of(&self, qp: QpView<'a>) -> Option<QpView<'a>> {
        let route = qp.has_only_numbers().then(|| qp.route())?;
        let (alike, mirrors) = (self.routes.on(route), self.routes.on(route.reversed()));
        let pair = 1 + usize::from(route == route.reversed());
        let other = mirrors.iter().copied().find(|other| !other.is(qp));
        other.filter(|_| alike.len() == pair && mirrors.len() == pair)
    }

    /// The peer of `qp`, known or presumed.
    pub fn partner_of(&self, qp: QpView<'a>) -> Option<QpView<'a>> {
        self.peer_of(qp).or_else(|| self.presumed_peer_of(qp))
    }

    /// A QP that sends to `qp` while `qp` sends elsewhere: the peer that it was meant to have.
    pub fn intended_peer_of(&self, qp: QpView<'a>) -> Option<QpView<'a>> {
        Some(self.at(*self.unanswered.get(&qp.place())?))
    }

    /// What a table says of the peer of `qp`, if it is connected.
    pub fn describe(&self, qp: QpView<'a>) -> Option<Peer> {
        let local = match self.target_of(qp) {
            Target::Qp(other) if qp.sends_to(other) && !qp.now.path.is_presumed => Some(other),
            _ => None,
        };
        Some(Peer {
            qpn: qp.now.path.remote_qpn?,
            address: qp
                .now
                .path
                .destination
                .filter(|_| !qp.now.path.is_presumed)
                .map(|gid| gid.to_canonical()),
            device: local.map(|peer| peer.device.now.device.name.clone()),
            owner: local.map(|peer| peer.object.owner.clone()),
        })
    }
}

fn look_up<'a>(device: &'a DeviceView<'a>, qpn: u32) -> Target<'a> {
    if let Some(qp) = device.find(qpn) {
        return Target::Qp(qp);
    }
    let is_not_unlisted = || {
        device
            .unlisted_qps()
            .is_some_and(|mut all| !all.any(|it| it.contains(&qpn)))
    };
    let complete =
        (device.quirks.lists_every_qp || is_not_unlisted()) && device.lists_every(ObjectKind::Qp);
    match &device.before {
        Some(before) if complete && before.device.find::<Qp>(qpn).is_none() => {
            Target::Missing(device)
        }
        _ => Target::Unknown,
    }
}
