// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Completion queues, and their entries.

use crate::{
    card::Hca,
    eq::{Event, Events},
    field::{Field, Fields},
    firmware::devx,
    ifc::{cqc, create_cq_in, modify_cq_in},
    memory::Memory,
    pages::Buffer,
    refusal::{require, Answer},
};

pub const LOG_ENTRIES: u32 = 22;
const COUNTER_MASK: u32 = 0xff_ffff;

/// Why a work request failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syndrome {
    Length = 0x01,
    QpOperation = 0x02,
    Protection = 0x04,
    Flushed = 0x05,
    Bind = 0x06,
    BadResponse = 0x10,
    InvalidRequest = 0x12,
    RemoteAccess = 0x13,
    RemoteOperation = 0x14,
    RetriesExceeded = 0x15,
    RnrRetriesExceeded = 0x16,
}

impl Syndrome {
    /// One that real cards are seen to give with it. They have several for most.
    fn vendor(self) -> u8 {
        match self {
            Self::Length => 0xd7,
            Self::QpOperation => 0x68,
            Self::Protection => 0x52,
            Self::Flushed => 0xf9,
            Self::Bind => 0x78,
            Self::BadResponse => 0,
            Self::InvalidRequest => 0x8a,
            Self::RemoteAccess => 0x88,
            Self::RemoteOperation => 0x89,
            Self::RetriesExceeded => 0x81,
            Self::RnrRetriesExceeded => 0x87,
        }
    }
}

/// The fields of an entry.
pub mod cqe {
    use crate::field::Field;

    pub const SLID: Field = Field::bytes(22, 2);
    pub const HAS_GRH: Field = Field::bits(8 * 24 + 2, 2);
    pub const SL: Field = Field::bits(8 * 24 + 4, 4);
    pub const SOURCE_QPN: Field = Field::bytes(25, 3);
    pub const USER_INDEX: Field = Field::bytes(33, 3);
    pub const IMMEDIATE: Field = Field::bytes(36, 4);
    pub const LENGTH: Field = Field::bytes(44, 4);
    pub const TIME: Field = Field::bytes(48, 8);
    pub const VENDOR_SYNDROME: Field = Field::bytes(54, 1);
    pub const SYNDROME: Field = Field::bytes(55, 1);
    pub const SEND_OPCODE: Field = Field::bytes(56, 1);
    pub const QPN: Field = Field::bytes(57, 3);
    pub const REQUEST_INDEX: Field = Field::bytes(60, 2);
    pub const KIND: Field = Field::bits(8 * 63, 4);
    pub const FORMAT: Field = Field::bits(8 * 63 + 4, 2);
    pub const SOLICITED: Field = Field::bits(8 * 63 + 6, 1);
    pub const OWNER: Field = Field::bits(8 * 63 + 7, 1);
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sent = 0,
    WrittenWithImmediate = 1,
    Received = 2,
    ReceivedWithImmediate = 3,
    ReceivedWithInvalidate = 4,
    Resized = 5,
    SendFailed = 13,
    ReceiveFailed = 14,
}

/// An entry of 128 bytes. One of 64 is its second half.
pub struct Completion([u8; 128]);

impl Completion {
    pub fn new(kind: Kind) -> Self {
        Self([0; 128]).with(cqe::KIND, kind as u8)
    }

    pub fn failed(kind: Kind, syndrome: Syndrome) -> Self {
        Self::new(kind)
            .with(cqe::SYNDROME, syndrome as u8)
            .with(cqe::VENDOR_SYNDROME, syndrome.vendor())
    }

    pub fn with(mut self, field: Field, value: impl Into<u64>) -> Self {
        self.0[64..].set(field, value);
        self
    }

    /// Carries a message of up to 64 bytes, in place of the receive buffer.
    pub fn carrying(mut self, message: &[u8]) -> Self {
        let (start, format) = if message.len() <= 32 {
            (64, 1u8)
        } else {
            (0, 2)
        };
        self.0.put(Field::bytes(start, message.len()), message);
        self.with(cqe::FORMAT, format)
    }
}

/// The values of the context's `st`.
#[derive(Clone, Copy, PartialEq)]
enum Arming {
    Solicited = 6,
    Any = 9,
    Fired = 10,
}

pub struct Cq {
    cqn: u32,
    context: [u8; cqc::SIZE_IN_BYTES],
    ring: Buffer,
    record: u64,
    produced: u32,
    /// The record as it was last fetched, which is when the queue seemed full.
    consumed: u32,
    /// `produced` after the last entry that was solicited.
    solicited: u32,
    arming: Arming,
}

fn entry_size(context: &[u8]) -> usize {
    if context.flag(cqc::CQE_SZ) {
        128
    } else {
        64
    }
}

/// The ring that a command to make or resize a CQ gives. The two are laid out alike.
fn ring(command: &[u8], hca: &Hca) -> Answer<Buffer> {
    let context = command.onward(create_cq_in::CQ_CONTEXT);
    let log_size = context.number(cqc::LOG_CQ_SIZE);
    require(log_size <= LOG_ENTRIES, "the CQ is too large")?;
    let size = (entry_size(context) as u64) << log_size;
    if command.flag(create_cq_in::CQ_UMEM_VALID) {
        return hca
            .umems
            .get(command.number(devx::CQ_UMEM_ID))?
            .part(command.wide(devx::CQ_UMEM_OFFSET), size);
    }
    let (page_size, offset) = (
        context.number(cqc::LOG_PAGE_SIZE),
        context.number(cqc::PAGE_OFFSET),
    );
    Buffer::of_queue(command.onward(create_cq_in::PAS), page_size, offset, size)
}

impl Cq {
    pub fn create(command: &[u8], hca: &mut Hca) -> Answer<u32> {
        let context: [u8; cqc::SIZE_IN_BYTES] = command.array(create_cq_in::CQ_CONTEXT);
        require(
            !context.flag(cqc::CQE_COMP_EN) && !context.flag(cqc::CC),
            "no compressed or collapsed CQs",
        )?;
        let ring = ring(command, hca)?;
        let record = devx::record(
            &context,
            cqc::DBR_ADDR,
            cqc::DBR_UMEM_VALID,
            devx::CQ_RECORD_UMEM_ID,
            hca,
        )?;
        let arming = Arming::Fired;
        hca.cqs.add(|cqn| Self {
            cqn,
            context,
            ring,
            record,
            produced: 0,
            consumed: 0,
            solicited: 0,
            arming,
        })
    }

    /// The last entry of the old ring tells the owner what to carry over.
    pub fn resize(command: &[u8], hca: &mut Hca) -> Answer {
        require(command.flag(modify_cq_in::OP_MOD), "no moderation")?;
        let (ring, context) = (
            ring(command, hca)?,
            command.onward(modify_cq_in::CQ_CONTEXT),
        );
        let cq = hca.cqs.get_mut(command.number(modify_cq_in::CQN))?;
        cq.consumed = hca.memory.record(cq.record);
        let room = 1 << context.number(cqc::LOG_CQ_SIZE);
        require(
            cq.held() < cq.size().min(room),
            "the CQ holds too many entries",
        )?;
        cq.write(Completion::new(Kind::Resized), &hca.memory);
        cq.context.take_over(
            context,
            &[
                cqc::LOG_CQ_SIZE,
                cqc::CQE_SZ,
                cqc::LOG_PAGE_SIZE,
                cqc::PAGE_OFFSET,
            ],
        );
        cq.ring = ring;
        Ok(())
    }

    pub fn context(&self, hca: &Hca) -> [u8; cqc::SIZE_IN_BYTES] {
        let mut context = self.context;
        let consumed = if hca.settings.stale {
            self.consumed
        } else {
            hca.memory.record(self.record)
        };
        context.set(cqc::ST, self.arming as u8);
        context.set(cqc::PRODUCER_COUNTER, self.produced);
        context.set(cqc::CONSUMER_COUNTER, consumed);
        context.set(cqc::LAST_SOLICIT_INDEX, self.solicited.wrapping_sub(1));
        context
    }

    /// The longest message that an entry can carry.
    pub fn carries(&self) -> usize {
        entry_size(&self.context) / 2
    }

    fn size(&self) -> u32 {
        1 << self.context.number(cqc::LOG_CQ_SIZE)
    }

    fn held(&self) -> u32 {
        self.produced.wrapping_sub(self.consumed) & COUNTER_MASK
    }

    fn write(&mut self, completion: Completion, memory: &Memory) -> Option<()> {
        let (bytes, index) = (entry_size(&self.context), self.produced % self.size());
        let completion = completion.with(cqe::OWNER, self.produced & self.size() != 0);
        self.produced = self.produced.wrapping_add(1);
        self.ring.hand_over(
            memory,
            u64::from(index) * bytes as u64,
            &completion.0[128 - bytes..],
        )
    }

    /// Adds an entry. Once that has failed, it always does.
    pub fn push(
        &mut self,
        completion: Completion,
        memory: &Memory,
        events: &mut Events,
    ) -> Option<()> {
        if self.context.flag(cqc::STATUS) {
            return None;
        }
        if !self.context.flag(cqc::OI) && self.held() >= self.size() {
            self.consumed = memory.record(self.record);
            if self.held() >= self.size() {
                return self.fail(9, 1, events);
            }
        }
        let entry = &completion.0[64..];
        let urgent =
            entry.flag(cqe::SOLICITED) || entry.number(cqe::KIND) >= Kind::SendFailed as u32;
        self.write(completion, memory)
            .or_else(|| self.fail(10, 2, events))?;
        if urgent {
            self.solicited = self.produced;
        }
        if self.arming == Arming::Any || self.arming == Arming::Solicited && urgent {
            self.fire(events);
        }
        Some(())
    }

    fn fail(&mut self, status: u8, syndrome: u8, events: &mut Events) -> Option<()> {
        self.context.set(cqc::STATUS, status);
        events.raise(Event::CqError {
            cqn: self.cqn,
            syndrome,
        });
        None
    }

    /// Asks for an event at the first entry from `index` on, which may be there already.
    pub fn arm(&mut self, index: u32, solicited_only: bool, events: &mut Events) {
        let since = |count: u32| count.wrapping_sub(index) & COUNTER_MASK;
        let newest = if solicited_only {
            self.solicited
        } else {
            self.produced
        };
        if (1..=since(self.produced)).contains(&since(newest)) {
            self.fire(events);
        } else if self.arming != Arming::Any {
            self.arming = if solicited_only {
                Arming::Solicited
            } else {
                Arming::Any
            };
        }
    }

    fn fire(&mut self, events: &mut Events) {
        self.arming = Arming::Fired;
        self.context
            .set(cqc::LAST_NOTIFIED_INDEX, self.produced.wrapping_sub(1));
        events.completion(self.context.number(cqc::C_EQN_OR_APU_ELEMENT), self.cqn);
    }
}
