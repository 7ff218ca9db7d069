// SPDX-License-Identifier: GPL-2.0

//! Devices, with their ports and their lists of objects.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};

use super::{
    Charge, CmId, Context, Cq, Mr, ObjectKind, Owner, Pd, PhysState, PortState, Qp, QpState,
    QpType, Ring, Sharer, Srq,
};

/// An RDMA device and the objects on it. Each list is in order of id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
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
    pub firmware: Option<String>,
    #[serde(default)]
    pub ports: Vec<Port>,
    /// Its use of each kind of object that it has a maximum for, by the kind's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Charge>,
    /// The numbers of the ports that could not be queried, and are not in `ports`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread_ports: Vec<u32>,
    /// The counters that belong to no one port.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, u64>,
    /// Its PCIe link, if it has one and that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pcie: Option<Pcie>,
    /// The kinds whose list is not whole, by name, with how many objects it lacks if that is known.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unlisted: BTreeMap<String, Option<u64>>,
    #[serde(default)]
    pub contexts: Vec<Context>,
    #[serde(default)]
    pub pds: Vec<Pd>,
    #[serde(default)]
    pub qps: Vec<Qp>,
    #[serde(default)]
    pub cqs: Vec<Cq>,
    #[serde(default)]
    pub mrs: Vec<Mr>,
    #[serde(default)]
    pub srqs: Vec<Srq>,
    #[serde(default)]
    pub cm_ids: Vec<CmId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rings: Vec<Ring>,
}

impl Device {
    /// Whether its transport is iWARP, which has no PSNs and other states than the verbs.
    pub fn is_iwarp(&self) -> bool {
        self.protocol.as_deref() == Some("iw")
    }

    pub fn port(&self, number: u32) -> Option<&Port> {
        self.ports.iter().find(|port| port.number == number)
    }

    /// The object of kind `T` with this `id`. Of QPs 0 and 1, which every port has, the first.
    pub fn find<T: Object>(&self, id: u32) -> Option<&T> {
        T::of(self).get(self.position::<T>(id)?)
    }

    pub fn find_mut<T: Object>(&mut self, id: u32) -> Option<&mut T> {
        let position = self.position::<T>(id)?;
        T::of_mut(self).get_mut(position)
    }

    pub fn position<T: Object>(&self, id: u32) -> Option<usize> {
        let objects = T::of(self);
        let position = objects.partition_point(|object| object.id() < id);
        (objects.get(position)?.id() == id).then_some(position)
    }

    pub fn failed_gsi(&self, port: u32) -> Option<&Qp> {
        let mut first = self.qps.iter().take_while(|qp| qp.id <= 1);
        first.find(|qp| (qp.qp_type, qp.port, qp.state) == (QpType::Gsi, Some(port), QpState::Err))
    }

    /// Drops the raw records of the kinds of object that are `unwanted`.
    pub fn drop_raw_records(&mut self, unwanted: impl Fn(ObjectKind) -> bool) {
        let qps = self.qps.iter_mut().map(|it| (Qp::KIND, &mut it.raw));
        let all = qps
            .chain(self.cqs.iter_mut().map(|it| (Cq::KIND, &mut it.raw)))
            .chain(self.mrs.iter_mut().map(|it| (Mr::KIND, &mut it.raw)))
            .chain(self.srqs.iter_mut().map(|it| (Srq::KIND, &mut it.raw)));
        all.filter(|it| unwanted(it.0)).for_each(|it| *it.1 = None);
    }

    /// Drops all raw records and rings.
    pub fn keep_only_lists(&mut self) {
        self.drop_raw_records(|_| true);
        self.rings = Vec::new();
    }

    /// Drops the MRs and the rings, which no diagnosis reads.
    pub fn keep_only_queues(&mut self) {
        (self.mrs, self.rings) = Default::default();
    }

    /// Every mention of an owner.
    pub(crate) fn owners_mut(&mut self) -> impl Iterator<Item = &mut Owner> {
        let pds = self.pds.iter_mut().flat_map(|pd| {
            let sharers = pd.sharers.iter_mut().map(|sharer| &mut sharer.owner);
            sharers.chain([&mut pd.owner])
        });
        pds.chain(self.contexts.iter_mut().map(Object::owner_mut))
            .chain(self.qps.iter_mut().map(Object::owner_mut))
            .chain(self.cqs.iter_mut().map(Object::owner_mut))
            .chain(self.mrs.iter_mut().map(Object::owner_mut))
            .chain(self.srqs.iter_mut().map(Object::owner_mut))
            .chain(self.cm_ids.iter_mut().map(Object::owner_mut))
    }

    pub(crate) fn normalize(&mut self) {
        order(&mut self.contexts);
        order(&mut self.pds);
        order(&mut self.qps);
        order(&mut self.cqs);
        order(&mut self.mrs);
        order(&mut self.srqs);
        order(&mut self.cm_ids);
    }
}

/// Sorts `objects` and drops repeats, which a stock kernel's dump has on a busy host.
fn order<T: Object>(objects: &mut Vec<T>) {
    objects.sort_unstable_by_key(Object::key);
    objects.dedup_by_key(|object| object.key());
    objects.shrink_to_fit();
}

/// On a bond, the name of a netdev's counter is its member's, this, and its own.
pub const MEMBER_SEPARATOR: char = ':';

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// The number, normally from 1.
    pub number: u32,
    pub state: PortState,
    pub phys_state: PhysState,
    /// The LID, on InfiniBand.
    pub lid: Option<u32>,
    /// The subnet manager's LID, on InfiniBand. It is 0 until one has been seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sm_lid: Option<u32>,
    /// Its link's rate, as `100 Gb/sec (4X EDR)`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    /// The network device, if there is one in the reader's network namespace.
    pub netdev: Option<Netdev>,
    /// The entries of the GID table that are in use.
    #[serde(default)]
    pub gids: Vec<Gid>,
    /// The files of sysfs's `counters` and `hw_counters`.
    #[serde(default)]
    pub counters: BTreeMap<String, u64>,
    /// Its network device's counts of lost carriers, bad frames, pauses and discards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub netdev_counters: BTreeMap<String, u64>,
}

impl Port {
    /// The entry of its GID table at `index`.
    pub fn gid(&self, index: u8) -> Option<&Gid> {
        self.gids.iter().find(|gid| gid.index == u32::from(index))
    }

    /// Whether it has an InfiniBand link that no subnet manager has set up.
    pub fn awaits_manager(&self) -> bool {
        self.lid.is_some() && (self.state, self.phys_state) == (PortState::Init, PhysState::LinkUp)
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, PortState::Active | PortState::ActiveDefer)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pcie {
    /// The function's address, as `0000:3b:00.0`. A virtual function gives its physical one's.
    pub address: String,
    pub width: Option<u32>,
    /// The most that both ends of the link can do, as is `max_speed`.
    pub max_width: Option<u32>,
    /// In millions of transfers a second.
    pub speed: Option<u32>,
    pub max_speed: Option<u32>,
    /// The errors that AER has counted: `correctable`, `nonfatal` and `fatal`.
    #[serde(default)]
    pub errors: BTreeMap<String, u64>,
    /// The next link towards the CPU, if this one leads to a switch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub above: Option<Box<Pcie>>,
}

impl Pcie {
    /// This link, and each above it.
    pub fn links(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |it| it.above.as_deref())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Netdev {
    pub name: String,
    pub mtu: Option<u32>,
}

/// An entry of a port's GID table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gid {
    pub index: u32,
    /// The GID. An IPv4 address is IPv4-mapped.
    pub address: Ipv6Addr,
    /// `IB/RoCE v1` or `RoCE v2`.
    #[serde(rename = "type")]
    pub gid_type: Option<String>,
    /// The network device that has the address: the port's own, or one above it such as a VLAN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub netdev: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub netdev_mtu: Option<u32>,
}

impl Gid {
    /// Whether packets from it are UDP, which routers forward.
    pub fn is_roce_v2(&self) -> Option<bool> {
        Some(self.gid_type.as_deref()? == "RoCE v2")
    }
}

/// The GID that RoCE makes of an IP address.
pub fn gid_of(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}

/// What all kinds of object have in common.
pub trait Object: Serialize + Sized {
    /// Which kind this is.
    const KIND: ObjectKind;

    /// The objects of this kind on `device`.
    fn of(device: &Device) -> &[Self];

    /// The same, to be changed.
    fn of_mut(device: &mut Device) -> &mut [Self];

    /// The number that stock `rdma` shows: `pdn`, `lqpn` and so on.
    fn id(&self) -> u32;

    /// Who holds it.
    fn owner(&self) -> &Owner;

    /// Who holds it, to be changed.
    fn owner_mut(&mut self) -> &mut Owner;

    /// What tells it from the others on its device: the id, and a port for QPs 0 and 1.
    fn key(&self) -> (u32, u32) {
        (self.id(), 0)
    }

    /// The PD that it is, or is in.
    fn pd(&self) -> Option<u32> {
        None
    }

    /// The contexts that share it.
    fn sharers(&self) -> &[Sharer] {
        &[]
    }
}

/// Implements [`Object`] for a struct with `id` and `owner`, kept in `Device::$list`.
macro_rules! object {
    ($type:ident, $kind:ident, $list:ident $(, $($more:tt)*)?) => {
        impl Object for $type {
            const KIND: ObjectKind = ObjectKind::$kind;

            fn of(device: &Device) -> &[Self] {
                &device.$list
            }

            fn of_mut(device: &mut Device) -> &mut [Self] {
                &mut device.$list
            }

            fn id(&self) -> u32 {
                self.id
            }

            fn owner(&self) -> &Owner {
                &self.owner
            }

            fn owner_mut(&mut self) -> &mut Owner {
                &mut self.owner
            }

            $($($more)*)?
        }
    };
}

object!(Context, Ctx, contexts);

object!(Cq, Cq, cqs);

object!(CmId, Cm, cm_ids);

object! {
    Pd, Pd, pds,

    fn pd(&self) -> Option<u32> {
        Some(self.id)
    }

    fn sharers(&self) -> &[Sharer] {
        &self.sharers
    }
}

object! {
    Qp, Qp, qps,

    fn key(&self) -> (u32, u32) {
        (self.id, self.port.filter(|_| self.id <= 1).unwrap_or(0))
    }

    fn pd(&self) -> Option<u32> {
        self.pd
    }
}

object! {
    Mr, Mr, mrs,

    fn pd(&self) -> Option<u32> {
        self.pd
    }
}

object! {
    Srq, Srq, srqs,

    fn pd(&self) -> Option<u32> {
        self.pd
    }
}
