// SPDX-License-Identifier: GPL-2.0

//! Devices and their ports.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use rdmascope_internal::drivers::rxe;
use rdmascope_internal::model as current;
use serde::{Deserialize, Serialize};

use super::{CmId, Context, Cq, Mr, Netdev, Object, Pd, PhysState, PortState, Qp, Ring, Srq};
use crate::convert::{mirror, Released};

mirror! {
    /// An RDMA device and the objects on it. Each list is in order of id.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Device = current::Device {
        /// The kernel's index, which a device made later never reuses.
        pub index: u32,
        /// The name, as `rxe0`.
        pub name: String,
        /// The driver, as `rxe` or `mlx5`.
        pub driver: Option<String>,
        /// `ib`, `roce`, `iw`, `opa` or `usnic`.
        pub protocol: Option<String>,
        /// The node GUID, as `0202:03ff:fe04:0506`.
        pub node_guid: Option<String>,
        /// The firmware's version.
        pub firmware: Option<String>,
        /// The ports.
        #[serde(default)]
        pub ports: Vec<Port>,
        /// The user contexts.
        #[serde(default)]
        pub contexts: Vec<Context>,
        /// The protection domains.
        #[serde(default)]
        pub pds: Vec<Pd>,
        /// The queue pairs.
        #[serde(default)]
        pub qps: Vec<Qp>,
        /// The completion queues.
        #[serde(default)]
        pub cqs: Vec<Cq>,
        /// The memory regions.
        #[serde(default)]
        pub mrs: Vec<Mr>,
        /// The shared receive queues.
        #[serde(default)]
        pub srqs: Vec<Srq>,
        /// The rdma_cm ids.
        #[serde(default)]
        pub cm_ids: Vec<CmId>,
        /// Whole rings of work requests.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub rings: Vec<Ring>,
    } + limits, unread_ports, counters, pcie, unlisted
}

impl Device {
    /// Whether this is a soft RoCE device, whose details `rdma_rxe_info` gives.
    pub fn is_rxe(&self) -> bool {
        self.driver.as_deref() == Some(rxe::NAME)
    }

    /// The port with this `number`.
    pub fn port(&self, number: u32) -> Option<&Port> {
        self.ports.iter().find(|port| port.number == number)
    }

    /// The object of kind `T` with this `id`. Of QPs 0 and 1, which every port has, the first.
    pub fn find<T: Object>(&self, id: u32) -> Option<&T> {
        let objects = T::of(self);
        let index = objects.partition_point(|object| object.id() < id);
        objects.get(index).filter(|object| object.id() == id)
    }

    /// A snapshot of this device alone.
    pub(crate) fn alone(&self) -> current::Snapshot {
        let mut snapshot = current::Snapshot::default();
        snapshot.sample.devices.push(self.current());
        snapshot
    }

    /// Every owner that it mentions.
    pub(crate) fn owners(&self) -> impl Iterator<Item = &current::Owner> {
        let sharers = self.pds.iter().flat_map(|pd| &pd.sharers);
        sharers
            .map(|sharer| &sharer.owner)
            .chain(self.contexts.iter().map(Object::owner))
            .chain(self.pds.iter().map(Object::owner))
            .chain(self.qps.iter().map(Object::owner))
            .chain(self.cqs.iter().map(Object::owner))
            .chain(self.mrs.iter().map(Object::owner))
            .chain(self.srqs.iter().map(Object::owner))
            .chain(self.cm_ids.iter().map(Object::owner))
    }
}

mirror! {
    /// A port of a device.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Port = current::Port {
        /// The number, normally from 1.
        pub number: u32,
        /// The logical state.
        pub state: PortState,
        /// The physical state.
        pub phys_state: PhysState,
        /// The LID, on InfiniBand.
        pub lid: Option<u32>,
        /// The network device, if there is one in the reader's network namespace.
        pub netdev: Option<Netdev>,
        /// The entries of the GID table that are in use.
        #[serde(default)]
        pub gids: Vec<Gid>,
        /// The files of sysfs's `counters` and `hw_counters`.
        #[serde(default)]
        pub counters: BTreeMap<String, u64>,
    } + sm_lid, netdev_counters
}

mirror! {
    /// An entry of a port's GID table.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Gid = current::Gid {
        /// The index in the table.
        pub index: u32,
        /// The GID. An IPv4 address is IPv4-mapped.
        pub address: Ipv6Addr,
        /// `IB/RoCE v1` or `RoCE v2`.
        #[serde(rename = "type")]
        pub gid_type: Option<String>,
    } + netdev
}
