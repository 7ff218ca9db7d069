// SPDX-License-Identifier: GPL-2.0

//! Connections that have not been made.

use std::net::SocketAddr;
use std::time::Duration;

use crate::analysis::why::evidence::{Evidence, OfSetup};
use crate::analysis::why::{Cause, Observation, Subject};
use crate::model::QpView;

pub const REJECTED: Cause = Cause {
    id: "rejected",
    family: "setup",
    of_many: "were rejected",
    before_peer: " by",
    explanation: "An rdma_cm id asked for a connection, and its QP is in ERR without having had a \
        peer, which is how librdmacm leaves a rejected one. It is certain if the address is in \
        view and nothing listens on the port. An attempt is let pass once its owner has a \
        connection to the same address and port.",
    scenarios: &[],
};

pub const UNRESOLVED: Cause = Cause {
    id: "address-unresolved",
    family: "setup",
    of_many: "could not resolve an address",
    before_peer: ", on connections with",
    explanation:
        "rdma_cm found no route or no neighbour for an id's destination. The kernel lists \
        such an id only if it was given a source address.",
    scenarios: &[],
};

pub const CONNECTING: Cause = Cause {
    id: "connecting",
    family: "setup",
    of_many: "are still connecting",
    before_peer: " to",
    explanation: "An rdma_cm id has waited through both samples for an address to resolve, or for \
        an answer to its request. One that has given up with UNREACHABLE looks the same.",
    scenarios: &[],
};

pub const UNCONNECTED: Cause = Cause {
    id: "unconnected",
    family: "setup",
    of_many: "have long been in INIT, and wait for a peer's address",
    before_peer: " at",
    explanation: "An RC or UC QP has been in INIT for ten seconds or more. It is let pass if its \
        owner listens with rdma_cm, waits in `accept`, or has connections of its own, unless those \
        stand still while it waits for an answer to datagrams. It may still be a spare, so it is \
        only likely.",
    scenarios: &[],
};

pub fn unconnected(qp: QpView, age: Duration, datagrams_sent: u64) -> Observation {
    let age = humantime::format_duration(Duration::from_secs(age.as_secs()));
    let predicate = format!("has been in INIT for {age}, and waits for its peer's address");
    Observation::new(&UNCONNECTED, qp, predicate)
        .only_likely_if(true)
        .with(Evidence::Setup(OfSetup::NoPeerGiven))
        .with((datagrams_sent > 0).then_some(Evidence::Setup(OfSetup::DatagramsSent(datagrams_sent))))
        .remedy(
            "check that the peer has started, and the channel over which the two exchange addresses",
        )
}

pub const CHECK_ADDRESS: &str = "check the address, and that its host is up and on this network \
    (`ip route get`, `ip neigh`)";

pub fn resolving(id: Subject, to: SocketAddr) -> Observation {
    Observation::new(
        &CONNECTING,
        id,
        format!("waits for {} to be resolved", to.ip()),
    )
    .with(Evidence::Setup(OfSetup::Resolving(id.device.interval())))
    .remedy(CHECK_ADDRESS)
}

pub fn unresolved(id: Subject, to: SocketAddr) -> Observation {
    Observation::new(&UNRESOLVED, id, format!("could not resolve {}", to.ip()))
        .with(Evidence::Setup(OfSetup::BackToBound))
        .remedy(CHECK_ADDRESS)
}

fn request_sent<'a>(qp: QpView) -> Evidence<'a> {
    Evidence::Setup(OfSetup::RequestSent {
        qpn: qp.object.id,
        state: qp.state(),
    })
}

pub fn requesting<'a>(
    id: Subject<'a>,
    to: SocketAddr,
    qp: QpView,
    accepted_by: Option<Subject<'a>>,
) -> Observation<'a> {
    let predicate = format!("is connecting to {to}, and has had no answer");
    Observation::new(&CONNECTING, id, predicate)
        .with(request_sent(qp))
        .with(accepted_by.map(OfSetup::AcceptedBy).map(Evidence::Setup))
        .remedy(match accepted_by {
            Some(_) => "make its owner read its event channel, and check the path back to it",
            None => {
                "check that the server accepts, that its host has an RDMA device up on that \
                 address, and that UDP port 4791 gets through both ways"
            }
        })
}

/// `server` is what is seen at its destination.
pub fn rejected<'a>(
    id: Subject<'a>,
    to: SocketAddr,
    qp: QpView,
    server: Option<OfSetup<'a>>,
) -> Observation<'a> {
    let unheard = matches!(server, Some(OfSetup::NoListener(..)));
    let (predicate, remedy) = match unheard {
        true => (
            format!("was rejected: nothing listens on {to}"),
            "start the server first, and check its address and port",
        ),
        false => (
            format!("was rejected by {to}"),
            "see the status of the REJECTED event: 8 is no listener, and 28 the server's own \
             rdma_reject",
        ),
    };
    Observation::new(&REJECTED, id, predicate)
        .only_likely_if(!unheard)
        .with(request_sent(qp))
        .with(server.map(Evidence::Setup))
        .remedy(remedy)
}
