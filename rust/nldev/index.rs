// SPDX-License-Identifier: GPL-2.0

//! Which objects belong to which, as plain numbers that can be kept between messages.

use crate::sort::sort;
use kernel::{alloc::flags::GFP_KERNEL_ACCOUNT, prelude::*};

/// Pairs of a parent's id and a member's, each packed into a number that sorts by parent.
pub(crate) struct Index(KVVec<u64>);

/// An [`Index`] that is still being filled.
#[derive(Default)]
pub(crate) struct Builder(KVVec<u64>);

fn pack(parent: u32, member: u32) -> u64 {
    (u64::from(parent) << 32) | u64::from(member)
}

impl Builder {
    /// Makes room for that many more pairs. May sleep.
    pub(crate) fn reserve(&mut self, pairs: usize) -> Result {
        // The reader decides how long the memory is held, so it pays for it.
        Ok(self.0.reserve(pairs, GFP_KERNEL_ACCOUNT)?)
    }

    /// Adds a pair if there is room. Does not sleep.
    #[inline]
    pub(crate) fn try_add(&mut self, parent: u32, member: u32) -> bool {
        self.0.push_within_capacity(pack(parent, member)).is_ok()
    }

    pub(crate) fn finish(mut self) -> Index {
        sort(&mut self.0);
        Index(self.0)
    }
}

impl Index {
    /// The index in `slot`, which `build` fills if it is empty.
    pub(crate) fn cached(
        slot: &mut Option<Self>,
        build: impl FnOnce() -> Result<Self>,
    ) -> Result<&Self> {
        match slot {
            Some(index) => Ok(index),
            None => Ok(slot.insert(build()?)),
        }
    }

    /// The parent's members, in ascending order, starting at `from`.
    pub(crate) fn members(
        &self,
        parent: u32,
        from: u32,
    ) -> impl ExactSizeIterator<Item = u32> + '_ {
        let start = self.0.partition_point(|&pair| pair < pack(parent, from));
        let end = self
            .0
            .partition_point(|&pair| pair <= pack(parent, u32::MAX));
        let pairs = self.0.get(start..end).unwrap_or_default();
        pairs.iter().map(|&pair| pair as u32)
    }
}
