// SPDX-License-Identifier: GPL-2.0

//! Connections that were set up to do less than their port can.

use crate::analysis::why::evidence::{Evidence, OfFabric};
use crate::analysis::why::{Cause, Observation};
use crate::model::{Gid, QpView};

pub const ROCE_V1: Cause = Cause {
    id: "roce-v1",
    family: "path",
    of_many: "send from a RoCE v1 GID",
    before_peer: " to",
    explanation:
        "A QP sends from a RoCE v1 GID, and its port has the same address for v2. No router \
        forwards v1, and ECN does not act on it. GID index 0 is usually such a one.",
    scenarios: &[],
};

pub const SMALL_MTU: Cause = Cause {
    id: "small-mtu",
    family: "path",
    of_many: "have a smaller path MTU than they could",
    before_peer: " to",
    explanation:
        "A RoCE QP's path MTU is below its port's. It is only likely unless the peer is in \
        view, since the peer's port may allow no more. The kernel does not tell the MTU of \
        an InfiniBand port.",
    scenarios: &[],
};

pub fn roce_v1<'a>(qp: QpView<'a>, v2: &'a Gid) -> Observation<'a> {
    let versions = |own| Evidence::Fabric(OfFabric::GidVersions { own, v2 });
    Observation::new(
        &ROCE_V1,
        qp,
        "sends from a RoCE v1 GID, which is not routed",
    )
    .with(qp.now.path.source_index.map(versions))
    .remedy(format!(
        "connect both ends from a v2 GID: here that is index {}",
        v2.index
    ))
}

pub fn small_mtu<'a>(
    qp: QpView<'a>,
    peer: Option<QpView>,
    largest: u32,
) -> Option<Observation<'a>> {
    let path = &qp.now.path;
    let predicate = format!("has a path MTU of {}, and could have {largest}", path.mtu?);
    let observation = Observation::new(&SMALL_MTU, qp, predicate)
        .only_likely_if(peer.is_none_or(|peer| peer.now.path.port_mtu.is_none()))
        .with(Evidence::Fabric(OfFabric::PortMtu(path.port_mtu?)))
        .remedy("connect with the smaller of the two ports' active MTUs, if the switches allow it");
    Some(observation)
}
