// SPDX-License-Identifier: GPL-2.0

//! Which objects belong together, indexed so that a diagnosis takes time in proportion to them.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use super::Subject;
use crate::analysis::peers::Peers;
use crate::model::{CmId, CmState, Cq, DeviceView, PortSpace, Qp, QpView, View, Window};

/// A device's position, and the port space, port and address that are listened on; none for any.
type Service = (usize, PortSpace, u16, Option<IpAddr>);

pub struct Links<'a> {
    pub peers: Peers<'a>,
    /// The position of a device, a CQ's id, and the position of a QP that completes into it. Sorted.
    cq_users: Vec<(usize, u32, usize)>,
    listeners: HashMap<Service, &'a CmId>,
    /// The ids that are connecting or connected, by source and destination.
    connections: HashMap<(SocketAddr, SocketAddr), Subject<'a>>,
    /// The position of a device, and a QPN.
    disconnected: HashSet<(usize, u32)>,
}

impl<'a> Links<'a> {
    pub fn new(window: &'a Window<'a>) -> Self {
        let users = |qp: QpView<'a>| {
            qp.cqs()
                .map(move |cq| (qp.device.position, cq, qp.position))
        };
        let mut links = Self {
            peers: Peers::new(window),
            cq_users: window.all::<Qp>().flat_map(users).collect(),
            listeners: HashMap::new(),
            connections: HashMap::new(),
            disconnected: HashSet::new(),
        };
        links.cq_users.sort_unstable();
        for device in &window.devices {
            device
                .now
                .device
                .cm_ids
                .iter()
                .for_each(|id| links.add_cm_id(device, id));
        }
        links
    }

    fn add_cm_id(&mut self, device: &'a DeviceView<'a>, id: &'a CmId) {
        match (id.state, id.source, id.destination) {
            (CmState::Listen, Some(bound), _) => {
                let address = Some(bound.ip()).filter(|address| !address.is_unspecified());
                let service = (device.position, id.port_space, bound.port(), address);
                self.listeners.entry(service).or_insert(id);
            }
            (CmState::Connect, Some(from), Some(to)) => {
                self.connections
                    .insert((from, to), Subject::object(device, id));
            }
            (CmState::Disconnect, ..) => {
                self.disconnected
                    .extend(id.qpn.map(|qpn| (device.position, qpn)));
            }
            _ => {}
        }
    }

    /// The QPs that complete into `cq`.
    pub fn users_of(&self, cq: View<'a, Cq>) -> impl Iterator<Item = QpView<'a>> + '_ {
        let key = (cq.device.position, cq.object.id);
        let start = self.cq_users.partition_point(|user| (user.0, user.1) < key);
        let users = self.cq_users[start..]
            .iter()
            .take_while(move |user| (user.0, user.1) == key);
        users.map(move |user| cq.device.at(user.2))
    }

    /// The listener that `request` came to.
    pub fn listener_of(&self, device: &DeviceView, request: &CmId) -> Option<&'a CmId> {
        let local = request.source?;
        let on = |address| {
            self.listeners
                .get(&(device.position, request.port_space, local.port(), address))
        };
        on(Some(local.ip())).or(on(None)).copied()
    }

    /// The id that sent `request`.
    pub fn client_of(&self, request: &CmId) -> Option<Subject<'a>> {
        self.connections
            .get(&(request.destination?, request.source?))
            .copied()
    }

    /// Whether rdma_cm has ended the connection of `qp`.
    pub fn is_disconnected(&self, qp: QpView) -> bool {
        self.disconnected
            .contains(&(qp.device.position, qp.object.id))
    }
}
