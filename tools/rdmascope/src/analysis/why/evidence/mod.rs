// SPDX-License-Identifier: GPL-2.0

//! The facts that a finding rests on, and the one place where they become sentences.

mod fabric;
mod inferred;
mod memory;
mod owner;
mod setup;
mod traffic;

use std::fmt::{self, Display, Formatter};
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Serialize, Serializer};

use super::Subject;
use crate::model::{
    AccessFlags, DeviceView, Fill, FirstError, Port, QpState, QpType, QpView, RefusedAccess,
    Retries, WorkRequest, ENDLESS_RNR_RETRY,
};
use crate::text::plural;
use crate::world::peers::Address;
pub use fabric::OfFabric;
pub use inferred::OfInference;
pub use memory::{failed_check, missing_flags};
pub use owner::OfOwner;
pub use setup::OfSetup;
pub use traffic::{percent, reason as drop_reason, OfTraffic, GRH_BYTES};

/// One thing that was seen.
#[derive(Clone, Copy)]
pub enum Evidence<'a> {
    Fabric(OfFabric<'a>),
    Inferred(OfInference<'a>),
    Owner(OfOwner<'a>),
    Setup(OfSetup<'a>),
    Traffic(OfTraffic<'a>),
    Refused(&'a RefusedAccess),
    FailedCheck(&'a RefusedAccess),

    OwnerStopped {
        pid: u32,
    },

    PortState(&'a Port),
    LinkDowned(u64),
    FailsWithNetdev {
        driver: &'a str,
    },

    BadHeader {
        ring: &'static str,
    },
    BadSlot {
        ring: &'static str,
        slot: u32,
    },

    CompletionsLost(u64),
    CompletionsHeld(Fill),
    NoCompletionTaken(Fill, Duration),
    Unpolled {
        cq: u32,
        completions: u64,
    },

    PathMtus {
        own: u32,
        peer: Subject<'a>,
        peers: u32,
    },
    PacketSize {
        sender: Subject<'a>,
        path_mtu: u32,
        bytes: u32,
    },
    NetdevMtu(&'a DeviceView<'a>, u32),
    Access(AccessFlags),

    ReceivesPosted(Fill),
    RnrNaksSent {
        receiver: Subject<'a>,
        messages: u32,
        naks: u64,
        to: Destination,
    },
    RnrNaksReceived(u64, Retries),

    Backlog {
        depth: u64,
        interval: Duration,
        oldest: Option<&'a WorkRequest>,
    },
    Fenced(&'a WorkRequest),
    AtRest,
    ZeroLimit {
        attribute: &'static str,
    },

    SendsTo(Destination),
    PeerIs(Subject<'a>),
    IntendedPeer {
        peer: Subject<'a>,
        address: Address,
        sends_to: Destination,
    },
    OfOtherType(Subject<'a>, QpType),
    ConnectedTo(Subject<'a>, Subject<'a>),
    DropsPackets {
        state: QpState,
        sender: Subject<'a>,
    },
    NoSuchQp(Destination, &'a DeviceView<'a>),
    TrafficPassed(bool),
    NothingToSend,
    CurrentPsns {
        sent: u32,
        peer: Subject<'a>,
        expected: u32,
    },
    StartingPsns {
        sq_psn: u32,
        rq_psn: u32,
    },
    AckTimerOff {
        psn: u32,
    },
    Retrying {
        psn: u32,
        timeouts: Timeouts,
        retries: Retries,
        endless_on: Option<&'a str>,
    },
    RetriesSpent(Timeouts, Retries),

    FirstError(&'a FirstError),
    FailedAt {
        time_ns: u64,
    },
    NoErrorOfItsOwn,
    ErrorUnknown,
    SendsFailed,

    RequestWaiting {
        from: SocketAddr,
        interval: Duration,
    },
}

impl<'a> Evidence<'a> {
    /// What the send queue of `qp` holds.
    pub fn backlog(qp: QpView<'a>) -> Option<Self> {
        Some(Self::Backlog {
            depth: qp.now.send_queue.depth()?,
            interval: qp.device.interval(),
            oldest: qp.now.requester.oldest.as_deref(),
        })
    }
}

/// Where a QP sends, if that is known.
#[derive(Clone, Copy)]
pub enum Destination {
    Address(Address),
    Lid { qpn: u32, lid: u16 },
    Qpn(u32),
    Unknown,
}

impl Destination {
    pub fn of(qp: QpView) -> Self {
        let path = &qp.now.path;
        match (qp.destination(), path.remote_qpn, path.destination_lid) {
            (_, Some(qpn), Some(lid)) => Self::Lid { qpn, lid },
            (Some(address), ..) => Self::Address(address),
            (None, Some(qpn), None) => Self::Qpn(qpn),
            (None, None, _) => Self::Unknown,
        }
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Lid { qpn, lid } => write!(f, "QP {qpn} at LID {lid}"),
            Self::Qpn(qpn) => write!(f, "its peer, QP {qpn}"),
            Self::Unknown => f.write_str("its peer"),
        }
    }
}

/// How often a QP's ACK timer has expired, and how long it runs.
#[derive(Clone, Copy)]
pub struct Timeouts(u64, Duration);

impl Timeouts {
    pub fn of(qp: QpView) -> Option<Self> {
        Some(Self(
            qp.now.requester.timeouts?,
            qp.now.requester.ack_timeout()?,
        ))
    }
}

impl Display for Timeouts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {:.1?}", plural(self.0, "timeout"), self.1)
    }
}

pub fn seconds(interval: Duration) -> String {
    format!("{:.1} s", interval.as_secs_f64())
}

fn time(time_ns: u64) -> impl Display {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_nanos(time_ns))
}

/// A work request in a few words, as `SEND of 64 bytes, wr_id 0x3e9`.
fn work(request: &WorkRequest) -> String {
    let mut text = request
        .opcode
        .map_or("RECV".into(), |opcode| opcode.to_string());
    text.extend(
        request
            .length
            .map(|length| format!(" of {}", plural(length, "byte"))),
    );
    text.extend(request.wr_id.map(|wr_id| format!(", wr_id {wr_id:#x}")));
    text
}

fn left(Retries { limit, left }: Retries, kind: &str) -> String {
    match left {
        Some(left) => format!("{left} of {limit} {kind} are left"),
        None => format!("it may have {limit} {kind}"),
    }
}

fn first_error(error: &FirstError) -> String {
    let mut text = format!("its first error was {}", error.status);
    text.extend(
        error
            .time_ns
            .map(|time_ns| format!(" at {}", time(time_ns))),
    );
    text.extend(
        error
            .work
            .opcode
            .map(|_| format!(", on {}", work(&error.work))),
    );
    if let Some(request) = error.request {
        text.extend(
            error
                .fault
                .map(|fault| format!(", on the peer's {request} ({fault})")),
        );
        text.extend(
            error
                .work
                .wr_id
                .map(|_| format!(", into {}", work(&error.work))),
        );
    }
    text
}

impl Display for Evidence<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let held = |Fill { depth, capacity }| format!("it holds {depth} of {capacity} completions");
        let sentence = match *self {
            Self::Fabric(evidence) => return evidence.fmt(f),
            Self::Inferred(evidence) => return evidence.fmt(f),
            Self::Owner(evidence) => return evidence.fmt(f),
            Self::Setup(evidence) => return evidence.fmt(f),
            Self::Traffic(evidence) => return evidence.fmt(f),
            Self::Refused(access) => memory::sentence(access),
            Self::FailedCheck(access) => failed_check(access),

            Self::OwnerStopped { pid } => format!(
                "its owner is stopped, by a signal or a debugger (kill -CONT {pid} resumes it)"
            ),

            Self::PortState(Port {
                state, phys_state, ..
            }) => {
                format!("its state is {state}, and its physical state {phys_state}")
            }
            Self::LinkDowned(count) => format!("the port's link_downed counter is {count}"),
            Self::FailsWithNetdev { driver } => format!(
                "{driver} fails every QP when its netdev goes down, and nothing restarts this one"
            ),

            Self::BadHeader { ring } => {
                format!("the header of its {ring} ring has been overwritten")
            }
            Self::BadSlot { ring, slot } => {
                format!("slot {slot} of its {ring} ring holds no valid work request")
            }

            Self::CompletionsLost(lost) => format!(
                "it was full, and lost {} that will never be polled",
                plural(lost, "completion")
            ),
            Self::CompletionsHeld(fill) => held(fill),
            Self::NoCompletionTaken(fill, interval) => format!(
                "{}, and none was taken in {}; the next will be lost",
                held(fill),
                seconds(interval)
            ),
            Self::Unpolled { cq, completions } => format!(
                "CQ {cq} holds {} that its owner has not polled",
                plural(completions, "completion")
            ),

            Self::PathMtus { own, peer, peers } => {
                format!("its path MTU is {own}, and that of {peer} is {peers}")
            }
            Self::PacketSize {
                sender,
                path_mtu,
                bytes,
            } => {
                format!("{sender} has a path MTU of {path_mtu}, and sends packets of {bytes} bytes")
            }
            Self::NetdevMtu(device, mtu) => format!("the netdev of {} has MTU {mtu}", device.label),
            Self::Access(flags) => format!("its access flags are {flags}"),

            Self::ReceivesPosted(Fill { depth, capacity }) => {
                format!("{depth} of {capacity} receives are posted")
            }
            Self::RnrNaksSent {
                receiver,
                messages,
                naks,
                to,
            } => format!(
                "{receiver} has taken {}, and sent {} to {to}",
                plural(messages, "message"),
                plural(naks, "RNR NAK")
            ),
            Self::RnrNaksReceived(naks, retries) => {
                let limit = retries.limit;
                let outlook = match limit {
                    ENDLESS_RNR_RETRY => format!("rnr_retry is {limit}, so it will wait for ever"),
                    _ => left(retries, "RNR retries"),
                };
                format!("it has had {}; {outlook}", plural(naks, "RNR NAK"))
            }

            Self::Backlog {
                depth,
                interval,
                oldest,
            } => format!(
                "{} outstanding, with no progress in {}{}",
                plural(depth, "work request"),
                seconds(interval),
                oldest.map_or(String::new(), |it| format!("; the oldest is {}", work(it)))
            ),
            Self::Fenced(request) => format!("it is {}", work(request)),
            Self::AtRest => {
                "the QP is in RTS, with nothing in flight and nothing to wait for".into()
            }
            Self::ZeroLimit { attribute } => format!("its {attribute} is 0"),

            Self::SendsTo(destination) => format!("it sends to {destination}"),
            Self::PeerIs(peer) => {
                format!(
                    "its peer is {peer}, of {}",
                    peer.owner_text().unwrap_or_default()
                )
            }
            Self::IntendedPeer {
                peer,
                address,
                sends_to,
            } => {
                format!("its peer, {peer}, is {address} and sends to {sends_to}")
            }
            Self::OfOtherType(qp, qp_type) => format!("{qp} is a {qp_type} QP"),
            Self::ConnectedTo(qp, peer) => format!("{qp} is connected to {peer}"),
            Self::DropsPackets { state, sender } => {
                format!("it is in {state}, where it drops the packets of {sender}")
            }
            Self::NoSuchQp(peer, device) => format!(
                "its peer is {peer}; that address is on {}, which has no such QP",
                device.label
            ),
            Self::TrafficPassed(true) => {
                "that QP did exist: traffic has passed between the two".into()
            }
            Self::TrafficPassed(false) => {
                "nothing ever came from that QP, so its number may also be wrong".into()
            }
            Self::NothingToSend => {
                "it has nothing to send, so no timeout will ever tell its owner".into()
            }
            Self::CurrentPsns {
                sent,
                peer,
                expected,
            } => {
                format!("it sends PSN {sent}, and {peer} expects {expected}")
            }
            Self::StartingPsns { sq_psn, rq_psn } => {
                format!("its sq_psn was set to {sq_psn}, and the peer's rq_psn to {rq_psn}")
            }
            Self::AckTimerOff { psn } => {
                format!("PSN {psn} is unacknowledged, and a timeout of 0 turns the ACK timer off")
            }
            Self::Retrying {
                psn,
                timeouts,
                retries,
                endless_on,
            } => {
                let limit = retries.limit;
                let outlook = match endless_on {
                    Some(driver) => {
                        format!("retry_cnt is {limit}, which on {driver} means for ever")
                    }
                    None => left(retries, "retries"),
                };
                format!("PSN {psn} is unacknowledged after {timeouts}; {outlook}")
            }
            Self::RetriesSpent(timeouts, Retries { limit, .. }) => {
                format!("it had {timeouts}, and retry_cnt is {limit}")
            }

            Self::FirstError(error) => first_error(error),
            Self::FailedAt { time_ns } => format!("that was at {}", time(time_ns)),
            Self::NoErrorOfItsOwn => {
                "it had no error of its own, and now drops every packet".into()
            }
            Self::SendsFailed => {
                "only an error leads there: of a send or, on iWARP, of the connection".into()
            }
            Self::ErrorUnknown => {
                "the driver does not say why; its owner may also have put it there".into()
            }

            Self::RequestWaiting { from, interval } => {
                format!(
                    "the request from {from} has waited for at least {}",
                    seconds(interval)
                )
            }
        };
        f.write_str(&sentence)
    }
}

impl Serialize for Evidence<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
