// SPDX-License-Identifier: GPL-2.0

//! The work requests in a ring.

use serde::Serialize;

use super::outline::{Node, Outline};
use crate::model::{Bytes, Device, Qp, RingQueue, Srq};
use crate::wire::{self, Queue, Record, SlotState, Wqe};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slots {
    /// Those whose work has not completed, the oldest first.
    Outstanding,
    /// Consecutive ones, going round the end of the ring. No slot comes twice.
    Range {
        /// The first, taken modulo the number of slots.
        index: u32,
        count: u32,
    },
}

/// A ring, and the slots of it that were asked for.
#[derive(Clone, Debug, Serialize)]
pub struct Listing<'a> {
    pub device: &'a str,
    /// The QPN, or the SRQ's id.
    pub id: u32,
    /// False if only the oldest requests are listed, for want of the whole ring.
    pub complete: bool,
    /// The ring's header, with the slots as its children.
    #[serde(flatten)]
    pub node: Node<'a>,
    /// The ring's header, typed.
    #[serde(skip)]
    pub ring: wire::Ring,
}

impl From<RingQueue> for Queue {
    fn from(queue: RingQueue) -> Self {
        match queue {
            RingQueue::Send => Self::SEND,
            RingQueue::Receive => Self::RECV,
            RingQueue::Shared => Self::SRQ,
        }
    }
}

impl Listing<'_> {
    /// How many requests are outstanding by the slots listed, and how many more the header counted.
    ///
    /// The header is read first, and the queue moves on while its slots are.
    pub fn outstanding_and_completed(&self) -> (u32, u32) {
        let ring = &self.ring;
        let (mut outstanding, mut completed) = (ring.depth, 0);
        for wqe in self
            .node
            .children
            .iter()
            .filter_map(|node| node.section.get::<Wqe>())
        {
            let counted = distance(ring, ring.consumer_index, &wqe) < span(ring).into();
            match wqe.slot {
                SlotState::RETIRED if counted => completed += 1,
                SlotState::OUTSTANDING if !counted => outstanding = outstanding.saturating_add(1),
                _ => {}
            }
        }
        (outstanding.saturating_sub(completed), completed)
    }
}

/// The raw record of the object that has a ring, which lists its oldest work requests.
pub fn raw_record(device: &Device, queue: RingQueue, id: u32) -> Option<&Bytes> {
    match queue {
        RingQueue::Shared => device.find::<Srq>(id)?.raw.as_ref(),
        _ => device.find::<Qp>(id)?.raw.as_ref(),
    }
}

pub fn decode(raw: &Bytes) -> Result<Record<'_>> {
    Record::parse(raw)
        .map_err(|error| Error::new(format!("the raw record cannot be decoded: {error}")))
}

/// Lists slots from the whole ring if `device` has it, and otherwise from the raw record.
pub fn list(device: &Device, queue: RingQueue, id: u32, slots: Slots) -> Result<Listing<'_>> {
    let mut rings = device.rings.iter();
    let whole = rings.find(|ring| (ring.queue, ring.id) == (queue, id));
    let node = match whole {
        Some(ring) => join_pages(&ring.data)?,
        None if slots != Slots::Outstanding => {
            return Err(Error::new("the whole ring was not read")
                .remedy("leave out the range to see its oldest outstanding work requests"))
        }
        None => raw_record(device, queue, id)
            .map(decode)
            .transpose()?
            .and_then(|record| ring_in(&record, queue.into())),
    };
    let (ring, mut node) = node
        .and_then(|node| Some((node.section.get::<wire::Ring>()?, node)))
        .ok_or_else(|| Error::new("the driver gave no record of this ring"))?;

    if whole.is_some() {
        select(&mut node.children, &ring, slots);
    }
    Ok(Listing {
        device: &device.name,
        id,
        complete: whole.is_some() || node.children.len() as u64 >= ring.depth.into(),
        node,
        ring,
    })
}

fn ring_in<'a>(record: &Record<'a>, queue: Queue) -> Option<Node<'a>> {
    let wanted = |ring: wire::Ring| ring.queue == queue;
    let mut rings = Outline::new(record).rings.into_iter();
    rings.find(|node| node.section.get().is_some_and(wanted))
}

/// The first page's header with the slots of every page.
fn join_pages(data: &Bytes) -> Result<Option<Node<'_>>> {
    let mut whole: Option<Node> = None;
    let mut rest = &data[..];
    while !rest.is_empty() {
        let page = Record::parse(rest)
            .map_err(|error| Error::new(format!("the ring cannot be decoded: {error}")))?;
        rest = &rest[page.header.length as usize..];
        for node in Outline::new(&page).rings {
            match &mut whole {
                Some(whole) => whole.children.extend(node.children),
                None => whole = Some(node),
            }
        }
    }
    Ok(whole)
}

/// How many slots from the consumer's may hold outstanding work. One request can take several.
fn span(ring: &wire::Ring) -> u32 {
    match ring.producer_index.wrapping_sub(ring.consumer_index) & ring.capacity {
        0 if ring.depth > 0 || ring.ring_state == wire::RingState::UNKNOWN => u32::MAX,
        span => span,
    }
}

/// How many slots `wqe` is past the slot `first`.
fn distance(ring: &wire::Ring, first: u32, wqe: &Wqe) -> i64 {
    (i64::from(wqe.index) - i64::from(first)).rem_euclid(i64::from(ring.capacity) + 1)
}

fn select(all: &mut Vec<Node>, ring: &wire::Ring, slots: Slots) {
    let (first, count) = match slots {
        Slots::Outstanding => (ring.consumer_index, span(ring)),
        Slots::Range { index, count } => (index, count),
    };
    let distance = |node: &Node| Some(distance(ring, first, &node.section.get()?));
    all.retain(|node| distance(node).is_some_and(|distance| distance < count.into()));
    all.sort_by_cached_key(distance);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Encoder, Kind, MAX_RECORD};

    /// Eight slots in two pages, of which 6, 7 and 0 are outstanding. Slot 6 completes meanwhile.
    fn device() -> Device {
        let header = wire::Ring {
            queue: Queue::SEND,
            capacity: 7,
            depth: 3,
            consumer_index: 6,
            producer_index: 1,
            ..Default::default()
        };
        let mut data = Vec::new();
        for page in [0..5, 5..8] {
            let mut buffer = [0; MAX_RECORD];
            let mut encoder = Encoder::new(&mut buffer, Kind::RING, 17).unwrap();
            encoder.push(&header).unwrap();
            for index in page {
                let wqe = Wqe {
                    index,
                    slot: match index {
                        1..=6 => SlotState::RETIRED,
                        _ => SlotState::OUTSTANDING,
                    },
                    ..Default::default()
                };
                encoder.push(&wqe).unwrap();
            }
            let length = encoder.finish().unwrap();
            data.extend(&buffer[..length]);
        }
        let ring = crate::model::Ring {
            queue: RingQueue::Send,
            id: 17,
            data: Bytes(data.into()),
        };
        Device {
            rings: vec![ring],
            ..Device::default()
        }
    }

    fn indexes(slots: Slots) -> Vec<u32> {
        let device = device();
        let listing = list(&device, RingQueue::Send, 17, slots).unwrap();
        let nodes = listing.node.children.iter();
        nodes
            .map(|node| node.section.get::<Wqe>().unwrap().index)
            .collect()
    }

    #[test]
    fn outstanding_work_comes_oldest_first_across_the_end_of_the_ring() {
        assert_eq!(indexes(Slots::Outstanding), [6, 7, 0]);
    }

    #[test]
    fn a_range_wraps_and_repeats_no_slot() {
        let range = |index, count| indexes(Slots::Range { index, count });
        assert_eq!(range(4, 2), [4, 5]);
        assert_eq!(range(15, 2), [7, 0]);
        assert_eq!(range(u32::MAX, u32::MAX), [7, 0, 1, 2, 3, 4, 5, 6]);
    }

    #[test]
    fn a_request_that_completes_during_the_read_is_not_counted_as_outstanding() {
        let device = device();
        for slots in [Slots::Outstanding, Slots::Range { index: 0, count: 8 }] {
            let listing = list(&device, RingQueue::Send, 17, slots).unwrap();
            assert_eq!(listing.outstanding_and_completed(), (2, 1));
        }
    }

    #[test]
    fn a_ring_cut_short_is_an_error() {
        let mut device = device();
        device.rings[0].data = device.rings[0].data[..600].into();
        let error = list(&device, RingQueue::Send, 17, Slots::Outstanding).unwrap_err();
        assert!(error.to_string().contains("cut off"), "{error}");
    }
}
