// SPDX-License-Identifier: GPL-2.0

//! Programs that wait with nothing outstanding, for something that will not come.

use std::collections::HashMap;
use std::net::SocketAddr;

use super::answer;
use crate::model::{CmId, CmState};
use crate::why::end::End;
use crate::why::finding::Chain;
use crate::why::pairing::Target;
use crate::why::scene::{Scene, Site};
use crate::why::{Cause, Observation, SubjectKind};
use crate::wire::QpState;

/// Only within one snapshot: another may be older than the peer, and nothing here is stuck.
pub(super) fn peer_gone(scene: &Scene, end: &End) -> Option<Chain> {
    let connected = matches!(end.state(), QpState::RTR | QpState::RTS);
    if !connected || end.before.is_none() || end.now.sq.ring.depth > 0 {
        return None;
    }
    let Target::Missing(site) = scene.target_of(end) else {
        return None;
    };
    if !site.read_with(&end.site) {
        return None;
    }
    let observation = match scene.suitor_of(end) {
        Some(meant) => answer::misaddressed(end, meant)?,
        None => end
            .observe(Cause::IdlePeerGone, "is connected to a QP that is gone")
            .fact(answer::absence(end, &site))
            .fact("it has nothing to send, so no timeout will ever tell its owner")
            .remedy(
                "find out why the peer exited; to notice it in future, handle rdma_cm's \
                 DISCONNECTED event or send keep-alives",
            ),
    };
    Some(observation.root())
}

/// A request makes an id in CONNECT, which gets its QPN when the listener accepts.
fn unaccepted(id: &CmId) -> bool {
    id.state == CmState::Connect && id.qpn.is_none()
}

pub(super) fn not_accepted(scene: &Scene, site: &Site) -> Vec<Chain> {
    let ids = || site.now.cm_ids.iter();
    let requests: Vec<&CmId> = ids()
        .filter(|id| unaccepted(id) && site.earlier(*id).is_some_and(unaccepted))
        .collect();
    if requests.is_empty() {
        return Vec::new();
    }
    let listeners: Vec<&CmId> = ids().filter(|id| id.state == CmState::Listen).collect();
    let clients = clients(scene);

    let chain = |request: &CmId| {
        let (local, remote) = (request.source?, request.destination?);
        let listener = listeners.iter().find(|listener| {
            listener.port_space == request.port_space
                && listener.source.is_some_and(|bound| covers(bound, local))
        })?;
        let root = Observation::new(
            Cause::NotAccepted,
            site.subject_of(SubjectKind::Cm, *listener),
            format_args!("listens on {local}, and is not accepting"),
        )
        .fact(format!(
            "the request from {remote} has waited for at least {}",
            site.period()
        ))
        .remedy("make the owner read its event channel, and call rdma_accept or rdma_reject")
        .root();
        Some(match clients.get(&(remote, local)) {
            Some((site, client)) => Observation::new(
                Cause::ConnectWait,
                site.subject_of(SubjectKind::Cm, *client),
                format_args!("waits for {local} to accept"),
            )
            .because(Some(root)),
            None => root,
        })
    };
    requests.into_iter().filter_map(chain).collect()
}

fn covers(bound: SocketAddr, address: SocketAddr) -> bool {
    bound.port() == address.port() && (bound.ip().is_unspecified() || bound.ip() == address.ip())
}

/// The ids that are connecting or connected, by source and destination.
fn clients<'a>(scene: &Scene<'a>) -> HashMap<(SocketAddr, SocketAddr), (Site<'a>, &'a CmId)> {
    let sites = scene.sites.iter();
    sites
        .flat_map(|&site| site.now.cm_ids.iter().map(move |id| (site, id)))
        .filter(|(_, id)| id.state == CmState::Connect)
        .filter_map(|(site, id)| Some(((id.source?, id.destination?), (site, id))))
        .collect()
}
