// SPDX-License-Identifier: GPL-2.0

//! The bar that a terminal shows during a long read.

use std::path::Path;

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

/// Less than this is read in under a second, even if it is compressed.
const LONG_BYTES: u64 = 8 << 20;
/// About as many events are read in half a second.
const MANY_EVENTS: u64 = 50_000;

/// Counts a history's events as they are read, if they are many. Its length is not known beforehand.
pub fn of_events<T>(events: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    let mut line = None;
    events.zip(1..).map(move |(event, count): (T, u64)| {
        if count % MANY_EVENTS == 0 {
            line.get_or_insert_with(|| {
                ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear)
            })
            .set_message(format!("read {} events", HumanCount(count)));
        }
        event
    })
}

/// A bar for reading all of `paths`, which is cleared when it is dropped.
pub fn of_reading(paths: &[impl AsRef<Path>]) -> ProgressBar {
    let sizes = paths.iter().filter_map(|it| it.as_ref().metadata().ok());
    let total = sizes.map(|it| it.len()).fold(0, u64::saturating_add);
    let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}").ok();
    match style.filter(|_| total >= LONG_BYTES) {
        Some(style) => ProgressBar::new(total)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear),
        None => ProgressBar::hidden(),
    }
}
