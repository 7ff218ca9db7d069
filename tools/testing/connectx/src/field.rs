// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The fields of the card's big-endian structures.
//!
//! The guest chooses every buffer's length, so what lies past the end reads as zero and cannot be
//! written.

use std::ops::Range;

/// Bit 0 is the top bit of the first byte.
#[derive(Clone, Copy)]
pub struct Field {
    bit: usize,
    width: usize,
}

impl Field {
    pub const fn bits(bit: usize, width: usize) -> Self {
        Self { bit, width }
    }

    pub const fn bytes(byte: usize, length: usize) -> Self {
        Self::bits(8 * byte, 8 * length)
    }

    /// A field of the structure that this field holds.
    pub const fn then(self, inner: Self) -> Self {
        Self::bits(self.bit + inner.bit, inner.width)
    }

    pub const fn start(self) -> usize {
        self.bit / 8
    }

    /// The greatest value of a field that is a number.
    pub const fn max(self) -> u64 {
        u64::MAX >> (64 - self.width)
    }

    fn range(self) -> Range<usize> {
        self.start()..(self.bit + self.width).div_ceil(8)
    }

    fn shift(self) -> usize {
        8 * self.range().end - self.bit - self.width
    }
}

pub trait Fields {
    fn number(&self, field: Field) -> u32;
    fn wide(&self, field: Field) -> u64;
    fn flag(&self, field: Field) -> bool;
    /// The bytes from the field's start to the end of all.
    fn onward(&self, field: Field) -> &[u8];
    fn array<const N: usize>(&self, field: Field) -> [u8; N];
    fn set(&mut self, field: Field, value: impl Into<u64>);
    /// Writes bytes at the field's start.
    fn put(&mut self, field: Field, bytes: &[u8]);
    /// Takes the fields from another structure of the same kind.
    fn take_over(&mut self, other: &[u8], fields: &[Field]);
}

fn covering(bytes: &[u8], field: Field) -> u128 {
    let bytes = bytes.get(field.range()).unwrap_or_default();
    bytes
        .iter()
        .fold(0, |all, &byte| (all << 8) | u128::from(byte))
}

impl Fields for [u8] {
    fn number(&self, field: Field) -> u32 {
        self.wide(field) as u32
    }

    fn wide(&self, field: Field) -> u64 {
        (covering(self, field) >> field.shift()) as u64 & field.max()
    }

    fn flag(&self, field: Field) -> bool {
        self.wide(field) != 0
    }

    fn onward(&self, field: Field) -> &[u8] {
        self.get(field.start()..).unwrap_or_default()
    }

    fn array<const N: usize>(&self, field: Field) -> [u8; N] {
        let mut array = [0; N];
        array.put(Field::bytes(0, N), self.onward(field));
        array
    }

    fn set(&mut self, field: Field, value: impl Into<u64>) {
        let mask = u128::from(field.max()) << field.shift();
        let all =
            covering(self, field) & !mask | (u128::from(value.into()) << field.shift()) & mask;
        if let Some(bytes) = self.get_mut(field.range()) {
            bytes.copy_from_slice(&all.to_be_bytes()[16 - bytes.len()..]);
        }
    }

    fn put(&mut self, field: Field, bytes: &[u8]) {
        let room = self.get_mut(field.start()..).unwrap_or_default();
        let length = room.len().min(bytes.len());
        room[..length].copy_from_slice(&bytes[..length]);
    }

    fn take_over(&mut self, other: &[u8], fields: &[Field]) {
        for &field in fields {
            match field.width {
                ..=64 => self.set(field, other.wide(field)),
                _ => self.put(field, other.get(field.range()).unwrap_or_default()),
            }
        }
    }
}
