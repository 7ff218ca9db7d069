// SPDX-License-Identifier: GPL-2.0

//! Reading a completion channel, which is a `struct ib_uverbs_event_queue`.

use super::live::{
    field,
    Live, //
};
use crate::{
    bindings,
    wire::Channel, //
};
use kernel::{
    container_of,
    sync::SpinLockIrq, //
};

/// The most waiters that are looked at. A process can make any number.
const MAX_WAITERS: usize = 64;

pub(super) fn describe(queue: Live<'_, bindings::ib_uverbs_event_queue>) -> Channel {
    let mut channel = Channel::default();
    let lock = field!(&raw queue.poll_wait.lock);
    // SAFETY: The queue, and so its lock, is initialised and alive.
    let _guard = unsafe { SpinLockIrq::from_raw(lock) }.lock();
    let mut link = field!(queue.poll_wait.head.next);
    for _ in 0..MAX_WAITERS {
        if link == field!(&raw queue.poll_wait.head) {
            break;
        }
        // SAFETY: Each link of this list but its head is in an entry.
        let entry = unsafe { container_of!(link, bindings::wait_queue_entry, entry) };
        // SAFETY: The list's lock is held, and an entry stays alive while it is on the list.
        let entry = unsafe { Live::new(entry) };
        // SAFETY: The entry is alive.
        match unsafe { bindings::rxe_is_sleeper(entry.as_raw()) } {
            true => channel.has_sleeper = true,
            false => channel.is_watched = true,
        }
        link = field!(entry.entry.next);
    }
    channel.has_events = field!(queue.event_list.next) != field!(&raw queue.event_list);
    channel
}
