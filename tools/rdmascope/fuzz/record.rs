// SPDX-License-Identifier: GPL-2.0

//! Fuzzes the decoder of raw records, as far as their JSON.

#![no_main]

use rdmascope::{drivers::raw::Raw, model::Bytes, wire::Record};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for ring in Record::parse(bytes).iter().flat_map(Record::rings) {
        let listed: usize = ring.entries().map(|entry| 1 + entry.sges().count()).sum();
        assert!(listed <= bytes.len());
    }
    let raw = Raw {
        device: String::new(),
        object: None,
        owner: None,
        bytes: Bytes(bytes.into()),
    };
    serde_json::to_string(&raw).expect("any record can be shown");
});
