// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The receiving half: which request is next, what it does to memory, and its answer.

use super::{arrivals::Arrival, Qp, State};
use crate::{
    card::Hca,
    cq::Syndrome,
    eq::{Event, Incident},
    ifc::{qpc, query_q_counter_out as counter},
    key::{Access, Span, User},
    packet::{Body, Extra, Operation, Packet, Psn, Request, Response, Service},
};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Responder {
    pub expected: Psn,
    pub messages: u32,
    /// How many bytes have come, if a message has begun and not ended.
    pub progress: Option<u32>,
    /// The receive that is being filled.
    pub arrival: Option<Arrival>,
    /// Whether the peer has been told to go back. Until it does, it is not told again.
    has_complained: bool,
    established: bool,
    pub has_drained: bool,
    /// What the last atomic operations found, since one that is repeated must not act again.
    found: VecDeque<(Psn, [u8; 8])>,
}

/// Why a request is not carried out.
#[derive(Clone, Copy)]
pub enum Obstacle {
    NoReceive,
    Invalid,
    Access,
    /// The receive that it took has failed.
    Receive(Syndrome),
}

impl Qp {
    pub(super) fn respond(&mut self, request: Request, packet: &Packet, hca: &mut Hca) {
        let reliable = self.is_reliable();
        if let Operation::Datagram { qkey, .. } = request.operation {
            if qkey != self.get(qpc::Q_KEY) {
                hca.port.qkey_violations = hca.port.qkey_violations.saturating_add(1);
                return;
            }
        }
        if !reliable && request.first {
            (self.responder.expected, self.responder.progress) = (packet.psn, None);
        }
        match packet.psn.since(self.responder.expected) {
            0 => {}
            ..0 if reliable => return self.repeat(request, packet, hca),
            _ => {
                if reliable && !self.responder.has_complained {
                    self.count(counter::OUT_OF_SEQUENCE, hca);
                    self.complain(Response::OutOfSequence, hca);
                }
                return;
            }
        }
        if self.state == State::Rtr
            && self.service != Service::Datagram
            && !self.responder.established
        {
            self.responder.established = true;
            hca.events
                .raise(Event::Queue(Incident::Established, self.qpn));
        }
        match self.carry_out(request, packet, hca) {
            Ok(psns) => {
                let responder = &mut self.responder;
                (responder.expected, responder.has_complained) = (packet.psn.plus(psns), false);
                responder.messages = responder.messages.wrapping_add(request.last.into());
            }
            Err(obstacle) => self.refuse(obstacle, hca),
        }
    }

    fn answer(&self, psn: Psn, response: Response, payload: Vec<u8>, hca: &mut Hca) {
        if self.is_reliable() {
            self.emit(self.peer(), psn, Body::Response(response), payload, hca);
        }
    }

    fn complain(&mut self, response: Response, hca: &mut Hca) {
        self.responder.has_complained = true;
        self.answer(self.responder.expected, response, Vec::new(), hca);
    }

    fn refuse(&mut self, obstacle: Obstacle, hca: &mut Hca) {
        let syndrome = match obstacle {
            Obstacle::NoReceive => {
                self.count(counter::OUT_OF_BUFFER, hca);
                return self.complain(
                    Response::NotReady {
                        timer: self.get(qpc::MIN_RNR_NAK),
                    },
                    hca,
                );
            }
            Obstacle::Receive(syndrome) => {
                self.enter(State::Error, hca);
                self.fail_receive(syndrome, hca);
                if syndrome == Syndrome::Length {
                    Syndrome::InvalidRequest
                } else {
                    Syndrome::RemoteOperation
                }
            }
            _ if !self.is_reliable() => return,
            Obstacle::Invalid => {
                self.count(counter::RESP_REMOTE_INVALID_REQUEST, hca);
                self.fail(Incident::InvalidRequest, hca);
                Syndrome::InvalidRequest
            }
            Obstacle::Access => {
                self.count(counter::RESP_REMOTE_ACCESS_ERRORS, hca);
                self.fail(Incident::AccessViolation, hca);
                Syndrome::RemoteAccess
            }
        };
        self.complain(Response::Refused(syndrome), hca);
    }

    /// The peer has missed an answer.
    fn repeat(&mut self, request: Request, packet: &Packet, hca: &mut Hca) {
        self.count(counter::DUPLICATE_REQUEST, hca);
        let psn = packet.psn;
        match request.operation {
            Operation::Read { span, part } => match self.read(request, span, part, psn, hca) {
                // It may ask for more of a long read than it did the first time.
                Ok(psns) if psn.plus(psns).since(self.responder.expected) > 0 => {
                    self.responder.expected = psn.plus(psns)
                }
                Ok(_) => {}
                Err(obstacle) => self.refuse(obstacle, hca),
            },
            Operation::Atomic { .. } => {
                if let Some((_, found)) = self.responder.found.iter().find(|found| found.0 == psn) {
                    self.answer(psn, Response::Data, found.into(), hca);
                }
            }
            _ => self.answer(
                self.responder.expected.previous(),
                Response::Ack,
                Vec::new(),
                hca,
            ),
        }
    }

    /// Gives how many sequence numbers the request has used.
    fn carry_out(
        &mut self,
        request: Request,
        packet: &Packet,
        hca: &mut Hca,
    ) -> Result<u32, Obstacle> {
        const ACK_EVERY: u32 = 16;
        let (length, mtu, psn) = (packet.payload.len() as u32, self.mtu(), packet.psn);
        if request.first != self.responder.progress.is_none()
            || length > mtu
            || !request.last && length < mtu
        {
            return Err(Obstacle::Invalid);
        }
        let offset = self.responder.progress.unwrap_or(0);
        let end = offset.checked_add(length).ok_or(Obstacle::Invalid)?;
        match request.operation {
            Operation::Send | Operation::Datagram { .. } => {
                self.receive_part(request, packet, offset, hca)?
            }
            Operation::Write(span) => {
                let user = self.admit(request, span, Access::RemoteWrite, hca)?;
                if request.extra != Extra::None {
                    self.take_receive(request, hca)?;
                }
                if length > 0 {
                    hca.keys
                        .write(span, Access::RemoteWrite, user, &packet.payload)
                        .ok_or(Obstacle::Access)?;
                }
                if request.extra != Extra::None {
                    self.complete_receive(request, packet, end, false, hca);
                }
                if request.last {
                    self.count(counter::RX_WRITE_REQUESTS, hca);
                }
            }
            Operation::Read { span, part } => {
                if part == span.length {
                    self.count(counter::RX_READ_REQUESTS, hca);
                }
                return self.read(request, span, part, psn, hca);
            }
            Operation::Atomic {
                span,
                operand,
                compare,
            } => {
                self.count(counter::RX_ATOMIC_REQUESTS, hca);
                let change = |old: u64| {
                    compare.map_or(old.wrapping_add(operand), |same| {
                        if old == same {
                            operand
                        } else {
                            old
                        }
                    })
                };
                return self.exchange(request, span, change, psn, hca).map(|()| 1);
            }
        }
        self.responder.progress = (!request.last).then_some(end);
        // A completion that overran its CQ has failed the QP.
        if (request.last || psn.0 % ACK_EVERY == 0) && self.state != State::Error {
            self.answer(psn, Response::Ack, Vec::new(), hca);
        }
        Ok(1)
    }

    /// Checks that the QP and the key allow the peer that access. An empty one needs no key.
    fn admit(
        &self,
        request: Request,
        span: Span,
        access: Access,
        hca: &Hca,
    ) -> Result<User, Obstacle> {
        let enabled = match access {
            Access::RemoteWrite => qpc::RWE,
            Access::RemoteRead => qpc::RRE,
            _ => qpc::RAE,
        };
        if self.get(enabled) == 0 {
            return Err(Obstacle::Invalid);
        }
        let user = self.target(request, hca)?.user;
        let allowed = span.length == 0 || hca.keys.check(span, access, user).is_some();
        allowed.then_some(user).ok_or(Obstacle::Access)
    }

    fn read(
        &self,
        request: Request,
        span: Span,
        length: u32,
        psn: Psn,
        hca: &mut Hca,
    ) -> Result<u32, Obstacle> {
        let (user, mtu) = (
            self.admit(request, span, Access::RemoteRead, hca)?,
            self.mtu(),
        );
        let packets = length.div_ceil(mtu).max(1);
        for number in 0..packets {
            let part = span.part(0, length).part(number * mtu, mtu);
            let mut bytes = vec![0; part.length as usize];
            if length > 0 {
                hca.keys
                    .read(part, Access::RemoteRead, user, &mut bytes)
                    .ok_or(Obstacle::Access)?;
            }
            self.answer(psn.plus(number), Response::Data, bytes, hca);
        }
        Ok(packets)
    }

    /// It is atomic among the cards' own accesses, as on a card without PCIe atomics.
    fn exchange(
        &mut self,
        request: Request,
        span: Span,
        change: impl Fn(u64) -> u64,
        psn: Psn,
        hca: &mut Hca,
    ) -> Result<(), Obstacle> {
        if span.address % 8 != 0 {
            return Err(Obstacle::Invalid);
        }
        let (user, mut old) = (self.admit(request, span, Access::Atomic, hca)?, [0; 8]);
        hca.keys
            .read(span, Access::Atomic, user, &mut old)
            .ok_or(Obstacle::Access)?;
        let new = change(u64::from_le_bytes(old)).to_le_bytes();
        hca.keys
            .write(span, Access::Atomic, user, &new)
            .ok_or(Obstacle::Access)?;
        self.responder.found.push_front((psn, old));
        self.responder.found.truncate(super::WINDOW as usize);
        self.answer(psn, Response::Data, old.into(), hca);
        Ok(())
    }
}
