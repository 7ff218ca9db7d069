// SPDX-License-Identifier: GPL-2.0

//! What every rule is written with. A family imports all of it, and no other family.

mod attempts;
mod cause;
mod check;
mod inquiry;
mod memory;
mod observation;
mod question;
mod ranks;
mod signs;
mod words;

pub use cause::*;
pub use check::*;
pub use inquiry::*;
pub use memory::*;
pub use observation::*;
pub use question::*;
pub use ranks::*;
pub use signs::*;
pub use words::*;

pub use crate::world::subject::{Entity, Subject};
