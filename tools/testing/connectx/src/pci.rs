// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The PCI function: its configuration space and its MSI-X vectors. QEMU keeps the vectors' table.

use std::{fs::File, io::Write};

pub const CONFIG_SIZE: usize = 4096;
pub const BAR_SIZE: u64 = 32 << 20;
pub const VECTORS: usize = 16;
pub const LANES: u16 = 16;

const EXPRESS: usize = 0x60;
const MSIX: usize = 0x9c;
const LINK_STATUS: usize = EXPRESS + 0x12;
const SPEED_8_GT: u32 = 3;

/// The offset of a register, its value at reset, and the bits that can be written.
const REGISTERS: &[(usize, u32, u32)] = &[
    (0x00, 0x1017_15b3, 0),              // Mellanox ConnectX-5
    (0x04, 0x0010_0000, 0x0546),         // has capabilities; the command register
    (0x08, 0x0207_0000, 0),              // InfiniBand controller
    (0x10, 0xc, !(BAR_SIZE as u32 - 1)), // BAR 0: 64 bits, prefetchable
    (0x14, 0, !0),
    (0x2c, 0x0007_15b3, 0), // subsystem
    (0x34, EXPRESS as u32, 0),
    (EXPRESS, 0x0002_0010 | ((MSIX as u32) << 8), 0), // an endpoint of version 2
    (EXPRESS + 0x04, 0x8022, 0),                      // payloads of 512 bytes
    (EXPRESS + 0x08, 0x2810, 0x7fff),                 // device control
    (EXPRESS + 0x0c, ((LANES as u32) << 4) | SPEED_8_GT, 0),
    (EXPRESS + 0x2c, 0xe, 0), // the speeds up to 8 GT/s
    (MSIX, ((VECTORS as u32 - 1) << 16) | 0x11, 0xc000_0000),
    (MSIX + 4, 0x2000, 0), // the table, in BAR 0
    (MSIX + 8, 0x3000, 0), // the pending bits
];

pub struct Config {
    bytes: [u8; CONFIG_SIZE],
    writable: [u8; CONFIG_SIZE],
}

impl Default for Config {
    fn default() -> Self {
        let (mut bytes, mut writable) = ([0; CONFIG_SIZE], [0; CONFIG_SIZE]);
        for &(offset, value, mask) in REGISTERS {
            bytes[offset..][..4].copy_from_slice(&value.to_le_bytes());
            writable[offset..][..4].copy_from_slice(&mask.to_le_bytes());
        }
        Self { bytes, writable }
    }
}

impl Config {
    pub fn read(&mut self, offset: usize, data: &mut [u8], lanes: u16) {
        let status = (lanes << 4) | SPEED_8_GT as u16;
        self.bytes[LINK_STATUS..][..2].copy_from_slice(&status.to_le_bytes());
        for (to, from) in data.iter_mut().zip(self.bytes.iter().skip(offset)) {
            *to = *from;
        }
    }

    pub fn write(&mut self, offset: usize, data: &[u8]) {
        let places = self.bytes.iter_mut().zip(self.writable).skip(offset);
        for ((byte, mask), new) in places.zip(data) {
            *byte = *byte & !mask | new & mask;
        }
    }
}

/// An eventfd for each vector that the guest has enabled.
#[derive(Default)]
pub struct Interrupts {
    files: [Option<File>; VECTORS],
    pending: [bool; VECTORS],
}

impl Interrupts {
    pub fn connect(&mut self, vector: usize, file: Option<File>) {
        if vector < VECTORS {
            self.files[vector] = file;
            if self.pending[vector] {
                self.raise(vector);
            }
        }
    }

    pub fn raise(&mut self, vector: usize) {
        if let Some(file) = self.files.get_mut(vector) {
            let sent = file
                .as_mut()
                .map(|file| file.write_all(&1u64.to_ne_bytes()));
            self.pending[vector] = !matches!(sent, Some(Ok(())));
        }
    }
}
