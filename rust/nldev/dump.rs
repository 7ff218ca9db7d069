// SPDX-License-Identifier: GPL-2.0

//! The dump loop.
//!
//! A dump walks up the ids and remembers only the next one. An object keeps its id, so one that
//! exists throughout is passed exactly once, whatever happens to the others.

use crate::{
    bindings,
    index::Index,
    kind::{
        Context,
        Fit,
        Kind, //
    },
    netlink::{
        Progress,
        Request,
        Writer, //
    },
    query::Query,
    rdma::Tracked, //
};
use kernel::prelude::*;

const NLM_F_MULTI: u16 = bindings::NLM_F_MULTI as u16;

/// A dump between two messages.
pub(crate) struct Walk {
    query: Query,
    cursor: Cursor,
    index: Option<Index>,
}

struct Cursor {
    /// The lowest id not yet passed, or `None` at the end.
    next: Option<u32>,
    /// The highest id in use once the first message was full. Without this bound, a program that
    /// makes objects faster than the reader reads would keep the dump from ending.
    last: Option<u32>,
    /// Whether the entry at `next` did not fit the last message. It is cut only at its second
    /// try, even if it was alone: a socket's first message is small whatever its reader's buffer.
    deferred: bool,
    /// Whether an entry was left out because it fits no message, even when cut.
    dropped: bool,
}

impl Walk {
    pub(crate) fn new(request: &Request<'_>) -> Result<Self> {
        Ok(Self {
            query: Query::of(request)?,
            cursor: Cursor {
                next: Some(0),
                last: None,
                deferred: false,
                dropped: false,
            },
            index: None,
        })
    }

    #[inline(never)] // Keeps the kinds from adding up to one stack frame.
    pub(crate) fn next_message<K: Kind>(
        &mut self,
        request: &Request<'_>,
        out: &mut Writer,
    ) -> Result<Progress> {
        let device = self.query.device(request)?;
        let mut cx = Context {
            request,
            query: &self.query,
            device: &device,
            index: &mut self.index,
            is_dump: true,
            shows_keys: K::HAS_KEYS && request.is_net_admin(),
            fit: Fit::Whole,
        };
        let cursor = &mut self.cursor;

        let mut message = out.answer(request, NLM_F_MULTI)?;
        cx.put_device(&mut message)?;
        let mut table = message.nest_noflag(K::TABLE)?;
        let start = table.written();
        let result = cursor.put_entries::<K>(&mut table, &mut cx);
        if table.written() == start && !cursor.deferred {
            result?;
            if cursor.dropped {
                return Err(
                    request.fail(EMSGSIZE, c"Entries too large for a message were left out")
                );
            }
            return Ok(Progress::Done);
        }
        table.end();
        message.end();

        // What stopped this message starts the next. If that is an error, it ends the dump there,
        // after the entries before it have been delivered.
        let Some(next) = cursor.next else {
            return Ok(if cursor.dropped {
                Progress::More
            } else {
                Progress::Done
            });
        };
        cursor.last.get_or_insert_with(|| {
            highest(next, |from| {
                device
                    .find(from, true, |_: &K::Object| true)
                    .map(|found| found.id())
            })
        });
        Ok(Progress::More)
    }
}

impl Cursor {
    /// Writes entries until the dump ends, the message is full or an entry fails.
    #[inline]
    fn put_entries<K: Kind>(&mut self, out: &mut Writer, cx: &mut Context<'_>) -> Result {
        while let Some(from) = self.next {
            let was_deferred = core::mem::take(&mut self.deferred);
            let last = self.last.unwrap_or(u32::MAX);
            let Some(object) = K::next(cx, from)?.filter(|object| object.id() <= last) else {
                self.next = None;
                break;
            };

            let mut entry = out.nest_noflag(K::ENTRY)?;
            let result = if was_deferred {
                cx.put_alone::<K>(&object, &mut entry)
            } else {
                K::put(&object, &mut entry, cx)
            };
            match result {
                Ok(()) => entry.end(),
                Err(EAGAIN) => {}
                Err(EMSGSIZE) if was_deferred => self.dropped = true,
                Err(EMSGSIZE) => {
                    self.deferred = true;
                    break;
                }
                Err(error) => return Err(error),
            }
            self.next = object.id().checked_add(1);
        }
        Ok(())
    }
}

/// The highest id in use, or `low` if that is higher, given a search for the next id in use.
///
/// Ids may come and go meanwhile: the result is no lower than any id that stays.
pub(crate) fn highest(mut low: u32, mut next_from: impl FnMut(u32) -> Option<u32>) -> u32 {
    let mut high = u32::MAX;
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        match next_from(middle) {
            Some(id) => low = id.max(middle),
            None => high = middle - 1,
        }
    }
    low
}
