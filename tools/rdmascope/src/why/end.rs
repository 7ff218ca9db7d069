// SPDX-License-Identifier: GPL-2.0

//! One rxe QP, decoded from both samples.

use std::fmt;
use std::net::Ipv6Addr;

use super::scene::{record, Rings, Site};
use super::{Cause, Observation, Subject, SubjectKind};
use crate::model;
use crate::text::plural;
use crate::wire::{
    FirstError, Path, Qp, QpState, QpType, Queue, Requester, Responder, RingView, Wqe,
};

/// What names a QP on a network. A QPN alone does not: each device counts from the same start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub gid: Ipv6Addr,
    pub qpn: u32,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QP {} at {}", self.qpn, self.gid.to_canonical())
    }
}

/// A QP's record in one sample.
pub(super) struct State<'a> {
    pub qp: Qp,
    pub path: Path,
    pub requester: Requester,
    pub responder: Responder,
    pub error: Option<FirstError>,
    pub sq: RingView<'a>,
    /// Nothing, on an SRQ.
    pub rq: Option<RingView<'a>>,
}

impl<'a> State<'a> {
    fn new(qp: &'a model::Qp) -> Option<Self> {
        let record = record(&qp.raw)?;
        Some(Self {
            qp: record.get()?,
            path: record.get()?,
            requester: record.get()?,
            responder: record.get()?,
            error: record.get(),
            sq: record.ring(Queue::SEND)?,
            rq: record.ring(Queue::RECV),
        })
    }

    /// Whether packets have left that nothing has acknowledged.
    pub fn in_flight(&self) -> bool {
        self.qp.qp_type == QpType::RC && self.requester.next_psn != self.requester.unacked_psn
    }

    /// Changes whenever a send gets further. An RC QP's `next_psn` would also move on a retry.
    fn send_mark(&self) -> (u32, u32) {
        let psn = match self.qp.qp_type {
            QpType::RC => self.requester.unacked_psn,
            _ => self.requester.next_psn,
        };
        (psn, self.sq.ring.consumer_index)
    }
}

/// A QP that has an rxe record.
pub(super) struct End<'a> {
    pub site: Site<'a>,
    pub qp: &'a model::Qp,
    pub now: State<'a>,
    /// Nothing, unless it was there all along, in the same state and with the same peer.
    pub before: Option<State<'a>>,
}

impl<'a> End<'a> {
    pub fn new(site: Site<'a>, qp: &'a model::Qp) -> Option<Self> {
        let now = State::new(qp)?;
        let identity = |state: &State| (state.qp.state, state.path.dgid, state.path.dest_qpn);
        let before = site.earlier(qp).and_then(State::new);
        Some(Self {
            site,
            qp,
            before: before.filter(|before| identity(before) == identity(&now)),
            now,
        })
    }

    pub fn is(&self, other: &End) -> bool {
        std::ptr::eq(self.qp, other.qp)
    }

    pub fn state(&self) -> QpState {
        self.now.qp.state
    }

    pub fn subject(&self) -> Subject {
        self.site.subject_of(SubjectKind::Qp, self.qp)
    }

    /// Says of this QP that it `predicate`.
    pub fn observe(&self, cause: Cause, predicate: impl fmt::Display) -> Observation {
        Observation::new(cause, self.subject(), predicate)
    }

    /// Where it takes packets, once it is connected.
    pub fn address(&self) -> Option<Address> {
        Some(Address {
            gid: self.now.path.sgid?.0.into(),
            qpn: self.qp.id,
        })
    }

    /// Where it sends them.
    pub fn target(&self) -> Option<Address> {
        Some(Address {
            gid: self.now.path.dgid?.0.into(),
            qpn: self.now.path.dest_qpn?,
        })
    }

    pub fn sends_to(&self, other: &End) -> bool {
        self.target().is_some() && self.target() == other.address()
    }

    /// Names its peer in a sentence.
    pub fn target_text(&self) -> String {
        self.target()
            .map_or("its peer".into(), |target| target.to_string())
    }

    /// How much a counter grew between the samples.
    pub fn growth(&self, counter: impl Fn(&State) -> u64) -> u64 {
        let before = self.before.as_ref();
        before.map_or(0, |before| {
            counter(&self.now).saturating_sub(counter(before))
        })
    }

    /// The first sample, if sends were outstanding in both and none got any further.
    pub fn unmoved_since(&self) -> Option<&State<'a>> {
        self.before.as_ref().filter(|before| {
            before.sq.ring.depth > 0
                && self.now.sq.ring.depth > 0
                && before.send_mark() == self.now.send_mark()
        })
    }

    /// Whether it took a request between the samples.
    pub fn received(&self) -> bool {
        let mark = |state: &State| (state.responder.expected_psn, state.responder.msn);
        let before = self.before.as_ref();
        before.is_some_and(|before| mark(before) != mark(&self.now))
    }

    pub fn sq_rings(&self) -> Option<Rings<'a>> {
        Some(Rings {
            before: self.before.as_ref()?.sq,
            now: self.now.sq,
        })
    }

    pub fn rq_rings(&self) -> Option<Rings<'a>> {
        Some(Rings {
            before: self.before.as_ref()?.rq?,
            now: self.now.rq?,
        })
    }

    pub fn oldest_send(&self) -> Option<Wqe> {
        self.now.sq.entries().next().map(|entry| entry.wqe)
    }

    /// What its send queue holds, as evidence.
    pub fn backlog(&self) -> String {
        let count = plural(self.now.sq.ring.depth, "work request");
        let period = self.site.period();
        let text = format!("{count} outstanding, with no progress in {period}");
        match self.oldest_send() {
            Some(wqe) => format!("{text}; the oldest is {}", describe(&wqe)),
            None => text,
        }
    }
}

impl fmt::Display for End<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "QP {} on {}", self.qp.id, self.site.name())
    }
}

/// A work request in a few words, as `SEND of 64 bytes, wr_id 0x3e9`.
pub(super) fn describe(wqe: &Wqe) -> String {
    let operation = wqe.opcode.map_or("RECV".into(), |op| op.to_string());
    describe_work(&operation, Some(wqe.length), wqe.wr_id)
}

pub(super) fn describe_work(operation: &str, length: Option<u32>, wr_id: Option<u64>) -> String {
    let length = length.map(|length| format!(" of {}", plural(length, "byte")));
    let wr_id = wr_id.map(|wr_id| format!(", wr_id {wr_id:#x}"));
    format!(
        "{operation}{}{}",
        length.unwrap_or_default(),
        wr_id.unwrap_or_default()
    )
}
