// SPDX-License-Identifier: GPL-2.0

//! Takes any bytes for each kind of ring that an owner can write, for the tests and the fuzzer.

use super::copied::Copied;
use super::mlx5::rings::{self, History, Place, Sends};
use crate::ring::{Geometry, Header};
use crate::slot::{Format, Work};
use crate::wire::Queue;

/// Returns how many rings of sends had work outstanding.
pub fn read_rings(input: &[u8]) -> usize {
    let Some((&shape, bytes)) = input.split_first_chunk() else {
        return 0;
    };
    [as_mlx5(shape, bytes), as_software(shape, bytes)]
        .iter()
        .filter(|it| it.is_some_and(|depth| depth > 0))
        .count()
}

fn as_mlx5([size, qpn, posted, flags, ..]: [u8; 6], bytes: &[u8]) -> Option<u32> {
    let memory = |address: u64, out: &mut [u8]| {
        out.copy_from_slice(bytes.get(address as usize..)?.get(..out.len())?);
        Some(())
    };
    let entries = 1 << (size & 3);
    let [cq, work] = [16, 528].map(|address| Place {
        address,
        record: 0,
        entries,
        stride: 64,
    });
    let history = History::read(
        &cq,
        &memory,
        [None, Some(false), Some(true)][usize::from(flags % 3)],
    );
    assert!(history
        .as_ref()
        .is_none_or(|it| it.facts.ring.depth <= entries));

    let receives = rings::receives(&work, posted.into(), flags.into());
    rings::list_receives(&work, &memory, 1, receives.as_ref());
    rings::list_shared(&work, &memory, 1, receives.as_ref());

    let (qpn, posted) = (qpn.into(), posted.into());
    let sends = Sends {
        place: work,
        memory: &memory,
        qpn,
        is_datagram: flags & 4 != 0,
        posted,
    };
    sends.listing(history.as_ref());
    sends.failure(history.as_ref()?);
    let (ring, _) = sends.facts(history.as_ref())?;
    assert!(ring.depth + ring.unsignalled <= entries);
    Some(ring.depth)
}

fn as_software(
    [size, producer, consumer, flags, mask, max_sge]: [u8; 6],
    bytes: &[u8],
) -> Option<u32> {
    let (index_mask, log2_slot_bytes) = ((1 << (size & 3)) - 1, 6 + u32::from(size >> 6));
    let (queue, work) = [
        (Queue::SEND, Work::Connected),
        (Queue::SEND, Work::Datagram),
        (Queue::RECV, Work::Receive),
        (Queue::CQ, Work::Receive),
    ][usize::from(flags & 3)];
    let format = Some(Format {
        work,
        max_sge: max_sge.into(),
        kernel: flags & 4 != 0,
    });
    let [producer, consumer] = [producer, consumer].map(|it| it as i8 as u32);
    let header = Header {
        index_mask: index_mask ^ u32::from(mask >> 7),
        log2_slot_bytes,
        producer,
        consumer,
        private_index: consumer,
    };
    let ring = Copied {
        geometry: Geometry {
            queue,
            index_mask,
            log2_slot_bytes,
            ring_bytes: 0,
            format,
        },
        is_siw: flags & 8 != 0,
        stride: 1 << log2_slot_bytes,
        headers: [header; 2],
        runs: [(0, bytes.to_vec())].into(),
    };
    if queue == Queue::CQ {
        return ring.receives().0.and(None);
    }
    ring.listing(1);
    ring.failure();
    ring.oldest().map(|_| ring.facts().depth)
}

#[test]
fn nothing_that_an_owner_writes_is_trusted() {
    let with_work = (0..4000).map(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Mostly zeroes and small numbers get furthest.
        let mut byte = || [0, 0, 0, 0, 0, 1, rng.u8(..16), rng.u8(..)][rng.usize(..8)];
        read_rings(&Vec::from_iter((0..2100).map(|_| byte())))
    });
    assert!(with_work.sum::<usize>() > 20);
}
