// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A ring of receive requests, which a QP has or shares.

use crate::{
    field::{Field, Fields},
    key::Span,
    memory::Memory,
    pages::Buffer,
};

pub const LOG_ENTRIES: u32 = 15;
pub const LOG_STRIDE: u32 = 9;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A QP's own.
    Plain,
    /// Shared, so each entry starts with a link to the next.
    Linked,
    /// The same entries, taken in order.
    Cyclic,
}

pub struct Receives {
    pub ring: Buffer,
    pub record: u64,
    pub layout: Layout,
    pub log_size: u32,
    pub log_stride: u32,
    pub position: Position,
}

#[derive(Default)]
pub struct Position {
    pub taken: u16,
    /// The record as it was last fetched, which is when the ring seemed empty. Posting a receive
    /// rings no doorbell.
    posted: u16,
    head: u16,
}

pub struct Receive {
    pub index: u16,
    pub buffers: Vec<Span>,
}

impl Receives {
    pub fn posted(&self, memory: &Memory, stale: bool) -> u16 {
        if stale {
            self.position.posted
        } else {
            memory.record(self.record) as u16
        }
    }

    pub fn take(&mut self, memory: &Memory) -> Option<Receive> {
        const END_OF_LIST: u32 = 0x100;
        let at = &mut self.position;
        if at.taken == at.posted {
            at.posted = memory.record(self.record) as u16;
        }
        (at.taken != at.posted).then_some(())?;

        let (index, mask) = (at.head, (1 << self.log_size) - 1);
        let mut entry = vec![0; 1 << self.log_stride];
        self.ring.read(
            memory,
            u64::from(index & mask) << self.log_stride,
            &mut entry,
        );
        at.taken = at.taken.wrapping_add(1);
        at.head = match self.layout {
            Layout::Plain => at.taken,
            Layout::Linked => entry.number(Field::bytes(2, 2)) as u16 & mask,
            Layout::Cyclic => at.taken & mask,
        };
        let segments = entry
            .chunks(16)
            .skip(usize::from(self.layout != Layout::Plain));
        let buffers = segments
            .map(Span::parse)
            .take_while(|span| span.key != END_OF_LIST);
        Some(Receive {
            index,
            buffers: buffers.collect(),
        })
    }
}
