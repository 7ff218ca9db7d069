// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Messages that take a receive: its choice, its filling and its completion.

use super::{responder::Obstacle, Qp, ReceiveQueue, WINDOW};
use crate::{
    card::Hca,
    cq::{cqe, Completion, Kind, Syndrome},
    eq::{Event, Incident},
    field::{Field, Fields},
    ifc::{qpc, query_q_counter_out as counter},
    key::User,
    packet::{Extra, Operation, Packet, Request, Service},
    receives::Receive,
};

/// Every datagram's buffer starts with room for this header.
const GRH: usize = 40;

/// Where a QP's messages are received and complete. With XRC, each names its own.
#[derive(Clone, Copy)]
pub struct Target {
    pub user: User,
    srqn: Option<u32>,
    cqn: u32,
    user_index: u32,
}

pub struct Arrival {
    receive: Receive,
    target: Target,
}

fn global_route_header(packet: &Packet) -> Option<[u8; GRH]> {
    const TRANSPORT_HEADERS: usize = 24;
    const INFINIBAND: u8 = 0x1b;
    let (global, mut header) = (packet.route.global?, [0; GRH]);
    header.set(
        Field::bytes(0, 4),
        (6 << 28) | (u32::from(global.class) << 20) | global.flow,
    );
    header.set(
        Field::bytes(4, 2),
        (TRANSPORT_HEADERS + packet.payload.len().next_multiple_of(4)) as u64,
    );
    header.put(Field::bytes(6, 2), &[INFINIBAND, global.hop_limit]);
    header.put(Field::bytes(8, 16), &packet.sgid);
    header.put(Field::bytes(24, 16), &global.dgid);
    Some(header)
}

impl Qp {
    fn own_target(&self) -> Target {
        let srqn = match self.receives {
            ReceiveQueue::Shared(srqn) => Some(srqn),
            _ => None,
        };
        Target {
            user: self.user(),
            srqn,
            cqn: self.get(qpc::CQN_RCV),
            user_index: self.get(qpc::USER_INDEX),
        }
    }

    pub(super) fn target(&self, request: Request, hca: &Hca) -> Result<Target, Obstacle> {
        if self.service != Service::Xrc {
            return Ok(self.own_target());
        }
        let srq = hca.srqs.get(request.srqn).or(Err(Obstacle::Invalid))?;
        let xrc = srq
            .xrc
            .filter(|xrc| xrc.domain == self.get(qpc::XRCD))
            .ok_or(Obstacle::Invalid)?;
        let user = User {
            pd: srq.pd,
            qpn: self.qpn,
        };
        Ok(Target {
            user,
            srqn: Some(request.srqn),
            cqn: xrc.cqn,
            user_index: xrc.user_index,
        })
    }

    /// An unreliable QP keeps the receive of a message that broke off.
    pub(super) fn take_receive(&mut self, request: Request, hca: &mut Hca) -> Result<(), Obstacle> {
        if self.responder.arrival.is_some() {
            return Ok(());
        }
        let mut target = self.target(request, hca)?;
        let receive = match (target.srqn, &mut self.receives) {
            (Some(srqn), _) => hca.srqs.get_mut(srqn).ok().and_then(|srq| {
                target.user.pd = srq.pd;
                srq.take(&hca.memory, &mut hca.events)
            }),
            (None, ReceiveQueue::Own(receives)) => receives.take(&hca.memory),
            _ => None,
        };
        self.responder.arrival = Some(Arrival {
            receive: receive.ok_or(Obstacle::NoReceive)?,
            target,
        });
        Ok(())
    }

    pub(super) fn receive_part(
        &mut self,
        request: Request,
        packet: &Packet,
        offset: u32,
        hca: &mut Hca,
    ) -> Result<(), Obstacle> {
        self.take_receive(request, hca)?;
        let Some(Arrival { receive, target }) = &self.responder.arrival else {
            return Err(Obstacle::NoReceive);
        };
        let is_datagram = self.service == Service::Datagram;
        let start = if is_datagram {
            GRH as u64
        } else {
            offset.into()
        };
        let end = start + packet.payload.len() as u64;
        if end
            > receive
                .buffers
                .iter()
                .map(|span| u64::from(span.length))
                .sum()
        {
            return Err(Obstacle::Receive(Syndrome::Length));
        }

        let room = hca
            .cqs
            .get(target.cqn)
            .map_or(0, |cq| cq.carries())
            .min(32 * self.get(qpc::CS_RES) as usize);
        let in_entry = request.first
            && request.last
            && !is_datagram
            && (1..=room).contains(&packet.payload.len());
        let scatter = |offset, bytes: &[u8]| {
            hca.keys
                .scatter(&receive.buffers, offset, target.user, bytes)
                .ok_or(Obstacle::Receive(Syndrome::Protection))
        };
        if let Some(header) = global_route_header(packet).filter(|_| is_datagram) {
            scatter(0, &header)?;
        }
        if !in_entry {
            scatter(start, &packet.payload)?;
        }
        if let Extra::Invalidate(key) = request.extra {
            hca.keys
                .invalidate(key, target.user)
                .ok_or(Obstacle::Access)?;
        }
        if request.last {
            self.complete_receive(request, packet, end as u32, in_entry, hca);
        }
        Ok(())
    }

    pub(super) fn complete_receive(
        &mut self,
        request: Request,
        packet: &Packet,
        length: u32,
        in_entry: bool,
        hca: &mut Hca,
    ) {
        let (kind, argument) = match (request.operation, request.extra) {
            (Operation::Write(_), Extra::Immediate(value)) => (Kind::WrittenWithImmediate, value),
            (_, Extra::Immediate(value)) => (Kind::ReceivedWithImmediate, value),
            (_, Extra::Invalidate(key)) => (Kind::ReceivedWithInvalidate, key),
            (_, Extra::None) if self.get(qpc::ST) == super::GSI => {
                (Kind::Received, packet.pkey.into())
            }
            (_, Extra::None) => (Kind::Received, 0),
        };
        let (source, has_grh) = match request.operation {
            Operation::Datagram { source, .. } => (source, packet.route.global.is_some()),
            _ => (self.get(qpc::REMOTE_QPN), false),
        };
        let completion = Completion::new(kind)
            .with(cqe::SLID, packet.slid)
            .with(cqe::SL, packet.route.sl)
            .with(cqe::HAS_GRH, has_grh)
            .with(cqe::SOURCE_QPN, source)
            .with(cqe::IMMEDIATE, argument)
            .with(cqe::LENGTH, length)
            .with(cqe::SOLICITED, request.solicited)
            .with(cqe::TIME, hca.now.as_nanos() as u64);
        self.end_arrival(
            if in_entry {
                completion.carrying(&packet.payload)
            } else {
                completion
            },
            hca,
        );
    }

    pub(super) fn fail_receive(&mut self, syndrome: Syndrome, hca: &mut Hca) {
        let kind = match syndrome {
            Syndrome::Length => counter::RESP_LOCAL_LENGTH_ERROR,
            Syndrome::Flushed => counter::RESP_CQE_FLUSH_ERROR,
            _ => counter::RESP_LOCAL_PROTECTION,
        };
        self.count(kind, hca);
        self.count(counter::RESP_CQE_ERROR, hca);
        self.end_arrival(Completion::failed(Kind::ReceiveFailed, syndrome), hca);
    }

    fn end_arrival(&mut self, completion: Completion, hca: &mut Hca) {
        const NO_USER_INDEX: u32 = 0xff_ffff;
        let Some(Arrival { receive, target }) = self.responder.arrival.take() else {
            return;
        };
        let name = target
            .srqn
            .filter(|_| target.user_index == NO_USER_INDEX)
            .unwrap_or(target.user_index);
        self.complete(
            target.cqn,
            completion
                .with(cqe::USER_INDEX, name)
                .with(cqe::REQUEST_INDEX, receive.index),
            hca,
        );
    }

    /// Tells whether there is more to flush. An SRQ keeps its receives.
    pub(super) fn flush_receives(&mut self, hca: &mut Hca) -> bool {
        let target = self.own_target();
        for _ in 0..WINDOW {
            if let (None, ReceiveQueue::Own(receives)) =
                (&self.responder.arrival, &mut self.receives)
            {
                self.responder.arrival = receives
                    .take(&hca.memory)
                    .map(|receive| Arrival { receive, target });
            }
            if self.responder.arrival.is_none() {
                if target.srqn.is_some() && !self.responder.has_drained {
                    self.responder.has_drained = true;
                    hca.events
                        .raise(Event::Queue(Incident::LastReceive, self.qpn));
                }
                return false;
            }
            self.fail_receive(Syndrome::Flushed, hca);
        }
        true
    }
}
