// SPDX-License-Identifier: GPL-2.0

//! Programs that wait with nothing outstanding, for something that will not come.

use std::net::SocketAddr;

use crate::analysis::why::evidence::{Destination, Evidence};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::{CmId, DeviceView, QpView};

pub const IDLE_PEER_GONE: Cause = Cause {
    id: "idle-peer-gone",
    family: "looks-idle",
    of_many: "are connected to QPs that are gone",
    before_peer: " from",
    explanation: "A connected QP has nothing to send, and its peer on the same host does not \
        exist in either sample.",
    scenarios: &["idle-peer-gone"],
};

pub const NOT_ACCEPTED: Cause = Cause {
    id: "not-accepted",
    family: "looks-idle",
    of_many: "listen, and are not accepting",
    before_peer: ", on connections with",
    explanation: "An rdma_cm listener has had a connection request through both samples, and \
        has not accepted it. A request that was rejected, but whose id was never destroyed, \
        looks the same, so it is only likely.",
    scenarios: &["not-accepted"],
};

pub const CONNECT_WAIT: Cause = Cause {
    id: "connect-wait",
    family: "looks-idle",
    of_many: "wait to be accepted",
    before_peer: ", on connections with",
    explanation: "An rdma_cm client waits for a listener to accept it. Always a consequence, \
        of `not-accepted`.",
    scenarios: &[],
};

pub fn peer_gone<'a>(qp: QpView<'a>, peers_device: &'a DeviceView<'a>) -> Observation<'a> {
    Observation::new(&IDLE_PEER_GONE, qp, "is connected to a QP that is gone")
        .with(Evidence::NoSuchQp(Destination::of(qp), peers_device))
        .with(qp.shows_its_queues().then_some(Evidence::NothingToSend))
        .remedy(
            "find out why the peer exited; to notice it in future, handle rdma_cm's \
             DISCONNECTED event or send keep-alives",
        )
}

pub fn not_accepted<'a>(
    device: &'a DeviceView<'a>,
    listener: &'a CmId,
    request: &CmId,
) -> Option<Observation<'a>> {
    let predicate = format!("listens on {}, and is not accepting", request.source?);
    let observation = Observation::new(&NOT_ACCEPTED, Subject::object(device, listener), predicate)
        .only_likely_if(true)
        .with(Evidence::RequestWaiting {
            from: request.destination?,
            interval: device.interval(),
        })
        .remedy("make the owner read its event channel, and call rdma_accept or rdma_reject");
    Some(observation)
}

pub fn connect_wait(client: Subject, server: SocketAddr) -> Observation {
    Observation::new(
        &CONNECT_WAIT,
        client,
        format!("waits for {server} to accept"),
    )
}
