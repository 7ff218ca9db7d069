// SPDX-License-Identifier: GPL-2.0

//! A ring of rxe's or siw's, of which a probe has copied some slots.
//!
//! rxe's are read by the code of `rdma_rxe_info`. Their owner may have been writing to any of it.

use std::collections::BTreeMap;

use super::{pages, siw};
use crate::model::{Bytes, CompletionStatus, FailedWork, ProbedRing, ProbedWork};
use crate::ring::{self, Geometry, Header, Memory};
use crate::slot::{self, Slot, MAX_SLOT};
use crate::wire::{self, Queue, RingState, SlotState};

/// How many of the oldest requests are looked at for damage.
const OLDEST: usize = 4;

pub struct Copied {
    pub(crate) geometry: Geometry,
    pub is_siw: bool,
    pub stride: usize,
    /// The header before the slots were copied, and after.
    pub(crate) headers: [Header; 2],
    /// Runs of slots, by the first of each.
    pub runs: BTreeMap<u32, Vec<u8>>,
}

/// The ring as one of its headers has it.
struct Moment<'a>(&'a Copied, Header);

impl Memory for Moment<'_> {
    fn geometry(&self) -> Geometry {
        self.0.geometry
    }

    fn header(&self) -> Header {
        self.1
    }

    fn copy<'a>(&self, index: u32, offset: usize, out: &'a mut [u8]) -> &'a [u8] {
        let bytes = self
            .0
            .slot(index)
            .and_then(|it| it.get(offset..))
            .unwrap_or_default();
        let length = bytes.len().min(out.len());
        out[..length].copy_from_slice(&bytes[..length]);
        &out[..length]
    }
}

impl Copied {
    fn slot(&self, index: u32) -> Option<&[u8]> {
        let index = index & self.geometry.index_mask;
        let (first, run) = self.runs.range(..=index).next_back()?;
        run.chunks_exact(self.stride.max(1))
            .nth((index - first) as usize)
    }

    fn at(&self, moment: usize) -> wire::Ring {
        let header = self.headers[moment];
        let ring = ring::describe(&Moment(self, header));
        if !self.is_siw {
            return ring;
        }
        // Its indexes do not wrap with the ring, and no slot is kept empty.
        let [producer_index, consumer_index] =
            [header.producer, header.consumer].map(|it| it & ring.capacity);
        let (depth, slot_bytes) = (
            header.producer.wrapping_sub(header.consumer),
            self.stride as u32,
        );
        wire::Ring {
            ring_state: RingState::OK,
            depth,
            producer_index,
            consumer_index,
            slot_bytes,
            ..ring
        }
    }

    /// A slot that was not outstanding throughout may have been half written.
    fn request(&self, index: u32) -> Option<pages::Request> {
        let (bytes, mask) = (self.slot(index)?, self.geometry.index_mask);
        let holds = |ring: wire::Ring| index.wrapping_sub(ring.consumer_index) & mask < ring.depth;
        let (format, held) = (
            self.geometry.format?,
            holds(self.at(0)) && holds(self.at(1)),
        );
        if self.is_siw {
            return siw::request(bytes, &format, index & mask, held);
        }
        let slot = Slot::parse(
            &bytes[..bytes.len().min(MAX_SLOT)],
            &format,
            index & mask,
            held,
        );
        Some((slot.wqe, slot.sges().collect()))
    }

    fn oldest_requests(&self) -> impl Iterator<Item = wire::Wqe> + '_ {
        let ring = self.at(1);
        let indexes = (0..ring.depth)
            .take(OLDEST)
            .map(move |n| ring.consumer_index.wrapping_add(n));
        indexes.map_while(|index| Some(self.request(index)?.0))
    }

    pub fn facts(&self) -> ProbedRing {
        let ring = self.at(1);
        let bad = self
            .oldest_requests()
            .filter(|it| it.slot == SlotState::MALFORMED);
        ProbedRing {
            capacity: ring.capacity.saturating_add(self.is_siw.into()),
            depth: ring.depth,
            unsignalled: 0,
            producer: ring.producer_index,
            consumer: ring.consumer_index,
            header_damaged: ring.ring_state == RingState::MALFORMED,
            bad_slots: bad.map(|it| it.index).collect(),
        }
    }

    pub fn oldest(&self) -> Option<ProbedWork> {
        self.oldest_requests()
            .next()
            .filter(|it| it.slot == SlotState::OUTSTANDING)
            .map(work)
    }

    /// The newest of rxe's sends that has a status of its own. A flush leaves none.
    pub fn failure(&self) -> Option<FailedWork> {
        let ring = Some(self.at(1)).filter(|it| it.queue == Queue::SEND && !self.is_siw)?;
        let newest_first =
            (1..=ring.capacity.saturating_add(1)).map(|n| ring.producer_index.wrapping_sub(n));
        newest_first
            .map_while(|index| Some((index, self.slot(index)?)))
            .find_map(|(index, bytes)| {
                let status =
                    u32::from_ne_bytes(*bytes.get(slot::send::STATUS..)?.first_chunk()?).into();
                let work = work(self.request(index).filter(|_| is_own_failure(status))?.0);
                work.opcode.map(|_| FailedWork {
                    status,
                    work,
                    vendor_syndrome: None,
                })
            })
    }

    /// How many of a CQ's oldest completions are successful receives, and the QP of the first.
    pub fn receives(&self) -> (Option<u32>, Option<u32>) {
        let (ring, is_kernels) = (self.at(0), self.geometry.format.is_none_or(|it| it.kernel));
        let indexes = (0..ring.depth.min(ring.capacity.saturating_add(1)))
            .map(|n| ring.consumer_index.wrapping_add(n));
        if self.is_siw {
            let mut qpns = indexes
                .map_while(|it| self.slot(it))
                .filter_map(siw::received_by)
                .peekable();
            let first = qpns.peek().copied().filter(|_| !is_kernels);
            return (Some(qpns.count() as u32), first);
        }
        let waiting =
            crate::completions::describe(&Moment(self, self.headers[0]), &ring, is_kernels, false);
        (waiting.receives, waiting.receiving_qpn)
    }

    pub fn listing(&self, id: u32) -> Option<Bytes> {
        let requests = (0..=self.geometry.index_mask).map_while(|index| self.request(index));
        pages::encode(id, &self.at(0), requests)
    }
}

pub fn is_own_failure(status: CompletionStatus) -> bool {
    !matches!(
        status,
        CompletionStatus::Success | CompletionStatus::WrFlushErr | CompletionStatus::Other(_)
    )
}

pub(super) fn work(wqe: wire::Wqe) -> ProbedWork {
    ProbedWork {
        opcode: wqe.opcode.map(|it| it.0.into()),
        length: Some(wqe.length),
    }
}
