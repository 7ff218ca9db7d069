// SPDX-License-Identifier: GPL-2.0

//! The kernel's clocks.

use std::time::Duration;

use rustix::time::{clock_gettime, ClockId};

use crate::model::Timestamp;

pub fn now() -> Timestamp {
    Timestamp {
        time_ns: nanoseconds(ClockId::Realtime),
        boot_ns: nanoseconds(ClockId::Boottime),
    }
}

pub fn nanoseconds(clock: ClockId) -> u64 {
    let time = Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    time.as_nanos() as u64
}

/// A time since boot in the unit of `/proc/PID/stat`.
pub fn ticks(boot_ns: u64) -> u64 {
    (u128::from(boot_ns) * u128::from(procfs::ticks_per_second()) / 1_000_000_000) as u64
}
