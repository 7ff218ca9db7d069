// SPDX-License-Identifier: GPL-2.0

//! What the kernel knew as it refused a call. A history keeps it, so its keys are permanent.

use std::collections::BTreeMap;
use std::net::{Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::{serves, LocalAddress, ObjectKind, QpState, QpType};

/// A call has the parts that bear on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallFacts {
    /// The most that the device takes of an argument, by the argument's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Pinning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<AddressVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qp: Option<ModifiedQp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub users: Option<Users>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cgroup: Option<CgroupCharge>,
    /// The device node that was to be opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The providers that libibverbs loaded, and the drivers of the host's devices.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub providers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drivers: Vec<String>,
    /// The addresses that rdma_cm was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<LocalAddress>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<SocketAddr>,
}

impl CallFacts {
    /// Whether the host has devices, and none of the providers serves any.
    pub fn lacks_a_provider(&self) -> bool {
        let is_served = |driver: &String| self.providers.iter().any(|it| serves(it, driver));
        !self.drivers.is_empty() && !self.drivers.iter().any(is_served)
    }
}

/// The memory of a registration, and its process's use of the memlock limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pinning {
    pub address: u64,
    pub page_bytes: u64,
    pub pinned_bytes: u64,
    pub memlock_bytes: u64,
    pub has_cap_ipc_lock: bool,
    pub in_user_namespace: bool,
}

/// An address vector, and what its port has for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AddressVector {
    pub port: u32,
    pub is_roce: bool,
    pub is_global: bool,
    pub sgid_index: u32,
    pub gid_table_size: u32,
    /// The table's entry at `sgid_index`, if that is in use.
    pub sgid: Option<Ipv6Addr>,
    pub dgid: Option<Ipv6Addr>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_port_down: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModifiedQp {
    pub qp_type: QpType,
    pub attr_mask: QpAttrMask,
    /// The two states, if the kernel's table of transitions said no, or may have.
    pub refused_transition: Option<(QpState, QpState)>,
    /// Its port, which is 0 in RESET. It is read only if the call never reached the driver.
    pub port: Option<u32>,
}

/// The objects that use one which was to be destroyed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Users {
    pub count: u64,
    pub first: Option<(ObjectKind, u32)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CgroupCharge {
    /// `hca_handle` or `hca_object`.
    pub resource: String,
    /// Of the limits on the process, the one with the least room: its cgroup and its value.
    pub limit: Option<(String, u64)>,
}

/// `enum ibv_qp_attr_mask`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct QpAttrMask(pub u32);

impl QpAttrMask {
    pub const NAMES: [&str; 21] = [
        "STATE",
        "CUR_STATE",
        "EN_SQD_ASYNC_NOTIFY",
        "ACCESS_FLAGS",
        "PKEY_INDEX",
        "PORT",
        "QKEY",
        "AV",
        "PATH_MTU",
        "TIMEOUT",
        "RETRY_CNT",
        "RNR_RETRY",
        "RQ_PSN",
        "MAX_QP_RD_ATOMIC",
        "ALT_PATH",
        "MIN_RNR_TIMER",
        "SQ_PSN",
        "MAX_DEST_RD_ATOMIC",
        "PATH_MIG_STATE",
        "CAP",
        "DEST_QPN",
    ];

    pub fn has(self, name: &str) -> bool {
        let bit = Self::NAMES.iter().position(|&it| it == name);
        bit.is_some_and(|bit| (self.0 >> bit) & 1 != 0)
    }
}
