// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The command interface: a queue of slots, each with chains of mailboxes for what does not fit.

pub mod caps;
mod commands;
pub mod devx;
mod dump;
mod registers;

use crate::{
    card::Card,
    eq::Event,
    fabric::NAMES,
    field::{Field, Fields},
    ifc::{access_register_in, nop_in, nop_out, op},
    memory::Memory,
    refusal::Refusal,
    settings::Misbehaviour,
    Time,
};
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU32, Ordering},
};

pub const VERSION: [u32; 3] = [16, 35, 4030];
pub const LOG_SLOTS: u32 = 5;

pub mod slot {
    use crate::field::Field;

    pub const INPUT_LENGTH: Field = Field::bytes(4, 4);
    pub const INPUT_CHAIN: Field = Field::bytes(8, 8);
    pub const INPUT: Field = Field::bytes(16, 16);
    pub const OUTPUT: Field = Field::bytes(32, 16);
    pub const OUTPUT_CHAIN: Field = Field::bytes(48, 8);
    pub const OUTPUT_LENGTH: Field = Field::bytes(56, 4);
    /// Whether the command could be delivered, and then a bit for who owns the slot.
    pub const STATUS: Field = Field::bytes(63, 1);
}

pub const MAILBOX: usize = 512;
pub const NEXT_MAILBOX: u64 = 560;
/// Enough for the pages of 8 GiB.
const LONGEST_INPUT: usize = 16 << 20;
const LONGEST_OUTPUT: usize = 64 << 10;
const BAD_INPUT: u8 = 7 << 1;
const BAD_OUTPUT: u8 = 8 << 1;

#[derive(Default)]
pub struct Firmware {
    pub queue: u64,
    /// After a reset, until the driver gives a queue.
    pub disabled: bool,
    /// Until a reset, the card does nothing but say so.
    pub dead: bool,
    /// How many commands have come, by name, and how many of all were `REFUSED`.
    pub served: BTreeMap<&'static str, u64>,
    /// When the command in each slot is to be carried out.
    slots: [Option<Time>; 1 << LOG_SLOTS],
}

impl Firmware {
    pub fn due(&self) -> Option<Time> {
        self.slots.iter().flatten().min().copied()
    }
}

/// The names that commands go by. An access to a register has the register's.
pub fn names() -> impl Iterator<Item = &'static str> {
    op::BY_NAME
        .iter()
        .chain(registers::BY_NAME)
        .map(|&(name, _)| name)
}

fn name(command: &[u8]) -> &'static str {
    let find = |names: &[(&'static str, u32)], field| {
        names
            .iter()
            .find(|named| named.1 == command.number(field))
            .map(|named| named.0)
    };
    let is_access = command.number(nop_in::OPCODE) == op::ACCESS_REG;
    let register = find(registers::BY_NAME, access_register_in::REGISTER_ID).filter(|_| is_access);
    register
        .or_else(|| find(op::BY_NAME, nop_in::OPCODE))
        .unwrap_or("UNNAMED")
}

/// The addresses of a chain's mailboxes. It may be a loop, so take only as many as are needed.
fn chain(memory: &Memory, first: u64) -> impl Iterator<Item = u64> + '_ {
    std::iter::successors(Some(first), |mailbox| {
        let mut next = [0; 8];
        memory.read(mailbox.checked_add(NEXT_MAILBOX)?, &mut next)?;
        Some(u64::from_be_bytes(next))
    })
}

fn log(line: std::fmt::Arguments<'_>) {
    const LONGEST_LOG: u32 = 10_000;
    static LINES: AtomicU32 = AtomicU32::new(0);
    let count = |lines| (lines < LONGEST_LOG).then_some(lines + 1);
    match LINES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count) {
        Ok(lines) if lines + 1 == LONGEST_LOG => {
            eprintln!("the log ends here, at {LONGEST_LOG} lines")
        }
        Ok(_) => eprintln!("{line}"),
        Err(_) => {}
    }
}

impl Card {
    fn slot(&self, index: usize) -> (u64, [u8; 64]) {
        let (address, mut slot) = (self.firmware.queue + 64 * index as u64, [0; 64]);
        self.hca.memory.read(address, &mut slot);
        (address, slot)
    }

    /// The doorbell has a bit for each slot.
    pub fn take_commands(&mut self, doorbell: u32) {
        for index in (0..self.firmware.slots.len()).filter(|index| (doorbell >> index) & 1 != 0) {
            let name = name(self.slot(index).1.onward(slot::INPUT));
            *self.firmware.served.entry(name).or_default() += 1;
            self.firmware.slots[index] = Some(match self.hca.settings.commands.get(name) {
                Some(&Misbehaviour::Delay(delay)) => self.hca.now + delay,
                _ => self.hca.now,
            });
        }
    }

    pub fn finish_commands(&mut self) {
        for index in 0..self.firmware.slots.len() {
            if self.firmware.slots[index]
                .take_if(|due| *due <= self.hca.now)
                .is_none()
            {
                continue;
            }
            let (address, mut slot) = self.slot(index);
            // The driver polls for the command that makes the queue for these events.
            let event = Event::Command { slot: index as u32 };
            let is_awaited = self.hca.events.is_wanted(event);
            let status = self.serve(&mut slot).err().unwrap_or(0);
            slot.set(slot::STATUS, status);
            self.hca.memory.hand_over(address, &slot);
            if is_awaited {
                self.hca.events.raise(event);
            }
        }
    }

    fn serve(&mut self, slot: &mut [u8; 64]) -> Result<(), u8> {
        let room = |field: Field, most: usize| {
            let length = slot.number(field) as usize;
            (8..=most)
                .contains(&length)
                .then(|| vec![0; length.max(16)])
        };
        let mut input = room(slot::INPUT_LENGTH, LONGEST_INPUT).ok_or(BAD_INPUT)?;
        let mut output = room(slot::OUTPUT_LENGTH, LONGEST_OUTPUT).ok_or(BAD_OUTPUT)?;
        let memory = self.hca.memory.clone();

        input[..16].copy_from_slice(&slot.array::<16>(slot::INPUT));
        let mut mailboxes = chain(&memory, slot.wide(slot::INPUT_CHAIN));
        for part in input[16..].chunks_mut(MAILBOX) {
            mailboxes
                .next()
                .and_then(|mailbox| memory.read(mailbox, part))
                .ok_or(BAD_INPUT)?;
        }

        let name = name(&input);
        let answer = match self.hca.settings.commands.get(name) {
            Some(Misbehaviour::Fail) => Err(Refusal::INJECTED),
            _ => self.execute(&input, &mut output),
        };
        if let Err(Refusal { status, reason }) = answer {
            let (card, start) = (
                NAMES[self.hca.port.index],
                u128::from_be_bytes(slot.array(slot::INPUT)),
            );
            log(format_args!("{card}: {name} ({start:032x}): {reason}"));
            *self.firmware.served.entry("REFUSED").or_default() += 1;
            output.fill(0);
            output.set(nop_out::STATUS, status);
            output.set(nop_out::SYNDROME, 0xe0_0000 + u32::from(status));
        }

        slot.put(slot::OUTPUT, &output[..16]);
        let mut mailboxes = chain(&memory, slot.wide(slot::OUTPUT_CHAIN));
        for part in output[16..].chunks(MAILBOX) {
            mailboxes
                .next()
                .and_then(|mailbox| memory.write(mailbox, part))
                .ok_or(BAD_OUTPUT)?;
        }
        Ok(())
    }
}
