// SPDX-License-Identifier: GPL-2.0

//! Connections that work, and were set up to do less than their port can.

use crate::analysis::why::links::Links;
use crate::analysis::why::symptom::{Answer, Symptom};
use crate::model::{Gid, QpView};

/// Nothing, unless `qp` is connected over RoCE and the type of its GID is known.
pub fn check_gid(qp: QpView) -> Option<Answer> {
    let port = qp
        .port()
        .filter(|port| port.lid.is_none() && qp.is_connected())?;
    let own = port.gid(qp.now.path.source_index?)?;
    // A card that has only v1 leaves no choice.
    let is_v2 = |gid: &&Gid| gid.address == own.address && gid.is_roce_v2() == Some(true);
    let better = match own.is_roce_v2()? {
        true => None,
        false => port.gids.iter().find(is_v2),
    };
    Some(Ok(better.map(|gid| Symptom::RoceV1(qp, gid))))
}

/// Nothing, unless `qp` is connected and its port's MTU is known.
pub fn check_mtu<'a>(links: &Links<'a>, qp: QpView<'a>) -> Option<Answer<'a>> {
    let path = &qp.now.path;
    let (mtu, own) = path.mtu.zip(path.port_mtu).filter(|_| qp.is_connected())?;
    let peers = links
        .peers
        .peer_of(qp)
        .and_then(|peer| peer.now.path.port_mtu);
    let largest = peers.map_or(own, |peers| peers.min(own));
    Some(Ok((mtu < largest).then_some(Symptom::SmallMtu(qp, largest))))
}
