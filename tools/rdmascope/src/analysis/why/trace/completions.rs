// SPDX-License-Identifier: GPL-2.0

//! From a CQ that is full or unattended to what its owner did.

use crate::analysis::why::causes::{completions, polling};
use crate::analysis::why::evidence::{Destination, OfOwner};
use crate::analysis::why::finding::{Chain, Observation};
use crate::analysis::why::links::Links;
use crate::analysis::why::owners::Standing;
use crate::model::{Cq, Qp, QpView, View};
use crate::world::polling::{Neglect, Unattended};

pub fn overrun<'a>(cq: View<'a, Cq>, flush: Option<Chain<'a>>) -> Option<Chain<'a>> {
    let overtaken = completions::overtaken(cq).map(Observation::root);
    Some(completions::overrun(cq)?.because(overtaken.or(flush)))
}

/// Why nothing is taken from `cq`, if that is a finding.
pub fn blocked<'a>(links: &Links<'a>, cq: View<'a, Cq>) -> Option<Chain<'a>> {
    let cause = completions::overtaken(cq).or_else(|| {
        let first = links
            .owners
            .of(cq.device, &cq.object.owner)
            .unattended
            .first()?;
        let explains = match first.neglect {
            Neglect::Halted => true,
            Neglect::MissedWakeup => first.cq.is(cq),
            Neglect::Elsewhere | Neglect::Unclear => false,
        };
        explains.then(|| of_owner(links, first))
    });
    let cause = cause.map(Observation::root);
    match completions::full(cq) {
        Some(full) => Some(full.because(cause)),
        None => cause,
    }
}

fn of_owner<'a>(links: &Links<'a>, first: &Unattended<'a>) -> Observation<'a> {
    let (cq, device) = (first.cq, first.cq.device);
    let receiver = cq
        .now
        .completions
        .receiving_qpn
        .and_then(|qpn| device.find::<Qp>(qpn));
    let sender = receiver
        .filter(|qp| qp.destination().is_some())
        .map(|qp| OfOwner::SentBy(Destination::of(qp), links.peers.peer_of(qp).map(Into::into)));
    polling::unattended(first, links.owners.of(device, &cq.object.owner), sender)
}

pub fn unattended<'a>(links: &Links<'a>, first: &Unattended<'a>) -> Option<Chain<'a>> {
    // What such a ring says of its depth means nothing.
    let queue = &first.cq.now.queue;
    if completions::overtaken(first.cq).is_some() || queue.header_damaged == Some(true) {
        return None;
    }
    let standing = links.owners.of(first.cq.device, &first.cq.object.owner);
    Some(with_waiters(links, standing, of_owner(links, first)))
}

/// For the halted owner of `qp`, which has no completions waiting.
pub fn missed<'a>(links: &Links<'a>, qp: QpView<'a>) -> Chain<'a> {
    let standing = links.owners.of_qp(qp);
    with_waiters(links, standing, polling::missed(qp, standing))
}

fn with_waiters<'a>(
    links: &Links<'a>,
    standing: &Standing<'a>,
    root: Observation<'a>,
) -> Chain<'a> {
    standing.waiting.iter().fold(root.root(), |chain, &peer| {
        polling::peer_waits(peer, links.owners.of_qp(peer)).because(Some(chain))
    })
}
