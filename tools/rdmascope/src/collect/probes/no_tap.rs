// SPDX-License-Identifier: GPL-2.0

//! What stands for the recorder's probes in a build without the feature `probes`.

use std::os::fd::BorrowedFd;

use super::decode::Record;
use crate::model::Unwatched;
use crate::{Error, Result};

/// There is never one.
pub enum Tap {}

impl Tap {
    pub fn open() -> Result<(Self, Vec<Unwatched>)> {
        Err(Error::new("this build has no probes"))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        match *self {}
    }

    pub fn take(&self) -> Vec<Record> {
        match *self {}
    }

    pub fn losses(&self) -> (u64, bool) {
        match *self {}
    }

    pub fn births(&self, _each: impl FnMut(&[u8])) -> Result<()> {
        match *self {}
    }
}
