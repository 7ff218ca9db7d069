// SPDX-License-Identifier: GPL-2.0

//! Plain data: a [`Snapshot`] of what the kernel lists, and a [`Window`] of facts about it.
//!
//! A snapshot's field names are JSON keys, and so permanent. A field added later must be optional
//! or have a default, so that older files still open.

mod access;
mod attributes;
mod births;
mod bytes;
mod call_facts;
mod device;
mod event;
mod exit;
mod facts;
mod failure;
mod incident;
mod job;
mod kernel_user;
mod log_line;
mod names;
mod network;
mod objects;
mod owner;
mod probed;
mod queried;
mod rds;
mod snapshot;
mod threads;
mod verbs;
mod window;

pub use access::*;
pub use attributes::{AttributeValue, Attributes, Builder as AttributesBuilder};
pub use births::*;
pub use bytes::Bytes;
pub use call_facts::*;
pub use device::*;
pub use event::*;
pub use exit::*;
pub use facts::*;
pub use failure::*;
pub use incident::*;
pub use job::is_slurm_job;
pub use kernel_user::*;
pub use log_line::LogLine;
pub use names::*;
pub use network::*;
pub use objects::*;
pub use owner::*;
pub use probed::*;
pub use queried::Queried;
pub use rds::*;
pub use snapshot::*;
pub use threads::*;
pub use verbs::*;
pub use window::*;
