// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A queue pair: what its two halves share.

mod arrivals;
mod modify;
mod requester;
mod responder;
mod responses;
pub mod wqe;

use crate::{
    card::{Card, Hca},
    cq::{cqe, Completion},
    eq::{Event, Incident},
    field::{Field, Fields},
    firmware::devx,
    ifc::{ads, create_qp_in, qpc, query_q_counter_out as counter},
    key::User,
    packet::{Body, Global, Packet, Psn, Route, Service},
    pages::Buffer,
    port::MTU,
    receives::{self, Layout, Position, Receives},
    refusal::{require, Answer, Refusal},
    Time,
};
use requester::Requester;
use responder::Responder;

pub const LOG_MESSAGE: u32 = 30;
/// How many packets may await their answers. It also bounds a turn at work.
const WINDOW: u32 = 64;

/// The values of the context's `st` that differ from a plain QP in more than their service.
const SMI: u32 = 7;
const GSI: u32 = 8;
const REGISTERING: u32 = 12;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Reset = 0,
    Init = 1,
    Rtr = 2,
    Rts = 3,
    SendError = 4,
    Error = 6,
}

enum ReceiveQueue {
    Own(Receives),
    Shared(u32),
    None,
}

pub struct Qp {
    qpn: u32,
    /// What commands have set. The rest is filled in when it is asked for.
    context: [u8; qpc::SIZE_IN_BYTES],
    service: Service,
    state: State,
    /// The doorbell record: the count of receives, and then that of the send ring's blocks.
    record: u64,
    send_ring: Option<Buffer>,
    receives: ReceiveQueue,
    requester: Requester,
    responder: Responder,
    /// When it should have a turn at work, apart from the requester's timer.
    turn: Option<Time>,
}

impl Qp {
    pub fn create(command: &[u8], card: &mut Card) -> Answer<u32> {
        let (context, hca): ([u8; qpc::SIZE_IN_BYTES], _) =
            (command.array(create_qp_in::QPC), &card.hca);
        let get = |field| context.number(field);
        let service = match get(qpc::ST) {
            0 | REGISTERING => Service::Reliable,
            1 => Service::Unreliable,
            2 | SMI | GSI => Service::Datagram,
            3 => Service::Xrc,
            _ => return Err(Refusal::parameter("unknown type of QP")),
        };
        let (log_size, log_stride) = (get(qpc::LOG_RQ_SIZE), get(qpc::LOG_RQ_STRIDE) + 4);
        let (has_receives, has_sends) = (get(qpc::RQ_TYPE) == 0, !context.flag(qpc::NO_SQ));
        require(
            !has_receives || log_stride <= receives::LOG_STRIDE,
            "no such size of entry",
        )?;

        // One buffer holds the receives, and then the sends.
        let receive_bytes = u64::from(has_receives) << (log_size + log_stride);
        let send_bytes = u64::from(has_sends) << (get(qpc::LOG_SQ_SIZE) + 6);
        let size = receive_bytes + send_bytes;
        let ring = match command.flag(create_qp_in::WQ_UMEM_VALID) {
            true => hca
                .umems
                .get(command.number(create_qp_in::WQ_UMEM_ID))?
                .part(command.wide(create_qp_in::WQ_UMEM_OFFSET), size),
            false => Buffer::of_queue(
                command.onward(create_qp_in::PAS),
                get(qpc::LOG_PAGE_SIZE),
                get(qpc::PAGE_OFFSET),
                size,
            ),
        }?;
        let record = devx::record(
            &context,
            qpc::DBR_ADDR,
            qpc::DBR_UMEM_VALID,
            devx::QP_RECORD_UMEM_ID,
            hca,
        )?;
        let send_ring = has_sends
            .then(|| ring.part(receive_bytes, send_bytes))
            .transpose()?;
        let receives = match get(qpc::RQ_TYPE) {
            0 => ReceiveQueue::Own(Receives {
                ring,
                record,
                layout: Layout::Plain,
                log_size,
                log_stride,
                position: Position::default(),
            }),
            1 => ReceiveQueue::Shared(get(qpc::SRQN_RMPN_XRQN)),
            _ => ReceiveQueue::None,
        };
        let qpn = card.qps.add(|qpn| Self {
            qpn,
            context,
            service,
            state: State::Reset,
            record,
            send_ring,
            receives,
            requester: Requester::default(),
            responder: Responder::default(),
            turn: None,
        })?;
        if get(qpc::ST) == GSI {
            card.gsi = Some(qpn);
        }
        Ok(qpn)
    }

    pub fn destroy(qpn: u32, card: &mut Card) -> Answer {
        card.with_qp(qpn, |qp, _| qp.reset())?;
        card.gsi.take_if(|gsi| *gsi == qpn);
        card.qps.remove(qpn).map(drop)
    }

    fn reset(&mut self) {
        (self.requester, self.responder, self.turn) = Default::default();
        self.state = State::Reset;
        if let ReceiveQueue::Own(receives) = &mut self.receives {
            receives.position = Position::default();
        }
    }

    pub fn context(&self, hca: &Hca) -> [u8; qpc::SIZE_IN_BYTES] {
        let mut context = self.context;
        context.set(qpc::STATE, self.state as u8);
        self.describe_requester(&mut context, hca);
        context.set(qpc::NEXT_RCV_PSN, self.responder.expected.0);
        context.set(qpc::RMSN, self.responder.messages);
        if let ReceiveQueue::Own(receives) = &self.receives {
            context.set(qpc::HW_RQ_COUNTER, receives.position.taken);
            context.set(
                qpc::SW_RQ_COUNTER,
                receives.posted(&hca.memory, hca.settings.stale),
            );
        }
        context
    }

    fn get(&self, field: Field) -> u32 {
        self.context.number(field)
    }

    fn path(&self, field: Field) -> u32 {
        self.get(qpc::PRIMARY_ADDRESS_PATH.then(field))
    }

    fn user(&self) -> User {
        User {
            pd: self.get(qpc::PD),
            qpn: self.qpn,
        }
    }

    fn is_reliable(&self) -> bool {
        matches!(self.service, Service::Reliable | Service::Xrc)
    }

    fn mtu(&self) -> u32 {
        match self.service {
            Service::Datagram => MTU as u32,
            _ => 128 << self.get(qpc::MTU).clamp(1, 5),
        }
    }

    fn count(&self, counter: Field, hca: &mut Hca) {
        hca.counters.count(self.get(qpc::COUNTER_SET_ID), counter);
    }

    /// The route to the QP that it is connected to, and that one's number.
    fn peer(&self) -> (Route, u32) {
        let global = (self.path(ads::GRH) != 0).then(|| Global {
            dgid: self
                .context
                .array(qpc::PRIMARY_ADDRESS_PATH.then(ads::RGID_RIP)),
            class: self.path(ads::TCLASS) as u8,
            flow: self.path(ads::FLOW_LABEL),
            hop_limit: self.path(ads::HOP_LIMIT) as u8,
        });
        let route = Route {
            dlid: self.path(ads::RLID) as u16,
            sl: self.path(ads::SL) as u8,
            global,
        };
        (route, self.get(qpc::REMOTE_QPN))
    }

    fn emit(
        &self,
        (route, qpn): (Route, u32),
        psn: Psn,
        body: Body,
        payload: Vec<u8>,
        hca: &mut Hca,
    ) {
        let port = &mut hca.port;
        let (slid, sgid, pkey) = (
            port.lid(),
            port.gid(0),
            port.pkey(self.path(ads::PKEY_INDEX)),
        );
        port.send(Packet {
            route,
            slid,
            sgid,
            pkey,
            service: self.service,
            qpn,
            psn,
            body,
            payload,
        });
    }

    pub fn receive(&mut self, packet: Packet, hca: &mut Hca) {
        let listening = matches!(self.state, State::Rtr | State::Rts | State::SendError);
        let stranger =
            self.service != Service::Datagram && u32::from(packet.slid) != self.path(ads::RLID);
        if !listening || stranger || packet.service != self.service {
            return;
        }
        if packet.pkey == 0 || packet.pkey != hca.port.pkey(self.path(ads::PKEY_INDEX)) {
            hca.port.pkey_violations = hca.port.pkey_violations.saturating_add(1);
            return;
        }
        match packet.body {
            Body::Request(request) => self.respond(request, &packet, hca),
            Body::Response(response) => self.take_response(response, &packet, hca),
        }
    }

    pub fn doorbell(&mut self, hca: &mut Hca) {
        self.requester.posted = hca.memory.record(self.record.wrapping_add(4)) as u16;
        self.wake(hca.now);
    }

    fn wake(&mut self, time: Time) {
        self.turn = Some(self.turn.map_or(time, |turn| turn.min(time)));
    }

    pub fn due(&self) -> Option<Time> {
        self.turn
            .into_iter()
            .chain(self.requester.timer.map(|timer| timer.0))
            .min()
    }

    pub fn work(&mut self, hca: &mut Hca) {
        // No doorbell tells of a receive that is posted after the error.
        const LOOK_AGAIN: Time = Time::from_millis(20);
        self.turn = None;
        let has_more = match self.state {
            State::Rts => self.send(hca),
            State::SendError => self.flush_sends(hca),
            State::Error => self.flush_sends(hca) | self.flush_receives(hca),
            _ => false,
        };
        if has_more {
            self.wake(hca.now);
        } else if self.state == State::Error && matches!(self.receives, ReceiveQueue::Own(_)) {
            self.wake(hca.now + LOOK_AGAIN);
        }
    }

    fn enter(&mut self, state: State, hca: &mut Hca) {
        self.state = state;
        self.requester.timer = None;
        self.wake(hca.now);
    }

    /// For an error that no completion reports.
    fn fail(&mut self, incident: Incident, hca: &mut Hca) {
        if self.state != State::Error {
            hca.events.raise(Event::Queue(incident, self.qpn));
            self.enter(State::Error, hca);
        }
    }

    fn complete(&mut self, cqn: u32, completion: Completion, hca: &mut Hca) {
        let pushed = hca.cqs.get_mut(cqn).map(|cq| {
            cq.push(
                completion.with(cqe::QPN, self.qpn),
                &hca.memory,
                &mut hca.events,
            )
        });
        if pushed != Ok(Some(())) {
            self.count(counter::CQ_OVERFLOW, hca);
            self.fail(Incident::QpFatal, hca);
        }
    }
}
