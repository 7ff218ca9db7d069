// SPDX-License-Identifier: GPL-2.0

//! The one place that reads a user's file, however it was saved.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use serde::de::{Deserialize, IgnoredAny};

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

/// A file that holds JSON: decompressed, in UTF-8, and perhaps with other text around the JSON.
pub struct Input {
    name: String,
    text: Vec<u8>,
}

impl Input {
    /// Reads `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                return Err(Error::new("standard input is a terminal")
                    .remedy("pipe a file in, or give its name"));
            }
            return Self::from_reader("standard input", io::stdin().lock());
        }
        let name = path.display().to_string();
        let file =
            File::open(path).map_err(|e| Error::io(format_args!("cannot read {name}"), &e))?;
        if file.metadata()?.len() > SIZE_LIMIT {
            return Err(too_large(SIZE_LIMIT).context(name));
        }
        Self::from_reader(&name, file)
    }

    /// Reads all of `reader`, which errors will call `name`.
    pub fn from_reader(name: &str, reader: impl Read) -> Result<Self> {
        let text = unpack(reader, SIZE_LIMIT).and_then(to_utf8);
        Ok(Self {
            name: name.into(),
            text: text.map_err(|error| error.context(name))?,
        })
    }

    /// Each JSON document in the file; at least one. Lines around them, such as prompts, are skipped.
    pub fn documents(&self) -> Result<Vec<&str>> {
        let mut documents = Vec::new();
        let mut offset = 0;
        while let Some(start) = find_start(&self.text[offset..]).map(|start| offset + start) {
            let rest = &self.text[start..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            if let Some(Err(error)) = values.next() {
                return Err(self.explain(&error, start));
            }
            offset = start + values.byte_offset();
            documents.push(
                std::str::from_utf8(&self.text[start..offset]).map_err(|error| {
                    let line = self.line_at(start + error.valid_up_to());
                    self.error(format!("line {line} is neither UTF-8 nor UTF-16"))
                        .remedy("save the file as UTF-8")
                })?,
            );
        }
        if documents.is_empty() {
            return Err(match self.text.trim_ascii() {
                [] => self.error("the file is empty"),
                [b'{' | b'['] => self.cut_off(),
                _ => self.error("no line of it starts a JSON object or list"),
            });
        }
        Ok(documents)
    }

    /// Reads a `T` from `document`, one of [`Input::documents`].
    pub fn parse<'a, T: Deserialize<'a>>(&'a self, document: &'a str) -> Result<T> {
        let start = (document.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        serde_json::from_str(document).map_err(|error| self.explain(&error, start))
    }

    /// An error about this file.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).context(&self.name)
    }

    fn cut_off(&self) -> Error {
        self.error("the file is cut off in the middle of its JSON")
            .remedy("save or copy it again")
    }

    /// Words an error in the document at `start`, counting lines from the top of the file.
    fn explain(&self, error: &serde_json::Error, start: usize) -> Error {
        if error.is_eof() {
            return self.cut_off();
        }
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        // The message may quote a value of any length.
        let cause: String = cause.chars().take(200).collect();
        let line = self.line_at(start) + error.line().saturating_sub(1);
        let place = format!("line {line}, column {}", error.column());
        match error.is_syntax() {
            true => self
                .error(format!(
                    "the JSON is damaged or cut off at {place} ({cause})"
                ))
                .remedy("copy the file itself, since a terminal or a mailer may break long lines"),
            false => self.error(format!("{place}: {cause}")),
        }
    }

    fn line_at(&self, offset: usize) -> usize {
        let before = self.text.iter().take(offset);
        1 + before.filter(|&&byte| byte == b'\n').count()
    }
}

fn too_large(limit: u64) -> Error {
    Error::new(format!(
        "the contents exceed the limit of {}",
        text::size(limit)
    ))
    .remedy("save one device at a time, with --device")
}

/// Reads at most `limit` bytes, through gzip if they are compressed.
fn unpack(mut reader: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    reader.by_ref().take(6).read_to_end(&mut head)?;
    if let Some((_, command)) = ARCHIVES.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(Error::new("only gzip compression is read")
            .remedy(format!("unpack the file with `{command}` first")));
    }
    let reader = head.as_slice().chain(reader);
    let mut bytes = Vec::new();
    if head.starts_with(GZIP) {
        let unpacked = MultiGzDecoder::new(reader)
            .take(limit + 1)
            .read_to_end(&mut bytes);
        unpacked.map_err(|error| match error.kind() {
            _ if error.raw_os_error().is_some() => Error::from(error),
            io::ErrorKind::UnexpectedEof => {
                Error::new("the gzip data is cut off").remedy("save or copy it again")
            }
            _ => Error::io("the gzip data is damaged", &error).remedy("copy it again, as binary"),
        })?;
    } else {
        reader.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

/// Converts UTF-16, known by its byte-order mark or by the zero half of its first character.
fn to_utf8(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let unit: fn([u8; 2]) -> u16 = match bytes.as_slice() {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(Error::new("the text is UTF-32").remedy("save the file as UTF-8"));
        }
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => u16::from_be_bytes,
        _ => return Ok(bytes),
    };
    // Half a unit at the end is part of a cut, which reading the JSON will report.
    let units = bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
    let text: std::result::Result<String, _> = char::decode_utf16(units).collect();
    text.map(String::into_bytes)
        .map_err(|_| Error::new("the UTF-16 text is damaged").remedy("save or copy it again"))
}

/// The offset of the first line that opens a JSON object or a list of objects.
///
/// The character after the bracket tells those from a prompt such as `[root@host ~]#`.
fn find_start(text: &[u8]) -> Option<usize> {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

    let mut rest = text;
    loop {
        rest = rest.trim_ascii_start();
        if let Some(after) = rest.strip_prefix(BYTE_ORDER_MARK) {
            rest = after;
            continue;
        }
        let (first, after) = rest.split_first()?;
        if let (b'{', Some(b'"' | b'}')) | (b'[', Some(b'{' | b']')) =
            (first, after.trim_ascii_start().first())
        {
            return Some(text.len() - rest.len());
        }
        rest = &rest[rest.iter().position(|byte| b"\r\n".contains(byte))?..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn documents(bytes: &[u8]) -> Result<Vec<String>> {
        let input = Input::from_reader("f", bytes)?;
        Ok(input.documents()?.into_iter().map(String::from).collect())
    }

    #[test]
    fn prompts_around_documents_are_skipped() {
        let log =
            b"[root@caf\xe9 ~]# rdma -j\r\n\x1b[?2004l\r[{\"a\":1}][root@h ~]# again\n[ ]\n$ ";
        assert_eq!(documents(log).unwrap(), [r#"[{"a":1}]"#, "[ ]"]);
    }

    #[test]
    fn an_error_counts_lines_from_the_top_of_the_file() {
        let error = documents(b"$ cat f\n\n{\n\"a\": oops}").unwrap_err();
        assert!(error.to_string().contains("at line 4, column 6"), "{error}");
    }

    #[test]
    fn the_limit_applies_after_decompression() {
        let mut packed = Vec::new();
        let mut encoder = flate2::read::GzEncoder::new(&[b' '; 4097][..], Default::default());
        encoder.read_to_end(&mut packed).unwrap();
        assert_eq!(unpack(packed.as_slice(), 4097).unwrap().len(), 4097);
        let error = unpack(packed.as_slice(), 4096).unwrap_err();
        assert!(error.to_string().contains("limit of 4.0KiB"), "{error}");
    }

    #[test]
    fn an_endless_stream_is_refused() {
        assert!(unpack(io::repeat(b' '), 4096).is_err());
    }
}
