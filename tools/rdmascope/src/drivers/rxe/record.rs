// SPDX-License-Identifier: GPL-2.0

//! Checks that a raw record has all that any version has had, or says why it is of no use.

use super::fields::Fields;
use crate::wire::{self, Queue, Record, Section};

type Decoded<T> = Result<T, Box<str>>;

pub fn qp(raw: &[u8]) -> Decoded<Fields<'_>> {
    let record = parse(raw)?;
    has_section::<wire::Path>(&record)?;
    has_section::<wire::Qp>(&record)?;
    has_ring(&record, Queue::SEND)?;
    has_section::<wire::Requester>(&record)?;
    has_section::<wire::Responder>(&record)?;
    Ok(Fields::Raw(record))
}

pub fn shared_queue(raw: &[u8], queue: Queue) -> Decoded<Fields<'_>> {
    let record = parse(raw)?;
    has_ring(&record, queue)?;
    if queue == Queue::CQ {
        has_section::<wire::Cq>(&record)?;
    }
    Ok(Fields::Raw(record))
}

fn parse(raw: &[u8]) -> Decoded<Record<'_>> {
    Record::parse(raw).map_err(|error| error.to_string().into())
}

fn has_section<S: Section>(record: &Record) -> Decoded<()> {
    let absent = || format!("the record has no {} section", S::LAYOUT.name).into();
    record.get::<S>().map(drop).ok_or_else(absent)
}

fn has_ring(record: &Record, queue: Queue) -> Decoded<()> {
    let absent = || format!("the record has no {queue} ring").into();
    record.ring(queue).map(drop).ok_or_else(absent)
}
