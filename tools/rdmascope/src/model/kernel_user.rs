// SPDX-License-Identifier: GPL-2.0

//! What uses RDMA from within the kernel: NVMe controllers, NFS mounts and RDS sockets.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::Owner;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    NvmeController,
    /// All the mounts of one server.
    NfsMount,
    /// A socket whose buffer is full.
    RdsReceiver,
    /// One whose buffer is at least half full, which is still congested if it was.
    RdsHalfFull,
    /// One that holds less, and so is not congested, though a thread waits for it. No other is listed.
    RdsDrained,
    /// A thread that waits for a socket.
    RdsSender,
    /// One of a later version.
    #[serde(other)]
    Other,
}

impl Role {
    pub fn receives(self) -> bool {
        matches!(
            self,
            Self::RdsReceiver | Self::RdsHalfFull | Self::RdsDrained
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelUser {
    pub role: Role,
    /// The module and its name for it, or the process of an RDS socket.
    pub owner: Owner,
    pub device: String,
    /// Where it sends to, or where a receiver is bound.
    pub address: Option<SocketAddr>,
    /// The kernel's word for its state, unless it is connected.
    pub disconnected: Option<String>,
    /// The requests that await an answer, or the bytes that await a receiver.
    pub waiting: Option<u64>,
    /// A number that changes whenever it gets further.
    pub progress: u64,
    /// What the kernel's log calls it: a controller's name, or a server's.
    #[serde(skip)]
    pub logged_as: String,
}

impl KernelUser {
    /// Whether a connection of `owner` to `peer` is its own, or another's to the same target.
    pub fn may_have(&self, owner: &Owner, peer: Option<SocketAddr>) -> bool {
        peer.is_some()
            && peer == self.address
            && owner.is_kernel()
            && owner.module() == self.owner.module()
    }
}
