// SPDX-License-Identifier: GPL-2.0

//! Processes that had connections and exited with an error, where neither a peer nor a link is why.

use super::connections::Connection;
use super::found::Found;
use super::links::Links;
use super::peers::{harm, Harm};
use super::{sequel, state};
use crate::analysis::why::causes::{failed, recorded};
use crate::model::{Certainty, PortEvent, Statement};

pub fn blame(connections: &[Connection], links: &Links, since_ns: u64, found: &mut Found) {
    for it in connections.iter().filter(|it| it.life.bad_end().is_some()) {
        let harm = harm(it, it.made, links, found).filter(|harm| harm.at() >= since_ns);
        let Some(harm) = harm.filter(|_| found.of_owner(&it.named()).is_none()) else {
            continue;
        };
        let (at, until) = (harm.at(), it.until());
        let on_rnr = links.retries(&it.site, PortEvent::GaveUpOnRnr, it.made, until);
        match (harm, on_rnr) {
            (harm @ Harm::GaveUp(..), _) => {
                let mut incident = harm.into_incident(it, found);
                let peer = it.dgid.map(|gid| format!(" at {}", gid.to_canonical()));
                let peer = format!(
                    "it was connected to QP {}{}",
                    it.peer_qpn,
                    peer.unwrap_or_default()
                );
                incident.root.evidence.push(peer);
                let remedy = "see what became of that peer: add its host's history with --history";
                incident.root.remedy = Some(remedy.into());
                found.add(incident);
            }
            (_, Some(counted)) => {
                let predicate = "ran out of RNR retries: its peer had no receive posted";
                let evidence = [counted.evidence()].into_iter().chain(sequel(&it.life, at));
                found.ensure(Statement {
                    evidence: evidence.collect(),
                    remedy: Some("post receives before the peer sends, or raise rnr_retry".into()),
                    certainty: Certainty::Likely,
                    ..state(&failed::QP_ERROR, it.named(), predicate, at.min(until))
                });
            }
            (Harm::Exited(ending, _), None) => {
                let predicate = format!("{ending}, and nothing that was recorded says why");
                let mut root = state(
                    &recorded::FAILED_EXIT,
                    it.site.process(&it.life),
                    &predicate,
                    at,
                );
                root.evidence.push(
                    "it had connections, and a work request that fails leaves no event".into(),
                );
                root.remedy = Some(
                    "look in its log for the first completion that is not a flush error".into(),
                );
                found.warn(root.into());
            }
            _ => {}
        }
    }
}
