// SPDX-License-Identifier: GPL-2.0

//! Findings that share a cause and an owner or a peer, and so are probably one problem.

use std::collections::HashMap;
use std::net::IpAddr;

use serde::Serialize;

use super::finding::Finding;
use crate::model::{Certainty, Owner};
use crate::rules::base::{Cause, Observation};
use crate::text::thousands;
use crate::world::subject::OwnerKey;

#[derive(Serialize)]
pub struct Group {
    #[serde(flatten)]
    pub cause: &'static Cause,
    /// All of them in a sentence.
    pub summary: String,
    /// The certainty of the least certain.
    pub certainty: Certainty,
    /// Their host, if they have one in common.
    pub host: Option<String>,
    /// Their owner, if they have one in common.
    pub owner: Option<Owner>,
    /// The address of their peer, if they have one in common.
    pub peer: Option<IpAddr>,
    /// Their positions among the findings, in order.
    pub findings: Vec<usize>,
}

#[derive(PartialEq, Eq, Hash)]
enum Bond {
    Peer(IpAddr),
    Owner(OwnerKey),
}

fn peer(root: &Observation) -> Option<IpAddr> {
    root.subject.sampled()?.peer()
}

/// Each finding joins the larger of two groups: those with its owner, and those with its peer.
pub fn find(findings: &[Finding]) -> Vec<Group> {
    let keys = |Finding { root, .. }: &Finding| {
        let (cause, kind) = (root.cause.id, root.subject.object_kind());
        let bonds = [
            peer(root).map(Bond::Peer),
            root.subject.owner_key().map(Bond::Owner),
        ];
        bonds
            .into_iter()
            .filter_map(move |bond| Some((cause, kind?, bond?)))
    };
    let mut sizes = HashMap::<_, usize>::new();
    for key in findings.iter().flat_map(keys) {
        *sizes.entry(key).or_default() += 1;
    }
    let mut members = HashMap::<_, Vec<_>>::new();
    for (position, finding) in findings.iter().enumerate() {
        if let Some(key) = keys(finding).max_by_key(|key| sizes[key]) {
            members.entry(key).or_default().push(position);
        }
    }
    let mut members = Vec::from_iter(members.into_values().filter(|group| group.len() > 1));
    members.sort_unstable();
    members
        .into_iter()
        .filter_map(|group| describe(findings, group))
        .collect()
}

fn describe(all: &[Finding], findings: Vec<usize>) -> Option<Group> {
    let roots = || findings.iter().map(|&position| &all[position].root);
    let first = roots().next()?;
    let (cause, named, owner) = (
        first.cause,
        first.subject.named(),
        first.subject.owner_key(),
    );
    let one_host = roots().all(|it| it.subject.host() == named.host);
    let one_owner = roots().all(|it| it.subject.owner_key() == owner);
    let peer = peer(first).filter(|&address| roots().all(|it| peer(it) == Some(address)));

    let mut summary = format!(
        "{} {}s",
        thousands(findings.len()),
        first.subject.object_kind()?
    );
    let owner = first.subject.owner_text().filter(|_| one_owner);
    summary.extend(owner.map(|owner| format!(" of {owner}")));
    let host = first
        .subject
        .sampled()
        .and_then(|it| it.host_among_several());
    summary.extend(host.filter(|_| one_host).map(|host| format!(" on {host}")));
    summary += &format!(" {}", cause.of_many);
    summary.extend(peer.map(|peer| format!("{} {peer}", cause.before_peer)));
    Some(Group {
        cause,
        summary,
        certainty: roots().map(|it| it.certainty).min()?,
        host: one_host.then_some(named.host),
        owner: named.owner.filter(|_| one_owner),
        peer,
        findings,
    })
}
