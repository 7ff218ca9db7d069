// SPDX-License-Identifier: GPL-2.0

//! When objects were made, as a running recorder knows it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ObjectKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Birth {
    pub device: u32,
    pub kind: ObjectKind,
    pub id: u32,
    pub boot_ns: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Births {
    /// When they were read, in nanoseconds since boot.
    pub now_ns: u64,
    /// The time since which none was missed, if there is one.
    pub all_since_ns: Option<u64>,
    /// They must be in order for [`Births::age`].
    pub objects: Vec<Birth>,
}

/// How long an object has existed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Age {
    pub ns: u64,
    /// Whether it is older than that, since it was there before the recorder.
    pub or_more: bool,
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.or_more { ">" } else { "" };
        write!(f, "{sign}{}", crate::text::span(self.ns))
    }
}

impl Births {
    /// The age of an object that existed when these were read.
    pub fn age(&self, device: u32, kind: ObjectKind, id: u32) -> Option<Age> {
        let key = |it: &Birth| (it.device, it.kind, it.id);
        let earlier = self
            .objects
            .partition_point(|it| key(it) <= (device, kind, id));
        let own = self.objects[..earlier].last();
        let own = own.filter(|it| key(it) == (device, kind, id));
        let since = own.map(|it| it.boot_ns).or(self.all_since_ns)?;
        Some(Age {
            ns: self.now_ns.saturating_sub(since),
            or_more: own.is_none(),
        })
    }
}
