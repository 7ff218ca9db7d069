// SPDX-License-Identifier: GPL-2.0

//! Memory regions, and the accesses that they refuse.

use crate::model::AccessFlags;

/// A memory region.
#[derive(Clone, Copy, Debug, Default)]
pub struct MrFacts {
    /// Whether it is paged in as it is used, and so pins nothing.
    pub on_demand: Option<bool>,
    /// The bytes that it pins, in whole pages.
    pub pinned_bytes: Option<u64>,
}

/// An access to memory that failed its check, as things were at that moment.
#[derive(Clone, Copy, Debug)]
pub struct RefusedAccess {
    /// The check that it failed.
    pub check: MemoryCheck,
    /// Whether a peer's request named the key. Otherwise one of the QP's own work requests did.
    pub remote: bool,
    /// The key.
    pub key: Option<u32>,
    /// The address of the first byte.
    pub address: Option<u64>,
    /// The bytes asked for.
    pub length: Option<u64>,
    /// The flags that it takes.
    pub needs: Option<AccessFlags>,
    /// The id of the QP's PD.
    pub pd: Option<u32>,
    /// What the key led to, if anything.
    pub region: Option<Region>,
}

/// A check of an access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryCheck {
    /// No MR or window has the key.
    UnknownKey,
    /// One had it, and has since been invalidated, or given another key.
    StaleKey,
    /// It belongs to another PD.
    OtherPd,
    /// The window is bound to another QP.
    OtherQp,
    /// It lacks an access flag.
    MissingAccess,
    /// The bytes are not all inside it.
    OutOfRange,
    /// It is paged in on demand, and the page could not be.
    PageFault,
}

/// The MR, or the memory window, that a key led to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    /// The id of the MR, or of the one that the window is bound to.
    pub mr: Option<u32>,
    /// Whether the key is a window's. The other facts are then the window's too.
    pub is_window: bool,
    /// The id of its PD.
    pub pd: Option<u32>,
    /// The address of its first byte.
    pub address: Option<u64>,
    /// Its bytes.
    pub length: Option<u64>,
    /// What it allows.
    pub access: Option<AccessFlags>,
}

/// A QP's use of pinned memory that no process maps any longer.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnmappedUse {
    /// How often it has read or written such memory.
    pub count: u64,
    /// The id of the MR, the last time.
    pub mr: Option<u32>,
    /// The address, likewise.
    pub address: Option<u64>,
}
