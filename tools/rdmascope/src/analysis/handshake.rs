// SPDX-License-Identifier: GPL-2.0

//! How far an rdma_cm id has got. The kernel calls it `CONNECT` from the request to the end.

use serde::Serialize;

use crate::model::{CmId, CmState, Device, PortSpace, Qp, QpState, QpType};

/// The part of `CONNECT` that an id is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// It waits for the peer's reply, or for its owner to accept.
    Connecting,
    /// Its QP has been given its peer.
    Established,
}

impl Phase {
    /// That of `id`, which is on `device`, where its QP tells.
    pub fn of(device: &Device, id: &CmId) -> Option<Self> {
        if id.state != CmState::Connect {
            return None;
        }
        let Some(qpn) = id.qpn else {
            // Connecting and accepting both name a QP, so this is a request that has had neither.
            return (id.port_space == PortSpace::Tcp).then_some(Self::Connecting);
        };
        // A program that connects its QPs by itself may name any number, or a datagram QP.
        let qp = device.find::<Qp>(qpn)?;
        if qp.owner.pid() != id.owner.pid() || !matches!(qp.qp_type, QpType::Rc | QpType::Uc) {
            return None;
        }
        // iWARP has states of its own, and its drivers map only RTS alike.
        let is_iwarp = device.protocol.as_deref() == Some("iw");
        match qp.state {
            QpState::Rts => Some(Self::Established),
            _ if is_iwarp => None,
            QpState::Rtr | QpState::Sqd | QpState::Sqe => Some(Self::Established),
            QpState::Init => Some(Self::Connecting),
            _ => None,
        }
    }

    /// Its name in a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Established => "established",
        }
    }
}
