// SPDX-License-Identifier: GPL-2.0

//! A recorder's events, as a directory of append-only files of JSON lines.
//!
//! Each file, or segment, is in one of two lanes. A process that has had its share of a segment of
//! the main lane goes on in the spill lane, so that a flood pushes out little but itself. A run of
//! the recorder numbers its events across both lanes: that is their order, and a number that is
//! missing is an event that was lost.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use read::{Entry, Reader};
pub use write::{Writer, LEAST_LIMIT};

use crate::model::{Recording, Timestamp};
use crate::{Error, Result};

pub const VERSION: u32 = 1;
const FORMAT: &str = "rdmascope-history";
const LANES: [&str; 2] = ["main", "spill"];
const MAIN: usize = 0;
const SPILL: usize = 1;
/// No line is longer.
const MOST_LINE_BYTES: usize = 1 << 20;

/// The first line of a segment.
#[derive(Serialize, Deserialize)]
struct Header<R = Recording> {
    format: String,
    version: u32,
    /// The serial number of the first segment of its run.
    run: u64,
    opened: Timestamp,
    recording: R,
}

/// Every line of a segment but the first.
#[derive(Serialize)]
struct Line<E> {
    seq: u64,
    #[serde(flatten)]
    event: E,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    serial: u64,
    lane: usize,
}

impl Segment {
    fn parse(name: &str) -> Option<Self> {
        let (lane, serial) = name.strip_suffix(".jsonl")?.split_once('-')?;
        let segment = Self {
            serial: serial.parse().ok().filter(|&it| it < u64::MAX / 2)?,
            lane: LANES.iter().position(|&it| it == lane)?,
        };
        (segment.name() == name).then_some(segment)
    }

    fn name(self) -> String {
        format!("{}-{:08}.jsonl", LANES[self.lane], self.serial)
    }

    fn path(self, directory: &Path) -> PathBuf {
        directory.join(self.name())
    }
}

/// The segments in `directory`, oldest first, and the names of files that only look like one.
fn list(directory: &Path) -> Result<(Vec<Segment>, Vec<String>)> {
    let unreadable = |error: std::io::Error| {
        let named = Error::io(format_args!("cannot read {}", directory.display()), &error);
        match error.raw_os_error() {
            Some(libc::EACCES) => named.remedy("a history is private; run as root"),
            Some(libc::ENOTDIR) => named.remedy("name the directory that has the history's files"),
            _ => named,
        }
    };
    let (mut segments, mut strays) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(directory).map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        let name = name.to_string_lossy();
        match Segment::parse(&name) {
            Some(segment) => segments.push(segment),
            None if name.contains(".jsonl") && !name.starts_with('.') => strays.push(name.into()),
            None => {}
        }
    }
    segments.sort();
    Ok((segments, strays))
}
