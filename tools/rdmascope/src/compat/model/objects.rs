// SPDX-License-Identifier: GPL-2.0

//! The objects that the RDMA core tracks.

use std::net::SocketAddr;

use rdmascope_internal::model as current;
use serde::{Deserialize, Serialize};

use super::{
    Bytes, CmState, Device, DriverAttrs, Kind, Owner, PollContext, PortSpace, QpState, QpType,
    Sharer, SrqType,
};
use crate::convert::{mirror, Released};

/// What all kinds of object have in common.
pub trait Object: Serialize + Sized {
    /// Which kind this is.
    const KIND: Kind;

    /// The objects of this kind on `device`.
    fn of(device: &Device) -> &[Self];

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
            const KIND: Kind = Kind::$kind;

            fn of(device: &Device) -> &[Self] {
                &device.$list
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

mirror! {
    /// A user context: one opening of a device.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Context = current::Context {
        /// `ctxn`.
        pub id: u32,
        /// Who holds it.
        pub owner: Owner,
    }
}

object!(Context, Ctx, contexts);

mirror! {
    /// A protection domain.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Pd = current::Pd {
        /// `pdn`.
        pub id: u32,
        /// Who holds it; of several, the holder of the oldest context.
        pub owner: Owner,
        /// Its oldest living context. The kernel's PDs have none.
        pub context: Option<u32>,
        /// How many objects use it.
        pub users: u64,
        /// Every context that holds it, if more than one does.
        #[serde(default)]
        pub sharers: Vec<Sharer>,
        /// The key for local DMA. Privileged.
        pub local_dma_lkey: Option<u32>,
        /// The key that opens all memory to the peer, if it has one. Privileged.
        pub unsafe_global_rkey: Option<u32>,
    }
}

object! {
    Pd, Pd, pds,

    fn pd(&self) -> Option<u32> {
        Some(self.id)
    }

    fn sharers(&self) -> &[Sharer] {
        &self.sharers
    }
}

impl Pd {
    /// The contexts that hold it, whether it is shared or not, each with its owner.
    pub fn holders(&self) -> impl Iterator<Item = (u32, &Owner)> {
        let sole = self.context.filter(|_| self.sharers.is_empty());
        let sharers = self.sharers.iter().map(|s| (s.context, &s.owner));
        sharers.chain(sole.map(|context| (context, &self.owner)))
    }
}

mirror! {
    /// A queue pair.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Qp = current::Qp {
        /// The QPN. Numbers 0 and 1 exist once for each port.
        pub id: u32,
        /// Who holds it.
        pub owner: Owner,
        /// Its port, once it has one.
        pub port: Option<u32>,
        /// Its PD. The kernel does not say for its own QPs.
        pub pd: Option<u32>,
        /// The transport.
        #[serde(rename = "type")]
        pub qp_type: QpType,
        /// The state.
        pub state: QpState,
        /// The peer's QPN, for RC and UC. It is 0 before RTR.
        pub remote_qpn: Option<u32>,
        /// The send PSN, as the driver's `query_qp` gives it.
        pub sq_psn: Option<u32>,
        /// The receive PSN, likewise.
        pub rq_psn: Option<u32>,
        /// The driver's named attributes.
        #[serde(default, skip_serializing_if = "DriverAttrs::is_empty")]
        pub driver: DriverAttrs,
        /// The driver's raw record. Privileged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub raw: Option<Bytes>,
    } + subtype, queried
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

mirror! {
    /// A completion queue.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Cq = current::Cq {
        /// `cqn`.
        pub id: u32,
        /// Who holds it.
        pub owner: Owner,
        /// Its context. The kernel's CQs have none.
        pub context: Option<u32>,
        /// How many completions it was sized for.
        pub cqe: u32,
        /// How many queues complete into it.
        pub users: u64,
        /// Where the kernel polls its own CQ.
        pub poll_context: Option<PollContext>,
        /// The driver's named attributes.
        #[serde(default, skip_serializing_if = "DriverAttrs::is_empty")]
        pub driver: DriverAttrs,
        /// The driver's raw record. Privileged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub raw: Option<Bytes>,
    } + raised_error
}

object!(Cq, Cq, cqs);

mirror! {
    /// A memory region.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Mr = current::Mr {
        /// `mrn`.
        pub id: u32,
        /// Who registered it.
        pub owner: Owner,
        /// Its PD. The kernel does not say for its own MRs.
        pub pd: Option<u32>,
        /// Its length in bytes.
        pub length: u64,
        /// The local key. Privileged.
        pub lkey: Option<u32>,
        /// The remote key. Privileged.
        pub rkey: Option<u32>,
        /// The driver's named attributes.
        #[serde(default, skip_serializing_if = "DriverAttrs::is_empty")]
        pub driver: DriverAttrs,
        /// The driver's raw record. Privileged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub raw: Option<Bytes>,
    }
}

object! {
    Mr, Mr, mrs,

    fn pd(&self) -> Option<u32> {
        self.pd
    }
}

mirror! {
    /// A shared receive queue.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Srq = current::Srq {
        /// `srqn`.
        pub id: u32,
        /// Who holds it.
        pub owner: Owner,
        /// Its PD.
        pub pd: Option<u32>,
        /// The type.
        #[serde(rename = "type")]
        pub srq_type: SrqType,
        /// Its CQ, for the types that have one.
        pub cq: Option<u32>,
        /// How many QPs receive from it.
        pub qp_count: u64,
        /// Those QPs as ranges of QPNs, first and last. The kernel cuts a very long list.
        #[serde(default)]
        pub qps: Vec<(u32, u32)>,
        /// The driver's named attributes.
        #[serde(default, skip_serializing_if = "DriverAttrs::is_empty")]
        pub driver: DriverAttrs,
        /// The driver's raw record. Privileged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub raw: Option<Bytes>,
    }
}

object! {
    Srq, Srq, srqs,

    fn pd(&self) -> Option<u32> {
        self.pd
    }
}

mirror! {
    /// An rdma_cm id: a listener, or one end of a connection.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct CmId = current::CmId {
        /// `cm-idn`.
        pub id: u32,
        /// Who holds it.
        pub owner: Owner,
        /// Its port, once it has one.
        pub port: Option<u32>,
        /// The state.
        pub state: CmState,
        /// The space that its port number is from.
        pub port_space: PortSpace,
        /// Its QP, once it has connected or accepted.
        pub qpn: Option<u32>,
        /// The local address. An `AF_IB` address is given as its GID and port.
        pub source: Option<SocketAddr>,
        /// The peer's address. A listener has none.
        pub destination: Option<SocketAddr>,
        /// The driver's named attributes.
        #[serde(default, skip_serializing_if = "DriverAttrs::is_empty")]
        pub driver: DriverAttrs,
    }
}

object!(CmId, Cm, cm_ids);
