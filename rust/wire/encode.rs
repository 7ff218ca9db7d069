// SPDX-License-Identifier: GPL-2.0

//! Writing a record.

use super::{
    field::Field,
    header::{
        Header,
        MAX_RECORD,
        VERSION, //
    },
    names::Kind,
    section::Section, //
};

/// There is no room for what was to be written. Nothing of it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

/// Writes a record into a buffer, setting every byte that it counts.
pub struct Encoder<'a> {
    /// At least a header and at most [`MAX_RECORD`] long.
    buffer: &'a mut [u8],
    /// At most `buffer.len()`.
    used: usize,
    kind: Kind,
    id: u32,
}

impl<'a> Encoder<'a> {
    /// Starts a record that takes at most [`MAX_RECORD`] bytes of `buffer`.
    pub fn new(buffer: &'a mut [u8], kind: Kind, id: u32) -> Result<Self, Full> {
        let size = buffer.len().min(MAX_RECORD);
        if size < Header::SIZE {
            return Err(Full);
        }
        Ok(Self {
            buffer: &mut buffer[..size],
            used: Header::SIZE,
            kind,
            id,
        })
    }

    /// Bytes left for sections.
    pub fn room(&self) -> usize {
        self.buffer.len() - self.used
    }

    /// Appends a section.
    pub fn push<S: Section>(&mut self, section: &S) -> Result<(), Full> {
        let end = self.used + S::ENCODED;
        let out = self.buffer.get_mut(self.used..end).ok_or(Full)?;
        let out = S::LAYOUT.id.put(out).ok_or(Full)?;
        let out = (S::LAYOUT.size as u16).put(out).ok_or(Full)?;
        section.encode(out).ok_or(Full)?;
        self.used = end;
        Ok(())
    }

    /// Writes the header and returns the record's length.
    pub fn finish(self) -> Result<usize, Full> {
        let header = Header {
            version: VERSION,
            kind: self.kind,
            length: self.used as u32,
            id: self.id,
        };
        header.encode(self.buffer).ok_or(Full)?;
        Ok(self.used)
    }
}
