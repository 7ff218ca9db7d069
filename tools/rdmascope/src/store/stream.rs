// SPDX-License-Identifier: GPL-2.0

//! The one place that turns a user's file into text, however it was packed and encoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, IsTerminal, Read};
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

use crate::{text, Error, Result};

/// The most bytes that a file may hold, after decompression.
pub const SIZE_LIMIT: u64 = 1 << 30;

const GZIP: &[u8] = b"\x1f\x8b";
/// Formats that are not read, with the command that unpacks each.
const ARCHIVES: [(&[u8], &str); 4] = [
    (b"\x28\xb5\x2f\xfd", "zstd -d"),
    (b"\xfd7zXZ\0", "xz -d"),
    (b"BZh", "bzip2 -d"),
    (b"PK\x03\x04", "unzip"),
];

/// A file's text, in UTF-8, as it is being read.
pub struct Stream<'a> {
    /// What errors call it.
    pub(super) name: String,
    /// The line ends read so far.
    pub(super) lines: usize,
    text: Box<dyn Read + 'a>,
}

impl<'a> Stream<'a> {
    /// Opens `path`, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, |file| file)
    }

    /// The same, reading a file through what `wrap` makes of it.
    pub fn open_with<R: Read + 'a>(path: &Path, wrap: impl FnOnce(File) -> R) -> Result<Self> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                return Err(Error::new("standard input is a terminal")
                    .remedy("pipe a file in, or give its name"));
            }
            return Self::new("standard input", io::stdin().lock());
        }
        let name = path.display().to_string();
        let file =
            File::open(path).map_err(|e| Error::io(format_args!("cannot read {name}"), &e))?;
        if file.metadata()?.len() > SIZE_LIMIT {
            return Err(too_large(SIZE_LIMIT).context(name));
        }
        Self::new(&name, wrap(file))
    }

    pub fn new(name: &str, reader: impl Read + 'a) -> Result<Self> {
        let text = text(reader, SIZE_LIMIT);
        Ok(Self {
            text: Box::new(text.map_err(|error| error.context(name))?),
            name: name.into(),
            lines: 0,
        })
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.lines += count_lines(&buffer[..length]);
        Ok(length)
    }
}

/// The text in at most `limit` bytes, which may be compressed and in any usual encoding.
pub(super) fn text<'a>(bytes: impl Read + 'a, limit: u64) -> Result<impl Read + 'a> {
    unpack(bytes, limit).and_then(decode)
}

pub(super) fn count_lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

/// The first few bytes of `reader`, and a reader that still starts with them.
fn peek(mut reader: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::new();
    reader.by_ref().take(6).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(reader)))
}

/// At most `limit` bytes, through gzip if they are compressed.
fn unpack<'a>(reader: impl Read + 'a, limit: u64) -> Result<impl Read + 'a> {
    let (head, reader) = peek(reader)?;
    if let Some((_, command)) = ARCHIVES.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(Error::new("only gzip compression is read")
            .remedy(format!("unpack the file with `{command}` first")));
    }
    let bytes: Box<dyn Read + 'a> = match head.starts_with(GZIP) {
        true => Box::new(Gzip(Some(GzDecoder::new(BufReader::new(reader))))),
        false => Box::new(reader),
    };
    Ok(Limited {
        bytes: bytes.take(limit.saturating_add(1)),
        limit,
    })
}

fn decode(bytes: impl Read) -> Result<impl Read> {
    let (head, bytes) = peek(bytes)?;
    // The library goes by a byte-order mark. Without one, half of the first character is zero.
    let unmarked = match head[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(Error::new("the text is UTF-32").remedy("save the file as UTF-8"));
        }
        [1..=0xff, 0, ..] => Some(UTF_16LE),
        [0, 1..=0xff, ..] => Some(UTF_16BE),
        _ => None,
    };
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes))
}

fn too_large(limit: u64) -> Error {
    Error::new(format!(
        "the contents exceed the limit of {}",
        text::size(limit)
    ))
    .remedy("save one device at a time, with --device")
}

struct Limited<R> {
    bytes: io::Take<R>,
    limit: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        match self.bytes.limit() {
            0 => Err(io::Error::other(too_large(self.limit))),
            _ => Ok(length),
        }
    }
}

/// Every member of a gzip file. Like gzip, it skips the zeros that a tape or `dd` pads one with.
struct Gzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer).map_err(explain_gzip)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let another = skip_zeros(member.get_mut())?;
            let ended = self.0.take().filter(|_| another);
            self.0 = ended.map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows the zeros.
fn skip_zeros(rest: &mut impl BufRead) -> io::Result<bool> {
    let mut skipped = 0;
    while skipped <= SIZE_LIMIT {
        let bytes = rest.fill_buf()?;
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(!bytes.is_empty());
        }
        rest.consume(zeros);
        skipped += zeros as u64;
    }
    Err(io::Error::other(too_large(SIZE_LIMIT)))
}

fn explain_gzip(error: io::Error) -> io::Error {
    io::Error::other(match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::new("the gzip data is cut off").remedy("save or copy it again")
        }
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            Error::io("the gzip data is damaged", &error).remedy("copy it again, as binary")
        }
        _ => return error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(reader: impl Read, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        super::unpack(reader, limit)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        let mut encoder = flate2::read::GzEncoder::new(bytes, Default::default());
        encoder.read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn the_limit_applies_after_decompression() {
        let packed = gzip(&[b' '; 4097]);
        assert_eq!(unpack(packed.as_slice(), 4097).unwrap().len(), 4097);
        let error = unpack(packed.as_slice(), 4096).unwrap_err();
        assert!(error.to_string().contains("limit of 4.0KiB"), "{error}");
    }

    #[test]
    fn an_endless_stream_is_refused() {
        assert!(unpack(io::repeat(b' '), 4096).is_err());
    }

    #[test]
    fn zeros_after_gzip_data_are_padding_and_anything_else_is_damage() {
        let padded = [gzip(b"ab"), gzip(b"cd"), vec![0; 20_000]].concat();
        assert_eq!(unpack(padded.as_slice(), 10).unwrap(), b"abcd");
        let error = unpack(padded.chain(&[1; 20][..]), 10).unwrap_err();
        assert!(error.to_string().contains("damaged"), "{error}");
    }
}
