// SPDX-License-Identifier: GPL-2.0 OR MIT

//! The objects of one kind, by the numbers that the card gives them.

use crate::refusal::{Answer, Refusal};
use std::{collections::BTreeMap, ops::Range};

pub struct Numbered<T> {
    objects: BTreeMap<u32, T>,
    numbers: Range<u32>,
    /// Numbers go round, so that a late packet or event does not meet a new object.
    next: u32,
}

impl<T> Numbered<T> {
    pub fn new(first: u32, count: u32) -> Self {
        Self {
            objects: BTreeMap::new(),
            numbers: first..first + count,
            next: first,
        }
    }

    pub fn add(&mut self, make: impl FnOnce(u32) -> T) -> Answer<u32> {
        let number = (self.next..self.numbers.end)
            .chain(self.numbers.start..self.next)
            .find(|number| !self.objects.contains_key(number))
            .ok_or(Refusal::LIMIT)?;
        self.next = number + 1;
        self.objects.insert(number, make(number));
        Ok(number)
    }

    pub fn get(&self, number: u32) -> Answer<&T> {
        self.objects.get(&number).ok_or(Refusal::NO_SUCH_OBJECT)
    }

    pub fn get_mut(&mut self, number: u32) -> Answer<&mut T> {
        self.objects.get_mut(&number).ok_or(Refusal::NO_SUCH_OBJECT)
    }

    pub fn remove(&mut self, number: u32) -> Answer<T> {
        self.objects.remove(&number).ok_or(Refusal::NO_SUCH_OBJECT)
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.objects.values_mut()
    }
}
