// SPDX-License-Identifier: GPL-2.0

//! A verb that failed, and the reason behind its errno.

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;

use serde::{de, Deserialize, Deserializer, Serialize, Serializer};

use super::names::named;
use super::{CallFacts, ObjectKind, QpState};

named! {
    /// A verb. The numbers are those of `record.h`.
    Call {
        Charge = 0 "the making of an object",
        AllocPd = 1 "ibv_alloc_pd",
        RegMr = 2 "ibv_reg_mr",
        RegDmabufMr = 3 "ibv_reg_dmabuf_mr",
        CreateCq = 4 "ibv_create_cq",
        CreateSrq = 5 "ibv_create_srq",
        CreateQp = 6 "ibv_create_qp",
        CreateAh = 7 "ibv_create_ah",
        AllocMw = 8 "ibv_alloc_mw",
        DestroyCq = 9 "ibv_destroy_cq",
        DeallocPd = 10 "ibv_dealloc_pd",
        DestroySrq = 11 "ibv_destroy_srq",
        OpenDevice = 12 "ibv_open_device",
        OpenCm = 13 "rdma_create_event_channel",
        GetDeviceList = 14 "ibv_get_device_list",
        ModifyQp = 15 "ibv_modify_qp",
        ToReset = 16 "ibv_modify_qp to RESET",
        ToInit = 17 "ibv_modify_qp to INIT",
        ToRtr = 18 "ibv_modify_qp to RTR",
        ToRts = 19 "ibv_modify_qp to RTS",
        ToSqd = 20 "ibv_modify_qp to SQD",
        ToSqe = 21 "ibv_modify_qp to SQE",
        ToErr = 22 "ibv_modify_qp to ERR",
        CreateId = 23 "rdma_create_id",
        BindAddr = 24 "rdma_bind_addr",
        ResolveAddr = 25 "rdma_resolve_addr",
        ResolveRoute = 26 "rdma_resolve_route",
        Listen = 27 "rdma_listen",
        Connect = 28 "rdma_connect",
        Accept = 29 "rdma_accept",
        JoinMulticast = 30 "rdma_join_multicast",
        Mmap = 31 "mmap of the device",
        DriverCall = 32 "a call of the driver's own",
        ReregMr = 33 "ibv_rereg_mr",
        DeregMr = 34 "ibv_dereg_mr",
        AdviseMr = 35 "ibv_advise_mr",
        AllocDm = 36 "ibv_alloc_dm",
        CreateCompChannel = 37 "ibv_create_comp_channel",
        ResizeCq = 38 "ibv_resize_cq",
        ModifySrq = 39 "ibv_modify_srq",
        AttachMcast = 40 "ibv_attach_mcast",
        DetachMcast = 41 "ibv_detach_mcast",
        OpenXrcd = 42 "ibv_open_xrcd",
        CreateFlow = 43 "ibv_create_flow",
        CreateWq = 44 "ibv_create_wq",
        DestroyQp = 45 "ibv_destroy_qp",
        DestroyAh = 46 "ibv_destroy_ah",
    }
}

impl Call {
    /// Whether libraries make it on the chance that it works, and do without if it does not.
    pub fn is_speculative(self) -> bool {
        matches!(self, Self::DriverCall | Self::AdviseMr | Self::AllocDm)
    }

    /// Whether it is `ibv_modify_qp`, to any state or none.
    pub fn modifies_a_qp(self) -> bool {
        (Self::ModifyQp..=Self::ToErr).contains(&self)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub call: Call,
    pub errno: i32,
    pub object: Option<(ObjectKind, u32)>,
    /// Its arguments that are numbers, under the names of the verbs.
    pub asked: BTreeMap<String, u64>,
    /// What the rules make of `facts`. A source leaves it unknown.
    pub reason: Reason,
    /// A history of rdmascope 0.1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub facts: Option<CallFacts>,
}

/// The reason behind an errno. The manual describes the fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    /// In bytes.
    Memlock {
        asked: u64,
        pinned: u64,
        limit: u64,
    },
    /// `limit` is the path of the cgroup that has it, and its value.
    Cgroup {
        resource: String,
        limit: Option<(String, u64)>,
    },
    BeyondDevice {
        attribute: String,
        asked: u64,
        limit_name: String,
        limit: u64,
    },
    /// With nothing missing or unwanted, no call makes this transition.
    Transition {
        from: QpState,
        to: QpState,
        missing: Vec<String>,
        unwanted: Vec<String>,
    },
    BadValue {
        attribute: String,
        rule: String,
    },
    /// A RoCE address without `is_global`.
    NoGid,
    NoSuchGid {
        index: u32,
        table_size: u32,
    },
    NoRoute {
        index: u32,
        sgid: Ipv6Addr,
        dgid: Ipv6Addr,
    },
    BadMemory {
        address: u64,
        length: u64,
        to_write: bool,
    },
    InUse {
        users: u64,
        first: Option<(ObjectKind, u32)>,
    },
    #[serde(other)]
    Unknown,
}
