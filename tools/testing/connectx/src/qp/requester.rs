// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The sending half: from the send ring to packets, and from acknowledged packets to completions.

use super::{
    wqe::{self, Message, Work, BLOCK},
    Qp, State, GSI, REGISTERING, WINDOW,
};
use crate::{
    card::Hca,
    cq::{cqe, Completion, Kind, Syndrome},
    field::Fields,
    ifc::{qpc, query_q_counter_out as counter},
    key::Access,
    packet::{Body, Extra, Operation, Psn, Request},
    Time,
};
use std::collections::VecDeque;

#[derive(Clone, Copy, PartialEq)]
pub enum Timer {
    Answer,
    /// The peer had no receive, and nothing is sent until this ends.
    NotReady,
}

/// A request that has been read from the ring and is not complete.
pub struct Fetched {
    index: u16,
    blocks: u16,
    opcode: u32,
    signalled: bool,
    /// An error takes effect once all before it are complete.
    pub work: Result<Work, Syndrome>,
    pub first: Psn,
    pub packets: u32,
}

impl Fetched {
    pub fn message(&self) -> Option<&Message> {
        match &self.work {
            Ok(Work::Message(message)) => Some(message),
            _ => None,
        }
    }

    pub fn has(&self, psn: Psn) -> bool {
        (0..self.packets as i32).contains(&psn.since(self.first))
    }
}

#[derive(Default)]
pub struct Requester {
    /// Counts of the ring's blocks.
    pub posted: u16,
    fetched: u16,
    completed: u16,
    pub queue: VecDeque<Fetched>,
    pub unacknowledged: Psn,
    /// The next to go out. A retry moves it back.
    pub next: Psn,
    /// The first that has never gone out.
    pub unsent: Psn,
    pub retries_used: u32,
    pub rnr_retries_used: u32,
    /// Whether a loss has been acted on, so that its further signs are not.
    pub recovering: bool,
    pub timer: Option<(Time, Timer)>,
}

impl Requester {
    pub fn starting(context: &[u8], posted: u16) -> Self {
        let psn = Psn(context.number(qpc::NEXT_SEND_PSN));
        Self {
            posted,
            unacknowledged: psn,
            next: psn,
            unsent: psn,
            ..Self::default()
        }
    }
}

impl Qp {
    pub(super) fn describe_requester(&self, context: &mut [u8], hca: &Hca) {
        let (requester, fresh) = (&self.requester, !hca.settings.stale);
        let left = |limit, used: u32| self.get(limit).saturating_sub(used * u32::from(fresh));
        context.set(qpc::NEXT_SEND_PSN, requester.next.0);
        context.set(qpc::LAST_ACKED_PSN, requester.unacknowledged.previous().0);
        context.set(
            qpc::CUR_RETRY_COUNT,
            left(qpc::RETRY_COUNT, requester.retries_used),
        );
        context.set(
            qpc::CUR_RNR_RETRY,
            left(qpc::RNR_RETRY, requester.rnr_retries_used),
        );
        context.set(qpc::SW_SQ_WQEBB_COUNTER, requester.posted);
        context.set(
            qpc::HW_SQ_WQEBB_COUNTER,
            if fresh {
                requester.completed
            } else {
                requester.fetched
            },
        );
    }

    fn fetch(&mut self, hca: &Hca) -> Option<()> {
        let (requester, ring) = (&self.requester, self.send_ring.as_ref()?);
        let (index, waiting) = (
            requester.fetched,
            requester.posted.wrapping_sub(requester.fetched),
        );
        (waiting > 0).then_some(())?;
        let mask = (1 << self.get(qpc::LOG_SQ_SIZE)) - 1;
        let block = |number: u16| {
            let mut block = [0; BLOCK];
            ring.read(
                &hca.memory,
                u64::from(index.wrapping_add(number) & mask) * BLOCK as u64,
                &mut block,
            );
            block
        };
        let mut bytes = block(0).to_vec();
        let blocks = (bytes.number(wqe::SEGMENTS).div_ceil(4) as u16).clamp(1, waiting);
        bytes.extend((1..blocks).flat_map(block));

        let mut request = Fetched {
            index,
            blocks,
            opcode: bytes.number(wqe::OPCODE),
            signalled: bytes.flag(wqe::SIGNALLED),
            work: wqe::parse(&bytes, self.service),
            first: requester.unsent,
            packets: 0,
        };
        if let Some(message) = request.message() {
            let access = if message.fetches() {
                Access::LocalWrite
            } else {
                Access::LocalRead
            };
            let allowed = message
                .buffers()
                .all(|span| hca.keys.check(span, access, self.user()).is_some());
            match allowed {
                true => request.packets = message.length.div_ceil(self.mtu()).max(1),
                false => request.work = Err(Syndrome::Protection),
            }
        }
        self.requester.fetched = index.wrapping_add(blocks);
        self.requester.queue.push_back(request);
        Some(())
    }

    /// A turn at sending. Tells whether there is more to do at once.
    pub(super) fn send(&mut self, hca: &mut Hca) -> bool {
        self.check_timer(hca);
        for _ in 0..WINDOW {
            self.retire(hca);
            let requester = &self.requester;
            let paused = matches!(requester.timer, Some((_, Timer::NotReady)));
            if self.state != State::Rts
                || paused
                || requester.next.since(requester.unacknowledged) >= WINDOW as i32
            {
                return false;
            }
            let moved = match requester
                .queue
                .iter()
                .position(|request| request.has(requester.next))
            {
                Some(position) => self.transmit(position, hca),
                // Nothing overtakes what is not a message.
                None if requester
                    .queue
                    .back()
                    .is_some_and(|last| last.message().is_none()) =>
                {
                    None
                }
                None => self.fetch(hca),
            };
            if moved.is_none() {
                return false;
            }
        }
        true
    }

    /// Sends the next packet, which is of the request at that position.
    fn transmit(&mut self, position: usize, hca: &mut Hca) -> Option<()> {
        let (request, psn, mtu) = (
            &self.requester.queue[position],
            self.requester.next,
            self.mtu(),
        );
        let message = request
            .message()
            .filter(|message| !message.fenced || position == 0)?;
        let number = psn.since(request.first) as u32;
        let (offset, last) = (number * mtu, number + 1 == request.packets);
        let (mut operation, mut psns, left) = (message.operation, 1, message.length - offset);
        match &mut operation {
            Operation::Write(span) => *span = span.part(offset, left),
            Operation::Read { span, part } => {
                psns = (request.packets - number).min(WINDOW);
                (*span, *part) = (span.part(offset, left), left.min(psns * mtu));
            }
            Operation::Datagram { qkey, source } => {
                *source = if self.get(qpc::ST) == GSI {
                    1
                } else {
                    self.qpn
                };
                if *qkey >> 31 != 0 {
                    *qkey = self.get(qpc::Q_KEY);
                }
            }
            Operation::Send | Operation::Atomic { .. } => {}
        }
        let carried = if message.fetches() { 0 } else { left.min(mtu) };
        let Some(payload) = message.gather(offset, carried, &hca.keys, self.user()) else {
            self.requester.queue[position].work = Err(Syndrome::Protection);
            return Some(());
        };
        let body = Body::Request(Request {
            operation,
            first: number == 0 || message.fetches(),
            last: last || message.fetches(),
            solicited: message.solicited,
            extra: if last { message.extra } else { Extra::None },
            srqn: message.srqn,
        });
        self.emit(
            message.destination.unwrap_or_else(|| self.peer()),
            psn,
            body,
            payload,
            hca,
        );

        let next = psn.plus(psns);
        self.requester.next = next;
        if next.since(self.requester.unsent) > 0 {
            self.requester.unsent = next;
        }
        if !self.is_reliable() {
            self.requester.unacknowledged = next;
        } else if self.requester.timer.is_none() {
            self.await_answer(hca);
        }
        Some(())
    }

    /// Completes the oldest requests, as far as they are done.
    pub(super) fn retire(&mut self, hca: &mut Hca) {
        while let Some(oldest) = self
            .requester
            .queue
            .front()
            .filter(|_| self.state == State::Rts)
        {
            let result = match &oldest.work {
                Ok(Work::Message(_)) if oldest.has(self.requester.unacknowledged) => return,
                Ok(Work::Message(_) | Work::Nothing) => Ok(()),
                Ok(Work::ChangeKey { key, request }) => {
                    let privileged = self.get(qpc::ST) == REGISTERING;
                    hca.keys
                        .change(*key, request, self.user(), privileged)
                        .ok_or(Syndrome::Bind)
                }
                Err(syndrome) => Err(*syndrome),
            };
            match result {
                Ok(()) => self.complete_send(None, hca),
                Err(syndrome) => self.fail_send(syndrome, hca),
            }
        }
    }

    /// Fails the oldest request. An unreliable QP can still receive.
    pub(super) fn fail_send(&mut self, syndrome: Syndrome, hca: &mut Hca) {
        self.enter(
            if self.is_reliable() {
                State::Error
            } else {
                State::SendError
            },
            hca,
        );
        self.complete_send(Some(syndrome), hca);
    }

    pub(super) fn flush_sends(&mut self, hca: &mut Hca) -> bool {
        (0..WINDOW).all(|_| {
            let has_one = !self.requester.queue.is_empty() || self.fetch(hca).is_some();
            self.complete_send(Some(Syndrome::Flushed), hca);
            has_one
        })
    }

    fn complete_send(&mut self, error: Option<Syndrome>, hca: &mut Hca) {
        let Some(request) = self.requester.queue.pop_front() else {
            return;
        };
        self.requester.completed = request.index.wrapping_add(request.blocks);
        let completion = match error {
            None if !request.signalled => return,
            None => Completion::new(Kind::Sent)
                .with(
                    cqe::LENGTH,
                    request.message().map_or(0, |message| message.length),
                )
                .with(cqe::TIME, hca.now.as_nanos() as u64),
            Some(syndrome) => {
                self.count_failed_send(syndrome, hca);
                Completion::failed(Kind::SendFailed, syndrome)
            }
        };
        let completion = completion
            .with(cqe::SEND_OPCODE, request.opcode)
            .with(cqe::REQUEST_INDEX, request.index)
            .with(cqe::USER_INDEX, self.get(qpc::USER_INDEX));
        self.complete(self.get(qpc::CQN_SND), completion, hca);
    }

    fn count_failed_send(&self, syndrome: Syndrome, hca: &mut Hca) {
        let kind = match syndrome {
            Syndrome::Length => counter::REQ_LOCAL_LENGTH_ERROR,
            Syndrome::QpOperation => counter::LOCAL_OPERATION_ERROR,
            Syndrome::Protection => counter::REQ_LOCAL_PROTECTION,
            Syndrome::Flushed => counter::REQ_CQE_FLUSH_ERROR,
            Syndrome::Bind => counter::REQ_MW_BINDING,
            Syndrome::BadResponse => counter::REQ_BAD_RESPONSE,
            Syndrome::InvalidRequest => counter::REQ_REMOTE_INVALID_REQUEST,
            Syndrome::RemoteAccess => counter::REQ_REMOTE_ACCESS_ERRORS,
            Syndrome::RemoteOperation => counter::REQ_REMOTE_OPERATION_ERRORS,
            Syndrome::RetriesExceeded => counter::REQ_TRANSPORT_RETRIES_EXCEEDED,
            Syndrome::RnrRetriesExceeded => counter::REQ_RNR_RETRIES_EXCEEDED,
        };
        self.count(kind, hca);
        self.count(counter::REQ_CQE_ERROR, hca);
    }
}
