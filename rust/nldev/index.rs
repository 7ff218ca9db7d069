// SPDX-License-Identifier: GPL-2.0

//! Which objects belong to which, as plain numbers that can be kept between messages.

use crate::{
    rdma::{
        Device,
        Qp,
        Tracked, //
    },
    sort::sort, //
};
use kernel::{
    alloc::flags::GFP_KERNEL_ACCOUNT,
    prelude::*, //
};

/// Pairs of a parent's key and a member's number, in order.
pub(crate) struct Index(KVVec<(usize, u32)>);

/// An [`Index`] that is still being filled.
#[derive(Default)]
pub(crate) struct Builder(KVVec<(usize, u32)>);

impl Builder {
    /// Makes room for that many more pairs. May sleep.
    pub(crate) fn reserve(&mut self, pairs: usize) -> Result {
        // The reader decides how long the memory is held, so it pays for it.
        Ok(self.0.reserve(pairs, GFP_KERNEL_ACCOUNT)?)
    }

    /// Adds a pair if there is room. Does not sleep.
    #[inline]
    pub(crate) fn try_add(&mut self, parent: usize, member: u32) -> bool {
        self.0.push_within_capacity((parent, member)).is_ok()
    }

    pub(crate) fn finish(mut self) -> Index {
        sort(&mut self.0);
        Index(self.0)
    }
}

impl Index {
    /// Indexes the pair that `pair_of` gives for each QP. It runs under a spinlock.
    ///
    /// Nothing leads from an SRQ or a set of counters to its QPs, so this takes a walk over all
    /// QPs, which a dump makes only once.
    pub(crate) fn of_qps(
        device: &Device,
        pair_of: impl Fn(&Qp) -> Option<(usize, u32)>,
    ) -> Result<Self> {
        let mut index = Builder::default();
        let mut from = 0;
        // The search cannot sleep, so it stops at the QP for which the index must grow.
        while let Some(qp) = device.find(from, true, |qp: &Qp| {
            pair_of(qp).is_some_and(|(parent, member)| !index.try_add(parent, member))
        }) {
            from = qp.id();
            drop(qp);
            index.reserve(64)?;
        }
        Ok(index.finish())
    }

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
        parent: usize,
        from: u32,
    ) -> impl ExactSizeIterator<Item = u32> + '_ {
        let start = self.0.partition_point(|&pair| pair < (parent, from));
        let end = self.0.partition_point(|&pair| pair <= (parent, u32::MAX));
        let pairs = self.0.get(start..end).unwrap_or_default();
        pairs.iter().map(|&(_, member)| member)
    }
}
