// SPDX-License-Identifier: GPL-2.0

//! What `RDS_INFO_MRS` says about a socket.

use crate::{
    bindings::rds_info_mr,
    socket::{
        Creator,
        Report,
        Socket, //
    },
    wire::{
        self,
        offset,
        MrRecord, //
    },
};
use core::mem::offset_of;
use kernel::{
    pid_namespace::PidNamespace,
    prelude::*, //
};

static_assert!(wire::RDS_INFO_MRS as u32 == crate::bindings::RDS_INFO_MRS);
static_assert!(MrRecord::SIZE == size_of::<rds_info_mr>());
static_assert!(offset::PID == offset_of!(rds_info_mr, pid));
static_assert!(offset::COMM == offset_of!(rds_info_mr, comm));
static_assert!(offset::GETS == offset_of!(rds_info_mr, mr_gets));
static_assert!(offset::PUTS == offset_of!(rds_info_mr, mr_puts));
static_assert!(offset::ADDR == offset_of!(rds_info_mr, bound_addr));
static_assert!(offset::PORT == offset_of!(rds_info_mr, bound_port));
static_assert!(offset::TOS == offset_of!(rds_info_mr, tos));

/// The provider of `RDS_INFO_MRS`.
#[derive(Default)]
pub(crate) struct MrReport {
    /// The previous creator's identity and pid. A process's sockets tend to be neighbours.
    previous: Option<(usize, u32)>,
}

impl Report for MrReport {
    type Record = [u8; MrRecord::SIZE];

    #[inline]
    fn record(&mut self, socket: &Socket, reader: &PidNamespace) -> Self::Record {
        let creator = socket.creator();
        let pid = match self.previous {
            Some((identity, pid)) if identity == creator.identity() => pid,
            _ => shown_pid(&creator, reader),
        };
        self.previous = Some((creator.identity(), pid));
        let (gets, puts) = read_counters(|| socket.mr_gets(), || socket.mr_puts());
        let addr = socket.bound_addr();

        MrRecord {
            pid,
            comm: *creator.comm(),
            gets,
            puts,
            addr,
            // Closing a socket, or failing to bind it, clears the address but not the port.
            port: if addr.is_unspecified() {
                0
            } else {
                socket.bound_port()
            },
            tos: socket.tos(),
        }
        .to_bytes()
    }
}

/// The creator's pid, or 0 if acting on that number would hit some other task.
#[inline]
fn shown_pid(creator: &Creator<'_>, reader: &PidNamespace) -> u32 {
    match creator.pid_in(reader) {
        Some(pid) if !creator.pid_is_reused_in(reader) => pid,
        _ => 0,
    }
}

/// How often to try for a matching pair of counters. Their owner must not be able to hold us up.
const ATTEMPTS: usize = 4;

/// Returns `(gets, puts)` from two counters that only grow and that others may be changing.
///
/// Reading puts first means that they never exceed the gets. If they are also unchanged
/// afterwards, the pair is one that the socket really had; otherwise its difference may be too
/// high.
#[inline]
fn read_counters(mut gets: impl FnMut() -> u64, mut puts: impl FnMut() -> u64) -> (u64, u64) {
    let mut before = puts();
    for _ in 1..ATTEMPTS {
        let got = gets();
        // With nothing held, there was nothing to put in between.
        let after = if got == before { before } else { puts() };
        if after == before {
            return (got, before);
        }
        before = after;
    }
    (gets(), before)
}

#[kunit_tests(rds_mr_info_report)]
mod tests {
    use super::*;
    use core::{
        cell::Cell,
        net::Ipv4Addr, //
    };

    /// Reads the counters of a socket that holds one MR, and swaps it for another after each of
    /// the first `busy` loads. Also returns the number of loads.
    fn read_while_busy(busy: u64) -> (u64, u64, u64) {
        let loads = Cell::new(0);
        let swaps = || loads.replace(loads.get() + 1).min(busy);
        let (gets, puts) = read_counters(|| swaps() + 1, swaps);
        (gets, puts, loads.get())
    }

    #[test]
    fn counters_are_exact_once_the_socket_pauses() {
        for busy in 0..=4 {
            let (gets, puts, _) = read_while_busy(busy);
            assert_eq!((gets, puts), (busy + 1, busy));
        }
    }

    #[test]
    fn a_socket_that_never_pauses_is_read_in_bounded_time() {
        let (gets, puts, loads) = read_while_busy(u64::MAX);
        assert!(gets > puts);
        assert_eq!(loads, 2 * ATTEMPTS as u64);
    }

    const SAMPLE: MrRecord = MrRecord {
        pid: 0x0102_0304,
        comm: *b"fifteen-letters\0",
        gets: 0x1112_1314_1516_1718,
        puts: 0x0a0b_0c0d_0e0f_1011,
        addr: Ipv4Addr::new(192, 0, 2, 1).to_ipv6_mapped(),
        port: 0x4142,
        tos: 0x51,
    };

    #[test]
    fn a_record_has_the_documented_layout() {
        let bytes = SAMPLE.to_bytes();
        assert_eq!(bytes[0..4], SAMPLE.pid.to_ne_bytes());
        assert_eq!(bytes[4..20], SAMPLE.comm);
        assert_eq!(bytes[20..28], SAMPLE.gets.to_ne_bytes());
        assert_eq!(bytes[28..36], SAMPLE.puts.to_ne_bytes());
        assert_eq!(bytes[36..46], [0; 10]);
        assert_eq!(bytes[46..], [0xff, 0xff, 192, 0, 2, 1, 0x41, 0x42, 0x51]);
    }

    #[test]
    fn decoding_undoes_encoding() {
        assert_eq!(MrRecord::from_bytes(&SAMPLE.to_bytes()), SAMPLE);
    }
}
