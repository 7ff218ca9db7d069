// SPDX-License-Identifier: GPL-2.0

//! Standard output, and the notes and errors that follow it on standard error.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use clap::ColorChoice;
use serde::Serialize;

use crate::model::{Snapshot, Topic};
use crate::{store, text, Error, Result};

/// The exit status of any error. Status 1 is kept for findings and differences.
const ERROR_STATUS: u8 = 2;

/// What a piece of text means, and so its colour.
#[derive(Clone, Copy)]
pub enum Style {
    Heading,
    /// What can be skipped.
    Faint,
    /// Health, or something new.
    Good,
    /// What deserves a look.
    Warning,
    /// A fault, or something gone.
    Bad,
}

/// Buffered standard output. Pass text from outside through [`text::safe`] or [`Output::paint`].
pub struct Output {
    pub json: bool,
    program: &'static str,
    colour: bool,
    colour_choice: ColorChoice,
    stdout: BufWriter<Pipe>,
    notes: Vec<String>,
    noted: HashSet<String>,
}

impl Output {
    /// Takes standard output for `program`, whose name starts each note and error.
    pub fn new(program: &'static str, json: bool) -> Self {
        let stdout = io::stdout().lock();
        let colour = anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never;
        let (stdout, closed) = (Box::new(stdout), false);
        Self {
            json,
            program,
            colour,
            colour_choice: ColorChoice::Auto,
            stdout: BufWriter::with_capacity(1 << 16, Pipe { stdout, closed }),
            notes: Vec::new(),
            noted: HashSet::new(),
        }
    }

    pub fn set_colour(&mut self, choice: ColorChoice) {
        self.colour_choice = choice;
        if choice != ColorChoice::Auto {
            self.colour = choice == ColorChoice::Always;
        }
    }

    /// Sends all that is printed to standard error, and leaves standard output to another program.
    pub fn use_stderr(&mut self) {
        self.colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
        self.set_colour(self.colour_choice);
        self.stdout.get_mut().stdout = Box::new(io::stderr());
    }

    /// Says `message` on standard error at once, for a command that goes on.
    pub fn warn(&self, message: &str) {
        // There is nowhere to report a failure to report.
        let _ = writeln!(io::stderr(), "{}: {}", self.program, text::safe(message));
    }

    pub fn has_colour(&self) -> bool {
        self.colour
    }

    /// Makes `text` safe to print and, on a terminal, colours it.
    pub fn paint(&self, style: Style, text: impl AsRef<str>) -> String {
        let text = text::safe(text.as_ref());
        if !self.colour {
            return text.into_owned();
        }
        let style = match style {
            Style::Heading => anstyle::Style::new().bold(),
            Style::Faint => anstyle::Style::new().dimmed(),
            Style::Bad => AnsiColor::Red.on_default(),
            Style::Good => AnsiColor::Green.on_default(),
            Style::Warning => AnsiColor::Yellow.on_default(),
        };
        format!("{style}{text}{style:#}")
    }

    pub fn print_json(&mut self, value: &impl Serialize) -> Result<()> {
        Ok(store::json::write(&mut self.stdout, value)?)
    }

    /// Keeps `message` for standard error, after the output, where it will be seen.
    pub fn note(&mut self, message: impl Into<String>) {
        let message = message.into();
        if self.noted.insert(message.clone()) {
            self.notes.push(message);
        }
    }

    /// Notes what `snapshot` lacks concerning `topics`. Missing devices, objects and owners always matter.
    pub fn note_omissions(&mut self, snapshot: &Snapshot, topics: &[Topic]) {
        for omission in &snapshot.omitted {
            if matches!(
                omission.topic,
                Topic::Objects | Topic::Owners | Topic::Devices
            ) || topics.contains(&omission.topic)
            {
                self.note(&omission.message);
            }
        }
    }

    /// Whether whoever read the output has gone.
    pub fn is_closed(&self) -> bool {
        self.stdout.get_ref().closed
    }

    /// Flushes, then reports the notes or the error, and gives the exit status.
    pub fn finish(mut self, result: Result<ExitCode>) -> ExitCode {
        let flushed = self.flush().map_err(Error::from);
        match result.and_then(|status| flushed.map(|()| status)) {
            Ok(status) => {
                for note in self.notes.iter().filter(|_| !self.is_closed()) {
                    self.warn(&format!("note: {note}"));
                }
                status
            }
            Err(error) => {
                self.warn(&error.to_string());
                ExitCode::from(ERROR_STATUS)
            }
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdout.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

/// Discards output once the pipe is closed, so that `| head` leaves the exit status true.
struct Pipe {
    stdout: Box<dyn Write>,
    closed: bool,
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.closed {
            match self
                .stdout
                .write_all(bytes)
                .and_then(|()| self.stdout.flush())
            {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.closed = true,
                Err(error) => {
                    let error = Error::io("cannot write to standard output", &error);
                    return Err(io::Error::other(error));
                }
                Ok(()) => {}
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
