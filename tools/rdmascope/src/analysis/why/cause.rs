// SPDX-License-Identifier: GPL-2.0

//! What a cause is.

use std::fmt;

use serde::{ser::SerializeMap, Serialize, Serializer};

/// Something that can be wrong.
#[derive(Debug, PartialEq, Eq)]
pub struct Cause {
    /// Its identifier. Scripts match on it, so it never changes.
    pub id: &'static str,
    /// The identifier of its family, likewise.
    pub family: &'static str,
    /// What is said of many objects that have it.
    pub of_many: &'static str,
    /// The words that join that to the address of a peer which they share.
    pub before_peer: &'static str,
    /// What it means, for the manual and `why --explain`. Code is between backquotes.
    pub explanation: &'static str,
    /// The scenarios of the `stall` sample that stage it.
    pub scenarios: &'static [&'static str],
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id)
    }
}

/// Two keys, `cause` and `kind`, to be flattened into the object that has the cause.
impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("cause", self.id)?;
        map.serialize_entry("kind", self.family)?;
        map.end()
    }
}
