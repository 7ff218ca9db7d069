// SPDX-License-Identifier: GPL-2.0

//! Describes a ring, and lists its slots, while its owner may be writing to any of it.

use crate::{
    slot::{
        self,
        Address,
        Format,
        Slot,
        Work,
        MAX_SLOT, //
    },
    wire::{
        ring_file::Range,
        Destination,
        Encoder,
        Full,
        Oldest,
        Queue,
        Ring,
        RingState,
        Section,
        Sge,
        SlotState,
        Wqe, //
    },
};

/// rxe's private description of a ring, which the owner cannot change.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) queue: Queue,
    /// One less than the number of slots, which is a power of two.
    pub(crate) index_mask: u32,
    pub(crate) log2_slot_bytes: u32,
    pub(crate) ring_bytes: u64,
    /// `None` for a CQ.
    pub(crate) format: Option<Format>,
}

/// One reading of a ring's header, and of rxe's private copy of the index that it advances.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) index_mask: u32,
    pub(crate) log2_slot_bytes: u32,
    pub(crate) producer: u32,
    pub(crate) consumer: u32,
    pub(crate) private_index: u32,
}

/// The memory of a ring. No two readings need agree.
pub(crate) trait Memory {
    fn geometry(&self) -> Geometry;

    /// Reads the header, after all earlier readings and before all later ones.
    fn header(&self) -> Header;

    /// Copies from `offset` in the slot `index & index_mask`, as far as `out` and the slot go.
    fn copy<'a>(&self, index: u32, offset: usize, out: &'a mut [u8]) -> &'a [u8];

    /// Where the AH with that number leads, if the ring's datagrams may use it.
    fn destination(&self, _ah: u32) -> Option<Destination> {
        None
    }
}

/// The ring as it is now.
pub(crate) fn describe(memory: &impl Memory) -> Ring {
    let (geometry, header) = (memory.geometry(), memory.header());
    let mask = geometry.index_mask;
    let (producer, consumer) = match geometry.queue {
        Queue::CQ => (header.private_index, header.consumer),
        _ => (header.producer, header.private_index),
    };
    let intact = header.index_mask == mask
        && header.log2_slot_bytes == geometry.log2_slot_bytes
        && header.producer <= mask
        && header.consumer <= mask;
    Ring {
        queue: geometry.queue,
        ring_state: match intact {
            true => RingState::OK,
            false => RingState::MALFORMED,
        },
        capacity: mask,
        depth: producer.wrapping_sub(consumer) & mask,
        producer_index: producer & mask,
        consumer_index: consumer & mask,
        max_sge: geometry.format.map(|format| format.max_sge),
        slot_bytes: 1u32.wrapping_shl(geometry.log2_slot_bytes),
        ring_bytes: geometry.ring_bytes,
    }
}

/// The slots of a ring's outstanding work requests.
pub(crate) fn outstanding(ring: &Ring) -> Range {
    Range {
        index: ring.consumer_index,
        count: ring.depth,
    }
}

/// The oldest outstanding send of `ring`, unless it has completed meanwhile.
pub(crate) fn oldest(memory: &impl Memory, ring: &Ring) -> Option<Oldest> {
    if ring.depth == 0 {
        return None;
    }
    let wqe = read(memory, ring.consumer_index, &mut [0; MAX_SLOT])?.wqe;
    let mut oldest = Oldest::default();
    match wqe.slot {
        SlotState::OUTSTANDING => (oldest.opcode, oldest.length) = (wqe.opcode, Some(wqe.length)),
        SlotState::MALFORMED => oldest.bad_slot = Some(wqe.index),
        _ => return None,
    }
    Some(oldest)
}

/// The most bytes that listing a ring's outstanding receives could take.
pub(crate) fn listing_bytes(ring: &Ring) -> usize {
    let sges = (ring.max_sge.unwrap_or(0) as usize).saturating_mul(Sge::ENCODED);
    (ring.depth as usize).saturating_mul(sges.saturating_add(Wqe::ENCODED))
}

/// Lists as many slots of `range` as fit whole and leave `spare` bytes. Returns the rest.
pub(crate) fn list(
    out: &mut Encoder<'_>,
    memory: &impl Memory,
    mut range: Range,
    spare: usize,
) -> Result<Range, Full> {
    let mut copy = [0; MAX_SLOT];
    while range.count > 0 {
        let Some(slot) = read(memory, range.index, &mut copy) else {
            break;
        };
        let destination = destination(memory, &slot);
        if whole_bytes(&slot, destination) > out.room().saturating_sub(spare) {
            break;
        }
        push(out, &slot, destination)?;
        range = after_first(range);
    }
    Ok(range)
}

/// Writes the ring and at least the first slot of `range`, cut if need be. Returns the rest.
pub(crate) fn page(
    out: &mut Encoder<'_>,
    memory: &impl Memory,
    range: Range,
) -> Result<Range, Full> {
    out.push(&describe(memory))?;
    let rest = list(out, memory, range, 0)?;
    if rest != range || range.count == 0 {
        return Ok(rest);
    }
    if let Some(slot) = read(memory, range.index, &mut [0; MAX_SLOT]) {
        push(out, &slot, destination(memory, &slot))?;
    }
    Ok(after_first(range))
}

fn after_first(range: Range) -> Range {
    Range {
        index: range.index.wrapping_add(1),
        count: range.count.saturating_sub(1),
    }
}

fn destination(memory: &impl Memory, slot: &Slot<'_>) -> Option<Destination> {
    match slot.address? {
        Address::Handle(number) => memory.destination(number),
        Address::Inline { dgid, sgid_index } => Some(Destination { dgid, sgid_index }),
    }
}

fn whole_bytes(slot: &Slot<'_>, destination: Option<Destination>) -> usize {
    let address = destination.map_or(0, |_| Destination::ENCODED);
    Wqe::ENCODED + address + slot.sges().len() * Sge::ENCODED
}

/// Writes a work request, then as many of its SGEs as fit, then its destination if that does.
fn push(
    out: &mut Encoder<'_>,
    slot: &Slot<'_>,
    destination: Option<Destination>,
) -> Result<(), Full> {
    let fit = out.room().saturating_sub(Wqe::ENCODED) / Sge::ENCODED;
    out.push(&Wqe {
        cut: slot.sges().len() > fit,
        ..slot.wqe
    })?;
    slot.sges().take(fit).try_for_each(|sge| out.push(&sge))?;
    match destination {
        Some(destination) if out.room() >= Destination::ENCODED => out.push(&destination),
        _ => Ok(()),
    }
}

/// Copies a slot once and parses the copy. A CQ has no work requests to read.
fn read<'a>(memory: &impl Memory, index: u32, copy: &'a mut [u8; MAX_SLOT]) -> Option<Slot<'a>> {
    let geometry = memory.geometry();
    let format = geometry.format?;
    let index = index & geometry.index_mask;
    let is_outstanding = || {
        let ring = describe(memory);
        index.wrapping_sub(ring.consumer_index) & geometry.index_mask < ring.depth
    };
    // The indexes cannot show a whole lap of the ring, but every send has a new sequence number.
    let generation = || {
        let mut ssn = [0; 4];
        if format.work != Work::Receive {
            memory.copy(index, slot::send::SSN, &mut ssn);
        }
        ssn
    };

    let before = (generation(), is_outstanding());
    let bytes = memory.copy(index, 0, copy);
    let held = before.1 && is_outstanding() && generation() == before.0;
    Some(Slot::parse(bytes, &format, index, held))
}
