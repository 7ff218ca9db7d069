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

/// How a segment is kept. A recorder writes only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Plain,
    Gzipped,
    /// It was named in place of a directory, and is the whole history.
    Alone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    serial: u64,
    lane: usize,
    form: Form,
}

impl Segment {
    fn parse(name: &str) -> Option<Self> {
        let (lane, serial) = name.split_once(".jsonl")?.0.split_once('-')?;
        let segment = Self {
            serial: serial.parse().ok().filter(|&it| it < u64::MAX / 2)?,
            lane: LANES.iter().position(|&it| it == lane)?,
            form: if name.ends_with(".gz") {
                Form::Gzipped
            } else {
                Form::Plain
            },
        };
        (segment.name() == name).then_some(segment)
    }

    fn name(self) -> String {
        let suffix = if self.form == Form::Gzipped {
            ".gz"
        } else {
            ""
        };
        format!("{}-{:08}.jsonl{suffix}", LANES[self.lane], self.serial)
    }

    fn path(self, history: &Path) -> PathBuf {
        match self.form {
            Form::Alone => history.into(),
            _ => history.join(self.name()),
        }
    }
}

/// The segments of `history`, oldest first, and the files that only look like one.
fn list(history: &Path) -> Result<(Vec<Segment>, Vec<PathBuf>)> {
    if history.is_file() {
        let alone = Segment {
            serial: 1,
            lane: MAIN,
            form: Form::Alone,
        };
        return Ok((vec![alone], Vec::new()));
    }
    let unreadable = |error: std::io::Error| {
        let named = Error::io(format_args!("cannot read {}", history.display()), &error);
        match error.raw_os_error() {
            Some(libc::EACCES) => named.remedy("a history is private; run as root"),
            Some(libc::ENOTDIR) => named.remedy("name the directory that has the history's files"),
            _ => named,
        }
    };
    let (mut segments, mut strays) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(history).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        // Opening a pipe would wait for ever.
        let is_special = || fs::metadata(&path).is_ok_and(|it| !it.is_file());
        match Segment::parse(&name).filter(|_| !is_special()) {
            Some(segment) => segments.push(segment),
            None if name.contains(".jsonl") && !name.starts_with('.') => strays.push(path),
            None => {}
        }
    }
    segments.sort();
    // `gzip --keep` leaves both.
    segments.dedup_by_key(|it| (it.serial, it.lane));
    Ok((segments, strays))
}
