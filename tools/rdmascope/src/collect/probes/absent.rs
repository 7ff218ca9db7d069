// SPDX-License-Identifier: GPL-2.0

//! What stands for the probe in a build without the feature `probes`.

use super::Seen;
use crate::{Error, Result};

/// There is never one.
pub enum Watcher {}

impl Watcher {
    pub fn load() -> Result<Self> {
        Err(Error::new("this build has no probes"))
    }

    pub fn attach(&mut self) -> Result<()> {
        match *self {}
    }

    pub fn detach(&mut self) {
        match *self {}
    }

    pub fn take(&self) -> Option<Seen> {
        match *self {}
    }
}
