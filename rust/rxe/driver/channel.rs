// SPDX-License-Identifier: GPL-2.0

//! Reading a completion channel, which is a `struct ib_uverbs_event_queue`.

use super::locked;
use crate::{
    bindings::{self, read_once},
    wire::Channel,
};
use kernel::container_of;

/// The most waiters that are looked at. A process can make any number.
const MAX_WAITERS: usize = 64;

/// # Safety
///
/// `queue` must be initialised, and alive during the call.
pub(super) unsafe fn describe(queue: *mut bindings::ib_uverbs_event_queue) -> Channel {
    // SAFETY: The caller vouches for `queue`.
    let (events, waiters, lock) = unsafe {
        (
            &raw mut (*queue).event_list,
            &raw mut (*queue).poll_wait.head,
            &raw mut (*queue).poll_wait.lock,
        )
    };
    let mut channel = Channel::default();
    // SAFETY: `lock` guards the list of `waiters`, and an entry stays alive while it is on it.
    unsafe {
        locked(lock, || {
            let mut link = (*waiters).next;
            for _ in 0..MAX_WAITERS {
                if link == waiters {
                    break;
                }
                let entry = container_of!(link, bindings::wait_queue_entry, entry);
                match bindings::rxe_is_sleeper(&raw mut (*queue).poll_wait, entry) {
                    true => channel.has_sleeper = true,
                    false => channel.is_watched = true,
                }
                link = (*link).next;
            }
        });
    }
    // SAFETY: `events` is inside `queue`, and its link is not followed.
    channel.has_events = unsafe { read_once!((*events).next) } != events;
    channel
}
