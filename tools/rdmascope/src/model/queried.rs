// SPDX-License-Identifier: GPL-2.0

//! What a driver's `query_qp` tells the RDMA core, and nldev does not pass on.

use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};

/// A QP's attributes, under the names of the verbs. A driver may leave any of them unset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queried {
    pub send_cq: Option<u32>,
    pub recv_cq: Option<u32>,
    pub srq: Option<u32>,
    pub sgid: Option<Ipv6Addr>,
    pub sgid_index: Option<u8>,
    /// The MTU of the source GID's network device.
    pub netdev_mtu: Option<u32>,
    pub dgid: Option<Ipv6Addr>,
    /// Its peer's LID, on InfiniBand.
    pub dlid: Option<u16>,
    /// The path MTU, in bytes.
    pub path_mtu: Option<u32>,
    /// `qp_access_flags`.
    pub access: u32,
    pub timeout: u8,
    pub retry_cnt: u8,
    pub rnr_retry: u8,
    pub max_rd_atomic: u8,
    pub max_dest_rd_atomic: u8,
    pub max_send_wr: u32,
    pub max_recv_wr: u32,
}
