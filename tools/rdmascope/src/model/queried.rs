// SPDX-License-Identifier: GPL-2.0

//! What a driver's `query_qp` tells the RDMA core, and nldev does not pass on.

use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};

/// A QP's attributes, under the names of the verbs. A driver may leave any of them unset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queried {
    /// The id of its send CQ.
    pub send_cq: Option<u32>,
    /// The id of its receive CQ.
    pub recv_cq: Option<u32>,
    /// The id of its SRQ.
    pub srq: Option<u32>,
    /// The GID that it sends from.
    pub sgid: Option<Ipv6Addr>,
    /// The index of that in its port's table.
    pub sgid_index: Option<u8>,
    /// The MTU of that GID's network device.
    pub netdev_mtu: Option<u32>,
    /// Its peer's GID.
    pub dgid: Option<Ipv6Addr>,
    /// Its peer's LID, on InfiniBand.
    pub dlid: Option<u16>,
    /// The path MTU, in bytes.
    pub path_mtu: Option<u32>,
    /// `qp_access_flags`.
    pub access: u32,
    /// `timeout`.
    pub timeout: u8,
    /// `retry_cnt`.
    pub retry_cnt: u8,
    /// `rnr_retry`.
    pub rnr_retry: u8,
    /// `max_rd_atomic`.
    pub max_rd_atomic: u8,
    /// `max_dest_rd_atomic`.
    pub max_dest_rd_atomic: u8,
    /// The size of its send queue.
    pub max_send_wr: u32,
    /// The size of its receive queue.
    pub max_recv_wr: u32,
}
