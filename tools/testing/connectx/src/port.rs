// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The InfiniBand port, as a subnet manager has set it up.

use crate::{
    counters::PortCounters,
    eq::{Event, Events},
    field::Fields,
    ifc::{
        hca_vport_context as context, ib_port_cntrs_grp_data_layout as errors,
        query_vport_counter_out as traffic,
    },
    packet::{Gid, Packet},
};
use std::collections::VecDeque;

pub const MTU: usize = 4096;
/// The default partition, and one more. The rest of the table is empty.
const PKEYS: [u16; 2] = [0xffff, 0x8001];
const MANAGER_LID: u16 = 1;
/// The capabilities that the driver may announce: a subnet manager, and connection management.
const SERVICES: u32 = (1 << 1) | (1 << 16);

#[derive(Clone, Copy)]
pub struct Link {
    pub up: bool,
    /// Whether a subnet manager has seen it.
    pub managed: bool,
    /// One lane, not four.
    pub narrow: bool,
    /// The share of arriving packets that are corrupt.
    pub loss: f64,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            up: true,
            managed: true,
            narrow: false,
            loss: 0.0,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Down = 1,
    Init = 2,
    Active = 4,
}

pub struct Port {
    pub index: usize,
    pub link: Link,
    pub counters: PortCounters,
    pub description: [u8; 64],
    services: u32,
    pub qkey_violations: u16,
    pub pkey_violations: u16,
    pub outgoing: VecDeque<Packet>,
    dice: fastrand::Rng,
}

impl Port {
    pub fn new(index: usize) -> Self {
        let mut description = [0; 64];
        description[..19].copy_from_slice(b"Emulated ConnectX-5");
        Self {
            index,
            link: Link::default(),
            counters: PortCounters::default(),
            description,
            services: 0,
            qkey_violations: 0,
            pkey_violations: 0,
            outgoing: VecDeque::new(),
            dice: fastrand::Rng::with_seed(index as u64),
        }
    }

    fn state(&self) -> State {
        match self.link {
            Link { up: false, .. } => State::Down,
            Link { managed: false, .. } => State::Init,
            _ => State::Active,
        }
    }

    pub fn lid(&self) -> u16 {
        if self.link.managed {
            MANAGER_LID + 1 + self.index as u16
        } else {
            0xffff
        }
    }

    /// Locally administered, so it is no real card's.
    fn guid(&self) -> u64 {
        0x0200_c903_00c0_0010 + 0x10 * self.index as u64
    }

    pub fn gid(&self, index: u32) -> Gid {
        ((0xfe80 << 112) | u128::from(if index == 0 { self.guid() } else { 0 })).to_be_bytes()
    }

    pub fn pkey(&self, index: u32) -> u16 {
        PKEYS.get(index as usize).copied().unwrap_or(0)
    }

    pub fn context(&self) -> [u8; context::SIZE_IN_BYTES] {
        const HAS_SYSTEM_GUID: u32 = 1 << 11;
        let (mut out, state) = ([0; context::SIZE_IN_BYTES], self.state() as u8);
        let (link_up, polling) = (5u8, 2);
        out.set(
            context::PORT_PHYSICAL_STATE,
            if self.link.up { link_up } else { polling },
        );
        out.set(context::PORT_STATE, state);
        out.set(context::VPORT_STATE, state);
        for guid in [
            context::SYSTEM_IMAGE_GUID,
            context::NODE_GUID,
            context::PORT_GUID,
        ] {
            out.set(guid, self.guid());
        }
        out.set(context::CAP_MASK1, HAS_SYSTEM_GUID | self.services);
        out.set(context::CAP_MASK1_FIELD_SELECT, SERVICES);
        out.set(context::LID, self.lid());
        out.set(
            context::SM_LID,
            if self.link.managed { MANAGER_LID } else { 0 },
        );
        out.set(context::SUBNET_TIMEOUT, 18u8);
        out.set(context::QKEY_VIOLATION_COUNTER, self.qkey_violations);
        out.set(context::PKEY_VIOLATION_COUNTER, self.pkey_violations);
        out
    }

    pub fn announce(&mut self, given: &[u8]) {
        let changed = given.number(context::CAP_MASK1_FIELD_SELECT) & SERVICES;
        self.services = self.services & !changed | given.number(context::CAP_MASK1) & changed;
    }

    pub fn change(&mut self, link: Link, events: &mut Events) {
        let (state, lid) = (self.state(), self.lid());
        self.link = link;
        if self.lid() != lid {
            events.raise(Event::Port { change: 6 });
        }
        if self.state() != state {
            let change = match self.state() {
                State::Down => 1,
                State::Active => 4,
                State::Init => 5,
            };
            self.counters
                .add(errors::LINK_DOWNED_COUNTER, (!link.up).into());
            events.raise(Event::Port { change });
        }
    }

    pub fn send(&mut self, packet: Packet) {
        if self.state() != State::Active {
            return self.counters.add(errors::PORT_XMIT_DISCARDS, 1);
        }
        self.counters
            .count(traffic::TRANSMITTED_IB_UNICAST, &packet);
        self.outgoing.push_back(packet);
    }

    pub fn accept(&mut self, packet: &Packet) -> bool {
        if self.state() != State::Active {
            return false;
        }
        if self.dice.f64() < self.link.loss {
            self.counters.add(errors::PORT_RCV_ERRORS, 1);
            return false;
        }
        self.counters.count(traffic::RECEIVED_IB_UNICAST, packet);
        packet
            .route
            .global
            .is_none_or(|global| global.dgid == self.gid(0))
    }
}
