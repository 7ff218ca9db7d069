// SPDX-License-Identifier: GPL-2.0

//! Fuzzes the kernel's parsers of what a process can write: a ring's slot, and a ring query.

#![no_main]

use rdmascope::wire::{self, ring_file::Query};
use slot::{Format, Slot, Work};

// Some of its offsets are only for the kernel's layout checks.
#[allow(dead_code)]
#[path = "../../../rust/rxe/slot.rs"]
mod slot;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(query) = Query::parse(input) {
        assert_eq!(Query::parse(query.to_string().as_bytes()), Some(query));
    }

    let Some((&[work, max_sge, flags], bytes)) = input.split_first_chunk() else {
        return;
    };
    let format = Format {
        work: [Work::Connected, Work::Datagram, Work::Receive][usize::from(work % 3)],
        max_sge: max_sge.into(),
        kernel: flags & 1 != 0,
    };
    let slot = Slot::parse(bytes, &format, 0, flags & 2 != 0);
    assert!(slot.sges().len() <= max_sge.into());
    if format.kernel {
        assert_eq!((slot.wqe.wr_id, slot.wqe.remote_addr), (None, None));
        assert!(slot.sges().all(|sge| sge.addr.is_none()));
    }
});
