// SPDX-License-Identifier: GPL-2.0

//! The facts of a ring, a CQ and an SRQ.

use super::fields::Fields;
use crate::model::{Armed, Channel, CompletionFacts, Fill, QueueFacts, SharedQueueFacts};
use crate::wire::{self, ArmState, Queue, RingState, SlotState};

pub fn ring(fields: Fields, queue: Queue) -> QueueFacts {
    let ring = fields.ring(queue);
    let fill = ring.number("depth").zip(ring.number("capacity"));
    let state = ring.choice("ring_state", RingState::NAMES).map(RingState);
    QueueFacts {
        fill: fill.map(|(depth, capacity)| Fill { depth, capacity }),
        capacity: None,
        unsignalled: 0,
        indexes: ring
            .number("producer_index")
            .zip(ring.number("consumer_index")),
        header_damaged: state.map(|state| state == RingState::MALFORMED),
        bad_slots: bad_slots(fields, queue),
        slots_hidden: matches!(fields, Fields::Named(_))
            && queue != Queue::CQ
            && ring.number("depth") > Some(u64::from(queue == Queue::SEND)),
    }
}

/// The attributes tell only of the oldest send.
fn bad_slots(fields: Fields, queue: Queue) -> Box<[u32]> {
    match fields {
        Fields::Raw(record) => {
            let entries = record
                .ring(queue)
                .into_iter()
                .flat_map(|ring| ring.entries());
            let bad = entries.filter(|entry| entry.wqe.slot == SlotState::MALFORMED);
            bad.map(|entry| entry.wqe.index).collect()
        }
        Fields::Named(_) if queue == Queue::SEND => {
            Box::from_iter(fields.section::<wire::Oldest>().number::<u32>("bad_slot"))
        }
        Fields::Named(_) => Box::default(),
    }
}

pub fn shared(fields: Fields, queue: Queue) -> SharedQueueFacts {
    SharedQueueFacts {
        queue: ring(fields, queue),
        ring_bytes: fields.ring(queue).number("ring_bytes"),
        overruns: fields.section::<wire::Cq>().number("overruns"),
        condition: None,
        completions: completions(fields),
        undecodable: None,
    }
}

fn completions(fields: Fields) -> CompletionFacts {
    let waiting = fields.section::<wire::Completions>();
    let armed = fields
        .section::<wire::Cq>()
        .choice("arm_state", ArmState::NAMES);
    CompletionFacts {
        receives: waiting.number("receives"),
        receiving_qpn: waiting.number("receiving_qpn"),
        armed: match armed.map(ArmState) {
            Some(ArmState::UNARMED) => Some(Armed::No),
            Some(ArmState::SOLICITED) => Some(Armed::Solicited),
            Some(ArmState::NEXT) => Some(Armed::Next),
            _ => None,
        },
        channel: channel(fields),
        overtaken: waiting.flag("overtaken"),
    }
}

fn channel(fields: Fields) -> Option<Channel> {
    let channel = fields.section::<wire::Channel>();
    Some(Channel {
        has_events: channel.flag("has_events")?,
        has_sleeper: channel.flag("has_sleeper")?,
        is_watched: channel.flag("is_watched")?,
    })
}
