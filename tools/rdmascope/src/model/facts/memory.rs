// SPDX-License-Identifier: GPL-2.0

//! Memory regions, and the accesses that they refuse.

use crate::model::AccessFlags;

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
    pub check: MemoryCheck,
    /// Whether a peer's request named the key. Otherwise one of the QP's own work requests did.
    pub remote: bool,
    pub key: Option<u32>,
    pub address: Option<u64>,
    pub length: Option<u64>,
    /// The flags that it takes.
    pub needs: Option<AccessFlags>,
    pub pd: Option<u32>,
    /// What the key led to, if anything.
    pub region: Option<Region>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryCheck {
    /// No MR or window has the key.
    UnknownKey,
    /// An MR or a window had the key, and has since been invalidated or given another.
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
    pub pd: Option<u32>,
    pub address: Option<u64>,
    pub length: Option<u64>,
    pub access: Option<AccessFlags>,
}

/// A QP's use of pinned memory that no process maps any longer.
#[derive(Clone, Copy, Debug, Default)]
pub struct UnmappedUse {
    /// How often it has read or written such memory.
    pub count: u64,
    /// The id of the MR, the last time.
    pub mr: Option<u32>,
    /// The address that it used the last time.
    pub address: Option<u64>,
}
