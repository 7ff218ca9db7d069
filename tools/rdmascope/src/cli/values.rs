// SPDX-License-Identifier: GPL-2.0

//! Parsers of the values of options.

use std::time::{Duration, SystemTime};

use crate::store::history::LEAST_LIMIT;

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

/// Parses `--since`, how long ago or a moment in UTC, into nanoseconds since 1970.
pub fn parse_time(text: &str) -> Result<u64, String> {
    let ago = |time| {
        SystemTime::now()
            .checked_sub(time)
            .unwrap_or(SystemTime::UNIX_EPOCH)
    };
    let time = humantime::parse_duration(text).map(ago).ok();
    let time = time.or_else(|| humantime::parse_rfc3339_weak(text).ok());
    let time = time.ok_or("give how long ago, such as 90s, 10m or 2h, or a moment in UTC, such as 2026-01-31T12:00:00Z")?;
    let elapsed = time
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    Ok(elapsed.as_nanos().try_into().unwrap_or(u64::MAX))
}

pub fn parse_limit(text: &str) -> Result<u64, String> {
    let size = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .ok();
    size.filter(|&size| size >= LEAST_LIMIT)
        .ok_or_else(|| "give a size of 1MiB or more, such as 64MiB or 2G".into())
}

/// Parses an id in decimal or, as perftest prints QPNs, in hexadecimal after `0x`.
pub fn parse_id(text: &str) -> Result<u32, String> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(|_| "give a 32-bit number, such as 17 or 0x11".into())
}
