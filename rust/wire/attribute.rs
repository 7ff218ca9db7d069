// SPDX-License-Identifier: GPL-2.0

//! The names of the driver attributes.

use super::{
    names::Queue,
    section::Section,
    sections::*, //
};

/// What comes before the name of `field`, of the section numbered `section`, in its attribute.
///
/// The attributes of an object are one flat list, so some names must say which section's they are.
/// `queue` is that of a [`Ring`].
pub fn attribute_prefix(section: u16, queue: Option<Queue>, field: &str) -> &'static str {
    const REQUESTER: u16 = Requester::LAYOUT.id;
    const RESPONDER: u16 = Responder::LAYOUT.id;
    const FIRST_ERROR: u16 = FirstError::LAYOUT.id;
    const REFUSAL: u16 = Refusal::LAYOUT.id;
    const DROPS: u16 = Drops::LAYOUT.id;
    const LAST_DROP: u16 = LastDrop::LAYOUT.id;
    const UNMAPPED: u16 = Unmapped::LAYOUT.id;
    const OLDEST: u16 = Oldest::LAYOUT.id;
    const CHANNEL: u16 = Channel::LAYOUT.id;

    let both_sides = || matches!(field, "start_psn" | "packets_queued" | "task");
    match (section, queue) {
        (_, Some(Queue::SEND)) => "sq_",
        (_, Some(Queue::RECV)) => "rq_",
        (REQUESTER, _) if both_sides() => "req_",
        (RESPONDER, _) if both_sides() => "resp_",
        (FIRST_ERROR, _) => "first_error_",
        (REFUSAL, _) => "refusal_",
        (DROPS, _) => "drops_",
        (LAST_DROP, _) => "last_drop_",
        (UNMAPPED, _) => "unmapped_",
        (OLDEST, _) => "oldest_",
        (CHANNEL, _) => "channel_",
        _ => "",
    }
}
