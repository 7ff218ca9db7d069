// SPDX-License-Identifier: GPL-2.0

//! The snapshot file: a [`Snapshot`] in JSON, behind a format name and a version.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use flate2::{write::GzEncoder, Compression};
use serde::{Deserialize, Serialize};
use serde_json::Deserializer;

use super::input::{explain, find_start};
use super::stream::count_lines;
use super::{
    json, mistakes, saved_rdma, write_atomically, Earlier, Input, Keep, Stream, SIZE_LIMIT,
};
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
/// A shorter snapshot is parsed in memory, which is twice as fast as from a stream.
const SHORT_BYTES: u64 = 4 << 20;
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
    load_from(Stream::open(path)?, &Earlier::Whole.into())
}

pub fn load_from(stream: Stream, keep: &Keep) -> Result<Snapshot> {
    match read(stream, keep)? {
        Contents::Snapshot(snapshot) => Ok(*snapshot),
        Contents::Other(input) => parse(&input),
    }
}

/// Reads `stream`, which need not hold a snapshot.
///
/// A snapshot that starts with its label, as [`write`] leaves it, is parsed as it is read, since
/// its text is larger than its contents. If the version comes later, the text has to be kept.
pub fn read(mut stream: Stream, keep: &Keep) -> Result<Contents> {
    let mut head = Vec::new();
    let got = stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
    got.map_err(|error| Error::io(&stream.name, &error))?;
    let Some(start) = find_start(&head).filter(|&start| starts_with_label(&head[start..])) else {
        refuse_stray(&mut head, &mut stream)?;
        let input = Input::finish(head, stream)?;
        return Ok(
            match input
                .documents()
                .is_ok_and(|it| it.into_iter().any(is_snapshot))
            {
                true => Contents::Snapshot(Box::new(parse(&input)?)),
                false => Contents::Other(input),
            },
        );
    };

    let got = stream.by_ref().take(SHORT_BYTES).read_to_end(&mut head);
    let is_short = (got.map_err(|error| Error::io(&stream.name, &error))? as u64) < SHORT_BYTES;
    let short = is_short.then(|| std::str::from_utf8(&head[start..]).ok());
    let parsed = match short.flatten() {
        Some(text) => parse_text(text, keep),
        None => parse_stream(&head[start..], &mut stream, keep),
    };
    let (snapshot, unread) = parsed
        .map_err(|error| explain(error, 1 + count_lines(&head[..start])).context(&stream.name))?;
    let rest = Input::finish(unread, stream)?;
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

/// A snapshot, and what was read beyond its end.
type Parsed = serde_json::Result<(Snapshot, Vec<u8>)>;

fn parse_text(text: &str, keep: &Keep) -> Parsed {
    let mut parser = Deserializer::from_str(text);
    let snapshot = keep.parse(&mut parser)?;
    let end = parser.into_iter::<()>().byte_offset();
    Ok((snapshot, text[end..].into()))
}

fn parse_stream(head: &[u8], stream: &mut Stream, keep: &Keep) -> Parsed {
    let mut text = LastRead {
        text: head.chain(stream),
        last: Vec::new(),
        total: 0,
    };
    // Only a buffer that the parser owns gives it a byte without a call.
    let buffered = BufReader::with_capacity(HEAD_BYTES as usize, &mut text);
    let mut parser = Deserializer::from_reader(buffered);
    let snapshot = keep.parse(&mut parser)?;
    let end = parser.into_iter::<()>().byte_offset();
    let buffered = &text.last[text.last.len().saturating_sub(text.total - end)..];
    Ok((snapshot, [buffered, text.text.get_ref().0].concat()))
}

/// Remembers what it gave last, of which a buffer that is dropped may not have used all.
struct LastRead<R> {
    text: R,
    last: Vec<u8>,
    total: usize,
}

impl<R: Read> Read for LastRead<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        buffer[..length].clone_into(&mut self.last);
        self.total += length;
        Ok(length)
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

#[test]
fn what_follows_a_long_snapshot_is_read_wherever_a_buffer_ends() {
    let stored = include_str!("../../tests/data/snapshot-v1.json").trim_end();
    let open = |text: &str| load_from(Stream::new("f", text.as_bytes())?, &Earlier::Whole.into());
    let short = open(stored).unwrap();
    let whole_buffers = (SHORT_BYTES + HEAD_BYTES) as usize;
    for length in [whole_buffers - 9, whole_buffers, whole_buffers + 9] {
        let padding = " ".repeat(length - stored.len());
        let long = format!("{}{padding}}}", stored.strip_suffix('}').unwrap());
        assert!(open(&format!("{long}\n$ ")).unwrap() == short);
        let error = open(&format!("{long}\n{stored}")).map(drop).unwrap_err();
        assert!(error.to_string().contains("holds 2 snapshots"), "{error}");
    }
}
