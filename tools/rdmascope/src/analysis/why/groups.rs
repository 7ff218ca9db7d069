// SPDX-License-Identifier: GPL-2.0

//! Findings that share a cause and an owner or a peer, and so are probably one problem.

use std::collections::HashMap;
use std::net::IpAddr;

use serde::Serialize;

use super::{causes, Cause, Certainty, Finding, SubjectKind};
use crate::model::{Incident, ObjectKind, Owner, Statement};
use crate::text::thousands;

/// Two or more findings.
#[derive(Serialize)]
pub struct Group<'a> {
    /// Their cause.
    #[serde(flatten)]
    pub cause: &'static Cause,
    /// All of them in a sentence.
    pub summary: String,
    /// That of the least certain.
    pub certainty: Certainty,
    /// Their host, if they have one in common.
    pub host: Option<&'a str>,
    /// Their owner, likewise.
    pub owner: Option<&'a Owner>,
    /// The address of their peer, likewise.
    pub peer: Option<IpAddr>,
    /// Their positions among the findings, in order.
    pub findings: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Bond<'a> {
    Peer(IpAddr),
    /// A host's name and boot, and an owner on it.
    Owner(&'a str, Option<&'a str>, &'a Owner),
}

type Key<'a> = (&'static str, SubjectKind, Bond<'a>);

fn owner_bond<'a>(finding: &Finding<'a>) -> Option<Bond<'a>> {
    let subject = &finding.root.subject;
    let boot = subject.device.snapshot.host.boot_id.as_deref();
    Some(Bond::Owner(subject.host(), boot, subject.owner?))
}

fn keys<'a>(finding: &Finding<'a>) -> impl Iterator<Item = Key<'a>> {
    let (cause, subject) = (finding.root.cause, finding.root.subject);
    let bonds = subject
        .peer()
        .map(Bond::Peer)
        .into_iter()
        .chain(owner_bond(finding));
    bonds.map(move |bond| (cause.id, subject.kind, bond))
}

/// Each finding joins the larger of two groups: those with its owner, and those with its peer.
pub(super) fn find<'a>(findings: &[Finding<'a>]) -> Vec<Group<'a>> {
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
    let mut members: Vec<_> = members
        .into_values()
        .filter(|group| group.len() > 1)
        .collect();
    members.sort_unstable();
    members
        .into_iter()
        .map(|group| describe(findings, group))
        .collect()
}

/// Incidents of one cause, on objects of one kind and one process.
pub(super) fn of_incidents(incidents: &[Incident]) -> Vec<Group<'_>> {
    let mut members = HashMap::<_, Vec<_>>::new();
    for (position, Incident { root, .. }) in incidents.iter().enumerate() {
        if let Some(process) = &root.subject.process {
            let key = (
                &root.cause,
                &root.subject.kind,
                &root.subject.host,
                process.key(),
            );
            members.entry(key).or_default().push(position);
        }
    }
    let mut members = Vec::from_iter(members.into_values().filter(|group| group.len() > 1));
    members.sort_unstable();
    let group = |findings: Vec<usize>| {
        let Statement { cause, subject, .. } = &incidents[findings[0]].root;
        let cause = causes::with_recorded().find(|it| it.id == cause)?;
        let kind = ObjectKind::ALL
            .into_iter()
            .find(|it| it.name() == subject.kind)?;
        let (count, owner) = (thousands(findings.len()), subject.owner_text()?);
        Some(Group {
            cause,
            summary: format!("{count} {kind}s of {owner} {}", cause.of_many),
            certainty: findings
                .iter()
                .map(|&at| incidents[at].root.certainty)
                .min()?,
            host: Some(&subject.host),
            owner: subject.owner.as_ref(),
            peer: None,
            findings,
        })
    };
    members.into_iter().filter_map(group).collect()
}

fn describe<'a>(all: &[Finding<'a>], findings: Vec<usize>) -> Group<'a> {
    let members = || findings.iter().map(|&position| &all[position]);
    let first = &all[findings[0]];
    let (cause, subject) = (first.root.cause, first.root.subject);
    let one_host = members().all(|it| it.root.subject.host() == subject.host());
    let one_owner = members().all(|it| owner_bond(it) == owner_bond(first));
    let peer = subject
        .peer()
        .filter(|&peer| members().all(|it| it.root.subject.peer() == Some(peer)));

    let mut summary = format!("{} {}s", thousands(findings.len()), subject.kind);
    summary.extend(
        subject
            .owner_text()
            .filter(|_| one_owner)
            .map(|owner| format!(" of {owner}")),
    );
    let host = subject.host_among_several().filter(|_| one_host);
    summary.extend(host.map(|host| format!(" on {host}")));
    summary += &format!(" {}", cause.of_many);
    summary.extend(peer.map(|peer| format!("{} {peer}", cause.before_peer)));
    Group {
        cause,
        summary,
        certainty: members()
            .map(|it| it.root.certainty)
            .fold(Certainty::Certain, Ord::min),
        host: one_host.then_some(subject.host()),
        owner: subject.owner.filter(|_| one_owner),
        peer,
        findings,
    }
}
