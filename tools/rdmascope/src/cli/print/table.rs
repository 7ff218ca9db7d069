// SPDX-License-Identifier: GPL-2.0

//! Aligned columns.

use std::fmt::Display;
use std::io::{self, Write};

use crate::text;
use tabwriter::TabWriter;

use super::{Output, Style};

/// Makes a table of `records`, with each column's heading beside its value.
///
/// A heading may be followed by `if` and a condition on which its column is there.
#[macro_export]
macro_rules! table {
    ($record:pat in $records:expr; $($heading:literal $(if $shown:expr)? => $value:expr,)+) => {{
        let headings = [$(Some($heading)$(.filter(|_| $shown))?),+];
        let mut table = $crate::cli::print::Table::new(headings.into_iter().flatten());
        for $record in $records {
            let cells = [$($value.to_string()),+].into_iter().zip(headings);
            table.row(cells.filter_map(|(cell, heading)| heading.and(Some(cell))));
        }
        table
    }};
}

/// A table under construction. Every cell is made safe to print.
pub struct Table {
    /// Cells separated by tabs, a line for each row.
    cells: String,
}

impl Table {
    pub fn new<T: AsRef<str>>(headings: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self {
            cells: String::new(),
        };
        table.row(headings);
        table
    }

    /// Adds a row. An empty cell is shown as a dash.
    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        for (index, cell) in cells.into_iter().enumerate() {
            if index > 0 {
                self.cells.push('\t');
            }
            match cell.as_ref() {
                "" => self.cells.push('-'),
                cell => self.cells.push_str(&text::safe(cell)),
            }
        }
        self.cells.push('\n');
    }

    /// The aligned lines, the headings first.
    pub fn render(&self) -> io::Result<String> {
        let mut aligned = TabWriter::new(Vec::new()).minwidth(0).padding(2);
        aligned.write_all(self.cells.as_bytes())?;
        let bytes = aligned
            .into_inner()
            .map_err(|error| io::Error::other(error.to_string()))?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }

    /// Prints it, with its headings in bold on a terminal.
    pub fn print(&self, out: &mut Output) -> io::Result<()> {
        let lines = self.render()?;
        let (headings, rows) = lines.split_once('\n').unwrap_or_default();
        write!(out, "{}\n{rows}", out.paint(Style::Heading, headings))
    }
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// A cell for ranges of numbers, each given as its first and last. Only the first few are shown.
pub fn ranges_cell(mut ranges: impl Iterator<Item = (u32, u32)>) -> String {
    const SHOWN: usize = 4;

    let range = |(first, last): (u32, u32)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    let mut shown = Vec::from_iter(ranges.by_ref().take(SHOWN).map(range));
    shown.extend(ranges.next().map(|_| "...".into()));
    shown.join(",")
}
