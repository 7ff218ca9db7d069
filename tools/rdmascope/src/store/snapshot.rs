// SPDX-License-Identifier: GPL-2.0

//! The snapshot file: a [`Snapshot`] in JSON, behind a format name and a version.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use flate2::{write::GzEncoder, Compression};
use serde::{Deserialize, Serialize};

use super::input::{explain, find_start};
use super::stream::count_lines;
use super::{json, mistakes, saved_rdma, write_atomically, Input, Stream, SIZE_LIMIT};
use crate::model::Snapshot;
use crate::{text, Error, Result};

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

/// How far into a file a snapshot's label is looked for.
const HEAD_BYTES: u64 = 1 << 16;
/// A longer file is refused unless it has one of the `MARKS` this early.
const MARKED_BYTES: u64 = 1 << 20;
/// What a snapshot has near its start however its keys are ordered, and what `rdma -j` has.
const MARKS: [&str; 4] = [FORMAT, "\"monotonic_ns\"", "\"cm_ids\"", RDMA_KEY];
const RDMA_KEY: &str = "\"ifname\"";

pub enum Contents {
    Snapshot(Box<Snapshot>),
    /// Any other text.
    Other(Input),
}

/// Reads the snapshot in `path`, or on standard input for `-`.
pub fn load(path: &Path) -> Result<Snapshot> {
    match read(Stream::open(path)?)? {
        Contents::Snapshot(snapshot) => Ok(*snapshot),
        Contents::Other(input) => parse(&input),
    }
}

/// Reads `stream`, which need not hold a snapshot.
///
/// A snapshot that starts with its label, as [`write`] leaves it, is parsed as it is read, since
/// its text is larger than its contents. If the version comes later, the text has to be kept.
pub fn read(mut stream: Stream) -> Result<Contents> {
    let mut head = Vec::new();
    let got = stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
    got.map_err(|error| Error::io(&stream.name, &error))?;
    let Some(start) = find_start(&head).filter(|&start| starts_with_label(&head[start..])) else {
        refuse_stray(&mut head, &mut stream)?;
        let input = Input::finish(head, stream)?;
        return Ok(match input.documents().is_ok_and(|it| it.into_iter().any(is_snapshot)) {
            true => Contents::Snapshot(Box::new(parse(&input)?)),
            false => Contents::Other(input),
        });
    };

    let name = stream.name.clone();
    let mut text = BufReader::with_capacity(HEAD_BYTES as usize, head[start..].chain(stream));
    let snapshot = Snapshot::deserialize(&mut serde_json::Deserializer::from_reader(&mut text))
        .map_err(|error| explain(error, 1 + count_lines(&head[..start])).context(name))?;
    let unread = [text.buffer(), text.get_ref().get_ref().0].concat();
    let rest = Input::finish(unread, text.into_inner().into_inner().1)?;
    match rest
        .any_documents()?
        .into_iter()
        .filter(|it| is_snapshot(it))
        .count()
    {
        0 => Ok(Contents::Snapshot(Box::new(snapshot.normalized()))),
        more => Err(several(&rest, 1 + more)),
    }
}

/// Reads on into `head`, and fails if much more may follow that is of no use.
fn refuse_stray(head: &mut Vec<u8>, stream: &mut Stream) -> Result<()> {
    let got = stream.by_ref().take(MARKED_BYTES).read_to_end(head);
    let got = got.map_err(|error| Error::io(&stream.name, &error))?;
    let text = String::from_utf8_lossy(head);
    if (got as u64) < MARKED_BYTES || MARKS.iter().any(|mark| text.contains(mark)) {
        return Ok(());
    }
    let size = text::size(MARKED_BYTES);
    let unknown = || Error::new(format!("no snapshot starts in its first {size}")).remedy(MAKE_ONE);
    Err(mistakes::recognize(head)
        .unwrap_or_else(unknown)
        .context(&stream.name))
}

pub(super) fn starts_with_label(text: &[u8]) -> bool {
    let label = format!(r#"{{"format":"{FORMAT}","version":{VERSION},"#);
    let tokens = text
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace());
    tokens.take(label.len()).eq(label.bytes())
}

fn several(input: &Input, count: usize) -> Error {
    input
        .error(format!("the file holds {count} snapshots"))
        .remedy("save each in a file of its own")
}

const MAKE_ONE: &str = "make one with `rdmascope snapshot FILE`";

fn not_a_snapshot(input: &Input) -> Error {
    let is_rdmas = |documents: Vec<&str>| documents.iter().any(|it| it.contains(RDMA_KEY));
    if !input.documents().is_ok_and(is_rdmas) {
        let unknown = || input.error("this JSON is not a snapshot").remedy(MAKE_ONE);
        return input.mistake().unwrap_or_else(unknown);
    }
    let error = input.error("this is `rdma`'s output, not a snapshot");
    match saved_rdma::records(input) {
        Ok(_) => error.remedy(format!(
            "decode it with `rdmascope raw --from`, or {MAKE_ONE}"
        )),
        Err(_) => error.remedy(MAKE_ONE),
    }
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

pub fn parse(input: &Input) -> Result<Snapshot> {
    let mut documents = input.documents()?;
    documents.retain(|document| is_snapshot(document));
    let document = match documents.as_slice() {
        [document] => document,
        [] => return Err(not_a_snapshot(input)),
        all => return Err(several(input, all.len())),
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
    input.parse(document).map(Snapshot::normalized)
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
