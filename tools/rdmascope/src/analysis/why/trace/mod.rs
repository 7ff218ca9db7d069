// SPDX-License-Identifier: GPL-2.0

//! From a symptom back to its root cause, as far as the facts go.

mod completions;
mod connection;
mod inferred;
mod port;
mod receive;
mod setup;

use super::causes::{
    self, cannot_send, drops, fabric, limits, looks_idle, malformed, no_answer, path, slow,
    taken_away,
};
use super::finding::Chain;
use super::links::Links;
use super::symptom::{Stall, Symptom};
use crate::model::{Cq, QpState, QpView, ResponderFault, View};
use crate::world::progress::{growth, took_a_request};

/// Nothing, if the symptom turns out to be no fault.
pub fn explain<'a>(links: &Links<'a>, symptom: Symptom<'a>) -> Option<Chain<'a>> {
    Some(match symptom {
        Symptom::PortOutage(device, number) => port::outage(device, number)?,
        Symptom::Failed(qp) => connection::failure(links, qp)?,
        Symptom::InError(qp) => inferred::failure(links, qp),
        Symptom::Inferred(qp) => inferred::stall(links, qp)?,
        Symptom::OnPort(device, port) => inferred::on_port(links, device, port)?,
        Symptom::OnLink(port, event, count) => fabric::on_link(port, event, count).root(),
        Symptom::PcieBelowMaximum(device, pcie) => fabric::pcie_slow(device, pcie).root(),
        Symptom::PcieErrors(device, count) => fabric::pcie_errors(device, count).root(),
        Symptom::RoceV1(qp, v2) => path::roce_v1(qp, v2).root(),
        Symptom::SmallMtu(qp, largest) => {
            path::small_mtu(qp, links.peers.peer_of(qp), largest)?.root()
        }
        Symptom::Stalled(qp, stall) => stalled(links, qp, stall)?,
        Symptom::Refusing(receiver) => receive::lacking(links, receiver),
        Symptom::PeerMissing(qp, device) => match links.peers.intended_peer_of(qp) {
            Some(intended) => no_answer::misaddressed(qp, intended)?.root(),
            None => looks_idle::peer_gone(qp, device).root(),
        },
        Symptom::Overrun(cq) => completions::overrun(cq, flush_into(links, cq))?,
        Symptom::Full(cq) | Symptom::Overtaken(cq) => completions::blocked(links, cq)?,
        Symptom::Unattended(first) => completions::unattended(links, &first)?,
        Symptom::Missed(qp) => completions::missed(links, qp),
        Symptom::Damaged(subject, evidence) => malformed::ring(subject, evidence).root(),
        Symptom::Unaccepted {
            device,
            request,
            listener,
        } => {
            let root = looks_idle::not_accepted(device, listener, request)?.root();
            match links.other_end_of(request) {
                Some((client, _)) => {
                    looks_idle::connect_wait(client, request.source?).because(Some(root))
                }
                None => root,
            }
        }
        Symptom::Connecting { device, id, setup } => {
            setup::connecting(links, device, id, setup)?.root()
        }
        Symptom::Unconnected(qp, age) => {
            causes::setup::unconnected(qp, age, links.owners.of_qp(qp).datagrams_sent).root()
        }
        Symptom::Slow(qp, pace) => slow::of(qp, links.peers.peer_of(qp), pace).root(),
        Symptom::Dropping { qp, reason, lately } => drops::of(qp, reason, lately)?.root(),
        Symptom::GidGone(qp) => taken_away::gid_stale(qp)?.root(),
        Symptom::UsedUnmapped(qp, used) => taken_away::unmapped(qp, used).root(),
        Symptom::NearLimit(subject, near) => limits::near(subject, &near)?.root(),
    })
}

fn stalled<'a>(links: &Links<'a>, qp: QpView<'a>, stall: Stall) -> Option<Chain<'a>> {
    let chain = match stall {
        Stall::NotInRts => cannot_send::not_rts(qp).root(),
        Stall::WaitingOutRnr => receive::awaited_by(links, qp)?,
        Stall::Unanswered => {
            let length = qp
                .now
                .requester
                .oldest
                .as_ref()
                .and_then(|oldest| oldest.length);
            let cause = connection::silence(links, qp, length);
            if cause.is_none() && waits_for_a_cpu(links, qp) {
                return None;
            }
            connection::on_the_way(links, qp, no_answer::unanswered(qp), cause)
        }
        Stall::AtReadLimit => cannot_send::may_not_read(qp).root(),
        Stall::NeverStarted => cannot_send::not_started(qp).root(),
    };
    Some(
        match qp.now.requester.waits.is_some_and(|waits| waits.fence) {
            true => cannot_send::fence(qp).because(Some(chain)),
            false => chain,
        },
    )
}

/// Whether the answer may only be late. An overloaded host times out too.
fn waits_for_a_cpu<'a>(links: &Links<'a>, qp: QpView<'a>) -> bool {
    let requester = &qp.now.requester;
    let sending = requester.running == Some(true) || requester.transmitting == Some(true);
    let answering = |peer: QpView| took_a_request(peer) || peer.now.responder.busy == Some(true);
    requester.responses_queued == Some(true)
        || (sending && growth(qp, |facts| facts.requester.timeouts) == Some(0))
        || links.peers.peer_of(qp).is_some_and(answering)
}

/// A QP that fails for another reason flushes all its work into the CQ at once.
fn flush_into<'a>(links: &Links<'a>, cq: View<'a, Cq>) -> Option<Chain<'a>> {
    let failed_otherwise = |qp: QpView| {
        let fault = qp.now.first_error.as_ref().and_then(|error| error.fault);
        qp.state() == QpState::Err && fault != Some(ResponderFault::CqOverflow)
    };
    if !links.users_of(cq).all(failed_otherwise) {
        return None;
    }
    links
        .users_of(cq)
        .find_map(|qp| connection::failure(links, qp))
}
