// SPDX-License-Identifier: GPL-2.0

//! Everything that can be wrong, a file for each family of causes.
//!
//! A family declares its causes, examines the parts of the world, and answers the other families'
//! questions. It cannot name their causes, and reads no sentence.

pub mod base;

pub use base::{Cause, Class};

macro_rules! families {
    ($($family:ident,)+) => {
        $(pub mod $family;)+

        /// Every family, in the order in which they are asked and their findings are listed.
        pub const RULES: &[base::Rule] = &[$($family::RULE),+];
    };
}

families! {
    device,
    access,
    malformed,
    taken_away,
    job,
    polling,
    completions,
    mismatch,
    no_receive,
    no_answer,
    cannot_send,
    failed,
    kernel_users,
    looks_idle,
    drops,
    slow,
    setup,
    limits,
    fabric,
    path,
    refused,
    went_first,
}

/// Every cause, in the order in which it is listed.
pub fn causes() -> impl Iterator<Item = &'static Cause> {
    RULES.iter().flat_map(|rule| rule.causes).copied()
}

pub fn causes_of(class: Class) -> impl Iterator<Item = &'static Cause> {
    causes().filter(move |cause| cause.class == class)
}

pub fn cause(id: &str) -> Option<&'static Cause> {
    causes().find(|cause| cause.id == id)
}

#[test]
fn no_two_causes_share_an_identifier() {
    assert!(causes().all(|it| cause(it.id) == Some(it)));
}
