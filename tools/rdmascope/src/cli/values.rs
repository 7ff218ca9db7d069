// SPDX-License-Identifier: GPL-2.0

//! Parsers of the values of options.

use std::time::Duration;

/// What `--by` counts MRs by.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Grouping {
    Length,
}

/// Parses `--interval`: seconds, as `0.5`, or a time with its unit, as `200ms`.
pub fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let allowed = Duration::from_millis(10)..=Duration::from_secs(3600);
    interval
        .filter(|interval| allowed.contains(interval))
        .ok_or_else(|| "give a time from 10ms to 1h, such as 2, 0.5 or 200ms".into())
}

/// Parses an id in decimal or, as perftest prints QPNs, in hexadecimal after `0x`.
pub fn parse_id(text: &str) -> Result<u32, String> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(|_| "give a 32-bit number, such as 17 or 0x11".into())
}
