// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the slot parser and of paging. The host runs property tests of both.

use crate::{
    ring::{
        self,
        Geometry,
        Header,
        Memory, //
    },
    slot::{
        dma,
        send,
        Format,
        Slot,
        Work,
        MAX_SLOT, //
    },
    wire::{
        ring_file::Range,
        Encoder,
        Full,
        Kind,
        Opcode,
        Queue,
        Record,
        Ring,
        RingState,
        Section,
        SendFlags,
        Sge,
        SlotState,
        Wqe, //
    },
};
use kernel::prelude::*;

const USER: Format = Format {
    work: Work::Connected,
    max_sge: 2,
    kernel: false,
};

/// A posted RDMA write with two SGEs, and then the 32-bit words of `changes`.
fn write_request(changes: &[(usize, u32)]) -> [u8; MAX_SLOT] {
    let data = send::DMA + dma::DATA;
    let mut bytes = [0; MAX_SLOT];
    for (offset, value) in [(0, 77), (send::ARGS, 0x5000), (data, 0x1000)] {
        bytes[offset..][..8].copy_from_slice(&u64::to_ne_bytes(value));
    }
    let words = [
        (send::ARGS + 8, 0x123),
        (send::DMA + dma::LENGTH, 30),
        (send::DMA + dma::NUM_SGE, 2),
        (data + 8, 30),
        (data + 12, 0x456),
    ];
    for (offset, value) in [&words[..], changes].into_iter().flatten() {
        bytes[*offset..][..4].copy_from_slice(&value.to_ne_bytes());
    }
    bytes
}

/// Four slots that all hold `write_request`, consumed up to slot 3.
struct FourSlots {
    producer: u32,
}

impl Memory for FourSlots {
    fn geometry(&self) -> Geometry {
        Geometry {
            queue: Queue::SEND,
            index_mask: 3,
            log2_slot_bytes: 8,
            ring_bytes: 4096,
            format: Some(USER),
        }
    }

    fn header(&self) -> Header {
        Header {
            index_mask: 3,
            log2_slot_bytes: 8,
            producer: self.producer,
            consumer: 3,
            private_index: 3,
        }
    }

    fn copy<'a>(&self, _index: u32, offset: usize, out: &'a mut [u8]) -> &'a [u8] {
        out.copy_from_slice(&write_request(&[])[offset..][..out.len()]);
        out
    }
}

/// Pages through slots 7 and 8 with room for `bytes` of them.
fn page(buffer: &mut [u8; 512], bytes: usize) -> Result<Range, Full> {
    let size = crate::wire::Header::SIZE + Ring::ENCODED + bytes;
    let mut out = Encoder::new(&mut buffer[..size], Kind::RING, 1)?;
    let range = Range { index: 7, count: 2 };
    let rest = ring::page(&mut out, &FourSlots { producer: 1 }, range)?;
    out.finish().map(|_| rest)
}

/// The index, the `cut` flag and the number of SGEs of a page's `n`th entry.
fn listed(buffer: &[u8], n: usize) -> Option<(u32, bool, usize)> {
    let view = Record::parse(buffer).ok()?.ring(Queue::SEND)?;
    let entry = view.entries().nth(n)?;
    Some((entry.wqe.index, entry.wqe.cut, entry.sges().count()))
}

#[kunit_tests(rdma_rxe_info)]
mod suite {
    use super::*;

    #[test]
    fn a_write_gives_what_was_posted() {
        let bytes = write_request(&[]);
        let slot = Slot::parse(&bytes, &USER, 5, true);
        assert_eq!(slot.wqe.slot, SlotState::OUTSTANDING);
        assert_eq!(slot.wqe.opcode, Some(Opcode::RDMA_WRITE));
        assert_eq!((slot.wqe.index, slot.wqe.wr_id), (5, Some(77)));
        assert_eq!(slot.wqe.remote_addr, Some(0x5000));
        assert_eq!(slot.wqe.rkey, Some(0x123));
        let first = Sge {
            addr: Some(0x1000),
            length: 30,
            lkey: 0x456,
        };
        assert_eq!(slot.sges().next(), Some(first));
        assert_eq!(slot.sges().len(), 2);
    }

    #[test]
    fn payload_is_never_taken_for_sges() {
        let inline = write_request(&[(send::FLAGS, SendFlags::INLINE.0)]);
        let atomic_write = write_request(&[(send::OPCODE, Opcode::ATOMIC_WRITE.0)]);
        let plain = write_request(&[]);
        for (bytes, outstanding) in [(&inline, true), (&atomic_write, true), (&plain, false)] {
            let slot = Slot::parse(bytes, &USER, 0, outstanding);
            assert_eq!((slot.wqe.length, slot.sges().len()), (30, 0));
        }
    }

    #[test]
    fn a_kernel_queue_shows_no_addresses() {
        let format = Format {
            kernel: true,
            ..USER
        };
        let bytes = write_request(&[]);
        let slot = Slot::parse(&bytes, &format, 0, true);
        assert_eq!((slot.wqe.wr_id, slot.wqe.remote_addr), (None, None));
        let first = slot.sges().next().map(|sge| (sge.addr, sge.length));
        assert_eq!(first, Some((None, 30)));
    }

    #[test]
    fn impossible_values_make_a_slot_malformed() {
        for change in [
            (send::OPCODE, 16),
            (send::STATE, 5),
            (send::STATE, 256),
            (send::DMA + dma::NUM_SGE, 3),
            (send::DMA + dma::NUM_SGE, u32::MAX),
        ] {
            let bytes = write_request(&[change]);
            let slot = Slot::parse(&bytes, &USER, 0, true);
            assert_eq!(slot.wqe.slot, SlotState::MALFORMED);
            assert_eq!((slot.wqe.wr_id, slot.sges().len()), (None, 0));
        }
    }

    #[test]
    fn a_short_copy_is_malformed() {
        let bytes = write_request(&[]);
        for length in 0..send::DMA + dma::DATA + 32 {
            let slot = Slot::parse(&bytes[..length], &USER, 0, true);
            assert_eq!(slot.wqe.slot, SlotState::MALFORMED);
        }
    }

    #[test]
    fn an_index_outside_the_ring_makes_it_malformed() {
        let sound = ring::describe(&FourSlots { producer: 1 });
        assert_eq!((sound.ring_state, sound.depth), (RingState::OK, 2));
        let damaged = ring::describe(&FourSlots { producer: u32::MAX });
        assert_eq!(damaged.ring_state, RingState::MALFORMED);
        assert_eq!((damaged.producer_index, damaged.depth), (3, 0));
    }

    #[test]
    fn a_page_wraps_round_the_ring() {
        let mut buffer = [0; 512];
        let rest = page(&mut buffer, 400);
        assert_eq!(rest.map(|rest| rest.count), Ok(0));
        assert_eq!(listed(&buffer, 0), Some((3, false, 2)));
        assert_eq!(listed(&buffer, 1), Some((0, false, 2)));
    }

    #[test]
    fn a_small_buffer_cuts_an_entry_or_refuses() {
        let mut buffer = [0; 512];
        let rest = page(&mut buffer, Wqe::ENCODED + Sge::ENCODED);
        assert_eq!(rest, Ok(Range { index: 8, count: 1 }));
        assert_eq!(listed(&buffer, 0), Some((3, true, 1)));
        assert_eq!(page(&mut buffer, Wqe::ENCODED - 1), Err(Full));
    }
}
