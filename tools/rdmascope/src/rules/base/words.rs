// SPDX-License-Identifier: GPL-2.0

//! Evidence and phrases that several families give.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::inquiry::Inquiry;
use super::observation::{say, Observation, Sentence};
use super::question::Question;
use crate::model::{
    AsyncEvent, DeviceView, FailedWork, FirstError, LogLine, Named, QpType, QpView, RetryBudget,
    WorkRequest,
};
use crate::text::{plural, span, thousands, time};
use crate::world::counters::Count;
use crate::world::inference::{PortRetries, QpRetries};
use crate::world::peers::Address;
use crate::world::progress::in_flight;
use crate::world::timeline::{CountedRetries, OwnerLife};

/// How many of the QPs that may be the one are named.
const NAMED_SUSPECTS: usize = 4;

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

pub fn seconds(interval: Duration) -> String {
    format!("{:.1} s", interval.as_secs_f64())
}

/// A work request in a few words, as `SEND of 64 bytes, wr_id 0x3e9`.
pub fn work(request: &WorkRequest) -> String {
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

pub fn retries_left(RetryBudget { limit, left }: RetryBudget, kind: &str) -> String {
    match left {
        Some(left) => format!("{left} of {limit} {kind} are left"),
        None => format!("it may have {limit} {kind}"),
    }
}

pub fn first_error(error: &FirstError) -> String {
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
    text.extend(
        error
            .vendor_syndrome
            .map(|it| format!(", with vendor syndrome {it:#x}")),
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

/// A completion that was found in a ring, of the request at `index` in its queue.
pub fn failed_work(it: &FailedWork, index: u16) -> String {
    let request = it.work.opcode.map_or("RECV".into(), |it| it.to_string());
    let (status, number) = (it.status, u32::from(it.status));
    let mut text =
        format!("the {request} at index {index} completed with {status} (status {number})");
    text.extend(
        it.vendor_syndrome
            .map(|it| format!(" and vendor syndrome {it:#x}")),
    );
    text
}

pub fn logged(line: &LogLine) -> String {
    match line.qpn.zip(line.work) {
        Some((qpn, (index, work))) => format!("on QP {qpn}, {}", failed_work(&work, index)),
        None => line.text.clone(),
    }
}

pub fn backlog(qp: QpView) -> Option<Sentence> {
    let (depth, interval) = (qp.now.send_queue.depth()?, qp.device.interval());
    let oldest = qp.now.requester.oldest.as_deref();
    Some(say!(
        "{} outstanding, with no progress in {}{}",
        plural(depth, "work request"),
        seconds(interval),
        oldest.map_or(String::new(), |it| format!("; the oldest is {}", work(it)))
    ))
}

pub fn access_flags(qp: QpView) -> Option<Sentence> {
    qp.now
        .access
        .map(|flags| say!("its access flags are {flags}"))
}

pub fn peer_is(peer: QpView) -> Sentence {
    let (sample, owner) = (&peer.device.snapshot.sample, &peer.object.owner);
    say!("its peer is {peer}, of {}", sample.describe(owner))
}

pub fn no_such_qp<'a>(qp: QpView<'a>, device: &'a DeviceView<'a>) -> Sentence<'a> {
    let (peer, label) = (Destination::of(qp), &device.label);
    say!("its peer is {peer}; that address is on {label}, which has no such QP")
}

pub fn duplicates(peer: QpView, count: u64) -> Sentence {
    say!(
        "{peer} got {} that it had already executed",
        plural(count, "packet")
    )
}

pub fn grew<'a>(device: &'a DeviceView<'a>, port: u32, count: Count<'a>) -> Sentence<'a> {
    say!(
        "{} grew by {} in {}, for the whole of port {port} of {}",
        count.name,
        thousands(count.growth as usize),
        seconds(device.interval()),
        device.label
    )
}

pub fn counted(retries: &CountedRetries) -> Sentence<'static> {
    let (counter, by) = (retries.growth.counter.clone(), retries.growth.by);
    say!("its port's {counter} grew by {by} at about that time")
}

/// How `life` ended after `time_ns`.
pub fn exit_after(life: &OwnerLife, time_ns: u64) -> Option<Sentence<'static>> {
    let (at, ending) = life.end.get()?;
    let (name, later) = (life.describe(), at.checked_sub(time_ns)?);
    Some(say!("{name} {ending} {} later", span(later)))
}

impl<'a> Inquiry<'a> {
    /// Adds to `seen` how far `qp` is ahead of its peer.
    pub fn with_lead(&self, qp: QpView<'a>, seen: Observation<'a>) -> Observation<'a> {
        let lead = self.peers.partner_of(qp).and_then(|peer| {
            let (next, expected) = (qp.now.requester.next_psn?, peer.now.responder.expected_psn?);
            (next != expected)
                .then(|| say!("its next PSN is {next}, and {peer} still expects {expected}"))
        });
        seen.with(lead)
            .with(self.peers.presumed_peer_of(qp).map(|peer| {
                say!(
                "{peer} is taken for its peer because their QPNs mirror each other; no address \
                 was in view"
            )
            }))
    }

    /// Adds to `seen` the PSNs and the counters that suggest that the sends of `qp` have stopped.
    pub fn with_psns(
        &self,
        qp: QpView<'a>,
        retries: &QpRetries<'a>,
        seen: Observation<'a>,
    ) -> Observation<'a> {
        let psns = qp.now.requester.unacked_psn.zip(qp.now.requester.next_psn);
        let psns = psns.filter(|_| in_flight(QpType::Rc, qp.now) == Some(true));
        let seen = self.with_lead(qp, seen).with(psns.map(|(unacked, next)| {
            say!("PSN {unacked} is unacknowledged, and {next} is the next")
        }));
        with_counts(qp, retries, seen)
    }

    /// Reports `seen` of a port whose counters alone tell.
    pub fn observe_on_port(
        &self,
        device: &'a DeviceView<'a>,
        port: u32,
        retries: &PortRetries<'a>,
        seen: Observation<'a>,
    ) {
        let named = retries.suspects.iter().take(NAMED_SUSPECTS);
        let named = Vec::from_iter(named.map(|qp| qp.object.id.to_string())).join(", ");
        let others = match retries.suspects.len().saturating_sub(NAMED_SUSPECTS) {
            0 => String::new(),
            more => format!(" and {} others", thousands(more)),
        };
        let suspects = say!("no connection on it moves; it is one or more of QPs {named}{others}");
        let seen = seen
            .with(grew(device, port, retries.count))
            .with_if(!retries.suspects.is_empty(), suspects);
        self.observe(
            seen.only_likely_if(true)
                .because(self.ask(Question::Outage(device, port))),
        );
    }

    /// Reports what the asynchronous event `name` shows of `subject`, unless a finding has told.
    pub fn observe_raised(
        &self,
        name: AsyncEvent,
        subject: Named,
        see: impl FnOnce(Named) -> Observation<'a>,
    ) {
        if self.finding_about(subject.clone()).is_none() {
            self.observe(see(subject).with(say!("it raised the asynchronous event {name}")));
        }
    }
}

/// Adds to `seen` what the port of `qp` has counted.
pub fn with_counts<'a>(
    qp: QpView<'a>,
    retries: &QpRetries<'a>,
    seen: Observation<'a>,
) -> Observation<'a> {
    let count = qp.object.port.zip(retries.count);
    let has_fill = qp
        .now
        .send_queue
        .fill
        .or(qp.now.receive_queue.fill)
        .is_some()
        && !qp.shows_its_queues();
    let alone = say!("no connection on that port moves, and no other fits");
    let lagging = say!("these are the card's own counts, which may lag behind its queues");
    seen.with(count.map(|(port, count)| grew(qp.device, port, count)))
        .with_if(retries.by_elimination, alone)
        .with_if(has_fill, lagging)
}
