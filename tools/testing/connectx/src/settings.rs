// SPDX-License-Identifier: GPL-2.0 OR MIT

//! What a test has told a card to be like.

use crate::{pci::LANES, Time};
use std::collections::HashMap;

pub struct Settings {
    /// Whether a context shows the least that firmware could know, and not the most: its owner's
    /// counters as the card last had to fetch them, requests as done once they are fetched, and
    /// retries as never used.
    pub stale: bool,
    /// Whether firmware can dump resources. The driver asks once, when it starts.
    pub dumps: bool,
    pub lanes: u16,
    /// By the name of a command or of a register.
    pub commands: HashMap<&'static str, Misbehaviour>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Misbehaviour {
    Fail,
    Delay(Time),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            stale: false,
            dumps: true,
            lanes: LANES,
            commands: HashMap::new(),
        }
    }
}
