// SPDX-License-Identifier: GPL-2.0

//! Which end of a connection went first, and whether the other suffered for it.

use std::net::Ipv6Addr;
use std::rc::Rc;

use super::connections::Connection;
use super::found::{self, Found, Key};
use super::links::{Links, Retries};
use super::{state, Life};
use crate::analysis::why::causes::{device, failed, looks_idle, no_answer, recorded, taken_away};
use crate::model::{Certainty, Ending, Incident, PortEvent, Statement};
use crate::text::span;

/// A sign that a QP suffered, from the plainest to the vaguest. Each has the time that it was seen.
pub enum Harm<'a> {
    /// A finding has it.
    Diagnosed(Key, u64),
    /// Its port counted a QP that ran out of retries, and it failed or its owner did.
    GaveUp(&'a Retries, u64),
    InError(u64),
    /// Its owner exited with an error.
    Exited(Ending, u64),
}

fn failed_exit(life: &Life, after: u64) -> Option<(u64, Ending)> {
    // A signal is how a scheduler ends the rest of a job, and tells nothing of this process.
    life.bad_end()
        .filter(|(at, ending)| *at > after && matches!(ending, Ending::Status(_)))
}

/// Whether a finding with this root may be all that was seen of a peer or a link that went.
fn is_of_silence(root: &Statement) -> bool {
    let causes = [
        &no_answer::PEER_DESTROYED,
        &no_answer::PEER_NOT_READY,
        &no_answer::NO_ANSWER,
        &no_answer::RETRIES_EXHAUSTED,
        &no_answer::REPLIES_LOST,
        &no_answer::TIMEOUT_ZERO,
        &looks_idle::IDLE_PEER_GONE,
        &device::GSI_ERROR,
        &taken_away::GID_REMOVED,
    ];
    causes.iter().any(|cause| cause.id == root.cause)
        || (root.cause == failed::QP_ERROR.id && root.certainty == Certainty::Likely)
}

/// How `it` suffered after the time `after`, unless something else is known to be why.
pub fn harm<'a>(it: &Connection, after: u64, links: &'a Links, found: &Found) -> Option<Harm<'a>> {
    let in_error = it.in_error.filter(|&at| at > after);
    let exit = failed_exit(&it.life, after);
    if found.is_empty() && in_error.is_none() && exit.is_none() {
        return None;
    }
    let named = it.named();
    if let Some((key, incident, at)) = found.of(&named) {
        return (at > after && is_of_silence(&incident.root)).then_some(Harm::Diagnosed(key, at));
    }
    let first_sign = in_error.or(exit.map(|exit| exit.0))?.min(it.until());
    let could_give_up = after.saturating_add(it.patience_ns);
    let counted = links.retries(&it.site, PortEvent::GaveUp, could_give_up, first_sign);
    match (
        counted.filter(|_| could_give_up <= first_sign),
        in_error,
        exit,
    ) {
        (Some(retries), ..) => Some(Harm::GaveUp(retries, first_sign.min(retries.to))),
        (None, Some(at), _) => Some(Harm::InError(at)),
        // It may have closed the QP long before it failed at something else.
        (None, None, Some((at, ending))) => {
            let is_prompt = at.saturating_sub(it.until()) < PROMPT_NS;
            (is_prompt && found.of_owner(&named).is_none()).then_some(Harm::Exited(ending, at))
        }
        (None, None, None) => None,
    }
}

/// A program that tears down because it has failed is gone within this time.
const PROMPT_NS: u64 = 5_000_000_000;

impl Harm<'_> {
    pub fn at(&self) -> u64 {
        match *self {
            Self::Diagnosed(_, at)
            | Self::GaveUp(_, at)
            | Self::InError(at)
            | Self::Exited(_, at) => at,
        }
    }

    /// Takes it out of `found`, if it is there.
    pub fn into_incident(self, it: &Connection, found: &mut Found) -> Incident {
        let at = self.at();
        let (cause, predicate, evidence) = match self {
            Self::Diagnosed(key, _) => match found.remove(&key) {
                Some(incident) => return incident,
                None => (&no_answer::NO_ANSWER, "got no answer".into(), None),
            },
            Self::GaveUp(counted, _) => (
                &no_answer::RETRIES_EXHAUSTED,
                "ran out of retries".into(),
                Some(counted.evidence()),
            ),
            Self::InError(_) => (
                &failed::QP_ERROR,
                "was in error".into(),
                Some("a sample found it in ERR, and its owner had not put it there".into()),
            ),
            Self::Exited(ending, _) => (
                &no_answer::NO_ANSWER,
                format!("was cut off, and its owner {ending}"),
                None,
            ),
        };
        let said_already = predicate.contains("its owner");
        let sequel = super::sequel(&it.life, at).filter(|_| !said_already);
        Incident::from(Statement {
            evidence: evidence.into_iter().chain(sequel).collect(),
            certainty: Certainty::Likely,
            ..state(cause, it.named(), &predicate, at)
        })
    }
}

type Ends = (Option<Ipv6Addr>, u32, Option<Ipv6Addr>, u32);

fn ends(it: &Connection) -> Ends {
    (it.sgid, it.qpn, it.dgid, it.peer_qpn)
}

/// The other end of `it`, among `sorted`: of those that point back, the one made nearest in time.
fn partner<'a>(sorted: &[&'a Connection], it: &Connection) -> Option<&'a Connection> {
    let wanted = (it.dgid, it.peer_qpn, it.sgid, it.qpn);
    let next = sorted.partition_point(|other| (ends(other), other.made) < (wanted, it.made));
    let near = sorted
        .iter()
        .take(next + 1)
        .skip(next.saturating_sub(1))
        .copied();
    near.filter(|other| ends(other) == wanted && !std::ptr::eq(*other, it))
        .min_by_key(|other| other.made.abs_diff(it.made))
}

/// Says of each process that left a connection first that it did, if the other end suffered.
pub fn blame(connections: &[Connection], links: &Links, since_ns: u64, found: &mut Found) {
    let mut sorted = Vec::from_iter(connections);
    sorted.sort_unstable_by_key(|it| (ends(it), it.made));
    for survivor in connections {
        let Some(peer) = partner(&sorted, survivor) else {
            continue;
        };
        let Some((went, ending)) = peer.end.filter(|it| it.0 < survivor.until()) else {
            continue;
        };
        // A program that fails often tears down first.
        let soon =
            |&(at, _): &(u64, Ending)| at.abs_diff(went) < PROMPT_NS && at < survivor.until();
        let ending = ending.or(peer.life.bad_end().filter(soon).map(|it| it.1));
        let death = ending.filter(|&it| it != Ending::Status(0));
        let harm = harm(survivor, went, links, found).filter(|harm| match harm {
            _ if harm.at() < since_ns || Rc::ptr_eq(&peer.life, &survivor.life) => false,
            Harm::Diagnosed(..) | Harm::GaveUp(..) => true,
            Harm::InError(_) | Harm::Exited(..) => death.is_some(),
        });
        if let Some(harm) = harm {
            went_first(peer, went, ending, survivor, harm, found);
        }
    }
}

fn went_first(
    peer: &Connection,
    went: u64,
    ending: Option<Ending>,
    survivor: &Connection,
    harm: Harm,
    found: &mut Found,
) {
    let (cause, remedy) = match ending {
        None | Some(Ending::Status(0)) => (
            &recorded::PEER_CLOSED_FIRST,
            "have both ends finish before either closes, as with a last message or a barrier",
        ),
        Some(Ending::Signal(9)) => (
            &recorded::PEER_DIED,
            "find out what killed it: the OOM killer (dmesg), a scheduler's limit, or a person",
        ),
        Some(_) => (
            &recorded::PEER_DIED,
            "read its log: its peer's error only follows from that",
        ),
    };
    // Without GIDs, QPs of other hosts may have the same two numbers.
    let is_sure_pair = survivor.dgid.is_some() || survivor.site.host == peer.site.host;
    let was_diagnosed = matches!(harm, Harm::Diagnosed(..));
    let certainty = match was_diagnosed && is_sure_pair {
        true => Certainty::Certain,
        false => Certainty::Likely,
    };
    let gap = span(harm.at().saturating_sub(went));
    let later = harm.into_incident(survivor, found);
    let gave_up = later
        .statements()
        .any(|it| it.cause == no_answer::RETRIES_EXHAUSTED.id);
    let is_stuck = later.statements().all(|it| it.cause != failed::QP_ERROR.id);
    let went_how = ending.map_or(format!("closed QP {}", peer.qpn), |it| it.to_string());
    let predicate = match (gave_up, was_diagnosed && is_stuck) {
        (true, _) => format!("{went_how} at most {gap} before its peer's retries ran out"),
        (_, true) => format!("{went_how} {gap} before its peer was found waiting for it"),
        _ => format!("{went_how} at most {gap} before its peer failed"),
    };
    let (own, other) = (peer.named(), survivor.named());
    let root = Statement {
        evidence: vec![format!(
            "its {} was connected to {} of {}",
            own.text,
            other.text,
            survivor.life.process.describe()
        )],
        remedy: Some(remedy.into()),
        certainty,
        ..state(cause, peer.site.process(&peer.life), &predicate, went)
    };
    // What made the peer go is the thing to put right.
    let reason = found
        .of_owner(&own)
        .filter(|it| it.2 <= went)
        .map(|it| it.0);
    let key = reason.clone().unwrap_or_else(|| found::key(&root));
    match reason {
        Some(_) => found.attach(&key, root.into()),
        None => found.ensure(root),
    }
    found.attach(&key, later);
}
