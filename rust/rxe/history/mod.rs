// SPDX-License-Identifier: GPL-2.0

//! What is reported only if rxe keeps its history: failed objects, refused accesses, and what
//! waits in a CQ.

pub(crate) mod completions;
#[cfg_attr(not(CONFIG_DEBUG_FS), allow(dead_code))]
mod failed;
#[cfg(CONFIG_DEBUG_FS)]
mod failed_file;
pub(crate) mod refusal;
#[cfg_attr(not(CONFIG_DEBUG_FS), allow(dead_code))]
mod store;
#[cfg(CONFIG_KUNIT = "y")]
mod tests;

pub(crate) use failed::Failed;
#[cfg(CONFIG_DEBUG_FS)]
pub(crate) use failed_file::FailedFile;
