// SPDX-License-Identifier: GPL-2.0

//! The work requests in a ring.

use rdmascope_internal::drivers::rxe::listing;
pub use rdmascope_internal::drivers::rxe::listing::{Listing, Slots};

use crate::model::{Bytes, Device, Qp, RingQueue, Srq};
use crate::wire::Record;
use crate::Result;

fn raw(device: &Device, queue: RingQueue, id: u32) -> Option<&Bytes> {
    match queue {
        RingQueue::Shared => device.find::<Srq>(id)?.raw.as_ref(),
        _ => device.find::<Qp>(id)?.raw.as_ref(),
    }
}

/// The raw record of the object that has a ring. If it cannot be decoded, [`list`] says why.
pub fn record(device: &Device, queue: RingQueue, id: u32) -> Option<Record<'_>> {
    listing::decode(raw(device, queue, id)?).ok()
}

/// Lists slots from the whole ring if `device` has it, and otherwise from the raw record.
pub fn list(device: &Device, queue: RingQueue, id: u32, slots: Slots) -> Result<Listing<'_>> {
    listing::list_from(
        &device.name,
        &device.rings,
        raw(device, queue, id),
        (queue, id),
        slots,
    )
}
