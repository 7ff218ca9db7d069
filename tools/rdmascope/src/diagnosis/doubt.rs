// SPDX-License-Identifier: GPL-2.0

//! What other samples of the same host might tell better.

use super::finding::Finding;
use crate::world::World;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Doubt {
    /// Whether a sample may have caught a QP at a misleading instant. A retry moves the send PSN
    /// back, and from there a QP that is stuck seems to advance.
    pub was_ill_timed: bool,
}

impl Doubt {
    pub(super) fn of(world: &World, findings: &[Finding]) -> Self {
        Self {
            was_ill_timed: findings.is_empty() && world.inference.has_unexplained_retries,
        }
    }
}
