// SPDX-License-Identifier: GPL-2.0

//! The snapshot file: a [`Snapshot`] in JSON, behind a format name and a version.

use std::io::{self, Write};
use std::path::Path;

use flate2::{write::GzEncoder, Compression};
use serde::{Deserialize, Serialize};

use super::{json, write_atomically, Input, SIZE_LIMIT};
use crate::model::Snapshot;
use crate::{text, Result};

const FORMAT: &str = "rdmascope-snapshot";

/// The version that is written. It rises only when an older reader would misread the file.
pub const VERSION: u64 = 1;

#[derive(Serialize)]
struct Labelled<'a> {
    format: &'static str,
    version: u64,
    #[serde(flatten)]
    snapshot: &'a Snapshot,
}

/// Read before the rest, whose shape depends on it.
#[derive(Deserialize)]
struct Version {
    version: u64,
}

/// Reads the snapshot in `path`, or on standard input for `-`.
pub fn load(path: &Path) -> Result<Snapshot> {
    parse(&Input::read(path)?)
}

/// Whether `document` says that it is a snapshot, of any version.
pub fn is_snapshot(document: &str) -> bool {
    #[derive(Deserialize)]
    struct Format {
        format: String,
    }

    document.starts_with('{')
        && serde_json::from_str(document).is_ok_and(|Format { format }| format == FORMAT)
}

/// Reads the snapshot in `input`.
pub fn parse(input: &Input) -> Result<Snapshot> {
    let mut documents = input.documents()?;
    documents.retain(|document| is_snapshot(document));
    let document = match documents.as_slice() {
        [document] => document,
        [] => {
            return Err(input
                .error("this JSON is not a snapshot")
                .remedy("make one with `rdmascope snapshot FILE`"))
        }
        several => {
            return Err(input
                .error(format!("the file holds {} snapshots", several.len()))
                .remedy("save each in a file of its own"))
        }
    };
    match input.parse::<Version>(document)?.version {
        1..=VERSION => {}
        0 => return Err(input.error("no snapshot has version 0")),
        newer => {
            return Err(input
                .error(format!(
                    "the snapshot has version {newer}, and this rdmascope reads up to version {VERSION}"
                ))
                .remedy("use a newer rdmascope"))
        }
    }
    let mut snapshot: Snapshot = input.parse(document)?;
    snapshot.sample.normalize();
    if let Some(earlier) = &mut snapshot.earlier {
        earlier.normalize();
    }
    Ok(snapshot)
}

/// Writes `snapshot` to a stream. Fails where it would be too large to read back.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let labelled = Labelled {
        format: FORMAT,
        version: VERSION,
        snapshot,
    };
    let mut out = io::BufWriter::with_capacity(
        1 << 16,
        Limited {
            out,
            room: SIZE_LIMIT,
        },
    );
    json::write(&mut out, &labelled)?;
    out.flush()
}

/// Saves `snapshot` as `path`, compressed if that ends in `.gz`.
///
/// Only its owner may read the file, since it can hold memory keys.
pub fn save(path: &Path, snapshot: &Snapshot) -> Result<()> {
    write_atomically(path, 0o600, |out| {
        if path.extension().is_none_or(|extension| extension != "gz") {
            return write(out, snapshot);
        }
        let mut encoder = GzEncoder::new(out, Compression::fast());
        write(&mut encoder, snapshot)?;
        encoder.try_finish()
    })
}

struct Limited<W> {
    out: W,
    room: u64,
}

impl<W: Write> Write for Limited<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() as u64 > self.room {
            return Err(io::Error::other(format!(
                "the snapshot exceeds the limit of {}; save one device at a time, with --device",
                text::size(SIZE_LIMIT)
            )));
        }
        let written = self.out.write(bytes)?;
        self.room -= written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
