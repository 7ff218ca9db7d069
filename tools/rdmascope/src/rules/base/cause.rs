// SPDX-License-Identifier: GPL-2.0

//! What a cause is, and how a family declares its own.

use std::fmt;

use serde::{ser::SerializeMap, Serialize, Serializer};

use super::check::Check;

/// How grave a cause is, and what can show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// Something has stopped or failed, and a sample shows it.
    Finding,
    /// Something is slow or about to fail, and a sample shows it.
    Warning,
    /// Only a recorder sees it.
    Recorded,
}

/// What other families and the diagnosis may know of a cause, since they cannot name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// It may be all that is seen of a peer or a link that went.
    Silence,
    /// A QP ran out of retries.
    GaveUp,
    /// A QP is in error.
    InError,
    /// A port has no link.
    LinkDown,
    /// A CQ has lost completions.
    Overrun,
    /// It already says what the owner is doing.
    OfOwner,
    /// It is also how a program looks that is only slow, until it has lasted.
    MayPass,
    /// Once it has lasted it stays a finding, even in a history in which it has passed.
    Outage,
    /// As a warning, it says nothing until it has lasted, nor once it has passed.
    Fleeting,
    /// It is also how a job looks that has nothing to do, so it counts only for one that was chosen.
    MayBeIdle,
    /// In a history, it adds nothing once its owner has failed.
    Precursor,
}

impl Tag {
    /// Whether it tells of a QP that has failed, which no waiting mends.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::InError | Self::GaveUp)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Cause {
    /// Its identifier. Scripts match on it, so it never changes.
    pub id: &'static str,
    /// The identifier of its family, which never changes either.
    pub family: &'static str,
    pub class: Class,
    /// What is said of many objects that have it.
    pub of_many: &'static str,
    /// The words that join that to the address of a peer which they share.
    pub before_peer: &'static str,
    /// What it means, for the manual and `why --explain`. Code is between backquotes.
    pub explanation: &'static str,
    /// The scenarios of the `stall` sample that stage it.
    pub scenarios: &'static [&'static str],
    /// The checks that lead to it. If all were blind, its absence says nothing.
    pub needs: &'static [Check],
    pub tags: &'static [Tag],
}

impl Cause {
    /// What a declaration need not repeat.
    pub const DEFAULT: Self = Self {
        id: "unknown",
        family: "unknown",
        class: Class::Recorded,
        of_many: "have the same fault",
        before_peer: ", on connections with",
        explanation: "",
        scenarios: &[],
        needs: &[],
        tags: &[],
    };

    pub fn is(&self, tag: Tag) -> bool {
        self.tags.contains(&tag)
    }
}

/// Declares a family: its identifier, the functions of its `Rule`, and its causes in the order in
/// which they are listed. A cause's comment is its explanation.
macro_rules! family {
    ($family:literal: $($hook:ident),+;
     $($(#[doc = $text:literal])+
       $name:ident = $class:ident($id:literal, $of_many:literal $(, $field:ident: $value:expr)*);)+
    ) => {
        $(#[allow(clippy::needless_update)]
        const $name: Cause = Cause {
            id: $id,
            family: $family,
            class: Class::$class,
            of_many: $of_many,
            explanation: concat!($($text),+).trim_ascii_start(),
            $($field: $value,)*
            ..Cause::DEFAULT
        };)+

        #[allow(clippy::needless_update)]
        pub const RULE: Rule = Rule { causes: &[$(&$name),+], $($hook,)+ ..Rule::IDLE };
    };
}
pub(crate) use family;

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
