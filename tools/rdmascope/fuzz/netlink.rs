// SPDX-License-Identifier: GPL-2.0

//! Fuzzes the reader's parsers of netlink replies.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| rdmascope::sources::nldev::fuzz::parse_reply(bytes));
