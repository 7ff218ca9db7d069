// SPDX-License-Identifier: GPL-2.0

//! Fuzzes the reader's parsers of the rings of mlx5, rxe and siw.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    rdmascope::drivers::hostile::read_rings(input);
});
