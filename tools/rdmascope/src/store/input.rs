// SPDX-License-Identifier: GPL-2.0

//! The JSON documents in a file, among whatever else a terminal's log has.

use std::io::Read;
use std::path::Path;

use serde::de::{Deserialize, IgnoredAny};

use super::stream::count_lines;
use super::{mistakes, Stream};
use crate::{Error, Result};

pub struct Input {
    name: String,
    text: Vec<u8>,
    /// The lines of the file that come before `text`.
    skipped_lines: usize,
}

impl Input {
    /// Reads `path`, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::finish(Vec::new(), Stream::open(path)?)
    }

    pub fn from_reader(name: &str, reader: impl Read) -> Result<Self> {
        Self::finish(Vec::new(), Stream::new(name, reader)?)
    }

    /// Reads the rest of `stream`, of which `text` was the last to be read.
    pub(super) fn finish(mut text: Vec<u8>, mut stream: Stream) -> Result<Self> {
        stream
            .read_to_end(&mut text)
            .map_err(|error| Error::io(&stream.name, &error))?;
        Ok(Self {
            skipped_lines: stream.lines - count_lines(&text),
            name: stream.name,
            text,
        })
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.text)
    }

    /// Each JSON document in the file; at least one. Lines around them, such as prompts, are skipped.
    pub fn documents(&self) -> Result<Vec<&str>> {
        let documents = self
            .any_documents()
            .and_then(|documents| match documents.is_empty() {
                false => Ok(documents),
                // Half a unit of UTF-16 at the end is part of a cut.
                true => Err(
                    match self
                        .text
                        .strip_suffix("\u{fffd}".as_bytes())
                        .unwrap_or(&self.text)
                        .trim_ascii()
                    {
                        [] => self.error("the file is empty"),
                        [b'{' | b'['] => cut_off().context(&self.name),
                        _ => self.error("no line of it starts a JSON object or list"),
                    },
                ),
            });
        documents.map_err(|error| self.mistake().unwrap_or(error))
    }

    /// What the file is, if it is one that people often give by mistake.
    pub(super) fn mistake(&self) -> Option<Error> {
        Some(mistakes::recognize(&self.text)?.context(&self.name))
    }

    pub(super) fn any_documents(&self) -> Result<Vec<&str>> {
        let mut documents = Vec::new();
        let mut offset = 0;
        while let Some(start) = find_start(&self.text[offset..]).map(|start| offset + start) {
            let rest = &self.text[start..];
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
            if let Some(Err(error)) = values.next() {
                return Err(self.explain(error, start));
            }
            offset = start + values.byte_offset();
            documents.push(
                std::str::from_utf8(&self.text[start..offset]).map_err(|error| {
                    not_unicode(self.line_at(start + error.valid_up_to())).context(&self.name)
                })?,
            );
        }
        Ok(documents)
    }

    /// Reads a `T` from `document`, one of [`Input::documents`].
    pub fn parse<'a, T: Deserialize<'a>>(&'a self, document: &'a str) -> Result<T> {
        let start = (document.as_ptr() as usize).wrapping_sub(self.text.as_ptr() as usize);
        serde_json::from_str(document).map_err(|error| self.explain(error, start))
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(cause).context(&self.name)
    }

    fn explain(&self, error: serde_json::Error, start: usize) -> Error {
        explain(error, self.line_at(start)).context(&self.name)
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.skipped_lines + count_lines(self.text.get(..offset).unwrap_or(&self.text))
    }
}

fn cut_off() -> Error {
    Error::new("the file is cut off in the middle of its JSON").remedy("save or copy it again")
}

fn not_unicode(line: usize) -> Error {
    Error::new(format!("line {line} is neither UTF-8 nor UTF-16")).remedy("save the file as UTF-8")
}

/// Words an error in a document that starts on `first_line` of its file.
pub(super) fn explain(error: serde_json::Error, first_line: usize) -> Error {
    use serde_json::error::Category;

    let message = error.to_string();
    let cause = message
        .rsplit_once(" at line ")
        .map_or(&*message, |(cause, _)| cause);
    // The message may quote a value of any length.
    let cause: String = cause.chars().take(200).collect();
    let line = first_line + error.line().saturating_sub(1);
    let place = format!("line {line}, column {}", error.column());
    match error.classify() {
        Category::Io => std::io::Error::from(error).into(),
        Category::Eof => cut_off(),
        Category::Syntax if cause == "invalid unicode code point" => not_unicode(line),
        Category::Syntax => Error::new(format!(
            "the JSON is damaged or cut off at {place} ({cause})"
        ))
        .remedy("copy the file itself, since a terminal or a mailer may break long lines"),
        Category::Data => Error::new(format!("{place}: {cause}")),
    }
}

/// The offset of the first line that opens a JSON object or a list of objects.
///
/// The character after the bracket tells those from a prompt such as `[root@host ~]#`.
pub(super) fn find_start(text: &[u8]) -> Option<usize> {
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
}
