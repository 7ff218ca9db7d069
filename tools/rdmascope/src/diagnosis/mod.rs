// SPDX-License-Identifier: GPL-2.0

//! From what the rules observe to findings, of the present and of the past alike.
//!
//! The rules' edges are followed to roots and rings, and each of those is one [`Finding`]. The
//! checks that were blind become the [`Coverage`]. Nothing here knows any one cause.

mod coverage;
mod doubt;
mod finding;
mod graph;
mod groups;
mod ledger;
mod log_clues;
mod notes;
mod path_clues;
mod replay;
mod samples;
#[cfg(test)]
pub(crate) mod scene;
mod scope;
mod span;
#[cfg(test)]
pub(crate) mod story;
#[cfg(test)]
mod tests;

pub use coverage::{BlindSpot, Coverage, Verdict};
pub use doubt::{Doubt, PATIENCE};
pub use finding::{incident_may_pass, Finding};
pub use groups::Group;
pub use notes::{Note, NOBODY_CHOSEN};
pub use replay::{Outcome, Replay};
pub use samples::{diagnose, Diagnosis};
pub use span::{name_few, Span};
