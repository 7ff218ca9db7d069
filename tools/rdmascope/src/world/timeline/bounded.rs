// SPDX-License-Identifier: GPL-2.0

//! A map that forgets the entries that matter least, and of those the oldest.

use std::collections::HashMap;
use std::hash::Hash;

pub const MOST: usize = 8192;

pub struct Bounded<K, V> {
    entries: HashMap<K, (usize, V)>,
    inserted: usize,
}

impl<K, V> Default for Bounded<K, V> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            inserted: 0,
        }
    }
}

impl<K: Eq + Hash, V> Bounded<K, V> {
    /// If it is full, forgets the half that has the lowest `rank`, and gives their ranks.
    pub fn make_room<R: Ord + Copy>(&mut self, rank: impl Fn(&V) -> R) -> Vec<R> {
        if self.entries.len() < MOST {
            return Vec::new();
        }
        let place = |(age, value): &(usize, V)| (rank(value), *age);
        let mut places = Vec::from_iter(self.entries.values().map(place));
        let (lower, &mut middle, _) = places.select_nth_unstable(MOST / 2);
        self.entries.retain(|_, entry| place(entry) >= middle);
        lower.iter().map(|it| it.0).collect()
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.inserted += 1;
        self.entries.insert(key, (self.inserted, value));
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        Some(&mut self.entries.get_mut(key)?.1)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        Some(self.entries.remove(key)?.1)
    }

    /// The oldest first.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        let mut entries = Vec::from_iter(self.entries.values());
        entries.sort_unstable_by_key(|entry| entry.0);
        entries.into_iter().map(|entry| &entry.1)
    }
}
