// SPDX-License-Identifier: GPL-2.0

//! Connections whose set-up has failed, or has got no further since the first sample.

use std::time::Duration;

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Fact, Setup, Symptom, CLEAR};
use crate::model::{CmId, CmState, Device, DeviceView, QpState, QpType, QpView};
use crate::world::handshake::{self, Phase};

/// The ranks of a job start some seconds apart, and the first wait in INIT for the last.
const PATIENCE: Duration = Duration::from_secs(10);

/// Of a QP that its owner connects without rdma_cm.
pub fn check_qp<'a>(links: &Links<'a>, qp: QpView<'a>) -> Answer<'a> {
    let unconnected = matches!(qp.object.qp_type, QpType::Rc | QpType::Uc)
        && qp.state() == QpState::Init
        && qp.steady().is_some()
        && links.cm_id_of(qp).is_none();
    let sample = &qp.device.snapshot.sample;
    let Some(process) = sample.process(&qp.object.owner).filter(|_| unconnected) else {
        return CLEAR;
    };
    let standing = links.owners.of_qp(qp);
    // Servers, and programs whose other connections work, keep QPs ready for peers to come.
    let is_spare = process.accepting
        || links.listens(qp.device, &qp.object.owner)
        || (standing.connections.is_some()
            && !(standing.datagrams_sent > 0 && standing.expects_something()));
    if is_spare {
        return CLEAR;
    }
    let since = qp.now.state_since_ns.ok_or(Fact::Age)?;
    let age = Duration::from_nanos(sample.time_ns.saturating_sub(since));
    Ok((age >= PATIENCE).then_some(Symptom::Unconnected(qp, age)))
}

pub fn check_id<'a>(links: &Links<'a>, device: &'a DeviceView<'a>, id: &'a CmId) -> Answer<'a> {
    let same = |before: &CmId| (before.state, before.qpn) == (id.state, id.qpn);
    if id.destination.is_none() || !device.earlier(id).is_some_and(same) {
        return CLEAR;
    }
    let setup = match id.state {
        CmState::AddrQuery => Some(Setup::Resolving),
        // Only a resolution that failed leaves an id here with a destination.
        CmState::AddrBound => Some(Setup::Unresolved),
        // Without a QP it is a request that came in, which is the listeners' check.
        CmState::Connect if id.qpn.is_some() => {
            let before = device.before.as_ref().zip(device.earlier(id));
            let now = handshake_of(device.now.device, id);
            now.filter(|_| before.is_some_and(|(it, id)| handshake_of(it.device, id) == now))
        }
        _ => None,
    };
    // A program that has since got through has no use for the id of an earlier attempt.
    let setup = setup.filter(|_| !links.has_reached(device, id));
    Ok(setup.map(|setup| Symptom::Connecting { device, id, setup }))
}

fn handshake_of(device: &Device, id: &CmId) -> Option<Setup> {
    match Phase::of(device, id) {
        Some(Phase::Connecting) => Some(Setup::Requesting),
        _ => handshake::was_rejected(device, id).then_some(Setup::Rejected),
    }
}
