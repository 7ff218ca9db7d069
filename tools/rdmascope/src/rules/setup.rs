// SPDX-License-Identifier: GPL-2.0

//! Connections whose set-up has failed, or has got no further since the first sample.

use std::net::SocketAddr;
use std::time::Duration;

use super::base::*;
use crate::model::*;
use crate::text::{errno, plural};
use crate::world::handshake::{was_rejected, Phase};
use crate::world::timeline::FailedConnect;

family! {
    "setup": examine;

    /// An rdma_cm id asked for a connection, and its QP is in ERR without having had a peer, which
    /// is how librdmacm leaves a rejected one. It is certain if the address is in view and nothing
    /// listens on the port. An attempt is let pass once its owner has a connection to the same
    /// address and port.
    REJECTED = Finding("rejected", "were rejected", before_peer: " by",
        tags: &[Tag::MayPass]);

    /// rdma_cm found no route or no neighbour for an id's destination. The kernel lists such an id
    /// only if it was given a source address.
    UNRESOLVED = Finding("address-unresolved", "could not resolve an address");

    /// An rdma_cm id has waited through both samples for an address to resolve, or for an answer to
    /// its request. One that has given up with UNREACHABLE looks the same.
    CONNECTING = Warning("connecting", "are still connecting", before_peer: " to",
        tags: &[Tag::Precursor]);

    /// An RC or UC QP has been in INIT for ten seconds or more. It is let pass if its owner listens
    /// with rdma_cm, waits in `accept`, or has connections of its own, unless those stand still
    /// while it waits for an answer to datagrams. It may still be a spare, so it is only likely.
    UNCONNECTED = Warning("unconnected", "have long been in INIT, and wait for a peer's address",
        before_peer: " at", tags: &[Tag::Precursor]);

    /// rdma_cm gave up on a connection with UNREACHABLE or CONNECT_ERROR, and the process made none
    /// to that address later.
    UNREACHABLE = Recorded("unreachable", "got no answer to a request for a connection");
}

/// The ranks of a job start some seconds apart, and the first wait in INIT for the last.
const PATIENCE: Duration = Duration::from_secs(10);
const REJECTED_BY_PROGRAM: i32 = 28;
const CHECK_ADDRESS: &str = "check the address, and that its host is up and on this network \
    (`ip route get`, `ip neigh`)";
const START_THE_SERVER: &str = "start the server first, and check its address and port";

fn examine<'a>(cx: &Inquiry<'a>, part: Part<'_, 'a>) {
    match part {
        Part::Qp(qp) => cx.check(Check::SETUP, qp, check_qp(cx, qp)),
        Part::CmId(device, id) => cx.check(
            Check::SETUP,
            Entity::object(device, id),
            Ok(connecting(cx, device, id)),
        ),
        Part::Connect(it) if !has_crossed(it) => {
            let seen = failed_connect(it).because(cx.ask(Question::Unaddressed(it)));
            let on = &it.attempt.occurrence;
            let user = it
                .event
                .owner
                .as_ref()
                .map(|owner| on.site.kernel_user(owner, ""));
            let outage = user.and_then(|it| cx.finding_about(it));
            match outage.filter(|it| it.root.cause.is(Tag::Outage)) {
                Some(outage) => cx.revise(outage.root.because(seen.at(it.attempt.first_at))),
                None => cx.judge_attempt(&it.attempt, seen),
            }
        }
        _ => {}
    }
}

/// Checks a QP that its owner connects without rdma_cm.
fn check_qp<'a>(cx: &Inquiry<'a>, qp: QpView<'a>) -> Answer<'a> {
    let is_in_init = matches!(qp.object.qp_type, QpType::Rc | QpType::Uc)
        && qp.state() == QpState::Init
        && qp.steady().is_some()
        && cx.cm_id_of(qp).is_none();
    let sample = &qp.device.snapshot.sample;
    let Some(process) = sample.process(&qp.object.owner).filter(|_| is_in_init) else {
        return Ok(None);
    };
    let state = cx.owners.of_qp(qp);
    // Servers, and programs whose other connections work, keep QPs ready for peers to come.
    let is_spare = process.accepting
        || cx.listens(qp.device, &qp.object.owner)
        || (state.connections.is_some()
            && !(state.datagrams_sent > 0 && state.expects_something()));
    if is_spare {
        return Ok(None);
    }
    let since = qp.now.state_since_ns.ok_or(Fact::Age)?;
    let age = Duration::from_nanos(sample.time_ns.saturating_sub(since));
    Ok((age >= PATIENCE).then(|| unconnected(qp, age, state.datagrams_sent)))
}

fn unconnected(qp: QpView, age: Duration, datagrams: u64) -> Observation {
    let age = humantime::format_duration(Duration::from_secs(age.as_secs()));
    let predicate = say!("has been in INIT for {age}, and waits for its peer's address");
    let sent = say!(
        "its owner has sent {}, which is how some libraries exchange those",
        plural(datagrams, "datagram")
    );
    Observation::new(&UNCONNECTED, qp, predicate)
        .only_likely_if(true)
        .with(say!(
            "it was created and given a port; to go on to RTR it needs its peer's address, QPN and \
             PSN"
        ))
        .with_if(datagrams > 0, sent)
        .remedy(
            "check that the peer has started, and the channel over which the two exchange \
             addresses",
        )
}

fn connecting<'a>(
    cx: &Inquiry<'a>,
    device: &'a DeviceView<'a>,
    id: &'a CmId,
) -> Option<Observation<'a>> {
    let (subject, to, before) = (
        Entity::object(device, id),
        id.destination?,
        device.earlier(id)?,
    );
    // A program that has since got through has no use for an id that failed. One that still asks
    // is sending its request again and again.
    let is_asking = Phase::of(device.now.device, id) == Some(Phase::Connecting);
    if (before.state, before.qpn) != (id.state, id.qpn)
        || (cx.has_reached(device, id) && !is_asking)
    {
        return None;
    }
    let (now, then) = (device.now.device, device.before.as_ref()?.device);
    let throughout = |test: fn(&Device, &CmId) -> bool| test(then, before) && test(now, id);
    // Without a QP it is a request that came in, which is the listeners' check.
    let qp = id.qpn.and_then(|qpn| device.find::<Qp>(qpn));
    Some(match id.state {
        CmState::AddrQuery => Observation::new(
            &CONNECTING,
            subject,
            say!("waits for {} to be resolved", to.ip()),
        )
        .with(say!(
            "it has been in ADDR_QUERY for at least {}: no neighbour has answered for that \
                 address",
            seconds(device.interval())
        ))
        .remedy(CHECK_ADDRESS),
        // Only a resolution that failed leaves an id here with a destination.
        CmState::AddrBound => {
            Observation::new(&UNRESOLVED, subject, say!("could not resolve {}", to.ip()))
                .with(say!(
                    "it is back in ADDR_BOUND with a destination, as after ADDR_ERROR"
                ))
                .remedy(CHECK_ADDRESS)
        }
        _ if throughout(|device, id| Phase::of(device, id) == Some(Phase::Connecting)) => {
            requesting(cx, id, to, qp?)
        }
        _ if throughout(was_rejected) => rejected(cx, id, to, qp?),
        _ => return None,
    })
}

fn request_sent(qp: QpView) -> Sentence {
    say!(
        "the address and the route were resolved, and the request was sent; QP {} is in {}, and \
         was never connected",
        qp.object.id,
        qp.state()
    )
}

fn requesting<'a>(
    cx: &Inquiry<'a>,
    id: &'a CmId,
    to: SocketAddr,
    qp: QpView<'a>,
) -> Observation<'a> {
    let predicate = say!("is connecting to {to}, and has had no answer");
    let seen = Observation::new(&CONNECTING, Entity::object(qp.device, id), predicate)
        .with(request_sent(qp));
    let server = cx.peers.only_device_with(gid_of(to.ip()));
    let listener =
        server.and_then(|it| Some(Entity::object(it, cx.listener_at(it, id.port_space, to)?)));
    let is_served = listener.is_some() || cx.has_reached(qp.device, id);
    if is_served && cx.other_end_of(id).is_none() {
        return seen
            .with(match listener.and_then(|it| it.owner_text()) {
                Some(owner) => say!("{owner} listens there, and does not have the request"),
                None => say!("other requests of its owner's to that address have been answered"),
            })
            .remedy(
                "give rdma_listen a larger backlog: the kernel drops the requests beyond it, and \
                 they come again only after seconds",
            );
    }
    match cx.other_end_of(id).filter(|(_, other)| other.qpn.is_some()) {
        Some((peer, _)) => seen
            .with(say!(
                "{peer} has accepted it: the reply is lost, or its event has not been read"
            ))
            .remedy("make its owner read its event channel, and check the path back to it"),
        None => seen.remedy(
            "check that the server accepts, that its host has an RDMA device up on that \
             address, and that UDP port 4791 gets through both ways",
        ),
    }
}

fn unheard<'a>(subject: impl Into<Subject<'a>>, to: SocketAddr) -> Observation<'a> {
    let predicate = say!("was rejected: nothing listens on {to}");
    Observation::new(&REJECTED, subject, predicate).remedy(START_THE_SERVER)
}

fn rejected<'a>(cx: &Inquiry<'a>, id: &'a CmId, to: SocketAddr, qp: QpView<'a>) -> Observation<'a> {
    let (subject, server) = (
        Entity::object(qp.device, id),
        cx.peers.only_device_with(gid_of(to.ip())),
    );
    let listener =
        server.and_then(|it| Some(Entity::object(it, cx.listener_at(it, id.port_space, to)?)));
    if let Some(server) = server.filter(|it| listener.is_none() && it.lists_every(ObjectKind::Cm)) {
        let (label, port) = (&server.label, to.port());
        let nobody = say!("that address is on {label}, where nothing listens on port {port}");
        return unheard(subject, to).with(request_sent(qp)).with(nobody);
    }
    Observation::new(&REJECTED, subject, say!("was rejected by {to}"))
        .only_likely_if(true)
        .with(request_sent(qp))
        .with(listener.map(|it| {
            say!(
                "{} listens there now, with {it}",
                it.owner_text().unwrap_or_default()
            )
        }))
        .remedy(
            "see the status of the REJECTED event: 8 is no listener, and 28 the server's own \
             rdma_reject",
        )
}

/// Two programs that ask each other at once keep one connection, and reject the other request.
fn has_crossed(it: &FailedConnect) -> bool {
    (it.event.name, it.event.status) == (CmEvent::Rejected, REJECTED_BY_PROGRAM)
        && it.attempt.occurrence.life.has_reached(it.to.ip())
}

fn failed_connect<'a>(
    &FailedConnect {
        ref attempt,
        ref event,
        to,
    }: &FailedConnect,
) -> Observation<'a> {
    let (mut id, name, status) = (
        attempt.occurrence.object(ObjectKind::Cm, event.id),
        event.name,
        cm_status(event),
    );
    id.owner = id.owner.or(event.owner.clone());
    let seen = match name {
        CmEvent::Rejected if is_unheard(event.status) => unheard(id, to),
        CmEvent::Rejected => {
            Observation::new(&REJECTED, id, format!("was rejected by {to}: {status}"))
                .remedy("see what the other end logged at that time")
        }
        CmEvent::AddrError | CmEvent::RouteError => {
            Observation::new(&UNRESOLVED, id, say!("could not resolve {}", to.ip()))
                .remedy(CHECK_ADDRESS)
        }
        _ => Observation::new(&UNREACHABLE, id, say!("could not connect to {to}")).remedy(
            "check that the server accepts, that its host has an RDMA device up on that \
             address, and that RDMA traffic gets through both ways",
        ),
    };
    seen.with(say!("rdma_cm gave {name}: {status}"))
}

/// Whether the status of a reject means that nothing listens, on InfiniBand, RoCE or iWARP.
fn is_unheard(status: i32) -> bool {
    status == 8 || status == -libc::ECONNREFUSED
}

/// What the status of an event of rdma_cm means.
pub fn cm_status(report: &CmReport) -> String {
    let reason = match report.status {
        ..=-1 => return errno(report.status.saturating_neg()),
        status if report.name != CmEvent::Rejected => return format!("status {status}"),
        1..=3 => "the other end is out of resources",
        4 => "the other end gave up waiting",
        5 => "the request is not supported",
        6 | 7 => "the other end does not know this connection",
        8 => "no listener has that port",
        9 => "the type of QP is wrong",
        10 => "it clashes with a stale connection",
        12 | 18 => "the GID is not valid",
        13..=17 | 19..=23 | 32 | 33 => "the path is not valid",
        24 | 25 => "the port is redirected",
        26 => "the path MTU is not supported",
        27 => "the other end has too few responder resources",
        REJECTED_BY_PROGRAM => "the program at the other end refused it",
        29 => "the RNR retry count is not valid",
        _ => "a rare reason",
    };
    format!("{reason} (status {})", report.status)
}

#[cfg(test)]
mod tests {
    use crate::diagnosis::{scene::*, story::*};

    fn unconnect(end: &mut End, state: QpState) {
        (end.qp.state, end.qp.path) = (Some(state), Path::default());
    }

    /// Both QPs have been in INIT for this long.
    fn in_init(s: &mut Scene, seconds: u64) {
        for end in [&mut s.a, &mut s.b] {
            unconnect(end, QpState::Init);
            end.qp.state_since_ns = Some((101 - seconds) * SECOND);
        }
    }

    fn add_id(
        s: &mut Scene,
        pid: u32,
        state: &str,
        qpn: Option<u32>,
        from: &str,
        to: Option<&str>,
    ) {
        let id = json!({
            "id": s.device.cm_ids.len(), "owner": owner(pid), "state": state, "port_space": "TCP",
            "qpn": qpn, "source": from, "destination": to,
        });
        s.device.cm_ids.push(from_value(id).unwrap());
    }

    /// `a` has asked `to` for a connection, and `b` has nothing to do with it.
    fn asked(s: &mut Scene, to: &str, state: QpState) {
        unconnect(&mut s.a, state);
        unconnect(&mut s.b, QpState::Reset);
        add_id(s, 5, "CONNECT", Some(5), "192.0.2.1:40000", Some(to));
    }

    #[test]
    fn a_qp_may_wait_in_init_for_a_while_or_for_a_client() {
        when(|s| in_init(s, 30))
            .is(&["!unconnected? 5", "!unconnected? 6"])
            .says("has been in INIT for 30s, and waits for its peer's address");
        when(|s| in_init(s, 5)).healthy();
        let servers = when(|s| {
            in_init(s, 30);
            s.a.process.accepting = true;
            add_id(s, 6, "LISTEN", None, "0.0.0.0:7471", None);
        });
        servers.healthy();
    }

    #[test]
    fn beside_a_connection_a_qp_in_init_is_a_spare() {
        let outcome = when(|s| {
            s.part();
            unconnect(&mut s.b, QpState::Init);
            s.b.qp.state_since_ns = Some(0);
            s.device.qps[1].owner = Owner::Process { pid: 5 };
            s.spin();
        });
        outcome.healthy();
    }

    #[test]
    fn an_id_that_is_connecting_is_told_from_one_that_is_established() {
        when(|s| asked(s, "192.0.2.9:7471", QpState::Init))
            .is(&["!connecting 0"])
            .says("is connecting to 192.0.2.9:7471, and has had no answer");
        when(|s| {
            add_id(
                s,
                5,
                "CONNECT",
                Some(5),
                "192.0.2.1:40000",
                Some("192.0.2.1:7471"),
            )
        })
        .healthy();
    }

    #[test]
    fn a_rejection_is_certain_only_where_nothing_is_seen_to_listen() {
        let rejected = |to: &'static str, listening| {
            when(move |s| {
                asked(s, to, QpState::Err);
                if listening {
                    add_id(s, 6, "LISTEN", None, "0.0.0.0:7471", None);
                }
            })
        };
        rejected("192.0.2.1:7471", false)
            .is(&["rejected 0"])
            .says("nothing listens on 192.0.2.1:7471")
            .says(r#""notes":[]"#);
        rejected("192.0.2.1:7471", true)
            .is(&["rejected? 0"])
            .says("rank (pid 6) listens there");
        rejected("192.0.2.9:7471", false).is(&["rejected? 0"]);
    }

    #[test]
    fn a_rejection_is_forgotten_once_the_owner_has_got_through() {
        let outcome = when(|s| {
            s.part();
            unconnect(&mut s.a, QpState::Err);
            add_id(
                s,
                5,
                "CONNECT",
                Some(5),
                "192.0.2.1:40000",
                Some("192.0.2.9:7471"),
            );
            add_id(
                s,
                5,
                "CONNECT",
                Some(6),
                "192.0.2.1:40001",
                Some("192.0.2.9:7471"),
            );
        });
        outcome.healthy();
    }

    #[test]
    fn a_request_that_is_lost_among_others_points_at_the_backlog() {
        let outcome = when(|s| {
            s.part();
            unconnect(&mut s.a, QpState::Init);
            for (qpn, from) in [(5, "192.0.2.1:40000"), (6, "192.0.2.1:40001")] {
                add_id(s, 5, "CONNECT", Some(qpn), from, Some("192.0.2.9:7471"));
            }
        });
        outcome.is(&["!connecting 0"]).says("a larger backlog");
    }

    #[test]
    fn a_bound_id_has_failed_only_if_it_has_a_destination() {
        when(|s| {
            add_id(
                s,
                5,
                "ADDR_BOUND",
                None,
                "192.0.2.1:40000",
                Some("192.0.2.9:7471"),
            )
        })
        .is(&["address-unresolved 0"]);
        when(|s| add_id(s, 5, "ADDR_BOUND", None, "192.0.2.1:40000", None)).healthy();
    }

    #[test]
    fn only_rdma_cm_takes_rnr_retry_from_the_peer() {
        let blames_the_peer = |with_cm: bool, limit| {
            let outcome = when(move |s| {
                s.a.fail(ErrorOrigin::Requester, CompletionStatus::RnrRetryExcErr);
                s.a.qp.requester.rnr_retries = Some(RetryBudget {
                    limit,
                    left: Some(0),
                });
                if with_cm {
                    add_id(
                        s,
                        5,
                        "CONNECT",
                        Some(5),
                        "192.0.2.1:40000",
                        Some("192.0.2.1:7471"),
                    );
                }
            });
            outcome
                .is(&["no-receive 6 > qp-error 5"])
                .0
                .to_string()
                .contains("conn_param")
        };
        let blamed =
            [(true, 0), (true, 3), (false, 0)].map(|(cm, limit)| blames_the_peer(cm, limit));
        assert_eq!(blamed, [true, false, false]);
    }

    #[test]
    fn a_qp_that_only_lends_its_number_tells_nothing_of_the_id() {
        // UCX names a datagram QP in its requests, and connects another by itself.
        let outcome = when(|s| {
            asked(s, "192.0.2.9:7471", QpState::Init);
            s.device.qps[0].qp_type = QpType::Ud;
        });
        outcome.healthy();
    }

    #[test]
    fn a_closed_iwarp_connection_is_not_a_rejection() {
        let outcome = when(|s| {
            asked(s, "192.0.2.9:7471", QpState::Err);
            s.device.protocol = Some("iw".into());
        });
        outcome.healthy();
    }

    #[test]
    fn a_reject_is_got_past_by_a_connection_and_not_by_another_try() {
        let chains = |then| {
            Story::default()
                .cm(10, CmEvent::Rejected, 8)
                .cm(20, then, 0)
                .ends(1, 30, FAILED)
                .chains()
        };
        assert_eq!(
            (
                chains(CmEvent::AddrResolved).as_str(),
                chains(CmEvent::ConnectResponse).as_str()
            ),
            ("rejected", "")
        );
        assert_eq!(
            Story::default()
                .cm(10, CmEvent::Unreachable, -110)
                .ends(1, 30, FAILED)
                .chains(),
            "unreachable"
        );
    }

    #[test]
    fn a_request_that_crossed_another_was_no_failure() {
        let chains = |status| {
            let mut story = Story::default();
            story
                .cm(10, CmEvent::Established, 0)
                .cm(20, CmEvent::Rejected, status);
            story.ends(1, 30, FAILED).chains()
        };
        assert_eq!((chains(28).as_str(), chains(8).as_str()), ("", "rejected"));
    }
}
