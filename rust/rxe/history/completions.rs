// SPDX-License-Identifier: GPL-2.0

//! Says what waits in a CQ, while its owner may be writing to any of it.

use crate::{
    ring::Memory,
    wire::{
        Completions,
        Ring,
        Status, //
    },
};

/// Offsets in `struct ib_uverbs_wc`. The first two are the same in the kernel's `struct ib_wc`.
pub(crate) const STATUS: usize = 8;
pub(crate) const OPCODE: usize = 12;
pub(crate) const QPN: usize = 28;

/// `IB_WC_RECV` and `IB_WC_RECV_RDMA_WITH_IMM`.
pub(crate) const RECEIVES: [u32; 2] = [128, 129];

/// The most completions that are looked at, with the CQ's lock held.
const OLDEST: u32 = 256;

const MAX_QPN: u32 = 0xff_ffff;

/// Describes the completions in `ring`. Where those of a `kernel` CQ name a QP, it is by address.
pub(crate) fn describe(
    memory: &impl Memory,
    ring: &Ring,
    kernel: bool,
    overtaken: bool,
) -> Completions {
    let word = |index, offset| {
        let mut bytes = [0; 4];
        memory.copy(index, offset, &mut bytes);
        u32::from_ne_bytes(bytes)
    };
    let mut receives = (0..ring.depth.min(OLDEST))
        .map(|n| ring.consumer_index.wrapping_add(n) & ring.capacity)
        .filter(|&index| RECEIVES.contains(&word(index, OPCODE)))
        .filter(|&index| Status(word(index, STATUS)) == Status::SUCCESS)
        .peekable();
    let oldest = receives.peek().filter(|_| !kernel);
    let qpn = oldest.map(|&index| word(index, QPN));

    let mut completions = Completions::default();
    if overtaken {
        // Its slots hold completions that were polled long ago.
        completions.overtaken = true;
    } else {
        completions.receives = Some(receives.count() as u32);
        completions.receiving_qpn = qpn.filter(|&qpn| qpn <= MAX_QPN);
    }
    completions
}
