// SPDX-License-Identifier: GPL-2.0

//! How both programs print.

use std::io::{self, Write};
use std::ops::{Deref, DerefMut};
use std::process::ExitCode;

use rdmascope_internal::cli::print as current;
pub use rdmascope_internal::cli::print::{or_dash, rds_table, Style, Table};
use serde::Serialize;

use crate::convert::Released;
use crate::model::{Snapshot, Topic};
use crate::Result;

/// Buffered standard output. Pass text from outside through `text::safe` or [`Output::paint`].
pub struct Output {
    /// Whether `--json` was given.
    pub json: bool,
    current: current::Output,
}

impl Output {
    /// Takes standard output for `program`, whose name starts each note and error.
    pub fn new(program: &'static str, json: bool) -> Self {
        Self {
            json,
            current: current::Output::new(program, json),
        }
    }

    /// Makes `text` safe to print and, on a terminal, colours it.
    pub fn paint(&self, style: Style, text: impl AsRef<str>) -> String {
        self.current.paint(style, text)
    }

    /// Prints `value` as one line of JSON.
    pub fn print_json(&mut self, value: &impl Serialize) -> Result<()> {
        self.current.print_json(value)
    }

    /// Keeps `message` for standard error, after the output, where it will be seen.
    pub fn note(&mut self, message: impl Into<String>) {
        self.current.note(message);
    }

    /// Notes what `snapshot` lacks concerning `topics`. Missing objects and owners always matter.
    pub fn note_omissions(&mut self, snapshot: &Snapshot, topics: &[Topic]) {
        self.current
            .note_omissions(&snapshot.current(), &topics.to_vec().current());
    }

    /// Whether whoever read the output has gone.
    pub fn is_closed(&self) -> bool {
        self.current.is_closed()
    }

    /// Flushes, then reports the notes or the error, and gives the exit status.
    pub fn finish(self, result: Result<ExitCode>) -> ExitCode {
        self.current.finish(result)
    }
}

/// So that [`Table::print`] takes it.
impl Deref for Output {
    type Target = current::Output;

    fn deref(&self) -> &current::Output {
        &self.current
    }
}

impl DerefMut for Output {
    fn deref_mut(&mut self) -> &mut current::Output {
        &mut self.current
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.current.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.current.flush()
    }
}
