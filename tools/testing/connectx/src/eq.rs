// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Event queues.

use crate::{
    field::{Field, Fields},
    ifc::{create_eq_in, eqc},
    memory::Memory,
    numbers::Numbered,
    pages::Buffer,
    pci::{Interrupts, VECTORS},
    refusal::{require, Answer},
};
use std::collections::VecDeque;

pub const LOG_QUEUES: u32 = 6;
pub const LOG_ENTRIES: u32 = 22;

/// An event that names a QP or an SRQ.
#[derive(Clone, Copy, Debug)]
pub enum Incident {
    Established = 0x02,
    QpFatal = 0x05,
    InvalidRequest = 0x10,
    AccessViolation = 0x11,
    LastReceive = 0x13,
    SrqLimit = 0x14,
}

#[derive(Clone, Copy)]
pub enum Event {
    Completion { cqn: u32 },
    CqError { cqn: u32, syndrome: u8 },
    Port { change: u8 },
    Command { slot: u32 },
    Queue(Incident, u32),
}

const TYPE: Field = Field::bytes(1, 1);

impl Event {
    fn entry(self) -> [u8; 64] {
        let word = |index: usize| Field::bytes(32 + 4 * index, 4);
        let mut entry = [0; 64];
        let (kind, place, value) = match self {
            Self::Completion { cqn } => (0x00, word(6), cqn),
            Self::CqError { cqn, syndrome } => {
                entry.set(word(2), syndrome);
                (0x04, word(0), cqn)
            }
            Self::Port { change } => {
                entry.set(Field::bytes(3, 1), change);
                (0x09, Field::bits(8 * 40, 4), 1)
            }
            Self::Command { slot } => (0x0a, word(0), 1 << slot),
            Self::Queue(incident, number) => (incident as u8, word(6), number),
        };
        entry.set(TYPE, kind);
        entry.set(place, value);
        entry
    }
}

struct Eq {
    ring: Buffer,
    log_size: u32,
    vector: usize,
    /// A bit for each type of event that goes here.
    types: u64,
    produced: u32,
    consumed: u32,
    armed: bool,
    /// What waits for room.
    backlog: VecDeque<Event>,
}

impl Eq {
    fn wants(&self, event: Event) -> bool {
        (self.types >> event.entry().number(TYPE)) & 1 != 0
    }

    fn held(&self) -> u32 {
        self.produced.wrapping_sub(self.consumed) & 0xff_ffff
    }

    fn fill(&mut self, memory: &Memory, interrupts: &mut Interrupts) {
        let size = 1 << self.log_size;
        while self.held() < size {
            let Some(mut entry) = self.backlog.pop_front().map(Event::entry) else {
                break;
            };
            entry[63] = u8::from(self.produced & size != 0);
            self.ring
                .hand_over(memory, 64 * u64::from(self.produced % size), &entry);
            self.produced = self.produced.wrapping_add(1);
        }
        if self.armed && self.held() > 0 {
            self.armed = false;
            interrupts.raise(self.vector);
        }
    }

    fn push(&mut self, event: Event, memory: &Memory, interrupts: &mut Interrupts) {
        const LONGEST_BACKLOG: usize = 1 << 18;
        if self.backlog.len() < LONGEST_BACKLOG {
            self.backlog.push_back(event);
        }
        self.fill(memory, interrupts);
    }
}

pub struct Events {
    pub memory: Memory,
    pub interrupts: Interrupts,
    queues: Numbered<Eq>,
}

impl Default for Events {
    fn default() -> Self {
        let queues = Numbered::new(4, 1 << LOG_QUEUES);
        Self {
            memory: Memory::default(),
            interrupts: Interrupts::default(),
            queues,
        }
    }
}

impl Events {
    pub fn create(&mut self, command: &[u8]) -> Answer<u32> {
        let context = command.onward(create_eq_in::EQ_CONTEXT_ENTRY);
        let (log_size, vector) = (
            context.number(eqc::LOG_EQ_SIZE),
            context.number(eqc::INTR) as usize,
        );
        require(log_size <= LOG_ENTRIES, "the EQ is too large")?;
        require(vector < VECTORS, "no such vector")?;
        let ring = Buffer::of_queue(
            command.onward(create_eq_in::PAS),
            context.number(eqc::LOG_PAGE_SIZE),
            context.number(eqc::PAGE_OFFSET),
            64 << log_size,
        )?;
        let types = command.wide(create_eq_in::EVENT_BITMASK.then(Field::bytes(0, 8)));
        let backlog = VecDeque::new();
        self.queues.add(|_| Eq {
            ring,
            log_size,
            vector,
            types,
            produced: 0,
            consumed: 0,
            armed: false,
            backlog,
        })
    }

    pub fn destroy(&mut self, eqn: u32) -> Answer {
        self.queues.remove(eqn).map(drop)
    }

    /// The driver's doorbell.
    pub fn consumed(&mut self, eqn: u32, index: u32, arm: bool) {
        if let Ok(eq) = self.queues.get_mut(eqn) {
            eq.consumed = index;
            eq.armed |= arm;
            eq.fill(&self.memory, &mut self.interrupts);
        }
    }

    pub fn is_wanted(&mut self, event: Event) -> bool {
        self.queues.all_mut().any(|eq| eq.wants(event))
    }

    /// Puts the event in the first queue that has asked for its type.
    pub fn raise(&mut self, event: Event) {
        if let Some(eq) = self.queues.all_mut().find(|eq| eq.wants(event)) {
            eq.push(event, &self.memory, &mut self.interrupts);
        }
    }

    pub fn completion(&mut self, eqn: u32, cqn: u32) {
        if let Ok(eq) = self.queues.get_mut(eqn) {
            eq.push(
                Event::Completion { cqn },
                &self.memory,
                &mut self.interrupts,
            );
        }
    }
}
