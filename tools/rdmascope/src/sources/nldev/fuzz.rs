// SPDX-License-Identifier: GPL-2.0

//! The way in for the fuzz target of netlink replies, whose parsers are private.

use super::entries::Entry;
use super::netlink::{next_message, Attr, Fields};
use crate::model::{CmId, Context, Cq, Mr, Pd, Qp, Srq};

/// Reads `bytes` as a datagram and as one entry, for every kind of object.
pub fn parse_reply(bytes: &[u8]) {
    parse_as::<Context>(bytes);
    parse_as::<Pd>(bytes);
    parse_as::<Qp>(bytes);
    parse_as::<Cq>(bytes);
    parse_as::<Mr>(bytes);
    parse_as::<Srq>(bytes);
    parse_as::<CmId>(bytes);
}

fn parse_as<T: Entry>(mut bytes: &[u8]) {
    let parse = |entry| drop(Fields::parse(entry).and_then(|f| T::parse(&f)));
    parse(Attr::nest(bytes));
    while let Ok(Some((attrs, _))) = next_message(&mut bytes) {
        if let Ok(fields) = Fields::parse(attrs) {
            fields.table(T::TABLE).flatten().for_each(parse);
        }
    }
}
