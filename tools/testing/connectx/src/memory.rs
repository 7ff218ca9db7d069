// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The guest's memory, as a card reaches it by DMA.

use std::{
    fs::File,
    io,
    sync::{atomic::Ordering, Arc},
};
use vm_memory::{Bytes, FileOffset, GuestAddress, GuestMemoryMmap, GuestRegionMmap};

#[derive(Clone, Default)]
pub struct Memory(GuestMemoryMmap);

impl Memory {
    /// With no file, the range is new memory.
    pub fn map(&mut self, address: u64, size: usize, file: Option<(File, u64)>) -> io::Result<()> {
        let file = file.map(|(file, offset)| FileOffset::new(file, offset));
        let region = GuestRegionMmap::from_range(GuestAddress(address), size, file);
        let region = Arc::new(region.map_err(io::Error::other)?);
        self.0 = self.0.insert_region(region).map_err(io::Error::other)?;
        Ok(())
    }

    /// A ROM is unmapped too, though it was never mapped here.
    pub fn unmap(&mut self, address: u64, size: u64) {
        if let Ok((rest, _)) = self.0.remove_region(GuestAddress(address), size) {
            self.0 = rest;
        }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.0.read_slice(bytes, GuestAddress(address)).ok()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.0.write_slice(bytes, GuestAddress(address)).ok()
    }

    /// A word of a doorbell record. What the guest wrote before it can then be read.
    pub fn record(&self, address: u64) -> u32 {
        self.0
            .load(GuestAddress(address), Ordering::Acquire)
            .map_or(0, u32::from_be)
    }

    /// Writes an entry whose last word hands it to the guest, which may be polling for that.
    pub fn hand_over(&self, address: u64, entry: &[u8]) -> Option<()> {
        let (body, last) = entry.split_last_chunk()?;
        self.write(address, body)?;
        let address = GuestAddress(address.checked_add(body.len() as u64)?);
        self.0
            .store(u32::from_ne_bytes(*last), address, Ordering::Release)
            .ok()
    }
}
