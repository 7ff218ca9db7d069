// SPDX-License-Identifier: GPL-2.0

//! A list of the latest entries, in which no owner can take more than its share.

use kernel::prelude::*;

/// Entries of type `T`, each with an owner of type `O`.
pub(crate) struct Store<O, T> {
    /// The oldest first.
    entries: KVVec<(O, T)>,
    capacity: usize,
    share: usize,
    dropped: u64,
}

impl<O: PartialEq, T> Store<O, T> {
    /// Makes room for `capacity` entries, of which one owner may have `share`.
    pub(crate) fn new(capacity: usize, share: usize) -> Result<Self> {
        Ok(Self {
            entries: KVVec::with_capacity(capacity, GFP_KERNEL)?,
            capacity,
            share,
            dropped: 0,
        })
    }

    /// Adds an entry. An owner that has its share loses its own oldest, and no one else's.
    pub(crate) fn add(&mut self, owner: O, entry: T) {
        let is_own = |(other, _): &(O, T)| *other == owner;
        let oldest = if self.entries.iter().filter(|it| is_own(it)).count() >= self.share {
            self.entries.iter().position(is_own)
        } else {
            (self.entries.len() >= self.capacity).then_some(0)
        };
        if oldest.is_some_and(|index| self.entries.remove(index).is_ok()) {
            self.count_dropped();
        }
        if self.entries.push_within_capacity((owner, entry)).is_err() {
            self.count_dropped();
        }
    }

    /// Counts an entry that is not kept.
    pub(crate) fn count_dropped(&mut self) {
        self.dropped = self.dropped.saturating_add(1);
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.dropped
    }

    /// The oldest first.
    pub(crate) fn entries(&self) -> impl ExactSizeIterator<Item = &T> {
        self.entries.iter().map(|(_, entry)| entry)
    }
}

#[kunit_tests(rdma_rxe_info_store)]
mod tests {
    use super::*;

    /// Room for four, and two each. An entry is its place in `owners`.
    fn after(owners: &str) -> Result<Store<char, usize>> {
        let mut store = Store::new(4, 2)?;
        for (entry, owner) in owners.chars().enumerate() {
            store.add(owner, entry);
        }
        Ok(store)
    }

    #[test]
    fn what_fits_is_kept_in_order() -> Result {
        let store = after("abab")?;
        assert!(store.entries().eq(&[0, 1, 2, 3]));
        assert_eq!(store.dropped(), 0);
        Ok(())
    }

    #[test]
    fn a_full_store_drops_the_oldest() -> Result {
        let store = after("abcdef")?;
        assert!(store.entries().eq(&[2, 3, 4, 5]));
        assert_eq!(store.dropped(), 2);
        Ok(())
    }

    #[test]
    fn a_flood_drops_only_its_own() -> Result {
        let store = after("abbbbb")?;
        assert!(store.entries().eq(&[0, 4, 5]));
        assert_eq!(store.dropped(), 3);
        Ok(())
    }

    #[test]
    fn a_flood_into_a_full_store_takes_only_its_share() -> Result {
        let store = after("abcdeeeee")?;
        assert!(store.entries().eq(&[2, 3, 7, 8]));
        assert_eq!(store.dropped(), 5);
        Ok(())
    }
}
