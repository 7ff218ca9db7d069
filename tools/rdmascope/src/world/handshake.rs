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
    /// The phase of `id`, which is on `device`, where its QP tells.
    pub fn of(device: &Device, id: &CmId) -> Option<Self> {
        if id.state != CmState::Connect {
            return None;
        }
        if id.qpn.is_none() {
            // Connecting and accepting both name a QP, so this is a request that has had neither.
            return (id.port_space == PortSpace::Tcp).then_some(Self::Connecting);
        }
        match qp_of(device, id)?.state {
            QpState::Rts => Some(Self::Established),
            // Its drivers map only RTS alike.
            _ if device.is_iwarp() => None,
            QpState::Rtr | QpState::Sqd | QpState::Sqe => Some(Self::Established),
            QpState::Init => Some(Self::Connecting),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Established => "established",
        }
    }
}

/// A program that connects its QPs by itself may name any number, or a datagram QP.
fn qp_of<'a>(device: &'a Device, id: &CmId) -> Option<&'a Qp> {
    let qp = device.find::<Qp>(id.qpn?)?;
    (qp.owner.pid() == id.owner.pid() && matches!(qp.qp_type, QpType::Rc | QpType::Uc))
        .then_some(qp)
}

/// Whether the QP of `id` is in ERR and never had a peer, as librdmacm leaves it on a rejection.
pub fn was_rejected(device: &Device, id: &CmId) -> bool {
    let is_spent = |qp: &Qp| qp.state == QpState::Err && qp.remote_qpn.unwrap_or(0) == 0;
    id.state == CmState::Connect && !device.is_iwarp() && qp_of(device, id).is_some_and(is_spent)
}
