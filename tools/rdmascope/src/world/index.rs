// SPDX-License-Identifier: GPL-2.0

//! The world, indexed so that a diagnosis takes time in proportion to its objects.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use super::inference::Inference;
use super::jobs::Jobs;
use super::owners::Owners;
use super::subject::Entity;
use super::timeline::Timeline;
use crate::model::{CmId, CmState, Cq, DeviceView, Owner, PortSpace, Qp, QpView, View, Window};
use crate::world::handshake;
use crate::world::peers::Peers;

/// A device's position, and the port space, port and address that are listened on; none for any.
type Service = (usize, PortSpace, u16, Option<IpAddr>);

/// All that is known of some hosts, whether they are live, in snapshots or in histories.
pub struct World<'a> {
    /// The objects and their facts, in two samples.
    pub window: &'a Window<'a>,
    /// What events tell of the time before.
    pub timeline: Timeline,
    pub peers: Peers<'a>,
    pub owners: Owners<'a>,
    pub jobs: Jobs<'a>,
    pub inference: Inference<'a>,
    /// A device's position, a CQ's id, and the position of a QP that completes into it, sorted.
    cq_users: Vec<(usize, u32, usize)>,
    listeners: HashMap<Service, &'a CmId>,
    /// The position of a device, and an owner that listens on it.
    servers: HashSet<(usize, &'a Owner)>,
    /// The ids that are connecting or connected, by source and destination.
    connections: HashMap<(SocketAddr, SocketAddr), (Entity<'a>, &'a CmId)>,
    /// The position of a device, an owner, and an address that it has a connection to.
    reached: HashSet<(usize, &'a Owner, SocketAddr)>,
    /// By the position of a device, and a QPN.
    cm_ids: HashMap<(usize, u32), &'a CmId>,
}

impl<'a> World<'a> {
    pub fn new(window: &'a Window<'a>, timeline: Timeline) -> Self {
        let users = |qp: QpView<'a>| {
            qp.cqs()
                .map(move |cq| (qp.device.position, cq, qp.position))
        };
        let peers = Peers::new(window);
        let owners = Owners::new(window, &peers);
        let mut world = Self {
            window,
            timeline,
            jobs: Jobs::new(window, &peers, &owners),
            owners,
            inference: Inference::new(window, &peers),
            peers,
            cq_users: window.all::<Qp>().flat_map(users).collect(),
            listeners: HashMap::new(),
            connections: HashMap::new(),
            servers: HashSet::new(),
            reached: HashSet::new(),
            cm_ids: HashMap::new(),
        };
        world.cq_users.sort_unstable();
        for device in &window.devices {
            device
                .now
                .device
                .cm_ids
                .iter()
                .for_each(|id| world.add_cm_id(device, id));
        }
        world
    }

    fn add_cm_id(&mut self, device: &'a DeviceView<'a>, id: &'a CmId) {
        self.cm_ids
            .extend(id.qpn.map(|qpn| ((device.position, qpn), id)));
        match (id.state, id.source, id.destination) {
            (CmState::Listen, Some(bound), _) => {
                let address = Some(bound.ip()).filter(|address| !address.is_unspecified());
                let service = (device.position, id.port_space, bound.port(), address);
                self.listeners.entry(service).or_insert(id);
                self.servers.insert((device.position, &id.owner));
            }
            (CmState::Connect, Some(from), Some(to)) => {
                self.connections
                    .insert((from, to), (Entity::object(device, id), id));
                let qp = id.qpn.and_then(|qpn| device.find::<Qp>(qpn));
                if qp.is_some_and(|qp| qp.is_connected()) {
                    self.reached.insert((device.position, &id.owner, to));
                }
            }
            _ => {}
        }
    }

    pub fn users_of(&self, cq: View<'a, Cq>) -> impl Iterator<Item = QpView<'a>> + '_ {
        let key = (cq.device.position, cq.object.id);
        let start = self.cq_users.partition_point(|user| (user.0, user.1) < key);
        let users = self.cq_users[start..]
            .iter()
            .take_while(move |user| (user.0, user.1) == key);
        users.map(move |user| cq.device.at(user.2))
    }

    /// The listener that a request for `local` comes to.
    pub fn listener_at(
        &self,
        device: &DeviceView,
        space: PortSpace,
        local: SocketAddr,
    ) -> Option<&'a CmId> {
        let on = |address| {
            self.listeners
                .get(&(device.position, space, local.port(), address))
        };
        on(Some(local.ip())).or(on(None)).copied()
    }

    pub fn listens(&self, device: &DeviceView, owner: &'a Owner) -> bool {
        self.servers.contains(&(device.position, owner))
    }

    /// The id at the other end of the connection, or the request, of `id`.
    pub fn other_end_of(&self, id: &CmId) -> Option<(Entity<'a>, &'a CmId)> {
        self.connections
            .get(&(id.destination?, id.source?))
            .copied()
    }

    /// Whether the owner of `id` has a connection to its destination.
    pub fn has_reached(&self, device: &DeviceView, id: &'a CmId) -> bool {
        let reached = |to| self.reached.contains(&(device.position, &id.owner, to));
        id.destination.is_some_and(reached)
    }

    /// The id through which `qp` was connected, or is being.
    pub fn cm_id_of(&self, qp: QpView) -> Option<&'a CmId> {
        self.cm_ids
            .get(&(qp.device.position, qp.object.id))
            .copied()
    }

    /// Whether rdma_cm has ended the connection of `qp`.
    pub fn is_disconnected(&self, qp: QpView) -> bool {
        self.cm_id_of(qp)
            .is_some_and(|id| id.state == CmState::Disconnect)
    }

    /// Whether the request for a connection of `qp` was rejected.
    pub fn was_rejected(&self, qp: QpView) -> bool {
        let id = self.cm_id_of(qp);
        id.is_some_and(|id| handshake::was_rejected(qp.device.now.device, id))
    }
}
