// SPDX-License-Identifier: GPL-2.0 OR MIT

//! A guest that writes anything to its commands, rings and doorbells.

#![no_main]

libfuzzer_sys::fuzz_target!(|script: &[u8]| connectx::rig::misbehave(script));
