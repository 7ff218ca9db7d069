// SPDX-License-Identifier: GPL-2.0

//! mlx5's rings, in their owner's memory, which it may be writing to.
//!
//! A doorbell record tells how much was posted. How much is done is kept nowhere but in the CQ,
//! whose entries stay after they are polled, until the ring comes round.

use std::collections::HashMap;

use super::entries::{self, Completion, BLOCK};
use crate::drivers::{copied::work, pages};
use crate::model::{Bytes, FailedWork, ProbedCq, ProbedRing, ProbedWork};
use crate::wire::{self, Queue, RingState, SendFlags, SlotState, Wqe};

/// How far back a CQ is read.
const HISTORY: u32 = 8192;
/// Among how many of its oldest completions the receives are counted.
const OLDEST: usize = 256;
/// No ring of work requests is larger.
const LARGEST: u64 = 16 << 20;

/// Fills the buffer from that address of the owner's.
pub type Memory<'a> = &'a dyn Fn(u64, &mut [u8]) -> Option<()>;

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub address: u64,
    pub record: u64,
    /// A power of two.
    pub entries: u32,
    pub stride: u32,
}

impl Place {
    pub fn is_plausible(&self) -> bool {
        self.address != 0 && self.entries.is_power_of_two() && (16..=1024).contains(&self.stride)
    }

    /// A word of its doorbell record.
    pub fn posted(&self, memory: Memory, word: u64) -> Option<u32> {
        let mut bytes = [0; 4];
        memory(self.record.checked_add(4 * word)?, &mut bytes).map(|()| u32::from_be_bytes(bytes))
    }

    /// `count` entries, going round the end.
    fn read(&self, memory: Memory, first: u32, count: u32) -> Option<Vec<u8>> {
        let (first, stride) = (first % self.entries, u64::from(self.stride));
        let length =
            Some(u64::from(count) * stride).filter(|&it| it <= LARGEST && count <= self.entries)?;
        let mut bytes = vec![0; length as usize];
        let (front, back) =
            bytes.split_at_mut((u64::from(count.min(self.entries - first)) * stride) as usize);
        for (part, slot) in [(front, first), (back, 0)]
            .into_iter()
            .filter(|it| !it.0.is_empty())
        {
            memory(self.address.checked_add(u64::from(slot) * stride)?, part)?;
        }
        Some(bytes)
    }

    fn header(&self, queue: Queue, known: Option<&ProbedRing>) -> wire::Ring {
        let mask = self.entries - 1;
        wire::Ring {
            queue,
            ring_state: known.map_or(RingState::UNKNOWN, |_| RingState::OK),
            capacity: mask,
            depth: known.map_or(0, |it| it.depth),
            producer_index: known.map_or(0, |it| it.producer & mask),
            consumer_index: known.map_or(0, |it| it.consumer & mask),
            max_sge: None,
            slot_bytes: self.stride,
            ring_bytes: 0,
        }
    }
}

/// What a CQ still holds of one QP.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    newest_send: Option<u16>,
    newest_receive: Option<u16>,
    receives: u32,
    /// The newest that is no flush, and its index.
    failure: Option<(FailedWork, u16)>,
}

pub struct History {
    pub facts: ProbedCq,
    traces: HashMap<u32, Trace>,
    /// Whether it has every completion that the CQ has had.
    is_whole: bool,
}

impl History {
    /// An owner whose CQ `ignores_overruns` need not record what it polls, and UCX does not.
    pub fn read(place: &Place, memory: Memory, ignores_overruns: Option<bool>) -> Option<Self> {
        let consumer = place.posted(memory, 0)? & 0xff_ffff;
        let parse = |entry: &[u8], count: u32| {
            Some(Completion(*entry.last_chunk()?)).filter(|it| it.is_of_lap(count / place.entries))
        };
        let is_waiting = |count| {
            place
                .read(memory, count, 1)
                .and_then(|it| parse(&it, count))
                .is_some()
        };
        let mut depth = 0;
        if is_waiting(consumer) {
            for step in (0..=place.entries.ilog2()).rev().map(|bit| 1 << bit) {
                depth += step
                    * u32::from(
                        depth + step <= place.entries && is_waiting(consumer + depth + step - 1),
                    );
            }
        }
        let is_unwritten = || {
            place
                .read(memory, 0, 1)
                .is_some_and(|it| parse(&it, 0).or(parse(&it, place.entries)).is_none())
        };
        if ignores_overruns.unwrap_or(consumer == 0) && !(consumer == 0 && is_unwritten()) {
            return None;
        }

        let producer = consumer + depth;
        let completions = |first: u32, count| {
            let entries = place.read(memory, first, count)?;
            let entries = entries.chunks_exact(place.stride as usize).zip(0..);
            Some(Vec::from_iter(
                entries.map(|(entry, n)| parse(entry, first.wrapping_add(n))),
            ))
        };
        // Unless the ring has never come round, its count has or will.
        let is_young = producer < place.entries && {
            let next = place.read(memory, producer, 1)?;
            parse(&next, producer)
                .or(parse(&next, producer + place.entries))
                .is_none()
        };
        let count = if is_young { producer } else { place.entries }.min(HISTORY);
        let past = completions(producer.wrapping_sub(count), count)?;
        let waiting = completions(consumer, depth.min(OLDEST as u32))?;
        if past.iter().flatten().any(|it| it.is_compressed()) {
            return None;
        }

        let mut traces = HashMap::<_, Trace>::new();
        for it in past.iter().rev().map_while(|it| *it) {
            let trace = traces.entry(it.qpn()).or_default();
            trace.newest_send = trace.newest_send.or(it.is_of_send().then(|| it.index()));
            trace.newest_receive = trace
                .newest_receive
                .or(it.is_of_receive().then(|| it.index()));
            trace.receives += u32::from(it.is_of_receive());
            trace.failure = trace
                .failure
                .or(it.failure().map(|failure| (failure, it.index())));
        }
        let messages = || waiting.iter().flatten().filter(|it| it.is_message());
        let ring = ProbedRing {
            capacity: place.entries,
            depth,
            producer: producer & 0xff_ffff,
            consumer,
            ..ProbedRing::default()
        };
        let (receives, receiving_qpn) = (
            Some(messages().count() as u32),
            messages().next().map(|it| it.qpn()),
        );
        Some(Self {
            facts: ProbedCq {
                ring,
                receives,
                receiving_qpn,
                ..ProbedCq::default()
            },
            traces,
            is_whole: is_young && count == producer && past.iter().all(Option::is_some),
        })
    }

    fn trace(&self, qpn: u32) -> Trace {
        self.traces.get(&qpn).copied().unwrap_or_default()
    }

    /// How many receives of that QP have completed, if all are still there.
    pub fn receives_of(&self, qpn: u32) -> Option<u32> {
        self.is_whole.then(|| self.trace(qpn).receives)
    }

    pub fn newest_receive_of(&self, qpn: u32) -> Option<u16> {
        self.trace(qpn).newest_receive
    }

    pub fn failed_receive_of(&self, qpn: u32) -> Option<FailedWork> {
        Some(self.trace(qpn).failure?.0).filter(|it| it.work.opcode.is_none())
    }
}

/// A QP's send ring. `posted` must have been read before its CQ was.
pub struct Sends<'a> {
    pub place: Place,
    pub memory: Memory<'a>,
    pub qpn: u32,
    pub is_datagram: bool,
    pub posted: u16,
}

impl Sends<'_> {
    /// The request at the start of `blocks`, and its size, if it has that index.
    fn parse(&self, blocks: &[u8], index: u16) -> Option<(pages::Request, u16)> {
        let (_, size) = entries::send_at(blocks, self.qpn).filter(|it| it.0 == index)?;
        let (wqe, sges) = entries::send(blocks.get(..usize::from(size) * BLOCK)?, self.is_datagram);
        Some((
            (
                Wqe {
                    index: u32::from(index) % self.place.entries,
                    ..wqe
                },
                sges,
            ),
            size,
        ))
    }

    fn request(&self, index: u16) -> Option<(pages::Request, u16)> {
        self.parse(
            &self
                .place
                .read(self.memory, index.into(), self.place.entries.min(16))?,
            index,
        )
    }

    /// The index after the last request that is known to be done, and those from there on.
    fn unfinished(&self, history: Option<&History>) -> Option<(u16, Vec<pages::Request>)> {
        let tail = match history.map(|it| (it.trace(self.qpn).newest_send, it.is_whole)) {
            Some((Some(index), _)) => index.wrapping_add(self.request(index)?.1),
            Some((None, true)) => 0,
            _ => return None,
        };
        // More may have been posted and done since the record was read.
        let count =
            Some(self.posted.wrapping_sub(tail)).filter(|&it| u32::from(it) <= self.place.entries);
        let blocks = self.place.read(self.memory, tail.into(), count?.into())?;
        let (mut requests, mut done) = (Vec::new(), 0u16);
        while let Some(rest) = blocks
            .get(usize::from(done) * BLOCK..)
            .filter(|it| !it.is_empty())
        {
            let (request, size) = self.parse(rest, tail.wrapping_add(done))?;
            requests.push(request);
            done = done.checked_add(size)?;
        }
        Some((tail, requests))
    }

    /// How many of `requests` are certainly outstanding. Only a signalled one tells when it is done.
    fn certain(requests: &[pages::Request]) -> usize {
        let last = requests
            .iter()
            .rposition(|it| it.0.flags.contains(SendFlags::SIGNALED));
        last.map_or(0, |position| position + 1)
    }

    pub fn facts(&self, history: Option<&History>) -> Option<(ProbedRing, Option<ProbedWork>)> {
        let (tail, requests) = self.unfinished(history)?;
        let depth = Self::certain(&requests);
        let ring = ProbedRing {
            capacity: self.place.entries,
            depth: depth as u32,
            unsignalled: (requests.len() - depth) as u32,
            producer: self.posted.into(),
            consumer: tail.into(),
            ..ProbedRing::default()
        };
        Some((ring, requests.first().map(|it| work(it.0))))
    }

    pub fn failure(&self, history: &History) -> Option<FailedWork> {
        let (mut failure, index) = history
            .trace(self.qpn)
            .failure
            .filter(|it| it.0.work.opcode.is_some())?;
        // If its slot has another request, the QP has been reset since.
        failure.work.length = Some(self.request(index)?.0 .0.length);
        Some(failure)
    }

    pub fn listing(&self, history: Option<&History>) -> Option<Bytes> {
        let (ring, entries) = (self.facts(history).map(|it| it.0), self.place.entries);
        let (first, certain) = (
            self.posted.wrapping_sub(entries as u16),
            ring.as_ref().map_or(0, |it| it.depth),
        );
        let blocks = self.place.read(self.memory, first.into(), entries)?;
        // A slot that was not held throughout may have had inline data where buffers seem to be.
        let is_steady = self.place.posted(self.memory, 1)? as u16 == self.posted;
        let (mut requests, mut done, mut held) = (Vec::new(), 0, 0);
        while done < entries {
            let index = first.wrapping_add(done as u16);
            let Some(((mut wqe, mut sges), size)) =
                self.parse(blocks.get(done as usize * BLOCK..)?, index)
            else {
                done += 1;
                continue;
            };
            let is_done = |it: &ProbedRing| {
                index.wrapping_sub(it.consumer as u16)
                    >= self.posted.wrapping_sub(it.consumer as u16)
            };
            wqe.slot = match ring.as_ref().map(is_done) {
                Some(true) => SlotState::RETIRED,
                Some(false) if held < certain => SlotState::OUTSTANDING,
                _ => SlotState::UNKNOWN,
            };
            held += u32::from(wqe.slot == SlotState::OUTSTANDING);
            sges.retain(|_| is_steady && wqe.slot != SlotState::RETIRED);
            wqe.cut = !is_steady && wqe.num_sge > 0;
            requests.push((wqe, sges));
            done += u32::from(size);
        }
        pages::encode(
            self.qpn,
            &self.place.header(Queue::SEND, ring.as_ref()),
            requests,
        )
    }
}

/// A ring of receives, of which `taken` have completed.
pub fn receives(place: &Place, posted: u32, taken: u32) -> Option<ProbedRing> {
    let (producer, consumer) = (posted & 0xffff, taken & 0xffff);
    let depth = Some(producer.wrapping_sub(consumer) & 0xffff).filter(|&it| it <= place.entries)?;
    Some(ProbedRing {
        capacity: place.entries,
        depth,
        producer,
        consumer,
        ..ProbedRing::default()
    })
}

fn listed(entry: &[u8], index: u32, is_shared: bool, slot: SlotState) -> pages::Request {
    match entries::receive(entry, is_shared) {
        (_, sges) if sges.is_empty() && slot != SlotState::OUTSTANDING => (
            Wqe {
                index,
                slot: SlotState::UNUSED,
                ..Wqe::default()
            },
            sges,
        ),
        (wqe, sges) => (Wqe { index, slot, ..wqe }, sges),
    }
}

pub fn list_receives(
    place: &Place,
    memory: Memory,
    qpn: u32,
    known: Option<&ProbedRing>,
) -> Option<Bytes> {
    let entries = place.read(memory, 0, place.entries)?;
    let requests = entries
        .chunks_exact(place.stride as usize)
        .zip(0u32..)
        .map(|(entry, index)| {
            let slot =
                match known.map(|it| index.wrapping_sub(it.consumer) % place.entries < it.depth) {
                    Some(true) => SlotState::OUTSTANDING,
                    Some(false) => SlotState::RETIRED,
                    None => SlotState::UNKNOWN,
                };
            listed(entry, index, false, slot)
        });
    pages::encode(qpn, &place.header(Queue::RECV, known), requests)
}

/// An SRQ is a list. Until it has been gone through once, that is in the order of its entries.
pub fn list_shared(
    place: &Place,
    memory: Memory,
    id: u32,
    known: Option<&ProbedRing>,
) -> Option<Bytes> {
    let (entries, stride) = (place.read(memory, 0, place.entries)?, place.stride as usize);
    let entry = |index: u32| &entries[index as usize * stride..][..stride];
    let known = known.filter(|it| it.consumer < place.entries);
    let requests: Vec<_> = match known {
        Some(ring) => {
            let chain = std::iter::successors(Some(ring.consumer), |&it| {
                Some(entries::link(entry(it)) % place.entries)
            });
            chain
                .take(ring.depth as usize)
                .map(|it| listed(entry(it), it, true, SlotState::OUTSTANDING))
                .collect()
        }
        None => (0..place.entries)
            .map(|it| listed(entry(it), it, true, SlotState::UNKNOWN))
            .collect(),
    };
    let header = place.header(Queue::SRQ, known);
    pages::encode(
        id,
        &wire::Ring {
            producer_index: header.consumer_index,
            ..header
        },
        requests,
    )
}
