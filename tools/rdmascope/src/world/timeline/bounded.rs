// SPDX-License-Identifier: GPL-2.0

//! A map that forgets its oldest entries.

use std::collections::HashMap;
use std::hash::Hash;

pub const MOST: usize = 8192;

pub struct Bounded<K, V> {
    entries: HashMap<K, (usize, V)>,
    inserted: usize,
    /// How many it has forgotten.
    pub dropped: usize,
}

impl<K, V> Default for Bounded<K, V> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            inserted: 0,
            dropped: 0,
        }
    }
}

impl<K: Eq + Hash, V> Bounded<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        if self.entries.len() >= MOST {
            let mut ages = Vec::from_iter(self.entries.values().map(|entry| entry.0));
            let (_, &mut middle, _) = ages.select_nth_unstable(MOST / 2);
            self.entries.retain(|_, entry| entry.0 >= middle);
            self.dropped += MOST / 2;
        }
        self.inserted += 1;
        self.entries.insert(key, (self.inserted, value));
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        Some(&self.entries.get(key)?.1)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        Some(self.entries.remove(key)?.1)
    }

    /// Empties it, the oldest first.
    pub fn take(&mut self) -> impl Iterator<Item = V> {
        let mut entries = Vec::from_iter(self.entries.drain().map(|entry| entry.1));
        entries.sort_unstable_by_key(|entry| entry.0);
        entries.into_iter().map(|entry| entry.1)
    }
}
