// SPDX-License-Identifier: GPL-2.0

//! From an rdma_cm id that has no connection to what is at the other end.

use std::net::SocketAddr;

use crate::analysis::why::causes::setup;
use crate::analysis::why::evidence::OfSetup;
use crate::analysis::why::finding::Observation;
use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::Setup;
use crate::analysis::why::Subject;
use crate::model::{gid_of, CmId, DeviceView};

pub fn connecting<'a>(
    links: &Links<'a>,
    device: &'a DeviceView<'a>,
    id: &'a CmId,
    how_far: Setup,
) -> Option<Observation<'a>> {
    let (subject, to) = (Subject::object(device, id), id.destination?);
    let qp = || device.find(id.qpn?);
    Some(match how_far {
        Setup::Resolving => setup::resolving(subject, to),
        Setup::Unresolved => setup::unresolved(subject, to),
        Setup::Requesting => {
            let accepted_by = links
                .other_end_of(id)
                .filter(|(_, other)| other.qpn.is_some());
            setup::requesting(subject, to, qp()?, accepted_by.map(|it| it.0))
        }
        Setup::Rejected => setup::rejected(subject, to, qp()?, server(links, id, to)),
    })
}

fn server<'a>(links: &Links<'a>, id: &CmId, to: SocketAddr) -> Option<OfSetup<'a>> {
    let device = links.peers.only_device_with(gid_of(to.ip()))?;
    match links.listener_at(device, id.port_space, to) {
        Some(listener) => Some(OfSetup::Listener(Subject::object(device, listener))),
        None => device
            .lists_are_whole()
            .then_some(OfSetup::NoListener(to, device)),
    }
}
