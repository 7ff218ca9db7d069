// SPDX-License-Identifier: GPL-2.0

//! The debugfs file that pages through a ring. [`crate::wire::ring_file`] has its protocol.
//!
//! An open file holds only numbers and looks the queue up for each call, so it never delays the
//! destruction of a queue or the removal of a device.

use crate::{
    driver::{
        self,
        debugfs::File,
        RxeDevice, //
    },
    ring::{
        self,
        Memory, //
    },
    wire::{
        ring_file::{
            Query,
            Range,
            MAX_QUERY, //
        },
        Encoder,
        Kind,
        Queue,
        MAX_RECORD, //
    },
};
use kernel::{
    new_mutex,
    prelude::*,
    sync::Mutex,
    uaccess::{
        UserSliceReader,
        UserSliceWriter, //
    },
};

#[pin_data]
pub(crate) struct RingFile {
    /// `None` unless the last query was accepted.
    #[pin]
    position: Mutex<Option<Position>>,
}

struct Position {
    query: Query,
    /// The ring's capacity when the query was written.
    capacity: u32,
    unread: Range,
}

impl<S> File<S> for RingFile {
    const MODE: u16 = 0o600;

    fn open(_: &S) -> Result<Pin<KBox<Self>>> {
        KBox::pin_init(pin_init!(Self { position <- new_mutex!(None) }), GFP_KERNEL)
    }

    fn write(&self, mut input: UserSliceReader) -> Result {
        *self.position.lock() = None;
        let mut buffer = [0; MAX_QUERY];
        let text = buffer.get_mut(..input.len()).ok_or(EINVAL)?;
        input.read_slice(text)?;
        let query = Query::parse(text).ok_or(EINVAL)?;

        let ring = with_ring(&query, |memory| Ok(ring::describe(memory)))?;
        let slots = ring.capacity.saturating_add(1);
        let unread = match query.range {
            None if ring.capacity > 0 => Range {
                index: 0,
                count: slots,
            },
            Some(Range { index, count }) if ring.depth > 0 => Range {
                index,
                count: count.min(slots),
            },
            _ => return Err(ENODATA),
        };
        *self.position.lock() = Some(Position {
            query,
            capacity: ring.capacity,
            unread,
        });
        Ok(())
    }

    fn read(&self, output: &mut UserSliceWriter) -> Result {
        let mut position = self.position.lock();
        let Position {
            query,
            capacity,
            unread,
        } = Option::as_mut(&mut position).ok_or(EINVAL)?;
        if unread.count == 0 || output.is_empty() {
            return Ok(());
        }

        let mut buffer = KVec::from_elem(0, output.len().min(MAX_RECORD), GFP_KERNEL)?;
        let mut page = Encoder::new(&mut buffer, Kind::RING, query.id)?;
        let rest = with_ring(query, |memory| {
            // Resizing an SRQ renumbers its slots.
            if memory.geometry().index_mask != *capacity {
                return Err(ESTALE);
            }
            Ok(ring::page(&mut page, memory, *unread)?)
        })?;
        let length = page.finish()?;
        buffer.truncate(length);

        // The caller can make this copy wait, so it comes after the queue has been let go.
        output.write_slice(&buffer)?;
        *unread = rest;
        Ok(())
    }
}

/// Runs `work`, which must not sleep, on the ring that `query` names.
fn with_ring<R>(query: &Query, work: impl FnOnce(&driver::Queue<'_>) -> Result<R>) -> Result<R> {
    let device = RxeDevice::by_index(query.device)?;
    match query.queue {
        Queue::SRQ => device.with_srq(query.id, |srq| srq.read(|_, memory| work(memory))),
        Queue::RECV => device.with_qp(query.id, |qp| work(&qp.recv_ring().ok_or(ENXIO)?)),
        _ => device.with_qp(query.id, |qp| work(&qp.send_ring())),
    }
}
