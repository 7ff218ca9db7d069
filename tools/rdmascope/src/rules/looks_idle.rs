// SPDX-License-Identifier: GPL-2.0

//! Programs that wait with nothing outstanding, for something that will not come.

use super::base::*;
use crate::model::*;
use crate::world::peers::Target;

family! {
    "looks-idle": examine;

    /// A connected QP has nothing to send, and its peer on the same host does not exist in either
    /// sample. It is let pass if rdma_cm has ended the connection, or if it has no receive posted
    /// and its owner does not wait for anything.
    IDLE_PEER_GONE = Finding("idle-peer-gone", "are connected to QPs that are gone",
        before_peer: " from", needs: &[Check::PEERS], tags: &[Tag::MayPass, Tag::Silence],
        scenarios: &["idle-peer-gone"]);

    /// An rdma_cm listener has had a connection request through both samples, and has not accepted
    /// it. A request that was rejected, but whose id was never destroyed, looks the same, so it is
    /// only likely.
    NOT_ACCEPTED = Finding("not-accepted", "listen, and are not accepting",
        scenarios: &["not-accepted"],
        tags: &[Tag::MayPass]);

    /// An rdma_cm client waits for a listener to accept it. Always a consequence, of
    /// `not-accepted`.
    CONNECT_WAIT = Finding("connect-wait", "wait to be accepted");
}
fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => cx.check(Check::PEERS, qp, check(cx, qp)),
        Part::CmId(device, id) => cx.check(
            Check::LISTENERS,
            Entity::object(device, id),
            Ok(not_accepted(cx, device, id)),
        ),
        _ => {}
    }
}

fn check<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
    let connected = matches!(qp.object.qp_type, QpType::Rc | QpType::Uc)
        && matches!(qp.state(), QpState::Rtr | QpState::Rts);
    if !connected {
        return Ok(None);
    }
    qp.destination().ok_or(Fact::PeerAddress)?;
    let idle = match qp.shows_its_queues() {
        true => qp.now.send_queue.depth().ok_or(Fact::QueueContents)? == 0,
        false => cx.inference.of_qp(qp).is_none(),
    };
    let receives = qp
        .srq()
        .map_or(&qp.now.receive_queue, |srq| &srq.now.queue)
        .depth();
    // Its owner may be at other work, and tidy up later.
    let is_finished =
        cx.is_disconnected(qp) || (receives == Some(0) && !cx.owners.of_qp(qp).expects_something());
    match cx.peers.target_of(qp) {
        // Only within one snapshot: another may be older than the peer, and nothing here is stuck.
        Target::Missing(device)
            if idle
                && !qp.now.path.is_presumed
                && qp.steady().is_some()
                && device.was_read_with(qp.device) =>
        {
            Ok(cx
                .ask(Question::Misaddressed(qp))
                .or_else(|| (!is_finished).then(|| peer_gone(qp, device))))
        }
        _ => Ok(None),
    }
}

fn peer_gone<'a>(qp: QpView<'a>, peers_device: &'a DeviceView<'a>) -> Observation<'a> {
    Observation::new(&IDLE_PEER_GONE, qp, "is connected to a QP that is gone")
        .with(no_such_qp(qp, peers_device))
        .with_if(
            qp.shows_its_queues(),
            say!("it has nothing to send, so no timeout will ever tell its owner"),
        )
        .remedy(
            "find out why the peer exited; to notice it in future, handle rdma_cm's \
             DISCONNECTED event or send keep-alives",
        )
}

/// A request makes an id in CONNECT, which gets its QPN when the listener accepts.
fn is_unaccepted(id: &CmId) -> bool {
    id.state == CmState::Connect && id.qpn.is_none()
}

fn not_accepted<'a>(
    cx: &Inquiry<'a>,
    device: &'a DeviceView<'a>,
    request: &'a CmId,
) -> Option<Observation<'a>> {
    if !is_unaccepted(request) || !device.earlier(request).is_some_and(is_unaccepted) {
        return None;
    }
    let (local, from) = (request.source?, request.destination?);
    let listener = Entity::object(device, cx.listener_at(device, request.port_space, local)?);
    let predicate = say!("listens on {local}, and is not accepting");
    let root = Observation::new(&NOT_ACCEPTED, listener, predicate)
        .only_likely_if(true)
        .with(say!(
            "the request from {from} has waited for at least {}",
            seconds(device.interval())
        ))
        .remedy("make the owner read its event channel, and call rdma_accept or rdma_reject");
    Some(match cx.other_end_of(request) {
        Some((client, _)) => {
            Observation::new(&CONNECT_WAIT, client, say!("waits for {local} to accept"))
                .because(root)
        }
        None => root,
    })
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::scene::*;

    #[test]
    fn a_peer_is_gone_only_if_the_kernel_lists_every_qp() {
        let orphaned = |lists_every_qp| {
            let quirks = Quirks {
                lists_every_qp,
                ..Quirks::NONE
            };
            when_with(quirks, &OwnerFilter::default(), |s| {
                (s.a.qp.path.remote_qpn, s.b.qp.state) = (Some(7), Some(QpState::Reset));
                s.b.qp.path = Path::default();
            })
        };
        orphaned(true).is(&["idle-peer-gone 5"]);
        orphaned(false).is(&[]);
    }

    #[test]
    fn a_qp_with_no_receive_has_finished_unless_its_owner_spins() {
        let with = |spins: bool| {
            let quirks = Quirks {
                lists_every_qp: true,
                ..Quirks::NONE
            };
            when_with(quirks, &OwnerFilter::default(), |s| {
                (s.a.qp.path.remote_qpn, s.b.qp.state) = (Some(7), Some(QpState::Reset));
                (s.a.qp.receive_queue, s.b.qp.path) = (queue(0), Path::default());
                spins.then(|| s.spin());
            })
        };
        with(false).healthy();
        with(true).is(&["idle-peer-gone 5"]);
    }
}
