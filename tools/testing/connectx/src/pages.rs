// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Lists of the guest's pages, and the queues that lie in them.

use crate::{
    field::{Field, Fields},
    memory::Memory,
    refusal::{require, Answer, Refusal},
};
use std::sync::{
    atomic::{AtomicUsize, Ordering},
    Arc,
};

/// What all lists may take of the host's memory, which is enough for 512 GiB in small pages.
const BUDGET: usize = 1 << 30;
static SPENT: AtomicUsize = AtomicUsize::new(0);

/// The card's copy of a list whose length the guest chose.
pub struct List(pub Box<[u8]>);

impl List {
    /// `start`, cut or padded to `size` bytes.
    pub fn new(start: &[u8], size: usize) -> Answer<Self> {
        let spend = |spent: usize| spent.checked_add(size).filter(|&all| all <= BUDGET);
        SPENT
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
            .or(Err(Refusal::LIMIT))?;
        let mut bytes = vec![0; size].into_boxed_slice();
        bytes.put(Field::bytes(0, size), start);
        Ok(Self(bytes))
    }

    /// The address of that byte of the listed pages, and how much of its page is left.
    pub fn locate(&self, page_shift: u32, offset: u64) -> Option<(u64, u64)> {
        const PERMISSIONS: u64 = 7;
        let size = 1u64.checked_shl(page_shift)?;
        let page = self
            .0
            .chunks_exact(8)
            .nth(usize::try_from(offset / size).ok()?)?;
        let page = page.wide(Field::bytes(0, 8)) & !PERMISSIONS;
        Some((page.checked_add(offset % size)?, size - offset % size))
    }
}

impl Drop for List {
    fn drop(&mut self) {
        SPENT.fetch_sub(self.0.len(), Ordering::Relaxed);
    }
}

/// Memory that is contiguous to its owner.
#[derive(Clone)]
pub struct Buffer {
    pages: Arc<List>,
    page_shift: u32,
    start: u64,
}

impl Buffer {
    /// A queue of `size` bytes, as the command that makes it gives it: the page size as a power of
    /// two times 4 KiB, and the start in 64ths of a page.
    pub fn of_queue(pages: &[u8], log_page_size: u32, offset: u32, size: u64) -> Answer<Self> {
        let start = u64::from(offset) << (log_page_size + 6);
        let count = (start + size).div_ceil(4096 << log_page_size);
        Self::new(pages, count, log_page_size, start)
    }

    pub fn new(pages: &[u8], count: u64, log_page_size: u32, start: u64) -> Answer<Self> {
        require(count <= pages.len() as u64 / 8, "too few pages")?;
        let pages = Arc::new(List::new(pages, 8 * count as usize)?);
        Ok(Self {
            pages,
            page_shift: log_page_size + 12,
            start,
        })
    }

    /// The `size` bytes that begin at `offset`.
    pub fn part(&self, offset: u64, size: u64) -> Answer<Self> {
        let part = Self {
            start: self.start.saturating_add(offset),
            ..self.clone()
        };
        require(
            part.address(size.saturating_sub(1)).is_some(),
            "outside the umem",
        )?;
        Ok(part)
    }

    pub fn address(&self, offset: u64) -> Option<u64> {
        Some(
            self.pages
                .locate(self.page_shift, self.start.checked_add(offset)?)?
                .0,
        )
    }

    /// What cannot be reached stays as it was.
    pub fn read(&self, memory: &Memory, offset: u64, bytes: &mut [u8]) {
        // No block of 64 bytes crosses a page.
        for (block, offset) in bytes.chunks_mut(64).zip((offset..).step_by(64)) {
            self.address(offset)
                .and_then(|address| memory.read(address, block));
        }
    }

    pub fn hand_over(&self, memory: &Memory, offset: u64, entry: &[u8]) -> Option<()> {
        memory.hand_over(self.address(offset)?, entry)
    }
}
