// SPDX-License-Identifier: GPL-2.0 OR MIT

//! BAR 0: the initialisation segment, and then pages of doorbells.

use crate::{
    card::Card,
    field::{Field, Fields},
    firmware::{LOG_SLOTS, VERSION},
};

const COMMAND_QUEUE_HIGH: u64 = 0x10;
const COMMAND_QUEUE_LOW: u64 = 0x14;
const COMMAND_DOORBELL: u64 = 0x18;
const HEALTH: u64 = 0x200;
const CLOCK: u64 = 0x1000;
const HEARTBEAT: u64 = 0x1010;

const PAGE: u64 = 4096;
/// The first page of doorbells.
pub const FIRST_UAR: u32 = 16;
pub const CQ_DOORBELL: u64 = 0x20;
pub const EQ_DOORBELL_ARMING: u64 = 0x40;
const EQ_DOORBELL: u64 = 0x48;
pub const SEND_DOORBELLS: u64 = 0x800;

const FIRST_WORD: Field = Field::bytes(0, 4);

impl Card {
    pub fn read_bar(&self, offset: u64, data: &mut [u8]) {
        for (byte, offset) in data.iter_mut().zip(offset..) {
            *byte = self.register(offset & !3).to_be_bytes()[offset as usize % 4];
        }
    }

    fn register(&self, offset: u64) -> u32 {
        const COMMAND_INTERFACE: u32 = 5;
        const LOG_SLOT_SIZE: u32 = 6;
        let [major, minor, build] = VERSION;
        let (dead, clock) = (self.firmware.dead, self.hca.now.as_nanos() as u64);
        match offset {
            0 => (minor << 16) | major,
            4 => (COMMAND_INTERFACE << 16) | build,
            COMMAND_QUEUE_LOW => {
                (u32::from(self.firmware.disabled) << 8) | (LOG_SLOTS << 4) | LOG_SLOT_SIZE
            }
            // The severity "error", with a request for a reset; then the syndrome "internal error".
            _ if dead && offset == HEALTH + 0x38 => 0x83 << 24,
            _ if dead && offset == HEALTH + 0x3c => 1 << 16,
            CLOCK => (clock >> 32) as u32,
            _ if offset == CLOCK + 4 => clock as u32,
            HEARTBEAT if !dead => self.hca.now.as_millis() as u32 & 0xff_ffff,
            _ => 0,
        }
    }

    pub fn write_bar(&mut self, offset: u64, data: &[u8]) {
        let word = data.number(FIRST_WORD);
        match offset {
            COMMAND_QUEUE_HIGH => self.firmware.queue = u64::from(word) << 32,
            // Beside the address, this register has a field that asks for a reset.
            COMMAND_QUEUE_LOW => {
                let queue = self.firmware.queue & !0xffff_ffff | u64::from(word & !0xfff);
                self.reset();
                self.firmware.queue = queue;
                self.firmware.disabled = word & 0x700 != 0;
            }
            _ if self.firmware.dead => {}
            COMMAND_DOORBELL => self.take_commands(word),
            _ if offset / PAGE >= FIRST_UAR.into() => self.ring(offset % PAGE, data),
            _ => {}
        }
    }

    fn ring(&mut self, doorbell: u64, data: &[u8]) {
        const INDEX: Field = Field::bytes(1, 3);
        let hca = &mut self.hca;
        match doorbell {
            CQ_DOORBELL => {
                let solicited_only = data.flag(Field::bits(7, 1));
                if let Ok(cq) = hca.cqs.get_mut(data.number(Field::bytes(5, 3))) {
                    cq.arm(data.number(INDEX), solicited_only, &mut hca.events);
                }
            }
            EQ_DOORBELL_ARMING | EQ_DOORBELL => {
                let eqn = data.number(Field::bytes(0, 1));
                hca.events
                    .consumed(eqn, data.number(INDEX), doorbell == EQ_DOORBELL_ARMING);
            }
            // The start of a request, which names its QP. The rest is read from the ring.
            SEND_DOORBELLS.. if doorbell % 0x100 == 0 => {
                let _ = self.with_qp(data.number(Field::bytes(4, 3)), |qp, hca| qp.doorbell(hca));
            }
            _ => {}
        }
    }
}
