// SPDX-License-Identifier: GPL-2.0

//! Seeded property tests of the kernel's slot parser and ring lister, which need only `core`.

use fastrand::Rng;
use rdmascope::wire::{self, ring_file::Range, *};
use ring::{Geometry, Memory};
use slot::{dma, send, Format, Slot, Work, MAX_SLOT, SGE_SIZE};
use std::cell::RefCell;

#[path = "../../../rust/rxe/history/completions.rs"]
mod completions;
#[path = "../../../rust/rxe/ring.rs"]
mod ring;
#[path = "../../../rust/rxe/slot.rs"]
mod slot;

const DATA: usize = send::DMA + dma::DATA;

fn for_seeds(count: u64, property: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..count {
        let held = std::panic::catch_unwind(|| property(&mut Rng::with_seed(seed)));
        assert!(held.is_ok(), "seed {seed}");
    }
}

fn put(bytes: &mut [u8], offset: usize, value: u32) {
    bytes[offset..][..4].copy_from_slice(&value.to_ne_bytes());
}

fn any_format(rng: &mut Rng) -> Format {
    Format {
        work: [Work::Connected, Work::Datagram, Work::Receive][rng.usize(..3)],
        max_sge: rng.u32(..=32),
        kernel: rng.bool(),
    }
}

/// Random bytes, but for the few fields that must be in range.
fn sound_slot(rng: &mut Rng, format: &Format) -> Vec<u8> {
    let mut bytes = vec![0; MAX_SLOT];
    rng.fill(&mut bytes);
    let mut at = slot::RECV_DMA;
    if format.work != Work::Receive {
        at = send::DMA;
        let (opcode, _) = Opcode::NAMES[rng.usize(..Opcode::NAMES.len())];
        put(&mut bytes, send::OPCODE, opcode);
        put(&mut bytes, send::STATE, rng.u32(..5));
    }
    put(&mut bytes, at + dma::NUM_SGE, rng.u32(..=format.max_sge));
    bytes
}

fn parse(bytes: &[u8], format: &Format, outstanding: bool) -> (Wqe, Vec<Sge>) {
    let slot = Slot::parse(bytes, format, 0, outstanding);
    (slot.wqe, slot.sges().collect())
}

/// A ring whose owner runs `meddle` before each of our accesses.
struct FakeRing<F> {
    geometry: Geometry,
    shared: RefCell<Shared>,
    meddle: RefCell<F>,
}

struct Shared {
    header: ring::Header,
    slots: Vec<Vec<u8>>,
}

fn fake_ring<F: FnMut(&mut Shared)>(rng: &mut Rng, format: Format, meddle: F) -> FakeRing<F> {
    let index_mask = (1 << rng.u32(1..7)) - 1;
    let consumer = rng.u32(..=index_mask);
    FakeRing {
        geometry: Geometry {
            queue: Queue::SEND,
            index_mask,
            log2_slot_bytes: 10,
            ring_bytes: 4096,
            format: Some(format),
        },
        shared: RefCell::new(Shared {
            header: ring::Header {
                index_mask,
                log2_slot_bytes: 10,
                producer: rng.u32(..=index_mask),
                consumer,
                private_index: consumer,
            },
            slots: (0..=index_mask).map(|_| sound_slot(rng, &format)).collect(),
        }),
        meddle: RefCell::new(meddle),
    }
}

impl<F: FnMut(&mut Shared)> Memory for FakeRing<F> {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn header(&self) -> ring::Header {
        let mut shared = self.shared.borrow_mut();
        self.meddle.borrow_mut()(&mut shared);
        shared.header
    }

    fn copy<'a>(&self, index: u32, offset: usize, out: &'a mut [u8]) -> &'a [u8] {
        let mut shared = self.shared.borrow_mut();
        self.meddle.borrow_mut()(&mut shared);
        out.copy_from_slice(&shared.slots[index as usize][offset..][..out.len()]);
        out
    }
}

/// Every entry of `range`, read in pages of `size` bytes.
fn read_all(memory: &impl Memory, mut range: Range, size: usize) -> Vec<(Wqe, Vec<Sge>)> {
    let mut entries = Vec::new();
    while range.count > 0 {
        let mut buffer = vec![0; size];
        let mut out = Encoder::new(&mut buffer, Kind::RING, 1).unwrap();
        let rest = ring::page(&mut out, memory, range).unwrap();
        assert!(rest.count < range.count);
        range = rest;
        let length = out.finish().unwrap();
        let view = Record::parse(&buffer[..length]).unwrap().rings().next();
        entries.extend(view.unwrap().entries().map(|e| (e.wqe, e.sges().collect())));
    }
    entries
}

fn any_page_size(rng: &mut Rng) -> usize {
    let least = Header::SIZE + Ring::ENCODED + Wqe::ENCODED;
    let most = if rng.bool() { 800 } else { 5000 };
    rng.usize(least..most)
}

#[test]
fn any_bytes_parse_and_a_malformed_slot_shows_nothing() {
    for_seeds(5000, |rng| {
        let format = any_format(rng);
        let mut bytes = sound_slot(rng, &format);
        for _ in 0..rng.u32(..100) {
            bytes[rng.usize(..MAX_SLOT)] = rng.u8(..);
        }
        bytes.truncate(rng.usize(..2 * MAX_SLOT));
        let (wqe, sges) = parse(&bytes, &format, true);
        assert!(sges.len() <= format.max_sge as usize);
        assert_eq!(sges.len(), wqe.num_sge as usize);
        if wqe.slot != SlotState::OUTSTANDING {
            let bare = Wqe {
                slot: SlotState::MALFORMED,
                ..Wqe::default()
            };
            assert_eq!(wqe, bare);
        }
    });
}

#[test]
fn the_output_does_not_depend_on_payload() {
    for_seeds(5000, |rng| {
        let format = Format {
            work: Work::Connected,
            ..any_format(rng)
        };
        let mut bytes = sound_slot(rng, &format);
        let mut outstanding = rng.bool();
        let mut payload = DATA..MAX_SLOT;
        match rng.u32(..4) {
            0 => put(&mut bytes, send::FLAGS, rng.u32(..) | SendFlags::INLINE.0),
            1 => put(&mut bytes, send::OPCODE, Opcode::ATOMIC_WRITE.0),
            2 => outstanding = false,
            _ => {
                put(&mut bytes, send::OPCODE, Opcode::ATOMIC_CMP_AND_SWP.0);
                payload = send::ARGS + 8..send::ARGS + 24;
            }
        }
        let before = parse(&bytes, &format, outstanding);
        assert_ne!(before.0.slot, SlotState::MALFORMED);
        rng.fill(&mut bytes[payload]);
        assert_eq!(parse(&bytes, &format, outstanding), before);
    });
}

#[test]
fn the_output_for_a_kernel_queue_does_not_depend_on_addresses() {
    for_seeds(5000, |rng| {
        let format = Format {
            kernel: true,
            ..any_format(rng)
        };
        let mut bytes = sound_slot(rng, &format);
        let before = parse(&bytes, &format, true);
        assert_eq!(before.0.slot, SlotState::OUTSTANDING);

        let (data, mut addresses) = match format.work {
            Work::Connected => (DATA, vec![0, send::ARGS]),
            Work::Datagram => (DATA, vec![0]),
            Work::Receive => (slot::RECV_DMA + dma::DATA, vec![0]),
        };
        addresses.extend((0..32).map(|n| data + n * SGE_SIZE));
        for offset in addresses {
            rng.fill(&mut bytes[offset..][..8]);
        }
        assert_eq!(parse(&bytes, &format, true), before);
    });
}

#[test]
fn pages_of_any_size_give_each_slot_once_and_say_what_was_cut() {
    for_seeds(500, |rng| {
        let format = any_format(rng);
        let memory = fake_ring(rng, format, |_| {});
        let ring = ring::describe(&memory);
        let slots = ring.capacity + 1;
        let range = Range {
            index: u32::MAX - rng.u32(..100),
            count: slots,
        };
        let size = any_page_size(rng);
        let entries = read_all(&memory, range, size);
        assert_eq!(entries.len(), slots as usize);

        for (n, (wqe, sges)) in (0..).zip(entries) {
            let index = range.index.wrapping_add(n) % slots;
            let outstanding = (0..ring.depth).any(|n| (ring.consumer_index + n) % slots == index);
            let bytes = &memory.shared.borrow().slots[index as usize];
            let (whole, all) = parse(bytes, &format, outstanding);
            let cut = sges.len() < all.len();
            assert_eq!(
                wqe,
                Wqe {
                    index,
                    cut,
                    ..whole
                }
            );
            assert!(all.starts_with(&sges));
            assert!(!cut || size < 800);
        }
    });
}

#[test]
fn a_listing_is_the_oldest_whole_entries_and_leaves_the_spare_room() {
    for_seeds(500, |rng| {
        let format = any_format(rng);
        let memory = fake_ring(rng, format, |_| {});
        let ring = ring::describe(&memory);
        let spare = rng.usize(..2000);
        let mut buffer = [0; MAX_RECORD];
        let mut out = Encoder::new(&mut buffer, Kind::QP, 1).unwrap();
        out.push(&ring).unwrap();
        let room = out.room();
        let rest = ring::list(&mut out, &memory, ring::outstanding(&ring), spare).unwrap();
        assert!(out.room() >= spare);
        assert!(room - out.room() <= ring::listing_bytes(&ring));
        assert!(rest.count == 0 || out.room() - spare < Wqe::ENCODED + 32 * Sge::ENCODED);
        out.finish().unwrap();

        let view = Record::parse(&buffer).unwrap().rings().next().unwrap();
        let listed: Vec<_> = view.entries().map(|e| (e.wqe.index, e.wqe.cut)).collect();
        let oldest =
            (0..ring.depth - rest.count).map(|n| (ring.consumer_index + n) & ring.capacity);
        assert_eq!(listed, oldest.map(|n| (n, false)).collect::<Vec<_>>());
    });
}

#[test]
fn a_ring_that_changes_at_every_access_is_read_to_the_end() {
    for_seeds(300, |rng| {
        let format = any_format(rng);
        let mut owner = rng.fork();
        let memory = fake_ring(rng, format, |shared| {
            shared.header.producer = owner.u32(..) | (1 << 31);
            shared.header.consumer = owner.u32(..);
            shared.header.index_mask = owner.u32(..);
            shared.header.log2_slot_bytes = owner.u32(..);
            let slot = owner.usize(..shared.slots.len());
            owner.fill(&mut shared.slots[slot]);
        });
        let ring = ring::describe(&memory);
        assert_eq!(ring.ring_state, RingState::MALFORMED);
        assert_eq!(ring.capacity, memory.geometry.index_mask);
        assert!(ring.depth.max(ring.producer_index) <= ring.capacity);
        let entries = read_all(&memory, ring::outstanding(&ring), any_page_size(rng));
        assert_eq!(entries.len(), ring.depth as usize);
    });
}

#[test]
fn the_oldest_send_is_summed_up_or_marked() {
    for_seeds(500, |rng| {
        let format = Format {
            work: Work::Connected,
            ..any_format(rng)
        };
        let memory = fake_ring(rng, format, |_| {});
        let ring = ring::describe(&memory);
        let summary = || ring::oldest(&memory, &ring).map(|o| (o.opcode, o.bad_slot));
        let index = ring.consumer_index;
        let set_opcode = |opcode| {
            let slot = &mut memory.shared.borrow_mut().slots[index as usize];
            put(slot, send::OPCODE, opcode);
        };
        set_opcode(Opcode::SEND.0);
        assert_eq!(
            summary(),
            (ring.depth > 0).then_some((Some(Opcode::SEND), None))
        );
        set_opcode(99);
        assert_eq!(summary(), (ring.depth > 0).then_some((None, Some(index))));
    });
}

#[test]
fn a_cq_shows_its_oldest_receives_and_nothing_of_a_kernel_address() {
    let rng = &mut Rng::with_seed(1);
    let format = any_format(rng);
    let memory = fake_ring(rng, format, |_| {});
    let mut slot = vec![0; 64];
    put(&mut slot, completions::OPCODE, completions::RECEIVES[0]);
    put(&mut slot, completions::QPN, 17);
    memory.shared.borrow_mut().slots = vec![slot; 1024];
    let ring = Ring {
        capacity: 1023,
        depth: 1000,
        consumer_index: 1020,
        ..Ring::default()
    };
    let seen = |kernel| {
        let waiting = completions::describe(&memory, &ring, kernel, false);
        (waiting.receives, waiting.receiving_qpn)
    };
    assert_eq!(seen(false), (Some(256), Some(17)));
    assert_eq!(seen(true), (Some(256), None));
    put(
        &mut memory.shared.borrow_mut().slots[1020],
        completions::QPN,
        u32::MAX,
    );
    assert_eq!(seen(false), (Some(256), None));
    put(
        &mut memory.shared.borrow_mut().slots[1020],
        completions::STATUS,
        5,
    );
    assert_eq!(seen(false), (Some(255), Some(17)));
}

#[test]
fn each_damaged_word_of_a_header_is_noticed() {
    let damage: [fn(&mut Shared); 4] = [
        |shared| shared.header.index_mask = 1000,
        |shared| shared.header.log2_slot_bytes = 9,
        |shared| shared.header.producer = shared.header.index_mask + 1,
        |shared| shared.header.consumer = shared.header.index_mask + 1,
    ];
    let rng = &mut Rng::with_seed(1);
    let format = any_format(rng);
    let state = ring::describe(&fake_ring(rng, format, |_| {})).ring_state;
    assert_eq!(state, RingState::OK);
    for meddle in damage {
        let state = ring::describe(&fake_ring(rng, format, meddle)).ring_state;
        assert_eq!(state, RingState::MALFORMED);
    }
}

#[test]
fn a_send_that_is_retired_or_lapped_during_the_copy_shows_no_sges() {
    let format = Format {
        work: Work::Connected,
        max_sge: 1,
        kernel: false,
    };
    let sges_after = |event: fn(&mut Shared)| {
        let mut accesses = 0;
        let memory = fake_ring(&mut Rng::with_seed(1), format, |shared| {
            accesses += 1;
            if accesses == 1 {
                (shared.header.private_index, shared.header.producer) = (0, 1);
                shared.slots[0].fill(0);
                put(&mut shared.slots[0], send::DMA + dma::NUM_SGE, 1);
            }
            // The page's header, the sequence number and the indexes come before the copy.
            if accesses == 4 {
                event(shared);
            }
        });
        let entries = read_all(&memory, Range { index: 0, count: 1 }, MAX_RECORD);
        entries[0].1.len()
    };
    assert_eq!(sges_after(|_| {}), 1);
    assert_eq!(sges_after(|shared| shared.header.private_index = 1), 0);
    assert_eq!(
        sges_after(|shared| put(&mut shared.slots[0], send::SSN, 9)),
        0
    );
}
